"""The first paper's Figure 1: the empirical feature spaces of two kernels of rank 1, their sum and their AKM."""

from pathlib import Path
from typing import Any

import numpy as np

from dakm import FeatureSpace
from papers.output import canvas, table
from papers.svm import solve, solver_for

# Neither feature separates the classes, and both together do. The negatives mirror the positives, so that every
# boundary goes through the origin, as in the paper.
POSITIVES = np.array([[0.8, 0.8], [2.4, -0.3], [-0.25, 2.2], [1.9, 1.5], [2.9, 3.0], [1.4, 2.6]])
C = 10.0


def _draw(axes: Any, points: Any, signs: Any, coef: Any, bias: float) -> None:
    flat = points.shape[1] == 1
    points = np.pad(points, ((0, 0), (0, int(flat))))
    for sign, style in ((1, "b+"), (-1, "rx")):
        axes.plot(*points[signs == sign].T, style)
    axes.plot(*points[coef != 0].T, "ko", fillstyle="none", markersize=11)
    normal = coef @ points
    foot = -bias * normal / (normal @ normal)
    axes.axline(foot, foot + np.array([-normal[1], normal[0]]), color="green")
    reach = 1.15 * np.abs(points).max()
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", **({"yticks": []} if flat else {}))


def figure_1(output: Path) -> str:
    signs = np.repeat([1.0, -1.0], len(POSITIVES))
    first, second = (np.outer(x, x) for x in np.vstack([POSITIVES, -POSITIVES]).T)
    panels = {"(a) K₁": [first], "(b) K₂": [second], "(c) K₁ + K₂": [first + second], "(d) K₁ ⊕ K₂": [first, second]}
    figure, rows = canvas(11, 3.1), []
    for axes, (title, blocks) in zip(figure.subplots(1, 4), panels.items(), strict=True):
        coef, bias = solve(solver_for(*blocks, tol=1e-5), signs, C)
        points = FeatureSpace(blocks, rtol=1e-5).coordinates
        _draw(axes, points, np.tile(signs, len(blocks)), coef.ravel(), bias)
        axes.set_title(title)
        support = "; ".join(", ".join(map(str, np.flatnonzero(block) + 1)) for block in coef)
        rows.append([title, *points.shape, support])
    figure.savefig(output / "figure-1.png")
    return table(["kernel", "points", "dimensions", "support vectors, by block"], rows)
