import math
import statistics

import pytest

from dakm.sweep.results import Run, make_table, summarise


def results(scores, **last):
    """`scores` has each run's (validation, test) per split, or None where it failed."""
    runs = [Run(name, {"scoring": "accuracy", "class_weight": None}) for name in scores]
    runs[-1].parameters.update(last)
    rows = [
        {"run": name, "split": str(at), "status": "ok" if pair else "failed"}
        | dict(zip(("validation_score", "accuracy"), pair or (), strict=False))
        for name, pairs in scores.items()
        for at, pair in enumerate(pairs)
    ]
    return summarise(runs, make_table(runs, rows, "accuracy"), "accuracy", {})


def test_the_winner_is_chosen_on_validation_not_on_test():
    found = results({"a": [(0.5, 0.9), (0.6, 1.0)], "b": [(0.9, 0.1), (0.7, 0.4)]})
    assert (found.winner, found.note) == ("b", None)
    run = found.summary[1]
    assert (run.validation_mean, run.validation_std, run.test_mean, run.test_std) == pytest.approx(
        (0.8, statistics.stdev([0.9, 0.7]), 0.25, statistics.stdev([0.1, 0.4]))
    )


def test_a_run_cannot_win_by_failing_on_the_hard_split():
    found = results({"a": [(0.9, 0.9), (0.5, 0.5)], "b": [(0.8, 0.8), None]})
    assert found.winner == "a"
    assert "1 of the 2 runs cannot win" in found.note
    assert (found.summary[1].splits, found.summary[1].failed) == (1, 1)


@pytest.mark.parametrize("other", [{"scoring": "f1_macro"}, {"class_weight": "balanced"}])
def test_different_measures_have_no_winner(other):
    found = results({"a": [(0.5, 0.5)], "b": [(0.9, 0.9)]}, **other)
    assert found.winner is None
    assert f"differ in {next(iter(other))}" in found.note


def test_a_sweep_without_rows_has_a_summary():
    found = results({"a": []})
    assert found.winner is None
    assert math.isnan(found.summary[0].test_mean)
