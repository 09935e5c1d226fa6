"""Squared Euclidean distances between dense rows, as ‖x‖² + ‖z‖² − 2 x·z.

Unlike a BLAS product, it lays out one side once for any number of calls, adds the norms while the sums are in
registers, and gives a pair the same bits whatever rows are beside them.
"""

from typing import Any

import numpy as np

from dakm.arrays import Floats
from dakm.compiled.jit import helper, jit
from dakm.compiled.lanes import WIDE_BYTES, aligned, load_wide, store
from dakm.compiled.tiles import transpose

# Features that are taken at a time, so that a strip stays in cache while the other side's rows pass.
DEPTH = 1024


class Points:
    """Rows of float32 or float64, as strips: a few rows side by side, feature by feature, and then their norms."""

    def __init__(self, rows: Floats) -> None:
        (self.count, features), self.dtype, width = rows.shape, rows.dtype, WIDE_BYTES // rows.itemsize
        self.strips = {}  # by first feature
        for first in range(0, features, DEPTH):
            part = _features_from(first, rows)
            self.strips[first] = aligned((-(-self.count // width), part.shape[1] + 1, width), self.dtype, np.empty)
            _lay_out(part, np.vecdot(part, part), self.strips[first])

    def squared_distances(self, rows: Floats) -> Floats:
        """float32, (those rows, these)."""
        count, _, width = self.strips[0].shape
        out = aligned((len(rows), count * width), np.float32, np.empty)
        for first, strips in self.strips.items():
            part = _features_from(first, rows).astype(self.dtype, copy=False)
            _distances(part, np.vecdot(part, part), strips, out, first > 0)
        return out[:, : self.count]


def _features_from(first: int, rows: Floats) -> Floats:
    """In the one layout that is compiled."""
    part = np.ascontiguousarray(rows[:, first : first + DEPTH])
    return part if part.flags.writeable else part.copy()


@jit
def _lay_out(rows: Floats, norms: Floats, strips: Floats) -> None:
    count, depth, width = strips.shape
    strips[count - 1 :] = 0
    for strip in range(count):
        some, out = rows[strip * width : (strip + 1) * width], strips[strip]
        transpose(len(some), depth - 1, some.ctypes.data, rows.strides[0], out.ctypes.data, out.strides[0], norms[0])
        for j in range(len(some)):
            out[depth - 1, j] = norms[strip * width + j]


@helper
def _put(out: Floats, at: int, products: Any, norms: Any, zero: Any, add: bool) -> None:
    distances = max(zero, norms - products * 2)  # In this order it keeps a NaN.
    store(out, at, distances + load_wide(out, at, zero) if add else distances)


@jit
def _distances(rows: Floats, norms: Floats, strips: Floats, out: Floats, add: bool) -> None:
    """Six rows against a strip, whose sums take three quarters of the registers."""
    last, (count, depth, width) = len(rows) - 1, strips.shape
    for number in range(count):
        strip, column = strips[number], number * width
        own = load_wide(strip, (depth - 1) * width, None)
        zero = own - own
        for i in range(0, len(rows), 6):
            r0, r1, r2 = rows[i], rows[min(i + 1, last)], rows[min(i + 2, last)]
            r3, r4, r5 = rows[min(i + 3, last)], rows[min(i + 4, last)], rows[min(i + 5, last)]
            s0 = s1 = s2 = s3 = s4 = s5 = zero
            for k in range(depth - 1):
                z = load_wide(strip, k * width, None)
                s0, s1, s2 = s0 + z * r0[k], s1 + z * r1[k], s2 + z * r2[k]
                s3, s4, s5 = s3 + z * r3[k], s4 + z * r4[k], s5 + z * r5[k]
            for row in range(i, min(i + 6, len(rows))):
                _put(out[row], column, s0, own + norms[row], zero, add)
                s0, s1, s2, s3, s4 = s1, s2, s3, s4, s5
