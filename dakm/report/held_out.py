"""Plots and sections about test samples: scores, ROC curves, calibration and importance."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dakm.errors import InputError
from dakm.report import drawing
from dakm.report.drawing import BLUE, COLOURS, GREY, Canvas
from dakm.report.parts import Picture, Section, Table, number, picture
from dakm.report.validation import plot_against_observed
from dakm.workflow.class_outcomes import ClassEvaluation
from dakm.workflow.importance import HEADER, HOW_LISTED, views_and_columns
from dakm.workflow.outcomes import Evaluation
from dakm.workflow.target_outcomes import TargetEvaluation

MOST_BARS, MOST_ROWS = 20, 500


def plot_roc(evaluation: ClassEvaluation, ax: Canvas = None) -> Axes:
    """The positive class's curve, or each class's against the rest. Of many, the best and the worst are named."""
    areas = {one.name: one.roc_auc for one in evaluation.classes}
    curves, ax = sorted(evaluation.roc, key=lambda curve: -areas[curve.name]), _unit_square(ax, 6.0)
    named, others = (curves, []) if len(curves) <= len(COLOURS) else (curves[:3] + curves[-3:], curves[3:-3])
    entries = []
    for curve, colour in zip(named, COLOURS, strict=False):
        (line,) = ax.plot(curve.false_positive_rate, curve.true_positive_rate, color=colour, linewidth=1.5)
        entries.append((line, f"{curve.name} ({areas[curve.name]:.3f})"))
    for curve in others:
        (line,) = ax.plot(curve.false_positive_rate, curve.true_positive_rate, color=GREY, linewidth=0.5, zorder=1)
        line.set_rasterized(len(others) > 100)
    if others:
        entries.insert(3, (line, f"{len(others)} between"))
    ax.set(xlabel="false positive rate", ylabel="true positive rate")
    drawing.legend(ax, entries)
    return ax


def plot_calibration(evaluation: ClassEvaluation, ax: Canvas = None) -> Axes:
    """How often claims came true, against their probability. A dot's area is their number."""
    ax, bins = _unit_square(ax, 4.2), evaluation.calibration
    predicted, observed, claims = np.transpose([(one.predicted, one.observed, one.claims) for one in bins])
    ax.vlines(predicted, *np.transpose([one.interval or (np.nan, np.nan) for one in bins]), color=BLUE, linewidth=1)
    ax.scatter(predicted, observed, s=12 + 160 * claims / claims.max(), color=BLUE, zorder=3, clip_on=False)
    ax.set(xlabel=f"probability of {drawing.label(_claim(evaluation), 40)}", ylabel="share that came true")
    return ax


def plot_importance(importance: pd.DataFrame, ax: Canvas = None) -> Axes:
    """The top rows of `explain`'s table, with their errors: its views if it has several, else its columns."""
    views, columns = views_and_columns(checked(importance))
    return _plot_bars(views if len(views) > 1 or not len(columns) else columns, ax)


def _plot_bars(part: pd.DataFrame, canvas: Canvas) -> Axes:
    shown = part[:MOST_BARS]
    ax = drawing.rows_of(canvas, _names(shown), "rise in the loss when shuffled", longest=36)
    ax.barh(range(len(shown)), shown["importance"], xerr=shown["error"].fillna(0), height=0.66, color=BLUE)
    ax.axvline(0, color=GREY, linewidth=1)
    if len(shown) < len(part):
        ax.set_ylabel(f"the first {len(shown)} of {len(part):,}")
    return ax


def _names(part: pd.DataFrame) -> list[str]:
    """A column goes by its own name, unless that is a number or is not its alone."""
    if "feature" not in part:
        return part["view"].tolist()
    plain = part["feature"].is_unique and all(isinstance(name, str) for name in part["feature"])
    return part["feature"].tolist() if plain else [f"{view}: {name}" for name, view in part.to_numpy()[:, :2]]


def _unit_square(canvas: Canvas, width: float) -> Axes:
    ax = drawing.axes(canvas, width, 3.9)
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    drawing.plain(ax)
    return ax


def _claim(evaluation: ClassEvaluation) -> str:
    if evaluation.positive is not None:
        return f"the class {evaluation.positive}"
    return "each label" if evaluation.multilabel else "the predicted class"


def _class_pictures(evaluation: ClassEvaluation) -> list[Picture]:
    pictures = []
    if evaluation.roc:
        whose = "each class against the rest" if evaluation.positive is None else f"the class {evaluation.positive}"
        pictures.append(picture(plot_roc, evaluation, f"ROC of {whose}, with the area under the curve."))
    if evaluation.calibration:
        caption = "Calibration: true probabilities lie on the diagonal. Lines are 95% intervals."
        pictures.append(picture(plot_calibration, evaluation, caption))
    return pictures


def _plot_targets(evaluation: TargetEvaluation, ax: Canvas = None) -> Axes:
    names, observed, predicted = zip(
        *((one.name, one.observed, one.predicted) for one in evaluation.targets), strict=True
    )
    return plot_against_observed(list(names), np.transpose(observed), np.transpose(predicted), ax)


def _target_pictures(evaluation: TargetEvaluation) -> list[Picture]:
    return [picture(_plot_targets, evaluation, "Test predictions. Perfect ones lie on the diagonal.")]


PICTURES: dict[type[Evaluation], Callable[[Any], list[Picture]]] = {
    ClassEvaluation: _class_pictures,
    TargetEvaluation: _target_pictures,
}


def evaluation_section(evaluation: Evaluation) -> Section:
    header, rows = evaluation.column_rows()
    tables = [
        Table("Scores", ["score", "value", "95% interval"], evaluation.score_rows(), [1, 2]),
        Table(f"By {header[0]}", header, rows, range(1, len(header))),
    ]
    text = (
        f"On {evaluation}. Intervals are from resampling whole {'groups' if evaluation.sample_groups else 'samples'}."
    )
    return Section("Test scores", text, PICTURES[type(evaluation)](evaluation), tables)


def importance_section(importance: pd.DataFrame, loss: str) -> Section:
    pictures, tables = [], []
    for title, part in zip(("Views", "Columns"), views_and_columns(checked(importance)), strict=True):
        if len(part) > 1:
            pictures.append(picture(_plot_bars, part, f"{title}, with 95% intervals."))
        rows = [(*names, number(value), number(error)) for *names, value, error in part[:MOST_ROWS].to_numpy()]
        title += f" ({len(part):,} in all), the first" * (len(part) > MOST_ROWS)
        tables.append(Table(title, list(part.columns), rows, range(len(part.columns))[-2:]))
    text = (
        f"The rise in {loss} on test samples when an input is shuffled among them. Where the error exceeds it, the "
        f"input may add nothing. Inputs that can stand in for each other share their importance. {HOW_LISTED}"
    )
    return Section("Importance", text, pictures, tables)


def checked(importance: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(importance, pd.DataFrame) or not set(HEADER) <= set(importance) or not len(importance):
        raise InputError("Expected the table that dakm.explain returns, or some of its rows.")
    return importance[HEADER]
