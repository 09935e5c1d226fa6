"""The kernel exp(−‖x − z‖) between dense float32 rows, in one matrix product and one compiled pass."""

import numpy as np

from dakm.arrays import Floats
from dakm.jit import jit
from dakm.machine import float_from_bits

# Entries that are worked on at a time, so that they stay in cache between the product and the pass.
STRIP = 2**17


def exponential_kernel(left: Floats, right: Floats) -> Floats:
    out, height = np.empty((len(left), len(right)), np.float32), max(STRIP // max(len(right), 1), 2 * left.shape[1], 16)
    own, others = np.vecdot(left, left), np.vecdot(right, right)
    for top in range(0, len(left), height):
        rows = slice(top, top + height)
        _decay(np.matmul(left[rows], right.T, out=out[rows]), own[rows], others)
    if left is right:
        np.fill_diagonal(out, 1)
    return out


@jit
def _decay(products: Floats, own: Floats, others: Floats) -> None:
    """exp(−d) = 2⁻ⁿ · exp(r), with n the nearest whole number and exp(r) from its series, which vectorises."""
    f = np.float32
    for i in range(len(products)):
        row, norm = products[i], own[i]
        for j in range(len(row)):
            squared = norm + others[j] - f(2) * row[j]
            squared = squared if squared > f(0) else f(0)
            distance = np.sqrt(squared if squared < f(1600) else f(1600))
            n = np.int32(distance * f(1.442695) + f(0.5))
            r = f(n) * f(0.6931472) - distance
            series = f(1 / 2) + r * (f(1 / 6) + r * (f(1 / 24) + r * (f(1 / 120) + r * f(1 / 720))))
            row[j] = (f(1) + r * (f(1) + r * series)) * float_from_bits(np.int32((127 - n) << 23))
