"""The `dakm` command as a process of its own, with its own workers."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest

from dakm import Kernels, load
from dakm.cli import main


@contextmanager
def command(*arguments):
    with subprocess.Popen(
        [sys.executable, "-m", "dakm", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def complaints(process):
    """Standard error, which ends only when the workers, who share it, have ended too."""
    return [line for line in process.communicate(timeout=300)[1].splitlines() if not line.startswith("Compiling")]


def test_local_workers_give_the_same_model_and_end_quietly(problem, tmp_path, scratch):
    train = ["train", str(problem.store), "--cv", "2", "-C", "1", "-o"]
    with command(*train, tmp_path / "workers.dakm", "--workers", 2, "--scratch", scratch) as process:
        assert complaints(process) == []
        assert process.returncode == 0
    assert main([*train, str(tmp_path / "threads.dakm")]) == 0
    kernels = Kernels.open(problem.store)[:100]
    scores = [load(tmp_path / f"{name}.dakm").decision_function(kernels) for name in ("workers", "threads")]
    np.testing.assert_allclose(*scores, atol=1e-2)


@pytest.mark.parametrize("moment", ["starting", "solving"])
def test_ctrl_c_leaves_no_worker_scratch_or_model(problem, tmp_path, scratch, moment):
    model = tmp_path / "model.dakm"
    with command("train", problem.store, "-o", model, "--cv", 100, "--workers", 2, "--scratch", scratch) as process:
        while len(children := psutil.Process(process.pid).children()) < 2 or (
            moment == "solving" and not list(scratch.glob("*/*-" + "[0-9a-f]" * 16))
        ):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
        assert complaints(process) == ["Stopped."]
        assert process.returncode == 130
        for child in children:
            with suppress(psutil.NoSuchProcess):
                assert not child.cmdline()
    assert not model.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--workers", "2", "--n-jobs", "2"], "each say where to run"),
        (["--memory-limit", "lots"], "must be a size"),
        (["--memory-limit", "10MB"], "at least 600MB"),
        (["--wait-for-workers", "2"], "needs --scheduler"),
        (["--scheduler-file", "none.json"], "no scheduler file"),
        (["--scheduler-file", "none.json", "--memory-limit", "2GB"], "its own limit"),
    ],
)
def test_options_that_cannot_work_are_refused(problem, capsys, options, message):
    assert main(["verify", str(problem.store), *options]) == 1
    assert message in capsys.readouterr().err
