"""Each tile's products with a fixed vector, from both sides, at the speed of memory.

An entry that is not finite spoils them. In a symmetric matrix, a tile's right product is its mirror image's left one.
"""

from typing import Any, NamedTuple

import numpy as np

from dakm.arrays import Floats
from dakm.compiled.jit import helper, jit
from dakm.compiled.lanes import WIDTH, bits, largest, load, load_first, padded, prefetch, spread, store, total
from dakm.compiled.machine import pointer_like
from dakm.kernels.sources import TILE

# Everything is multiplied by this, so that sums over a tile fit float32.
SCALE = 2.0**-10
# Thue and Morse's signs cancel along every stride that a vectorised sum takes, which keeps rounding small.
_SIGNS = 1 - 2.0 * (np.bitwise_count(np.arange(TILE)) % 2)
_VECTOR = (SCALE * _SIGNS * np.random.default_rng(0).uniform(1, 2, TILE)).astype(np.float32)
# Entries of a row that are asked for before they are needed.
AHEAD = 512


class Probed(NamedTuple):
    """Of a panel of rows, across t tiles."""

    down: Floats  # (rows, t) each tile times the vector
    across: Floats  # (columns,) padded: the vector times each tile
    totals: Floats  # (t,)
    sizes: Floats  # (t,) at most the sum of the entries' magnitudes
    negatives: Floats  # (t,) 0 if no entry is negative

    @classmethod
    def zeros(cls, rows: int, columns: int) -> "Probed":
        tiles = -(-columns // TILE)
        return cls(
            np.zeros((rows, tiles), np.float32), np.zeros(padded(columns), np.float32)[:columns], *np.zeros((3, tiles))
        )


def probe(entries: Floats, left: int, probed: Probed) -> None:
    """Add float32 or float64 entries of the panel, which start at the tile's edge `left`."""
    _probe(entries.ctypes.data, entries.strides[0], entries.dtype.type(), entries.shape[1], left, _VECTOR, probed)


@helper
def _step(rows: Any, weights: Any, at: int, count: int, vector: Any, across: Floats, sums: Any) -> Any:
    """Add `count` columns of four rows to the sums."""
    (r0, r1, r2, r3), (p0, p1, p2, p3, w1, w2, w3), zero = rows, weights, spread(np.float32(0))
    d0, d1, d2, d3, entries, sizes, signs = sums
    prefetch(r0, at + AHEAD), prefetch(r1, at + AHEAD), prefetch(r2, at + AHEAD), prefetch(r3, at + AHEAD)
    v0, v1 = zero + load_first(r0, at, count), zero + load_first(r1, at, count)
    v2, v3 = zero + load_first(r2, at, count), zero + load_first(r3, at, count)
    store(across, at, load(across, at) + v0 * p0 + v1 * p1 + v2 * p2 + v3 * p3)
    column, signs = v0 * SCALE + v1 * w1 + v2 * w2 + v3 * w3, signs | bits(v0) | bits(v1) | bits(v2) | bits(v3)
    return (
        d0 + v0 * vector,
        d1 + v1 * vector,
        d2 + v2 * vector,
        d3 + v3 * vector,
        entries + column,
        sizes + abs(column),
        signs,
    )


@jit
def _probe(start: int, stride: int, like: Any, width: int, left: int, vector: Floats, probed: Probed) -> None:
    """Four rows at a time, which memory serves faster. Past the last row that one is read again, with no weight."""
    last, zero, across = len(probed.down) - 1, spread(np.float32(0)), probed.across[left:]
    for i in range(0, last + 1, 4):
        i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        w1, w2, w3, scale = np.float32(i1 > i), np.float32(i2 > i1), np.float32(i3 > i2), np.float32(SCALE)
        weights = vector[i], w1 * vector[i1], w2 * vector[i2], w3 * vector[i3], w1 * scale, w2 * scale, w3 * scale
        r0, r1 = pointer_like(start + i * stride, like), pointer_like(start + i1 * stride, like)
        rows = r0, r1, pointer_like(start + i2 * stride, like), pointer_like(start + i3 * stride, like)
        for edge in range(0, width, TILE):
            sums, count, tile = (
                (zero, zero, zero, zero, zero, zero, bits(zero)),
                min(TILE, width - edge),
                (left + edge) // TILE,
            )
            whole = count & -WIDTH
            for j in range(0, whole, WIDTH):
                sums = _step(rows, weights, edge + j, WIDTH, load(vector, j), across, sums)
            if whole < count:
                sums = _step(rows, weights, edge + whole, count - whole, load(vector, whole), across, sums)
            d0, d1, d2, d3, entries, sizes, signs = sums
            down = probed.down[:, tile]
            down[i3], down[i2], down[i1], down[i] = total(d3), total(d2), total(d1), total(d0)
            probed.totals[tile] += total(entries)
            probed.sizes[tile] += total(sizes)
            probed.negatives[tile] += largest((signs >> 31) & 1)
