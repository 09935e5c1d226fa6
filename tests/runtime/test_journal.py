"""A `dakm train` that was stopped goes on from its finished work."""

import numpy as np
import pytest

from dakm import Kernels, load
from dakm.cli import main
from dakm.runtime import journal, open_runtime
from dakm.runtime.journal import Journal


@pytest.fixture(autouse=True)
def every_command_is_long(monkeypatch):
    monkeypatch.setattr(journal, "SHORT", 0)


@pytest.fixture
def train(problem, tmp_path, on_progress):
    """Runs the command, which is stopped after `stop` tasks of solving. Returns how many tasks each step had."""

    def run(*options, stop=None):
        totals = {}

        def watch(label, done, total):
            totals[label] = total
            if label == "select" and done == stop:
                raise KeyboardInterrupt

        on_progress(watch)
        status = main(["train", str(problem.store), "-o", str(tmp_path / "model.dakm"), "--cv", "2", *options])
        assert status == (0 if stop is None else 130)
        return totals

    return run


def test_a_stopped_command_resumes_on_other_threads_and_leaves_only_the_model(problem, tmp_path, train):
    scores = lambda: load(tmp_path / "model.dakm").decision_function(Kernels.open(problem.store)[:50])  # noqa: E731
    whole, expected = train("--n-jobs", "1"), scores()
    train("--n-jobs", "1", stop=3)
    assert (tmp_path / ".model.dakm.unfinished").stat().st_mode & 0o777 == 0o700
    assert train("--n-jobs", "2")["select"] == whole["select"] - 3
    np.testing.assert_array_equal(scores(), expected)
    assert [path.name for path in tmp_path.iterdir()] == ["model.dakm"]


def test_other_options_do_not_resume(tmp_path, train):
    first = train("--n-jobs", "1", stop=3)
    assert train("--n-jobs", "1", "--tol", "0.01")["select"] == first["select"]
    assert [path.name for path in tmp_path.iterdir()] == ["model.dakm"]


@pytest.mark.parametrize("fault", ["damage", "scope", "code", "shared folder"])
def test_only_an_intact_private_result_of_the_same_work_is_found(tmp_path, fault):
    Journal(folder := tmp_path / "journal", "scope").put("name", [1, 2])
    assert Journal(folder, "scope").get("name") == [1, 2]
    again, [path] = Journal(folder, "other" if fault == "scope" else "scope"), folder.iterdir()
    if fault == "damage":
        path.write_bytes(path.read_bytes().replace(b"K\x02", b"K\x03"))
    elif fault == "code":
        again._code = "another release"
    elif fault == "shared folder":
        folder.chmod(0o777)
    assert again.get("name") is None


def test_a_short_command_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "SHORT", 3600)
    assert Journal(tmp_path / "journal").once(lambda: "name", lambda: 1) == 1
    assert not list(tmp_path.iterdir())


def test_maps_and_shuffles_resume_by_what_their_tasks_are_given(tmp_path):
    def run(items):
        totals = {}
        with open_runtime(1, lambda label, done, total: totals.update({label: done})) as runtime:
            runtime.journal = Journal(tmp_path / "journal")
            found = runtime.map(np.sum, items, "map", resumable=True)
            return found, runtime.shuffle(list, items, str, "ab", "shuffle", resumable=True), totals

    first = run([np.array([1, 2]), np.array([3, 4])])
    assert run([np.array([1, 2]), np.array([3, 4])]) == (*first[:2], {})
    found, shuffled, totals = run([np.array([1, 2]), np.array([3, 5])])
    assert (found, totals["map"]) == ([3, 8], 1)
    assert shuffled[1] != first[1][1]
