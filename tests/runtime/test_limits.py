"""Memory limits that come from outside, and what a job leaves behind."""

import gc
import os
import resource
import signal
import subprocess
import sys

import dask
import psutil
import pytest

from dakm import cancel
from dakm.cli import main
from dakm.runtime import memory, open_runtime
from dakm.runtime.scratch import USER
from dakm.signals import shielded, stopping_cleanly


@pytest.mark.parametrize(("kind", "use"), [(resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")])
def test_ulimit_bounds_the_budget(kind, use):
    limits = resource.getrlimit(kind)
    with dask.config.set({"dakm.memory-limit": "100GB"}), open_runtime(1) as runtime:
        resource.setrlimit(kind, (getattr(psutil.Process().memory_info(), use) + 2**29, limits[1]))
        try:
            assert 2**28 < runtime.task_memory < 2**29
        finally:
            resource.setrlimit(kind, limits)


@pytest.mark.parametrize(
    ("membership", "group", "limit", "statistic"),
    [
        ("0::/", ".", "memory.max", "anon"),
        ("0::/job/step", "job", "memory.max", "anon"),
        ("2:cpu:/\n1:memory:/job/step", "memory/job", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_control_group_bounds_the_budget(tmp_path, monkeypatch, membership, group, limit, statistic):
    (tmp_path / group / "step").mkdir(parents=True)
    (tmp_path / "cgroup").write_text(membership)
    (tmp_path / group / "step" / limit).write_text("max\n")
    (tmp_path / group / limit).write_text("500000000\n")
    (tmp_path / group / "memory.stat").write_text(f"file 7\n{statistic} 400000000\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "cgroup")
    with open_runtime(1) as runtime:
        assert runtime.task_memory == 80e6
    assert memory.container_limit() == 500e6


def test_a_jobs_flag_ends_with_it():
    with open_runtime(1) as runtime:
        job = runtime.job
        runtime.map(abs, [1], "work")
    assert cancel.flag_of(job)[0] == 1
    del runtime
    gc.collect()
    assert job not in cancel._flags


@pytest.fixture
def hangups():
    """Let a test set what SIGHUP and SIGQUIT do, whatever the tests were started with."""
    previous = {number: signal.signal(number, signal.SIG_DFL) for number in (signal.SIGHUP, signal.SIGQUIT)}
    yield
    for number, handler in previous.items():
        signal.signal(number, handler)


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM, signal.SIGXCPU])
def test_a_signal_leaves_no_scratch(problem, tmp_path, scratch, on_progress, hangups, number):
    def send(*_):
        assert list(scratch.iterdir())
        signal.raise_signal(number)

    on_progress(send)
    assert main(["build", str(tmp_path / "new.zarr"), *problem.files]) == 130
    assert signal.getsignal(number) == signal.SIG_DFL


def test_a_second_signal_does_not_cut_the_clearing_up_short(hangups):
    with stopping_cleanly():
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGHUP)
        signal.raise_signal(signal.SIGHUP)


def test_nohup_is_respected(problem, on_progress, hangups):
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    on_progress(lambda *_: signal.raise_signal(signal.SIGHUP))
    assert main(["verify", str(problem.store)]) == 0


def test_signals_are_held_back_also_where_they_cannot_be_masked(monkeypatch, hangups):
    monkeypatch.delattr(signal, "pthread_sigmask")
    reached = []
    with pytest.raises(KeyboardInterrupt), stopping_cleanly(), shielded():  # noqa: PT012
        signal.raise_signal(signal.SIGHUP)
        reached.append("the end")
    assert reached


def test_the_next_job_removes_the_scratch_of_a_killed_one_and_no_other(tmp_path):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    with dask.config.set({"temporary-directory": str(tmp_path)}), open_runtime(1) as running:
        (mark,) = running.scratch.folder().iterdir()
        dead = mark.name.removesuffix(str(os.getpid())) + str(ended.pid)
        folders = {"a": [dead], "b": [dead, mark.name], "c": [dead, f"{USER}-elsewhere-{ended.pid}"], "d": ["mine"]}
        for letter, files in folders.items():
            (folder := tmp_path / f"dakm-{letter * 32}").mkdir()
            for name in files:
                (folder / name).touch()
        with open_runtime(1) as runtime:
            runtime.scratch.folder()
        assert mark.exists()
    assert sorted(folder.name[-1] for folder in tmp_path.iterdir()) == ["b", "c", "d"]
