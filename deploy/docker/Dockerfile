# From the repository's root: docker build -f deploy/docker/Dockerfile -t dakm .
FROM python:3.12-slim
COPY pyproject.toml README.md /src/
COPY dakm /src/dakm
RUN pip install --no-cache-dir '/src[s3]' && rm -r /src \
    && useradd --uid 1000 --create-home dakm && install -d -m 1777 /scratch /data
# The key is mounted at /etc/dakm/tls, and is never part of the image.
COPY deploy/dask.yaml /etc/dask/dakm.yaml
ENV TMPDIR=/scratch NUMBA_CACHE_DIR=/scratch/numba
USER 1000
WORKDIR /data
CMD ["dakm", "--help"]
