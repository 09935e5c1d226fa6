"""Stores on moto's S3 server, on loopback."""

import os
import pickle
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from dakm import Kernels, load
from dakm.cli import main
from dakm.errors import InputError

s3fs = pytest.importorskip("s3fs")
moto_server = pytest.importorskip("moto.server")
serving = pytest.importorskip("werkzeug.serving")

SECRET = "dummy-secret-key"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """A server that answers a request with the next status that `failures` holds for its method and path."""
    moto, failures = moto_server.DomainDispatcherApplication(moto_server.create_backend_app), {}

    def application(environ, respond):
        if statuses := failures.get((environ["REQUEST_METHOD"], environ["PATH_INFO"])):
            environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
            respond(statuses.pop(), [("Content-Length", "0")])
            return []
        return moto(environ, respond)

    server = serving.make_server("127.0.0.1", 0, application, threaded=True)
    server.RequestHandlerClass.log = lambda *_: None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    folder, rng = tmp_path_factory.mktemp("s3"), np.random.default_rng(0)
    np.save(folder / "y.npy", y := rng.integers(2, size=600))
    np.save(folder / "x.npy", y[:, None] + rng.normal(size=(600, 4)))
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
            patch.delenv(name)
        for name, value in {
            "ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "ACCESS_KEY_ID": "dummy",
            "SECRET_ACCESS_KEY": SECRET,
            "DEFAULT_REGION": "us-east-1",
            "EC2_METADATA_DISABLED": "true",
            "CONFIG_FILE": os.devnull,
            "SHARED_CREDENTIALS_FILE": os.devnull,
        }.items():
            patch.setenv(f"AWS_{name}", value)
        patch.chdir(folder)
        (disk := s3fs.S3FileSystem(skip_instance_cache=True)).mkdir("bucket")
        yield SimpleNamespace(failures=failures, disk=disk)
        s3fs.S3FileSystem.clear_instance_cache()
    server.shutdown()


def build(store, *more):
    return main(["build", store, "--features", "x.npy", "--labels", "y.npy", "--kernel", "rbf", *more])


def test_workers_train_from_s3_and_failing_requests_are_retried(s3):
    url, train = "s3://bucket/a.zarr", ["--cv", "2", "-C", "1", "-o"]
    for method, status in [("PUT", "500 Internal Server Error"), ("GET", "503 Slow Down")]:
        s3.failures[method, "/bucket/a.zarr/distances/x/c/0/0"] = [status]
    assert build(url) == main(["train", url, *train, "s3.dakm", "--workers", "1"]) == 0
    assert not any(s3.failures.values())
    assert build("a.zarr") == main(["train", "a.zarr", *train, "local.dakm"]) == 0
    assert {key.removeprefix("bucket/") for key in s3.disk.find("bucket/a.zarr")} == {
        str(path) for path in Path("a.zarr").rglob("*") if path.is_file()
    }
    kernels = Kernels.open(url)
    scores = load("s3.dakm").decision_function(kernels)
    np.testing.assert_allclose(scores, load("local.dakm").decision_function(Kernels.open("a.zarr")), atol=1e-2)
    assert SECRET.encode() not in pickle.dumps((kernels, load("s3.dakm")))


def test_add_overwrite_and_verify(s3, capsys):
    url = "s3://bucket/b.zarr"
    assert build(url) == main(["build", url, "--features", "more=x.npy", "--add"]) == main(["verify", url]) == 0
    assert Kernels.open(url).names == ["x", "more"]
    s3.disk.rm("bucket/b.zarr/distances/x/c/1/0")
    assert build(url) == main(["verify", url]) == 1
    assert "the chunk distances/x/c/1/0 is missing" in capsys.readouterr().err
    assert build(url, "--overwrite") == main(["verify", url]) == 0
    assert not s3.disk.find("bucket/b.zarr/distances/more")


def test_a_refusal_or_a_missing_bucket_names_the_store(s3, capsys):
    s3.failures["GET", "/bucket/c.zarr/zarr.json"] = ["403 Forbidden"]
    assert main(["info", "s3://bucket/c.zarr"]) == 1
    assert "Cannot use the store s3://bucket/c.zarr" in capsys.readouterr().err
    assert build("s3://typo/c.zarr") == 1
    assert "Cannot use the store s3://typo/c.zarr" in capsys.readouterr().err


def test_a_password_in_the_url_is_refused_and_not_repeated(s3):
    with pytest.raises(InputError, match="holds a password") as refusal:
        Kernels.open(f"s3://dummy:{SECRET}@bucket/a.zarr")
    assert SECRET not in str(refusal.value)
