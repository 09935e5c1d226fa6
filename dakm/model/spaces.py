"""How the rows in cells are held, placed and compared. There is one class for dense columns, and one for any kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dakm.arrays import Features, Floats, Indices
from dakm.deferred import sp
from dakm.kernels.composite import Composite, whole
from dakm.kernels.functions import KernelFunction
from dakm.methods.column_weights import within_a_cell
from dakm.methods.exponential import exponential_kernel

Rows = dict[str, Features]
"""Some samples, in memory: by view, or in the form that a space gives them."""

POINTS = "points"


def take(rows: Mapping[str, Features], which: Indices | slice) -> Rows:
    return {name: part[which] for name, part in rows.items()}


def stacked(parts: Sequence[Rows]) -> Rows:
    join = {name: sp.vstack if sp.issparse(first) else np.concatenate for name, first in parts[0].items()}
    return {name: join[name]([part[name] for part in parts]) for name in join}


@dataclass(frozen=True)
class Columns:
    """Prepared columns under learned weights. A cell's kernel is exp(−√D / 2), where D has a mean of 1 in the cell."""

    functions: tuple[KernelFunction, ...]  # which prepare each view
    used: Indices  # among their columns, side by side
    scale: Floats  # for those, in the kernel
    cut: Floats  # further factors, under which space is cut into cells
    variances: Floats | None = None  # of the scaled columns. If given, a cell stretches its own back towards them.

    def embed(self, views: Mapping[str, Features]) -> Rows:
        parts = [function.prepare(views[function.view]).astype(np.float32, copy=False) for function in self.functions]
        return {POINTS: np.hstack(parts).take(self.used, axis=1) * self.scale}

    def coordinates(self, rows: Rows) -> Floats:
        return rows[POINTS] * self.cut

    def cell_scale(self, rows: Rows) -> Floats:
        return within_a_cell(rows[POINTS], self.variances)

    def kernel(self, left: Rows, right: Rows, scale: Floats) -> Floats:
        centre = right[POINTS][:64].mean(axis=0)  # Near zero, float32 keeps the digits of small distances.
        points = (right[POINTS] - centre) * scale
        return exponential_kernel(points if left is right else (left[POINTS] - centre) * scale, points)


@dataclass(frozen=True)
class Anchored:
    """Any kernel, on sparse features or strings too. A row's place is its kernel with a few rows, the anchors."""

    composite: Composite
    anchors: dict[str, Features]

    def embed(self, views: Mapping[str, Features]) -> Rows:
        return {name: views[name] for name in self.anchors}

    def coordinates(self, rows: Rows) -> Floats:
        count = next(iter(rows.values())).shape[0]
        parts = (take(rows, slice(start, start + 4096)) for start in range(0, count, 4096))
        return np.vstack([whole(self.composite, part, self.anchors) for part in parts])

    def cell_scale(self, rows: Rows) -> Floats:
        return np.zeros(0, np.float32)

    def kernel(self, left: Rows, right: Rows, scale: Floats) -> Floats:
        return whole(self.composite, left, right)


Space = Columns | Anchored
