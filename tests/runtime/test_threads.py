import shutil
import threading
from concurrent.futures import CancelledError

import dask
import pytest

from dakm import cancel
from dakm.engine import scratch_files, working_kernels
from dakm.errors import ResourceError
from dakm.runtime import open_runtime
from dakm.runtime.base import TASK_ENTRIES
from dakm.runtime.memory import BASELINE


def leaving(megabytes):
    return dask.config.set({"dakm.memory-limit": int((BASELINE + megabytes * 1e6) / 0.9)})


def test_map_keeps_the_order_and_reduce_takes_every_item():
    with open_runtime(2) as runtime:
        assert runtime.map(lambda x: x * x, range(30), "square") == [x * x for x in range(30)]
        assert runtime.reduce(lambda x: x, range(30), lambda *parts: sum(parts), "sum") == 435
        assert runtime.map(abs, [], "nothing") == []


def test_a_failure_stops_the_other_tasks():
    started, stopped = threading.Event(), threading.Event()

    def task(fails):
        if fails:
            started.wait()
            raise ZeroDivisionError
        started.set()
        try:
            while not stopped.wait(0.01):
                cancel.check()
        except CancelledError:
            stopped.set()

    with pytest.raises(ZeroDivisionError), open_runtime(2) as runtime:
        runtime.map(task, [False, True], "fail")
    assert stopped.is_set()


@pytest.mark.parametrize(("entries", "tasks"), [(None, 7), (10, 0), (3 * TASK_ENTRIES, 3), (99 * TASK_ENTRIES, 7)])
def test_light_items_share_tasks_and_keep_their_order(entries, tasks):
    totals = [0]
    with open_runtime(2, lambda label, done, total: totals.append(total)) as runtime:
        assert runtime.map(str, range(7), "name", entries) == list("0123456")
    assert totals[-1] == tasks


@pytest.mark.parametrize("source", ["features", "store"])
def test_two_threads_give_the_same_model(problem, scratch, source):
    problem.check(source, n_jobs=2)


@pytest.mark.parametrize(("source", "method"), [("features", "akm"), ("arrays", "equal"), ("store", "mkl")])
def test_out_of_core_gives_the_same_model(problem, scratch, monkeypatch, source, method):
    monkeypatch.setattr(working_kernels, "ROW_SHARE", 0.3)  # Less than one kernel.
    cached, original = [], scratch_files.RowReader
    monkeypatch.setattr(
        scratch_files, "RowReader", lambda *args: cached.append(list(scratch.glob("*/*"))) or original(*args)
    )
    with leaving(13):
        problem.check(source, method, n_jobs=1)
    assert cached
    assert all(cached)
    assert any(path.suffix == ".zarr" for path in cached[0]) == (source == "features")


def test_too_little_memory_is_refused_before_solving(problem, scratch, on_progress):
    steps = set()
    on_progress(lambda label, *_: steps.add(label))
    with leaving(2), pytest.raises(ResourceError, match=r"needs .*iB per task.*Raise --memory-limit"):
        problem.scores("store", n_jobs=1, verbose=1)
    assert "select" not in steps


@pytest.mark.parametrize("source", ["features", "store"])
def test_too_little_scratch_is_refused_before_writing(problem, scratch, monkeypatch, source):
    usage = shutil.disk_usage(scratch)._replace(free=2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with leaving(13), pytest.raises(ResourceError, match=r"needs .* MiB in .* 1.00 MiB free.*--scratch"):
        problem.scores(source, n_jobs=1)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_scratch_goes_away_when_a_job_is_stopped(problem, scratch, on_progress, error):
    def stop(label, done, total):
        if label == "select" and done:
            assert list(scratch.glob("*/*"))
            raise error

    on_progress(stop)
    with leaving(13), pytest.raises(error):
        problem.scores("store", n_jobs=1, verbose=1)
