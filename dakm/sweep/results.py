"""A sweep's table, its summary over the splits, and its winner."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dakm.sweep.parameters import PARAMETERS

CLASS_SCORES = ("accuracy", "mean_class_accuracy", "map", "map_voc", "macro_f1")
PROBABILITY_SCORES = ("roc_auc", "brier", "log_loss", "calibration_error")
TARGET_SCORES = ("r2", "rmse", "mae", "correlation")
NUMBERS = ("validation_score", *CLASS_SCORES, *PROBABILITY_SCORES, *TARGET_SCORES, "chosen_C", "seconds")
FIRST = ("run", "split", "status", "validation_score")
OF_THE_FIT = ("chosen_C", "seconds", "support_vectors", "unconverged", "error", "model")
CLASS_COLUMNS = (*FIRST, *CLASS_SCORES, *OF_THE_FIT, "classes", "positive_class", *PROBABILITY_SCORES)
TARGET_COLUMNS = (*FIRST, *TARGET_SCORES, *OF_THE_FIT, "targets")
# Class weights also weight the validation samples.
MEASURE = ("scoring", "class_weight", "positive")


@dataclass(frozen=True)
class Run:
    """One combination of parameters. They are complete, and each has one spelling."""

    name: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class RunSummary:
    """Scores are shares between 0 and 1, and NaN if missing. The sample deviation needs two splits."""

    name: str
    parameters: dict[str, Any]
    splits: int  # that succeeded; the means are over these
    failed: int
    validation_mean: float
    validation_std: float
    test_mean: float
    test_std: float


@dataclass(frozen=True)
class Results:
    table: pd.DataFrame  # as in results.csv: one row per run and split that has ended
    summary: list[RunSummary]
    winner: str | None  # the name of the run with the best mean validation score
    scoring: str  # what the validation scores measure
    metric: str  # the column behind test_mean: "accuracy", "map" for multi-label targets, or "r2"
    info: dict[str, Any]  # versions, store, fingerprint, splits
    note: str | None = None  # why there is no winner, or which runs could not compete


def make_table(runs: Sequence[Run], rows: Sequence[dict[str, Any]], metric: str) -> pd.DataFrame:
    """The rows, each followed by its run's parameters. Grids and tables are written as JSON."""
    cells = {
        run.name: {
            name: json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
            for name, value in run.parameters.items()
        }
        for run in runs
    }
    own = TARGET_COLUMNS if metric in TARGET_SCORES else CLASS_COLUMNS
    columns = [*own, *(name for name in PARAMETERS if any(name in run.parameters for run in runs))]
    table = pd.DataFrame([row | cells[row["run"]] for row in rows], columns=columns, dtype=object)
    texts = dict.fromkeys(("split", "error", "model", "classes", "targets"), "")
    return table.astype({name: float for name in NUMBERS if name in own}).fillna(texts)


def summarise(runs: Sequence[Run], table: pd.DataFrame, metric: str, info: dict[str, Any]) -> Results:
    summary = []
    for run in runs:
        own = table[table["run"] == run.name]
        good = int((own["status"] == "ok").sum())
        scores = own[["validation_score", metric]].agg(["mean", "std"]).to_numpy().T.ravel().tolist()
        summary.append(RunSummary(run.name, run.parameters, good, len(own) - good, *scores))
    scoring = ", ".join(dict.fromkeys(run.parameters["scoring"] for run in runs))
    winner, note = _winner(summary, table.dropna(subset="validation_score"))
    return Results(table, summary, winner, scoring, metric, info, note)


def _winner(summary: list[RunSummary], validated: pd.DataFrame) -> tuple[str | None, str | None]:
    """Only like is compared with like: the same measure, on the same splits. Ties go to the first run."""
    counts = validated["run"].value_counts()
    rivals = [run for run in summary if counts.get(run.name) == validated["split"].nunique()]
    if not rivals:
        return None, "No winner: no run has a validation score on every split."
    for name in MEASURE:
        if any(run.parameters.get(name) != rivals[0].parameters.get(name) for run in rivals):
            return None, f"No winner: the runs differ in {name}, so their validation scores measure different things."
    left_out = len(summary) - len(rivals)
    note = f"{left_out} of the {len(summary)} runs cannot win, for want of a validation score on every split."
    return max(rivals, key=lambda run: run.validation_mean).name, note if left_out else None
