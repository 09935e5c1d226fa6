"""Refusing matrices that are not what they were passed as."""

from collections.abc import Mapping

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.errors import InputError
from dakm.kernels.finite import FLOAT32_MAX, check_finite
from dakm.kernels.sources import KernelSource

# Asymmetry up to this share of the matrix's scale is rounding.
ROUNDING = 1e-4


def describe(name: str, distance: bool) -> str:
    return f"{'Distance matrix' if distance else 'Kernel'} '{name}'"


def check_entries(source: KernelSource, name: str, distance: bool, rows: Indices, columns: Indices) -> None:
    """Name the first entry of a tile that is not finite or, for distances, is negative."""
    what = describe(name, distance)
    entries = source.original(name, rows, columns)  # which still tells a huge number from infinity
    entries = entries.toarray() if hasattr(entries, "toarray") else entries
    rows, columns = source.as_given(name, rows, columns)
    bad = ~(np.abs(entries) <= FLOAT32_MAX)
    if bad.any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        check_finite(entries[row : row + 1, column : column + 1], what, int(rows[row]), int(columns[column]))
    if distance and entries.min() < -ROUNDING * abs(entries.max()):
        row, column = np.unravel_index(entries.argmin(), entries.shape)
        raise InputError(
            f"{what} has the negative entry {entries[row, column]:g} at row {rows[row]}, column {columns[column]}. "
            "If it is a kernel, pass it with kernel='precomputed' or --kernels."
        )


class CheckedSource(KernelSource):
    """New samples' matrices, refused as they are read. Later is too late: exp(−D) hides a negative or infinite D."""

    def __init__(self, source: KernelSource, distance: Mapping[str, bool]) -> None:
        self.source, self.distance, self.names, self.shape = source, distance, source.names, source.shape
        self.tiled = source.tiled

    def original(self, name: str, rows: Indices, columns: Indices) -> Floats:
        entries = self.source.read(name, rows, columns)
        lowest = 0 if self.distance[name] else -FLOAT32_MAX
        if not lowest <= entries.min() <= entries.max() <= FLOAT32_MAX:
            check_entries(self.source, name, self.distance[name], rows, columns)
        return entries


def check_tile(source: KernelSource, name: str, distance: bool, rows: Indices, columns: Indices) -> None:
    """Make sure that a tile is finite and equals its mirror image."""
    check_entries(source, name, distance, rows, columns)
    check_entries(source, name, distance, columns, rows)
    upper, lower = source.read(name, rows, columns), source.read(name, columns, rows)
    size = max(np.abs(upper).max(), abs(source.read(name, rows[:1], rows[:1])[0, 0]))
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
