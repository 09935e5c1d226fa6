"""One cluster of two real worker processes, started as `--workers 2` starts it."""

import gc
import os
import resource
import shutil
import signal
import sys
import time

import dask
import numpy as np
import psutil
import pytest
from distributed import Client, Security

from dakm import AKMRegressor, Kernels, MKLClassifier, cancel
from dakm.cli import main
from dakm.errors import InputError, ResourceError
from dakm.runtime import cluster, open_runtime
from dakm.runtime.launch import connect, local_workers
from dakm.storage.store import Store
from tests.oracles import gaussian, views


@pytest.fixture(scope="module")
def client(problem):
    with local_workers(2, "2GB") as client:
        yield client


@pytest.fixture(autouse=True)
def whole(client, scratch):
    client.wait_for_workers(2, timeout=120)


def refused(capsys, tmp_path, store):
    """The one line that `dakm train` prints as it fails."""
    capsys.readouterr()
    assert main(["train", str(store), "-o", str(tmp_path / "model.dakm"), "--cv", "2"]) == 1
    assert not list(tmp_path.glob("*model*"))
    (line,) = [line for line in capsys.readouterr().err.splitlines() if not line.startswith("Compiling")]
    return line


@pytest.mark.parametrize(("source", "method"), [("arrays", "akm"), ("features", "akm"), ("store", "mkl")])
def test_workers_give_the_same_model(problem, client, source, method):
    count = lambda: sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())  # noqa: E731
    before = count()
    problem.check(source, method)
    assert count() > before


@pytest.mark.parametrize("kernel", ["auto", "precomputed"])
def test_workers_give_the_same_regression(client, kernel):
    count = lambda: sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())  # noqa: E731
    (a, b), _ = views(0, 600, 2)
    X, y, before = [a, b] if kernel == "auto" else [gaussian(a), gaussian(b)], a[:, 0] + b[:, 1], count()
    found = AKMRegressor(kernel).fit(X, y).predict_interval(X)
    assert count() > before
    np.testing.assert_allclose(found, AKMRegressor(kernel, n_jobs=1).fit(X, y).predict_interval(X), atol=1e-2)


def test_workers_out_of_core_give_the_same_model(problem, monkeypatch):
    monkeypatch.setattr(cluster.Cluster, "task_memory", 13_000_000)  # Less than MKL's three kernels.
    problem.check("store", "mkl")


@pytest.mark.parametrize("cv", [None, 2])
def test_a_matrix_in_memory_reaches_the_workers_as_a_file(scratch, on_progress, cv):
    (x,), y = views(0, 300, 1)
    files = []
    on_progress(lambda label, *_: files.extend(scratch.glob("*/[!.]*")))
    kernel, model = Kernels({"a": gaussian(x).astype(np.float32)}), MKLClassifier(C=1, cv=cv, verbose=1)
    scores = model.fit(kernel, y == 0).decision_function(kernel)
    assert files
    expected = model.set_params(n_jobs=1).fit(kernel, y == 0).decision_function(kernel)
    np.testing.assert_allclose(scores, expected, atol=1e-2)


def test_a_few_tasks_are_spread_over_the_workers():
    with open_runtime() as runtime:
        assert len(set(runtime.map(lambda _: os.getpid(), range(2), "spread"))) == 2
        [host] = runtime.hosts()
        assert len(set(runtime.map_on([host] * 2, lambda _: os.getpid(), range(2), "spread").values())) == 2


