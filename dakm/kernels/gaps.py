"""Missing views of ready kernels and distances: a sample whose row and column are NaN stands at the matrix's means."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices, Mask
from dakm.errors import InputError
from dakm.kernels.lazy import KernelArray
from dakm.kernels.sources import TILE, KernelSource


@dataclass(frozen=True)
class Gaps:
    """Of one matrix, along the rows and the columns of its source."""

    rows: Mask
    columns: Mask
    row_means: Floats
    column_means: Floats
    diagonal: float | None  # for an absent sample with itself, where rows and columns are the same samples


class FilledSource(KernelSource):
    """An absent sample has the entries that a random training sample has on average, which keeps a kernel a kernel."""

    def __init__(self, source: KernelSource, gaps: Mapping[str, Gaps]) -> None:
        self.source, self.gaps, self.names, self.shape, self.ids = source, gaps, source.names, source.shape, source.ids
        self.checked, self.tiled, self.knows_roles = source.checked, source.tiled, source.knows_roles

    def original(self, name: str, rows: Indices, columns: Indices) -> Any:
        if name not in self.gaps:
            return self.source.original(name, rows, columns)
        gaps, entries = self.gaps[name], self.source.read(name, rows, columns).copy()
        entries[:, gaps.columns[columns]] = gaps.row_means[rows, None]
        entries[gaps.rows[rows]] = gaps.column_means[columns]
        if gaps.diagonal is not None:
            entries[(rows[:, None] == columns) & gaps.rows[rows, None]] = gaps.diagonal
        return entries

    def absent(self, name: str) -> Indices:
        return np.flatnonzero(self.gaps[name].rows) if name in self.gaps else super().absent(name)


def absent_samples(kernels: KernelArray) -> dict[str, Mask]:
    """For each matrix, which of the rows were filled."""
    return {name: np.isin(kernels.rows, kernels.source.absent(name)) for name in kernels.matrices}


def filled(kernels: KernelArray, training: Indices) -> KernelArray:
    """Kernels whose columns are among their rows, with means over the source's samples `training` for absent ones."""
    gaps = {name: _square_gaps(kernels, name, training) for name in kernels.matrices if _has_gaps(kernels, name)}
    return kernels.replace(source=FilledSource(kernels.source, gaps)) if gaps else kernels


def filled_for_new(kernels: KernelArray, name: str, means: Floats, absent: Indices) -> KernelArray:
    """New samples × training samples. Along the source's columns, training gave the `means`, and had the `absent`."""
    if not _has_gaps(kernels, name):
        return kernels
    rows, _, row_means, _ = _survey(kernels, name, kernels.columns)
    gaps = Gaps(rows, np.isin(np.arange(len(means)), absent), row_means, means, None)
    return kernels.replace(source=FilledSource(kernels.source, {name: gaps}))


def _has_gaps(kernels: KernelArray, name: str) -> bool:
    """An absent sample shows in the first column or the first row."""
    source, rows, columns = kernels.source, kernels.rows, kernels.columns
    edges = (rows, columns[:1]), (rows[:1], columns)
    return bool(kernels.entries) and any(np.isnan(source.read(name, *edge)).any() for edge in edges)


def _survey(kernels: KernelArray, name: str, training: Indices) -> tuple[Mask, Mask, Floats, Floats]:
    """Along the source: the rows and the columns that are all NaN, the rows' means, and the diagonal."""
    source, counted = kernels.source, np.isin(kernels.columns, training)
    rows, columns = np.zeros(source.shape[0], bool), np.ones(source.shape[1], bool)
    row_means, diagonal = np.zeros((2, source.shape[0]))
    for start in range(0, len(kernels), TILE):
        panel = kernels.rows[start : start + TILE]
        entries = source.read(name, panel, kernels.columns)
        known = ~np.isnan(entries)
        rows[panel] = ~known.any(axis=1)
        columns[kernels.columns[known.any(axis=0)]] = False
        known &= counted
        row_means[panel] = entries.sum(axis=1, where=known, dtype=float) / known.sum(axis=1).clip(1)
        down, across = np.nonzero(panel[:, None] == kernels.columns)
        diagonal[panel[down]] = entries[down, across]
    return rows, columns, row_means, diagonal


def _square_gaps(kernels: KernelArray, name: str, training: Indices) -> Gaps:
    rows, columns, row_means, diagonal = _survey(kernels, name, training)
    if not len(present := training[~rows[training]]):
        raise InputError(f"'{name}' is NaN for every training sample. Leave it out.")
    row_means[rows] = row_means[present].mean()
    # A sample is absent only if both its row and its column are. Any other NaN stays, to be refused.
    both = np.flatnonzero(rows[: len(columns)] & columns[: len(rows)])
    rows[: len(columns)], columns[:] = False, False
    rows[both] = columns[both] = True
    return Gaps(rows, columns, row_means, row_means, float(np.nan_to_num(diagonal[present]).mean()))
