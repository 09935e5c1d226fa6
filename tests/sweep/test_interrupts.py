import contextlib
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

from dakm import InputError, run_sweep
from dakm.cli import main
from dakm.sweep import read_results

SWEEP = "method = ['akm', 'mkl']\nkernel_groups = 2\nwithin = 'l2'\nC = [1, 10]\ncv = 2"
# The command, except that its last fit is a task that ends only when it is cancelled.
STALLING = """
import pathlib, sys, time
from dakm import MKLClassifier, cancel
from dakm.cli import main
from dakm.sweep import runner

def stall(mark):
    pathlib.Path(mark).touch()
    while True:
        cancel.check()
        time.sleep(0.01)

def fit_split(estimator, store, split, runtime, real=runner.fit_split, **options):
    if split.name == "two" and isinstance(estimator, MKLClassifier):
        runtime.map(stall, [sys.argv[1]], "stall")
    return real(estimator, store, split, runtime, **options)

runner.fit_split = fit_split
sys.exit(main(sys.argv[2:]))
"""


@contextlib.contextmanager
def stalled(command, out, mark):
    process = subprocess.Popen(
        [sys.executable, "-c", STALLING, mark, *command], stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    try:
        deadline = time.monotonic() + 240
        while not (mark.exists() and len(pd.read_csv(out / "results.csv")) == 3):
            assert process.poll() is None, process.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.05)
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


@pytest.mark.parametrize(
    ("stop", "where"),
    [(signal.SIGTERM, "--n-jobs=2"), (signal.SIGKILL, "--n-jobs=2"), (signal.SIGKILL, "--workers=2")],
)
def test_a_stopped_sweep_resumes_to_the_same_scores(write, tmp_path, stop, where):
    file, out, scratch = write(SWEEP), tmp_path / "out", tmp_path / "scratch"
    undisturbed = run_sweep(file, tmp_path / "undisturbed", n_jobs=1).table
    command = ["sweep", str(file), "-o", str(out), where, "--scratch", str(scratch)]
    with stalled(command, out, tmp_path / "stalled") as process:
        with pytest.raises(InputError, match="Another sweep is running"):
            run_sweep(file, out)
        os.killpg(process.pid, stop)
        errors = process.communicate(timeout=60)[1]
    if stop == signal.SIGTERM:
        assert (process.returncode, errors.splitlines()[-1]) == (130, "Stopped.")
        assert not list(scratch.iterdir())
    kept = {model: (out / model).stat().st_mtime_ns for model in read_results(out).table["model"]}
    assert len(kept) == 3

    assert main(command) == 0
    assert kept == {model: (out / model).stat().st_mtime_ns for model in kept}
    scores = ["run", "split", "status", "validation_score", "accuracy", "map", "macro_f1"]
    pd.testing.assert_frame_equal(read_results(out).table[scores], undisturbed[scores])
