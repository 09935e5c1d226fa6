"""Workers that come late, or all go. Each test has a scheduler of its own, on loopback."""

import logging
import sys
import threading
import time

import dask
import pytest
from distributed import Client, LocalCluster, Nanny, get_task_stream

from dakm.cli import main
from dakm.errors import InputError, ResourceError
from dakm.runtime import open_runtime, workers
from dakm.runtime.cluster import Cluster
from dakm.runtime.scratch import Scratch


@pytest.fixture
def cluster(tmp_path):
    """A cluster without workers. They are threads of this process, which start at once, unless a test says so."""
    with LocalCluster(
        n_workers=0,
        processes=False,
        threads_per_worker=1,
        memory_limit="8GB",
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=str(tmp_path),
        silence_logs=logging.CRITICAL,
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


def scale(client, count, **options):
    """Wait until the cluster has `count` workers. The new ones get the options."""
    client.cluster.new_spec = client.cluster.new_spec | {"options": client.cluster.new_spec["options"] | options}
    client.cluster.scale(count)
    while len(client.nthreads()) != count:
        time.sleep(0.01)


def test_an_adaptive_cluster_without_workers_starts_one(problem, cluster, capsys):
    cluster.adapt(maximum=1, interval="20ms")
    with Client(cluster), open_runtime() as runtime:
        assert runtime.map(abs, [-1, -2], "work") == [1, 2]
    while cluster.scheduler.workers:
        time.sleep(0.01)
    assert main(["verify", str(problem.store), "--scheduler", cluster.scheduler_address]) == 0
    assert "Waiting for 1 worker" in capsys.readouterr().err


def test_losing_every_worker_is_a_message_and_then_an_error(client):
    scale(client, 1)
    with dask.config.set({"dakm.worker-timeout": "0.4s"}):
        with open_runtime() as runtime:
            scale(client, 0)
            with pytest.warns(UserWarning, match="up to 0.4 s"), pytest.raises(ResourceError, match="Every worker"):
                runtime.map(abs, [1], "work")
        with pytest.warns(UserWarning, match="up to 0.4 s"), pytest.raises(ResourceError, match="Every worker"):
            open_runtime()


def test_a_worker_that_comes_back_in_time_carries_on(client, monkeypatch):
    monkeypatch.setattr(workers, "GRACE", 0)
    scale(client, 1)
    with open_runtime() as runtime:
        scale(client, 0)
        threading.Timer(1, client.cluster.scale, [1]).start()
        with pytest.warns(UserWarning, match="up to 120 s"):
            assert runtime.map(abs, [-1], "work") == [1]


def test_a_restart_is_named(client):
    scale(client, 1)
    restart = lambda *_: client.restart(wait_for_workers=False)  # noqa: E731
    with open_runtime(progress=restart) as runtime, pytest.raises(ResourceError, match="restarted.*'work'"):
        runtime.map(time.sleep, [0.2], "work")


def test_the_scratch_of_a_killed_client_goes_with_the_next_job(cluster, client):
    scale(client, 1)
    with Client(cluster, set_as_default=False) as killed, killed.as_current():
        (folder,) = (runtime := open_runtime()).map(Scratch.folder, [runtime.scratch], "write")
    while killed.id in cluster.scheduler.clients:
        time.sleep(0.01)
    assert folder.exists()
    with open_runtime():
        assert not folder.exists()


def test_a_late_worker_with_too_little_memory_is_refused(client):
    scale(client, 1)
    with open_runtime() as runtime:
        runtime.require_memory(2**30, "A step")
        scale(client, 0)
        scale(client, 1, nthreads=8, memory_limit="8GB")
        with pytest.raises(ResourceError, match="Worker .* the job needs 1.00 GiB"):
            runtime.map(abs, [1], "work")


def test_a_late_worker_is_checked_and_sized_for_and_keeps_scratch_in_its_own_folder(client, tmp_path):
    def check(folder):
        if (folder / "hidden").exists():
            raise InputError("cannot see the store")

    scale(client, 1)
    with open_runtime() as runtime:
        runtime.everywhere(check, tmp_path)
        assert runtime.slots == 1
        assert runtime.task_memory > 10**9
        scale(client, 0)
        client.cluster.new_spec = client.cluster.new_spec | {"cls": Nanny}
        scale(client, 1, nthreads=2, memory_limit="2GB", local_directory=str(tmp_path / "disk"))

        (tmp_path / "dakm-0.0.1.dist-info").mkdir()
        (tmp_path / "dakm-0.0.1.dist-info/METADATA").write_text("Name: dakm\nVersion: 0.0.1\n")
        client.run(lambda: sys.path.insert(0, str(tmp_path)))
        with pytest.raises(ResourceError, match="has dakm 0.0.1"):
            runtime.map(abs, [1], "work")
        client.run(lambda: sys.path.pop(0))

        (tmp_path / "hidden").touch()
        with pytest.raises(ResourceError, match="Worker .*cannot see the store"):
            runtime.map(abs, [1], "work")
        (tmp_path / "hidden").unlink()

        (folder,) = runtime.map(Scratch.folder, [runtime.scratch], "write")
        assert folder.parent == tmp_path / "disk"
        assert runtime.slots == 2
        assert runtime.task_memory < 10**9
        scale(client, 0)
        while client.cluster.workers:
            time.sleep(0.01)
        assert not folder.exists()


@pytest.mark.parametrize(("source", "travels"), [("arrays", False), ("features", True)])
def test_data_in_memory_needs_no_shared_folder(problem, client, tmp_path, source, travels):
    client.cluster.new_spec = client.cluster.new_spec | {"cls": Nanny}
    for count in (1, 2):
        scale(client, count, local_directory=str(tmp_path / f"disk{count}"))
    with open_runtime() as runtime:
        assert [host.folder.name for host in sorted(runtime.hosts(), key=lambda host: host.folder)] == [
            "disk1",
            "disk2",
        ]
    with get_task_stream(client) as stream:
        problem.check(source)
    assert len({task["worker"] for task in stream.data if task["key"][0].startswith("select")}) == 2
    assert any(task["key"][0].startswith("align") for task in stream.data) == travels


def test_a_task_whose_host_is_always_lost_ends_the_job(problem, client, monkeypatch):
    scale(client, 1)
    monkeypatch.setattr(Cluster, "relay", lambda *_: False)
    with pytest.raises(ResourceError, match="Workers died 4 times in a row"):
        problem.scores("store")