def test_everything_listens_on_loopback(client):
    processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
    for process in processes:
        assert {link.laddr.ip for link in process.net_connections() if link.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("holding", ["nothing", "plain", "another certificate"])
def test_a_client_without_the_certificate_is_refused(client, holding):
    address, other = client.scheduler.address, Security.temporary()
    settings = {"distributed.comm.timeouts.connect": "1s"}
    if holding == "another certificate":  # It trusts the scheduler, so only the scheduler can refuse.
        tls = {"ca-file": client.security.tls_ca_file, "client.cert": other.tls_client_cert}
        tls["client.key"] = other.tls_client_key
        settings |= {f"distributed.comm.tls.{key}": value for key, value in tls.items()}
    with (
        dask.config.set(settings),
        pytest.raises(ResourceError, match="Cannot connect to the scheduler.*certificates"),
        connect(address.replace("tls:", "tcp:") if holding == "plain" else address, None),
    ):
        pass
    assert Client.current() is client
    gc.collect()  # If the failed client were collected while the next one starts, both would want one lock of Dask's.


def test_scheduler_option_takes_certificates_from_dasks_settings(problem, client, capsys):
    tls = client.security.get_tls_config_for_role("client")
    settings = {"ca-file": tls["ca_file"], "client.cert": tls["cert"], "client.key": tls["key"]}
    with dask.config.set({f"distributed.comm.tls.{key}": value for key, value in settings.items()}):
        assert main(["verify", str(problem.store), "--scheduler", client.scheduler.address]) == 0
    assert "intact" in capsys.readouterr().out


def test_another_version_is_refused(problem, client, tmp_path, capsys):
    (tmp_path / "dakm-0.0.1.dist-info").mkdir()
    (tmp_path / "dakm-0.0.1.dist-info/METADATA").write_text("Name: dakm\nVersion: 0.0.1\n")
    worker = next(iter(client.nthreads()))
    client.run(lambda: sys.path.insert(0, str(tmp_path)), workers=[worker])
    try:
        assert refused(capsys, tmp_path, problem.store).startswith(f"Error: Worker {worker} has dakm 0.0.1")
    finally:
        client.run(lambda: sys.path.pop(0), workers=[worker])


def test_a_store_that_workers_cannot_see_is_refused(problem, tmp_path, capsys):
    store = f"memory://{tmp_path.name}.zarr"
    assert main(["build", store, *problem.files, "--n-jobs", "1"]) == 0
    assert f"cannot see the store {store}" in refused(capsys, tmp_path, store)


def test_a_check_that_fails_in_any_way_is_reported():
    with open_runtime() as runtime, pytest.raises(ResourceError, match="Worker .*No such file"):
        runtime.everywhere(os.stat, "no such file")


@pytest.mark.parametrize("fault", ["fails its checksum", "is missing"])
def test_a_damaged_chunk_gives_an_error_and_no_model(problem, tmp_path, capsys, fault):
    store = shutil.copytree(problem.store, tmp_path / "damaged.zarr")
    for chunk in (store / "distances/b/c/0/1", store / "distances/b/c/1/0"):
        content = bytearray(chunk.read_bytes())
        content[1000] ^= 1
        chunk.unlink() if fault == "is missing" else chunk.write_bytes(content)
    line = refused(capsys, tmp_path, store)
    assert f"{store} is damaged: the chunk distances/b/c/" in line
    assert fault in line


def test_a_full_disk_gives_an_error_and_no_model(problem, client, tmp_path, scratch, capsys):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    build = ["build", str(tmp_path / "new.zarr"), *problem.files]
    client.run(resource.setrlimit, resource.RLIMIT_FSIZE, (2**19, limits[1]))
    try:
        assert f"The disk is full while writing {scratch}" in refused(capsys, tmp_path, problem.store)
        assert main(build) == 1
        assert "run the same build to resume" in capsys.readouterr().err
    finally:
        client.run(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
    assert "did not finish" in refused(capsys, tmp_path, tmp_path / "new.zarr")
    assert main(build) == main(["verify", build[1]]) == 0


def test_a_task_that_is_still_writing_leaves_no_scratch(client):
    def task(fails):
        folder = runtime_scratch.folder()
        while fails and not (folder / "started").exists():
            time.sleep(0.01)
        if fails:
            raise InputError("stop")
        (folder / "started").touch()
        while not cancel.flag()[0]:
            time.sleep(0.01)
        time.sleep(0.2)
        folder.mkdir(exist_ok=True)

    with pytest.raises(InputError, match="stop"), open_runtime() as runtime:  # noqa: PT012
        runtime_scratch = runtime.scratch
        runtime.map(task, [False, True], "write")
    while any(client.run(lambda dask_worker: dask_worker.state.executing_count).values()):
        time.sleep(0.01)
    assert not runtime_scratch.location.exists()


def test_a_worker_killed_in_each_phase_gives_the_same_model(problem, client, tmp_path, on_progress):
    phases, killed = ["build", "align", "represent", "select", "gather", "predict"], []

    def kill(label, done, total):
        if label in phases and label not in killed:
            client.wait_for_workers(2, timeout=120)
            pids = client.run(os.getpid)
            # One that is working on this phase or, failing that, holds its results.
            while not (busy := [w for w, keys in (*client.processing().items(), *client.has_what().items()) if keys]):
                time.sleep(0.01)
            os.kill(pids[busy[0]], signal.SIGKILL)
            killed.append(label)

    on_progress(kill)
    store = tmp_path / "new.zarr"
    assert main(["build", str(store), *problem.files]) == 0
    assert Store(store).fingerprint == Store(problem.store).fingerprint
    problem.check("store", "equal", store=store, verbose=1)
    assert killed == phases
