"""Each tile's products with a fixed vector, from both sides, at the speed of memory.

An entry that is not finite spoils them. In a symmetric matrix, a tile's right product is its mirror image's left one.
"""

from typing import Any, NamedTuple

import numpy as np

from dakm.arrays import Floats
from dakm.jit import jit_sums
from dakm.kernels.sources import TILE
from dakm.machine import pointer_like

# Everything is multiplied by this, so that sums over a tile fit float32.
SCALE = 2.0**-10
# Thue and Morse's signs cancel along every stride that a vectorised sum takes, which keeps rounding small.
_SIGNS = 1 - 2.0 * (np.bitwise_count(np.arange(TILE)) % 2)
_VECTOR = (SCALE * _SIGNS * np.random.default_rng(0).uniform(1, 2, TILE)).astype(np.float32)
# Read row by row, because the compiler would take a constant out of the sums.
_SCALES = np.full(TILE, SCALE, np.float32)


class Probed(NamedTuple):
    """Of a panel of rows, across t tiles."""

    down: Floats  # (rows, t) each tile times the vector
    across: Floats  # (columns,) the vector times each tile
    totals: Floats  # (t,)
    sizes: Floats  # (t,) at most the sum of the entries' magnitudes
    negatives: Floats  # (t,) 0 if no entry is negative

    @classmethod
    def zeros(cls, rows: int, columns: int) -> "Probed":
        tiles = -(-columns // TILE)
        return cls(np.zeros((rows, tiles), np.float32), np.zeros(columns, np.float32), *np.zeros((3, tiles)))


def probe(entries: Floats, left: int, probed: Probed) -> None:
    """Add float32 or float64 entries of the panel, which start at the tile's edge `left`."""
    _probe(
        entries.ctypes.data, entries.strides[0], entries.dtype.type(), entries.shape[1], left, _VECTOR, _SCALES, probed
    )


@jit_sums
def _probe(
    start: int, stride: int, like: Any, width: int, left: int, vector: Floats, scales: Floats, probed: Probed
) -> None:
    """Four rows at a time, which memory serves faster. Past the last row that one is read again, with no weight."""
    last, zero = len(probed.down) - 1, np.float32(0)
    for i in range(0, last + 1, 4):
        i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        w1, w2, w3 = np.float32(i1 > i), np.float32(i2 > i1), np.float32(i3 > i2)
        p0, p1, p2, p3 = vector[i], w1 * vector[i1], w2 * vector[i2], w3 * vector[i3]
        s0, s1, s2, s3 = scales[i], w1 * scales[i1], w2 * scales[i2], w3 * scales[i3]
        r0, r1 = pointer_like(start + i * stride, like), pointer_like(start + i1 * stride, like)
        r2, r3 = pointer_like(start + i2 * stride, like), pointer_like(start + i3 * stride, like)
        for edge in range(0, width, TILE):
            across, tile = probed.across[left + edge : left + min(edge + TILE, width)], (left + edge) // TILE
            d0 = d1 = d2 = d3 = total = size = negative = zero
            for j in range(len(across)):
                v0, v1 = np.float32(r0[edge + j]), np.float32(r1[edge + j])
                v2, v3 = np.float32(r2[edge + j]), np.float32(r3[edge + j])
                d0, d1, d2, d3 = d0 + v0 * vector[j], d1 + v1 * vector[j], d2 + v2 * vector[j], d3 + v3 * vector[j]
                across[j] += p0 * v0 + p1 * v1 + p2 * v2 + p3 * v3
                column = s0 * v0 + s1 * v1 + s2 * v2 + s3 * v3
                total, size, negative = total + column, size + abs(column), negative + min(v0, v1, v2, v3, zero)
            probed.down[i3, tile], probed.down[i2, tile], probed.down[i1, tile], probed.down[i, tile] = d3, d2, d1, d0
            probed.totals[tile] += total
            probed.sizes[tile] += size
            probed.negatives[tile] += negative
