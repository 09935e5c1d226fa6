"""Plots of a model's kernels and blocks."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from scipy.cluster.hierarchy import leaves_list

from dakm.arrays import Floats, Indices
from dakm.estimators.base import Estimator
from dakm.report import drawing
from dakm.report.drawing import BLUE, INK, ORANGE, Canvas, margin, span
from dakm.report.fitted import group_of, is_grouped, scored_classes, summary_of, weights_vary

TREE_HEIGHT = 0.2  # as a share of the heat map's
MOST_BARS = 30


def plot_alignment(model: Estimator, ax: Canvas = None) -> Axes:
    """How alike the kernels are, under their clustering tree, with groups outlined and dropped kernels last."""
    summary = summary_of(model)
    dropped = np.array([name in summary.dropped for name in summary.kernel_names])
    kept, tree = np.flatnonzero(~dropped), summary.linkage
    order = np.concatenate([kept if tree is None else kept[leaves_list(tree)], np.flatnonzero(dropped)])
    names, values = [summary.kernel_names[at] for at in order], summary.alignment[np.ix_(order, order)]
    side = max(2.4, min(0.5 * len(names), max(5, span(len(names), most=8))))
    ax = drawing.axes(ax, side + margin(names) + 2.2, side * (1 + TREE_HEIGHT) + 0.8 * margin(names) + 0.3)
    meaning = "alignment" if model.get_params()["similarity"] == "alignment" else "centred alignment"
    image = drawing.heat_map(ax, values, meaning, top=1, shares=False)
    if tree is not None:
        _draw_tree(ax, tree, TREE_HEIGHT * len(names))
    drawing.write_cells(ax, image, np.char.mod("%.2f", values.round(2) + 0.0))
    drawing.name_ticks(ax, "x", names)
    drawing.name_ticks(ax, "y", names)
    groups = group_of(summary) if is_grouped(summary) else {}
    _outline(ax, [("dropped", "#7b8794") if name in summary.dropped else (groups.get(name), ORANGE) for name in names])
    return ax


def _draw_tree(ax: Axes, tree: Floats, height: float) -> None:
    """Above the heat map's first row. SciPy's `dendrogram` recurses, which a deep tree does not survive."""
    nodes = [(float(x), -0.5) for x in np.argsort(leaves_list(tree))]
    links = []
    for left, right, distance, _ in tree:
        (x0, y0), (x1, y1) = nodes[int(left)], nodes[int(right)]
        y = -0.5 - height * distance / (tree[-1, 2] or 1)
        links.append([(x0, y0), (x0, y), (x1, y), (x1, y1)])
        nodes.append(((x0 + x1) / 2, y))
    ax.add_collection(LineCollection(links, colors=INK, linewidths=0.8), autolim=False)
    ax.set_ylim(top=-0.5 - 1.03 * height)


def _outline(ax: Axes, marks: Sequence[tuple[str | None, str]]) -> None:
    """Box each run of equal (name, colour) on the diagonal. The user's own groups can come in several runs."""
    start, named = 0, -np.inf
    line_height = 10 / drawing.points(ax, "y") * abs(np.diff(ax.get_ylim())[0])
    for (name, colour), run in groupby(marks):
        size = len(list(run))
        middle = start + (size - 1) / 2
        if name is not None:
            corner = (start - 0.5, start - 0.5)
            ax.add_patch(Rectangle(corner, size, size, fill=False, edgecolor=colour, linewidth=1.8, clip_on=False))
            if middle - named >= line_height:
                text, named = drawing.label(name), middle
                place = {"xytext": (5, 0), "textcoords": "offset points", "va": "center", "annotation_clip": False}
                ax.annotate(text, (len(marks) - 0.5, middle), color=colour, fontsize=drawing.USUAL_TYPE, **place)  # type: ignore[arg-type]
        start += size


def plot_kernel_weights(model: Estimator, ax: Canvas = None) -> Axes:
    """Each kernel's weight for each class: a heat map, or bars if the classes share their weights."""
    summary = summary_of(model)
    names, weights = summary.kernel_names, summary.kernel_weights
    if not weights_vary(summary):
        return _bars(ax, names, weights[0], "kernel weight")
    classes = scored_classes(model)
    width, height = max(2.5, span(len(classes), most=10.5)), max(1.6, span(len(names), most=10.5))
    ax = drawing.axes(ax, width * 1.1 + margin(names) + 1.3, height * 1.15 + margin(classes) + 0.5)
    image = drawing.heat_map(ax, weights.T, "kernel weight")
    drawing.write_cells(ax, image, np.char.mod("%.0f", 100 * weights.T))
    drawing.name_ticks(ax, "x", classes)
    drawing.name_ticks(ax, "y", names)
    ax.set_xlabel(model.task_.column_noun)
    return ax


def plot_block_weights(model: Estimator, ax: Canvas = None) -> Axes:
    """Each block's share of the score. All classes share these weights."""
    blocks = summary_of(model).blocks
    return _bars(ax, [block.name for block in blocks], np.array([block.weight for block in blocks]), "block weight")


def _heaviest_rows(canvas: Canvas, names: Sequence[str], shares: Floats, meaning: str) -> tuple[Axes, Indices]:
    """Axes with a row for each name, or of many for the heaviest, and which those are."""
    shown = np.arange(len(names)) if len(names) <= MOST_BARS else np.argsort(-shares, kind="stable")[:MOST_BARS]
    ax = drawing.rows_of(canvas, [names[at] for at in shown], meaning)
    if len(shown) < len(names):
        ax.set_ylabel(f"the heaviest {len(shown)} of {len(names):,}")
    return ax, shown


def _bars(canvas: Canvas, names: Sequence[str], shares: Floats, meaning: str) -> Axes:
    ax, shown = _heaviest_rows(canvas, names, shares, meaning)
    bars = ax.barh(range(len(shown)), shares[shown], height=0.7, color=BLUE)
    ax.bar_label(bars, fmt="{:.1%}", padding=3, fontsize=drawing.USUAL_TYPE)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(drawing.as_percent)
    ax.set_xlim(0, 1.18 * (shares.max() or 1))
    return ax


def plot_support(model: Estimator, ax: Canvas = None) -> Axes:
    """Support vectors in each block: a bar for the mean over the classes, and a dot for each class."""
    blocks = summary_of(model).blocks
    meaning = f"support vectors per {model.task_.column_noun}, of {model.inputs_.samples:,} samples"
    ax, shown = _heaviest_rows(ax, [one.name for one in blocks], np.array([one.weight for one in blocks]), meaning)
    counts = np.array([blocks[at].support for at in shown])
    ax.barh(range(len(shown)), counts.mean(axis=1), height=0.7, color="#b5d0ea")
    if counts.shape[1] > 1:
        rows = np.arange(len(shown))[:, None] + np.linspace(-0.25, 0.25, counts.shape[1])
        ax.scatter(
            counts, rows, s=12 if counts.size < 200 else 4, color=BLUE, linewidths=0, rasterized=counts.size > 2000
        )
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.set_xlim(0, 1.05 * max(1, counts.max()))
    return ax
