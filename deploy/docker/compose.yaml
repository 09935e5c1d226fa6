# No port is published: the client is a container too.
name: dakm

x-dakm: &dakm
  image: dakm
  pull_policy: never
  init: true
  user: ${DAKM_USER:?Set it to the uid:gid that owns the key and the data}
  volumes:
    - ${DAKM_TLS:?Set it to the absolute path of the folder that make-certificates made}:/etc/dakm/tls:ro
    - ${DAKM_DATA:?Set it to the absolute path of the folder with the data}:/data
    - scratch:/scratch

services:
  scheduler:
    <<: *dakm
    build: {context: ../.., dockerfile: deploy/docker/Dockerfile}
    command: dask scheduler --protocol tls --no-dashboard --dashboard-address 127.0.0.1:8787
  worker:
    <<: *dakm
    command: >-
      dask worker tls://scheduler:8786 --protocol tls --nthreads 1 --memory-limit ${DAKM_MEMORY:-4GB}
      --no-dashboard --dashboard-address 127.0.0.1:0
    depends_on: [scheduler]
    deploy: {replicas: 2}
  dakm:
    <<: *dakm
    entrypoint: [dakm]
    profiles: [client]

volumes:
  scratch:
