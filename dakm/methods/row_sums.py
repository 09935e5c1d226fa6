"""The compiled part of the alignment pass: sums and inner products over the same rows of n kernels."""

import math
from typing import NamedTuple

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.compiled.jit import jit
from dakm.compiled.lanes import WIDTH, largest, load, prefetch, spread, store, total
from dakm.compiled.machine import float_pointer

# Rows whose largest entry lies outside this range are rescaled, or their products would leave float32's.
SMALLEST, LARGEST = 1e-12, 1e12
# Keeps a sum over a tile within float32.
SMALL = 2.0**-10


class RowSums(NamedTuple):
    """Of some rows of each kernel, less its shift. The diagonal is kept apart, because it can dwarf the rest."""

    shifted: Floats  # (rows or 1, n, padded width) float32, with zeros for the diagonal and the padding
    units: Floats  # (rows, n) what `shifted` is counted in
    down: Floats  # (rows, n) each row's sum
    across: Floats  # (n, padded width) float32: the columns' sums times SMALL
    diagonal: Floats  # (rows, n)
    products: Floats  # (n, n), whose lower triangle is added to


@jit
def sum_rows(starts: Indices, strides: Indices, width: int, shift: Floats, first: int, sums: RowSums) -> None:
    """The rows go by address, so any layout is one signature. The first has its diagonal in column `first`, or −1.

    Products are float32 within a row, and float64 across rows.
    """
    kept, n, full = sums.shifted.shape
    for i in range(len(sums.down)):
        rows, units = sums.shifted[i % kept], sums.units[i]
        for kernel in range(n):
            start, row, own = starts[kernel] + i * strides[kernel], rows[kernel], np.float32(shift[kernel])
            source, ahead = float_pointer(start), float_pointer(start + strides[kernel])
            for t in range(0, width - WIDTH + 1, WIDTH):
                prefetch(ahead, t)
                store(row, t, load(source, t) - own)
            for t in range(width & -WIDTH, width):
                row[t] = source[t] - own
            if first >= 0:
                sums.diagonal[i, kernel], row[first + i] = row[first + i], 0
            across, sizes, down = sums.across[kernel], spread(np.float32(0)), spread(np.float32(0))
            for t in range(0, full, WIDTH):
                values = load(row, t)
                sizes, down = max(sizes, abs(values)), down + values * SMALL
                store(across, t, load(across, t) + values * SMALL)
            sums.down[i, kernel], size, units[kernel] = total(down) / SMALL, largest(sizes), 1.0
            if size and not SMALLEST < size < LARGEST:
                units[kernel] = math.ldexp(1.0, math.frexp(size)[1])
                for t in range(width):
                    row[t] /= units[kernel]
        # Two kernels against three at a time, which is what the registers hold.
        for p in range(0, n, 2):
            p1 = min(p + 1, n - 1)
            for q in range(0, p1 + 1, 3):
                q1, q2 = min(q + 1, n - 1), min(q + 2, n - 1)
                a0 = a1 = a2 = b0 = b1 = b2 = spread(np.float32(0))
                for t in range(0, full, WIDTH):
                    a, b, c = load(rows[p], t), load(rows[p1], t), load(rows[q], t)
                    a0, b0, c = a0 + a * c, b0 + b * c, load(rows[q1], t)
                    a1, b1, c = a1 + a * c, b1 + b * c, load(rows[q2], t)
                    a2, b2 = a2 + a * c, b2 + b * c
                found = total(a0), total(a1), total(a2), total(b0), total(b1), total(b2)
                for at in range(6):
                    one, other = p + at // 3, q + at % 3
                    if other <= one < n:
                        sums.products[one, other] += found[at] * units[one] * units[other]
