"""Refusing matrices that are not what they were passed as."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.errors import InputError
from dakm.kernels.functions import FLOAT32_MAX, check_finite
from dakm.kernels.matrices import Matrices

# Asymmetry up to this share of the matrix's scale is rounding.
ROUNDING = 1e-4


def describe(name: str, distance: bool) -> str:
    return f"{'Distance matrix' if distance else 'Kernel'} '{name}'"


def text_labels(table: Any, axis: str) -> tuple[str, ...] | None:
    """A DataFrame's `index` or `columns`, if they are text."""
    labels = getattr(table, axis) if hasattr(table, "columns") and hasattr(table, axis) else ()
    return tuple(map(str, labels)) if len(labels) and all(isinstance(label, str) for label in labels) else None


def check_same_order(tables: Mapping[str, Any], axis: str) -> None:
    """DataFrames go by position, which is wrong if they list the same samples in different orders."""
    named = [(name, labels) for name, table in tables.items() if (labels := text_labels(table, axis))]
    for name, labels in named[1:]:
        if labels != named[0][1] and set(labels) == set(named[0][1]):
            raise InputError(
                f"'{name}' has the same samples as '{named[0][0]}' in its {axis}, but in another order. Bring them "
                "into one order with DataFrame.reindex."
            )


def check_entries(matrices: Matrices, name: str, distance: bool, rows: Indices, columns: Indices) -> None:
    """Name the first entry of a block that is not finite or, for distances, is negative."""
    what = describe(name, distance)
    block = matrices.original(name, rows, columns)  # which still tells a huge number from infinity
    block = block.toarray() if hasattr(block, "toarray") else block
    bad = ~(np.abs(block) <= FLOAT32_MAX)
    if bad.any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        check_finite(block[row : row + 1, column : column + 1], what, int(rows[row]), int(columns[column]))
    if distance and block.min() < -ROUNDING * abs(block.max()):
        row, column = np.unravel_index(block.argmin(), block.shape)
        raise InputError(
            f"{what} has the negative entry {block[row, column]:g} at row {rows[row]}, column {columns[column]}. If it "
            "is a kernel, pass it with kernel='precomputed' or --kernels."
        )


class Checked(Matrices):
    """New samples' matrices, refused as they are read. Later is too late: exp(−D) hides a negative or infinite D."""

    def __init__(self, source: Matrices, distance: Mapping[str, bool]) -> None:
        self.source, self.distance, self.names, self.shape = source, distance, source.names, source.shape

    def original(self, name: str, rows: Indices, columns: Indices) -> Floats:
        block = self.source.read(name, rows, columns)
        lowest = 0 if self.distance[name] else -FLOAT32_MAX
        if not lowest <= block.min() <= block.max() <= FLOAT32_MAX:
            check_entries(self.source, name, self.distance[name], rows, columns)
        return block


def check_tile(matrices: Matrices, name: str, distance: bool, rows: Indices, columns: Indices) -> None:
    """Make sure that a tile is finite and equals its mirror image."""
    check_entries(matrices, name, distance, rows, columns)
    check_entries(matrices, name, distance, columns, rows)
    upper, lower = matrices.read(name, rows, columns), matrices.read(name, columns, rows)
    size = max(np.abs(upper).max(), abs(matrices.read(name, rows[:1], rows[:1])[0, 0]))
    bad = np.abs(upper - lower.T) > ROUNDING * size
    if bad.any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        raise InputError(
            f"{describe(name, distance)} is not symmetric: entry ({rows[row]}, {columns[column]}) is "
            f"{upper[row, column]:g}, but ({columns[column]}, {rows[row]}) is {lower[column, row]:g}, counting "
            "from 0. Rows and columns must be the same samples in the same order."
        )


def check_role(name: str, distance: bool, diagonal: Floats, mean: float) -> None:
    """Tell kernels from distances, and from their negatives, by the diagonal and the mean."""
    what, level = describe(name, distance), float(diagonal.mean(dtype=np.float64))
    hollow = np.abs(diagonal).max() <= 0.01 * abs(mean)
    if distance:
        if not hollow:
            raise InputError(
                f"{what} has {diagonal[np.abs(diagonal).argmax()]:g} on its diagonal, where distances are 0. If it "
                "is a kernel, pass it with kernel='precomputed' or --kernels."
            )
    elif hollow and mean > 0:
        raise InputError(
            f"{what} has zeros on its diagonal and larger values elsewhere, like a distance matrix. Pass distances "
            "with kernel='distance' or --distances."
        )
    elif level - mean < -ROUNDING * abs(mean) or mean < -ROUNDING * abs(level):
        raise InputError(
            f"{what} is not positive semi-definite: its mean is {mean:g} and its diagonal's is {level:g}, but a "
            "kernel has 0 ≤ mean ≤ mean of the diagonal. Is it the negative of a kernel, or has a constant been "
            "subtracted?"
        )
