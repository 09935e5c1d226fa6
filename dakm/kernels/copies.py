"""Finding copies of a sample, which must not validate each other.

Each function numbers the samples so that equal ones get the same number.
"""

import itertools
import zlib
from collections.abc import Iterable
from typing import Any

import cloudpickle
import numpy as np

from dakm.arrays import Features, Floats, Indices
from dakm.deferred import sp
from dakm.kernels.functions import squared_distances
from dakm.kernels.lazy import KernelArray
from dakm.kernels.sources import TILE

# Rows of a kernel that tell most samples apart.
PROBES = 32
# So few distinct rows, each seen so often, are the levels of a design and no copies.
FEW_ROWS, OFTEN = 50, 5
# Among more distinct rows than this, equal ones always count as copies.
MOST_LEVELS = 2000


def row_hashes(features: Features) -> Indices:
    """64 bits for each row, which are the same for equal rows."""
    if features.dtype.kind not in "biuf" or features.ndim != 2:  # the samples of a user's own function
        return np.array(
            [zlib.crc32(text) << 32 | zlib.adler32(text) for text in map(cloudpickle.dumps, features)], np.uint64
        )
    if sp.issparse(features):
        terms = _scrambled(features.data, features.indices) * (features.data != 0)
        return np.diff(np.r_[np.uint64(0), np.cumsum(terms)][features.indptr])
    step, columns = max(1, 2**16 // features.shape[1]), np.arange(features.shape[1])
    pieces = (features[start : start + step] for start in range(0, len(features), step))
    return np.concatenate([(_scrambled(piece, columns) * (piece != 0)).sum(axis=1) for piece in pieces])


def _scrambled(values: Floats, columns: Indices) -> Indices:
    """Each value's bits, mixed with its column's number."""
    bits = values.astype(np.float64).view(np.uint64) + columns.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(2):
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(0xD6E8FEB86659FD93)
    return bits


def joint_hashes(views: Iterable[Features]) -> Indices:
    hashes: Any = np.uint64(0)
    for features in views:
        hashes = hashes * np.uint64(3) + row_hashes(features[:])
    return hashes


def equal_entries(kernels: KernelArray) -> Indices:
    """From square matrices, to within rounding. A few rows rule out nearly all pairs, and only the rest are read."""
    m, source, rng = len(kernels), kernels.source, np.random.default_rng(0)
    probes, runs, ranges = kernels.rows[: TILE : max(1, min(m, TILE) // PROBES)], np.zeros(m, int), {}
    for name in kernels.matrices:
        entries = source.read(name, probes, kernels.columns).astype(float)
        ranges[name] = np.ptp(entries)
        if not np.isfinite(ranges[name]):  # The checks of the matrices will refuse it.
            return np.arange(m)
        for projection in rng.normal(size=(3, len(probes))) @ entries / np.sqrt(len(probes)):
            order = np.lexsort((projection, runs))
            apart = np.diff(projection[order]) > 3e-6 * ranges[name] + 1e-7 * np.abs(entries[0]).max()
            runs[order] = np.r_[0, np.cumsum(apart | (np.diff(runs[order]) != 0))]
        if runs.max() == m - 1:
            return runs
    suspects = np.flatnonzero(np.bincount(runs)[runs] > 1)
    numbers = np.arange(m)
    numbers[suspects] = suspects[_first_equal(kernels.square(suspects), runs[suspects], ranges)]
    return numbers


def _first_equal(kernels: KernelArray, runs: Indices, ranges: dict[str, float]) -> Indices:
    """For each sample, the first in its run that is at no distance from it in any matrix."""
    panels, rows, read = kernels.panels(kernels.rows), kernels.rows, kernels.source.read
    diagonals = {name: np.hstack([read(name, rows[at], rows[at]).diagonal() for at in panels]) for name in ranges}
    first = np.arange(len(rows))
    for down, across in itertools.combinations_with_replacement(panels, 2):
        i, j = np.nonzero((runs[down, None] == runs[across]) & (first[across] >= down.start))
        for name, diagonal in diagonals.items():
            if len(i):
                gaps = diagonal[down][i] + diagonal[across][j] - 2 * read(name, rows[down], rows[across])[i, j]
                near = np.abs(gaps) <= 1e-3 * ranges[name]
                i, j = i[near], j[near]
        np.minimum.at(first, across.start + j, down.start + i)
    return first


def feature_distances(views: Iterable[Features]) -> Floats:
    return sum(_relative(_distances(features)) for features in views)  # type: ignore[return-value]


def kernel_distances(kernels: KernelArray) -> Floats:
    """Distances are linear in a kernel, so the kernels are added up first, each under its mean distance."""
    total = np.zeros(kernels.shape[:2])
    for name in kernels.matrices:
        matrix = kernels.source.read(name, kernels.rows, kernels.rows)
        total += matrix / (2 * (matrix.diagonal().mean(dtype=float) - matrix.mean(dtype=float)) or np.float64(1))
    return total.diagonal() + total.diagonal()[:, None] - 2 * total


def _distances(features: Features) -> Floats:
    if features.dtype.kind not in "biuf" or features.ndim != 2:  # Such samples lie on no grid.
        return np.zeros((len(features),) * 2)
    return squared_distances(*[features.astype(float)] * 2).astype(float)


def _relative(distances: Floats) -> Floats:
    return distances / (distances.mean() or 1)


def on_a_grid(distances: Floats) -> bool:
    """Whether many distinct rows lie at just the least distance, as those of a few discrete columns do.

    There new samples, too, will equal training rows, so equal rows are the data and not copies.
    """
    pairs = distances[~np.tri(len(distances), dtype=bool)]
    least = pairs.min()
    return bool(least > 1e-4 * pairs.mean() and (pairs <= 1.001 * least).sum() >= max(3, len(distances) / 8))
