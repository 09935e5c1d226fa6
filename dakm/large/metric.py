"""What a sample says about how to make cells: column weights, the noise, and columns with fine structure."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dakm.arrays import Floats, Indices, Mask
from dakm.large.learners import spread
from dakm.methods.column_weights import scale_for, squared_gradients, within_a_cell
from dakm.methods.exponential import exponential_kernel
from dakm.methods.partition import Tree
from dakm.methods.ridge import Ridge
from dakm.model.cells import runs
from dakm.model.spaces import Rows, Space, take
from dakm.runtime import Runtime

# The cells that are solved here are small, which is quick, and many, which is steady.
SMALL_CELL, ROWS_PER_TASK = 300, 7500
SUBSETS, SUBSET_ROWS, POWER = 6, 1500, 0.75
MOST_ROUNDS, QUICK_ROUNDS, PATIENCE = 16, 6, 2
CS = 0.1, 1.0, 10.0, 100.0, 1000.0
# From this C on, labels count as clean.
CLEAN = 10
# Of the residuals' variance, what a column's bins must explain to get cells of their own.
FINE_STRUCTURE = 0.004


def small_cells(coordinates: Floats) -> list[Indices]:
    leaves = Tree.grow(coordinates, SMALL_CELL).route(coordinates)[0][:, 0]
    return [rows[: 2 * SMALL_CELL] for _, rows in runs(leaves) if len(rows) > 2]


class Noise(NamedTuple):
    """How well ridge in small cells predicts left-out rows."""

    C: float  # the best one
    unexplained: float  # its share of the variance

    @property
    def is_low(self) -> bool:
        """Noisy labels want a small C, except in many dimensions, where the kernel's diagonal stands in for it."""
        return self.C >= CLEAN and self.unexplained < 0.5


def noise(space: Space, sample: Rows, y: Floats, runtime: Runtime) -> Noise:
    rows = space.embed(sample)
    cells = small_cells(space.coordinates(rows))
    items = [(take(rows, cell), y[cell]) for cell in cells[:: -(-len(cells) // 24)]]
    errors = np.sum(runtime.map(partial(_errors_by_C, space), items, "cells", len(items) * 20 * SMALL_CELL**2), axis=0)
    return Noise(CS[errors.argmin()], errors.min() / (sum(float((own**2).sum()) for _, own in items) or 1))


def _errors_by_C(space: Space, item: tuple[Rows, Floats]) -> list[float]:
    rows, y = item
    kernel = space.kernel(rows, rows, space.cell_scale(rows))
    return [float(((Ridge.fit(kernel, y, spread(kernel) / C).left_out(y) - y) ** 2).sum()) for C in CS]


def learn_weights(points: Floats, y: Floats, C: float, runtime: Runtime, in_cells: bool = True) -> Floats:
    """Column weights from the gradients of ridge fits in small cells, so at the scale at which cells see the data.

    The rounds go on while the leave-one-out error falls. Unless `in_cells`, the fits are to a few random subsets,
    which shows what matters on the whole.
    """
    weights, variances, found = np.ones(points.shape[1]), points.var(axis=0), list[tuple[float, Floats]]()
    # The first rounds are coarse, and on clean labels a quarter of a large sample does for them.
    quick = QUICK_ROUNDS * (C >= CLEAN and len(y) >= 16 * ROWS_PER_TASK)
    for at in range(MOST_ROUNDS):
        used = np.flatnonzero(weights * variances > 1e-7 * (weights @ variances))
        scaled = points[: len(y) // (4 if at < quick else 1)].take(used, axis=1) * scale_for(
            weights[used], variances[used]
        )
        parts = _regions(scaled) if in_cells else np.array_split(np.arange(min(len(y), SUBSETS * SUBSET_ROWS)), SUBSETS)
        results = runtime.map(partial(_round, C, in_cells), [(scaled[rows], y[rows]) for rows in parts], "weights")
        errors, gradients = zip((0.0, np.zeros(len(used))), *results, strict=True)
        found.append((np.inf if at < quick else sum(errors), weights))
        earlier = [error for error, _ in found[quick:-PATIENCE]]
        if not np.any(gradients) or (earlier and min(error for error, _ in found[-PATIENCE:]) > 0.997 * min(earlier)):
            break
        weights = np.zeros(len(weights))
        weights[used] = (found[-1][1][used] * np.sum(gradients, axis=0)) ** (1 if in_cells else POWER)
        weights /= weights.max()
    return min(found, key=lambda one: one[0])[1]


def cut_along(is_column: Mask) -> Floats:
    """Factors under which cells are cut along one column, and the others only break its ties."""
    return np.where(is_column, 1, 1e-3).astype(np.float32)


def _regions(points: Floats) -> list[Indices]:
    """Parts of space for the tasks, which cut them further. A few of the points are enough to find them."""
    tree = Tree.grow(few := points[::16], len(few) * ROWS_PER_TASK / len(points))
    return [rows for _, rows in runs(tree.route(points)[0][:, 0])]


def _round(C: float, in_cells: bool, part: tuple[Floats, Floats]) -> tuple[float, Floats]:
    error, gradients = 0.0, np.zeros(part[0].shape[1])
    for rows in small_cells(part[0]) if in_cells else [np.arange(len(part[0]))]:
        points, y = part[0][rows], part[1][rows]
        if not np.ptp(y, axis=0).any():
            continue
        points = (points - points.mean(axis=0)) * within_a_cell(points)
        ridge = Ridge.fit(kernel := exponential_kernel(points, points), y, spread(kernel) / C)
        gradients += squared_gradients(points, kernel, ridge.coef, slice(len(y) // 3 + 1), 0)
        error += float(((ridge.left_out(y) - y) ** 2).sum())
    return error, gradients


def columns_with_fine_structure(points: Floats, residuals: Floats, cells: int, most: int) -> list[int]:
    """Columns, such as a date, whose narrow bins differ in their mean residual: no smooth function of all shows that.

    Each is chosen after those before it have been accounted for.
    """
    bins, residuals, found = int(np.clip(cells, 2, len(points) // 40)), residuals - residuals.mean(axis=0), list[int]()
    levels = np.linspace(0, 1, bins + 1)[1:-1]
    codes = [np.searchsorted(np.unique(np.quantile(one, levels, method="lower")), one) for one in points.T]
    while len(found) < most and (total := (residuals**2).sum()):
        means = [
            np.transpose([np.bincount(own, one) / np.maximum(np.bincount(own), 1) for one in residuals.T])
            for own in codes
        ]
        # Chance explains one row's worth for each bin.
        shares = [
            np.bincount(own) @ (mean**2).sum(axis=1) / total - 1.5 * len(mean) / len(points)
            for own, mean in zip(codes, means, strict=True)
        ]
        if max(shares) < FINE_STRUCTURE:
            break
        found.append(best := int(np.argmax(shares)))
        residuals = residuals - means[best][codes[best]]
    return found
