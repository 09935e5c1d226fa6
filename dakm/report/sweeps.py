"""The plot and the page that compare a sweep's runs."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dakm.errors import InputError
from dakm.report import drawing
from dakm.report.drawing import BLUE, ORANGE, Canvas
from dakm.report.parts import Page, Section, Table, count, number, picture
from dakm.sweep import Results, RunSummary

LONGEST_RUN_NAME = 70
SCORES = {
    "validation_score": "validation",
    "accuracy": "accuracy",
    "mean_class_accuracy": "mean per-class accuracy",
    "map": "MAP",
    "map_voc": "MAP, VOC 11-point",
    "macro_f1": "macro F1",
    "roc_auc": "ROC AUC",
    "log_loss": "log loss",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "correlation": "correlation",
}


def plot_comparison(results: Results, ax: Canvas = None) -> Axes:
    """Each run's validation and test score, as mean ± deviation over the splits, best on validation first."""
    if not isinstance(results, Results):
        raise InputError(
            f"Expected a sweep's Results, but got a {type(results).__name__}. Use dakm.sweep.read_results."
        )
    runs = _scored(results)
    if not runs:
        raise InputError("No run of the sweep has a score yet. Its results.csv says which failed, and why.")
    ax = drawing.rows_of(ax, [run.name for run in runs], "score", width=7, longest=LONGEST_RUN_NAME)
    rows = np.arange(len(runs))
    entries: list[tuple[Any, str]] = []
    for part, meaning, colour, marker, shift in (
        ("validation", results.scoring, BLUE, "o", -0.14),
        ("test", SCORES.get(results.metric, results.metric), ORANGE, "s", 0.14),
    ):
        mean, deviation = (np.array([getattr(run, f"{part}_{of}") for run in runs], float) for of in ("mean", "std"))
        if np.isfinite(mean).any():
            marks = ax.errorbar(mean, rows + shift, xerr=np.nan_to_num(deviation), fmt=marker, color=colour, ms=4)
            entries.append((marks, f"{part} {meaning}"))
    for at in [at for at, run in enumerate(runs) if run.name == results.winner]:
        entries.append((ax.axhspan(at - 0.45, at + 0.45, color="#e3eefa", zorder=0), "best on validation"))
    ax.grid(axis="y", color="#f0f2f5")
    drawing.legend(ax, entries, longest=LONGEST_RUN_NAME)
    return ax


def _ranked(results: Results) -> list[RunSummary]:
    """Never by test score, which would invite choosing by it."""
    scores = np.array([run.validation_mean for run in results.summary], float)
    order = np.lexsort((-scores, np.array([run.name != results.winner for run in results.summary])))
    return [results.summary[at] for at in order]


def _scored(results: Results) -> list[RunSummary]:
    return [run for run in _ranked(results) if np.isfinite(np.array([run.validation_mean, run.test_mean], float)).any()]


def sweep_page(results: Results, name: str | None) -> Page:
    runs, rows, metric = _ranked(results), results.table.to_dict("records"), SCORES.get(results.metric, results.metric)
    failures = [(row["run"], row["split"], row["error"]) for row in rows if row["status"] != "ok"]
    splits = len(results.info["splits"])
    figures = {"runs": f"{len(runs):,}", "splits": f"{splits:,}"}
    notes = [f"{count(len(failures), 'fit')} failed: see Failures below."] if failures else []
    if missing := len(runs) * splits - len(rows):
        notes.append(f"The sweep is not finished: {count(missing, 'fit is', 'fits are')} still to come.")
    notes += filter(None, [results.note])
    subtitle = "No run is best on validation."
    if results.winner is not None:
        subtitle, best = f"{'Best on validation' if len(runs) > 1 else 'One run'}: {results.winner}", runs[0]
        figures = {
            f"its validation {results.scoring}": _spread(best.validation_mean, best.validation_std),
            f"its test {metric}": _spread(best.test_mean, best.test_std),
            **figures,
        }
    compared = [
        (
            run.name,
            run.splits,
            _spread(run.validation_mean, run.validation_std),
            _spread(run.test_mean, run.test_std),
        )
        for run in runs
    ]
    scores = {name: title for name, title in SCORES.items() if name in results.table}
    by_split = [
        (row["run"], row["split"], *(number(row[score]) for score in scores), number(row["seconds"], ".1f"))
        for row in rows
        if row["status"] == "ok"
    ]
    spreads = results.table.groupby("run")[list(scores)].agg(["mean", "std"])
    means = [(run, *(_spread(*own[score]) for score in scores)) for run, own in spreads.iterrows()]
    caption = "Mean ± standard deviation over the splits."
    sections = [
        Section(
            "Comparison",
            "Runs are ranked by their validation scores. Choosing by the test scores would flatter the winner.",
            [picture(plot_comparison, results, caption)] if _scored(results) else [],
            [Table("Runs", ["run", "splits", f"validation {results.scoring}", f"test {metric}"], compared, [1, 2, 3])],
        ),
        Section("Failures", tables=[Table("Errors", ["run", "split", "error"], failures)]),
        Section(
            "Details",
            tables=[
                Table("Mean scores", ["run", *scores.values()], means, range(1, len(scores) + 1)),
                Table(
                    "Scores by split",
                    ["run", "split", *scores.values(), "seconds"],
                    by_split,
                    range(2, len(scores) + 3),
                ),
                *_parameters(runs),
                Table("Made with", ["what", "value"], [(key, _info(value)) for key, value in results.info.items()]),
            ],
        ),
    ]
    return Page(name or "Sweep report", subtitle, figures, notes, sections)


def _parameters(runs: list[RunSummary]) -> list[Table]:
    """Those that all runs share, once, and the others by run."""
    first = runs[0].parameters if runs else {}
    shared = {
        name: value for name, value in first.items() if all(run.parameters.get(name, ...) == value for run in runs)
    }
    own = [(run.name, {name: value for name, value in run.parameters.items() if name not in shared}) for run in runs]
    return [
        Table("Parameters by run", ["run", "parameters"], [row for row in own if row[1]]),
        Table("Shared parameters", ["parameter", "value"], [(name, str(value)) for name, value in shared.items()]),
    ]


def _info(value: Any) -> Any:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else value


def _spread(mean: float, deviation: float) -> str:
    return number(mean) + (f" ± {number(deviation)}" if np.isfinite(deviation) else "")
