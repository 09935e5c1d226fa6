"""Plots of a model's scores on held-out samples."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import FormatStrFormatter

from dakm.arrays import Floats, ratio, to_unit_sum
from dakm.errors import InputError
from dakm.estimators.base import Estimator
from dakm.estimators.regressors import Regressor
from dakm.methods.metrics import RECALL_LEVELS
from dakm.report import drawing
from dakm.report.drawing import COLOURS, GREY, INK, Canvas, margin, span
from dakm.report.fitted import scored_classes, validation_of

MOST_CELLS = 250  # along each side of the confusion matrix; more would be smaller than two pixels


def plot_validation(model: Estimator, ax: Canvas = None) -> Axes:
    """Each block's own held-out score against C. A dot's area is the weight of that block and C in the model."""
    validation, Cs = validation_of(model), np.array(model.summary_.Cs)
    ax = drawing.axes(ax, 6.2, 3.8)
    along = np.argsort(Cs)
    Cs, curves, weights = Cs[along], validation.curves[:, along], validation.weights[:, along]
    shares = to_unit_sum(weights.ravel()).reshape(weights.shape) * (weights > 0)
    heaviest = np.argsort(-weights.sum(axis=1), kind="stable")
    whole = ax.axhline(validation.score, color=INK, linestyle="--", linewidth=1.2)
    entries = [(whole, "the whole model")]
    for at, colour in zip(np.sort(heaviest[: len(COLOURS)]), COLOURS, strict=False):
        (line,) = ax.plot(Cs, curves[at], color=colour, marker=".", markersize=4, linewidth=1.4)
        ax.scatter(Cs, curves[at], s=220 * ratio(shares[at], shares.max()), color=colour, alpha=0.5, zorder=3)
        entries.append((line, validation.candidates[at]))
    if len(others := heaviest[len(COLOURS) :]):
        lines = ax.plot(Cs, curves[others].T, color=GREY, marker=".", markersize=2, linewidth=0.6, zorder=1)
        entries.append((lines[0], f"{len(others)} lighter blocks"))
    ax.set(xscale="log", xlabel="C", ylabel=f"held-out {drawing.label(model.scoring_name())}")
    ax.set_xticks(Cs[:: math.ceil(len(Cs) / 8)])
    ax.xaxis.set_major_formatter(FormatStrFormatter("%.4g"))
    ax.minorticks_off()
    ax.margins(0.08)
    drawing.plain(ax)
    drawing.legend(ax, entries)
    return ax


def plot_predictions(model: Regressor, ax: Canvas = None) -> Axes:
    """A regressor's held-out predictions against the observed values, for up to a thousand samples."""
    residuals = validation_of(model).residuals
    if residuals is None:
        raise InputError("Predicted values are kept for regression. Use plot_confusion or plot_precision_recall.")
    observed, predicted = model.in_units(residuals.observed), model.in_units(residuals.predicted)
    return plot_against_observed(model.outcome_names(), observed, predicted, ax)


def plot_against_observed(names: list[str], observed: Floats, predicted: Floats, canvas: Canvas) -> Axes:
    """Both are (samples, targets). Several targets are standardised to share the axes, and the first few are shown."""
    ax, unit = drawing.axes(canvas, 4.4 if len(names) == 1 else 5.8, 3.9), f" {drawing.label(names[0])}"
    if len(names) > 1:
        centre, deviation, unit = observed.mean(axis=0), observed.std(axis=0), ", standardised"
        observed, predicted = ratio(observed - centre, deviation), ratio(predicted - centre, deviation)
    entries = [
        (ax.scatter(across, up, s=10, color=colour, alpha=0.6, linewidths=0, rasterized=observed.size > 2000), name)
        for name, across, up, colour in zip(names, observed.T, predicted.T, COLOURS, strict=False)
    ]
    ax.plot(ends := [observed.min(), observed.max()], ends, color=GREY, linestyle="--", linewidth=1)
    ax.set(xlabel=f"observed{unit}", ylabel=f"predicted{unit}")
    drawing.plain(ax)
    if len(names) > 1:
        drawing.legend(ax, entries)
    return ax


def plot_confusion(model: Estimator, ax: Canvas = None) -> Axes:
    """Where each class's held-out samples went. With very many classes, neighbours share a cell."""
    cells = validation_of(model).confusion
    if cells is None:
        raise InputError(
            "Only a model with one class for each sample has a confusion matrix. Use plot_precision_recall for "
            "multi-label models, and plot_predictions for regression."
        )
    pooled = math.ceil(len(model.outcome_names()) / MOST_CELLS)
    names = model.outcome_names()[::pooled]
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, tuple(cells[:, :2].T // pooled), cells[:, 2])
    side = max(2.2, 1.15 * span(len(names), most=9.6)) + margin(names)
    ax = drawing.axes(ax, side + 1.5, side + 0.5)
    image = drawing.heat_map(ax, ratio(counts, counts.sum(axis=1, keepdims=True)), "share of the true class", top=1)
    drawing.write_cells(ax, image, np.where(counts, counts.astype(str), ""))
    drawing.name_ticks(ax, "x", names)
    drawing.name_ticks(ax, "y", names)
    each = f" ({pooled} to a cell)" if pooled > 1 else ""
    ax.set(xlabel=f"predicted class{each}", ylabel=f"true class{each}")
    return ax


def plot_precision_recall(model: Estimator, ax: Canvas = None) -> Axes:
    """Interpolated held-out precision against recall, for two classes or for each label.

    Of many labels, the best and the worst are named. A label with no held-out positive has no curve.
    """
    precision = validation_of(model).precision
    if precision is None:
        raise InputError("Precision-recall curves are kept for binary and multi-label models. Use plot_confusion.")
    ax, names, entries = drawing.axes(ax, 5.4, 3.8), scored_classes(model), []
    areas = precision.mean(axis=1)
    ranked = np.argsort(-areas, kind="stable")[: np.isfinite(areas).sum()]
    named, others = ranked, ranked[:0]
    if len(ranked) > len(COLOURS):
        named, others = ranked[[0, 1, 2, -3, -2, -1]], ranked[3:-3]
    for at, colour in zip(named, COLOURS, strict=False):
        entries.append((ax.plot(RECALL_LEVELS, precision[at], color=colour, linewidth=1.5)[0], names[at]))
    if len(others):
        curves = [np.column_stack([RECALL_LEVELS, precision[at]]) for at in others]
        lines = LineCollection(curves, colors=GREY, linewidths=0.5, zorder=1, rasterized=len(others) > 100)
        entries.insert(3, (ax.add_collection(lines), f"{len(others)} labels between"))  # type: ignore[arg-type]
    if len(ranked) > 1:
        mean = precision[ranked].mean(axis=0)
        entries.insert(0, (ax.plot(RECALL_LEVELS, mean, color=INK, linestyle="--", linewidth=2)[0], "mean"))
    ax.set(xlim=(0, 1.01), ylim=(0, 1.03), xlabel="recall", ylabel="precision")
    drawing.plain(ax)
    drawing.legend(ax, entries)
    return ax
