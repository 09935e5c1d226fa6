"""The arrays that the compiled loops share. n kernels, g blocks, m samples.

m is `padded`. The padding has zero bounds, so it never moves; its products and gradients are finite but mean nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from dakm import cancel
from dakm.arrays import Floats, Indices
from dakm.compiled.jit import helper
from dakm.compiled.lanes import WIDTH, aligned, load, store, where
from dakm.compiled.machine import float_pointer
from dakm.solver.rows import RowCache, row_start

# Violators that each side may send in a round, however small the working set.
LEAST_QUOTA = 32


class Problem(NamedTuple):
    """The problem and its current point, in float64."""

    rows: RowCache
    block: Indices  # (n,) the block that each kernel belongs to
    weight: Floats  # a block's kernel is the weighted sum of its members. A guide comes last, and has no weight.
    linear: Floats  # (m,) the objective's linear term
    lower: Floats  # (m,)
    upper: Floats  # (m,)
    coef: Floats  # (g, m)
    applied: Floats  # (g, m) the coefficients that `product` was computed from
    gradient: Floats  # (g, m)
    product: Floats  # (n, m) each kernel times its block's coefficients
    stop: Indices  # (1,) set from another thread to end the work
    share: int  # the address of `share(block, count, _)`, which has several threads add rows to the products; or 0

    @classmethod
    def zeros(cls, rows: RowCache, block: Indices, n: int, m: int) -> "Problem":
        vectors = *aligned((3, m), float), *aligned((3, int(block.max()) + 1, m), float), aligned((n, m), float)
        return cls._make((rows, block, np.ones(n), *vectors, cancel.flag(), 0))


class Submatrices(NamedTuple):
    """Each block's kernel on some of its samples, the members, as a dense float32 matrix."""

    metric: Floats  # (n,) that kernel is Σ metric · kernel, which `Scan.scale` makes equal or similar to the block's
    size: Indices  # (g,)
    members: Indices  # (g, m) uint32
    place: Indices  # (g, m) int32: where a sample is among the members, or −1
    stride: Indices  # (g,) from one row to the next
    capacity: int  # the most members that fit, and the longest stride
    values: Floats  # (g, capacity²)

    @classmethod
    def empty(cls, kernels: int, g: int, m: int, memory: int) -> "Submatrices":
        capacity = min(max(math.isqrt(max(memory, 0) // (4 * g)) & -WIDTH, 4 * LEAST_QUOTA), m + 2 * LEAST_QUOTA)
        return cls(
            metric=np.ones(kernels, np.float32),
            size=np.zeros(g, np.int64),
            members=np.zeros((g, m), np.uint32),
            place=np.full((g, m), -1, np.int32),
            stride=np.zeros(g, np.int64),
            capacity=capacity,
            values=aligned((g, capacity**2), np.float32, np.empty),
        )


class Scan(NamedTuple):
    """The variables that a round moves: a submatrix's members, or directly all samples. Arrays are (g, m) unless said.

    A choice among them is a max over integer keys, which needs no branch. A key is a float32's bits with the low ones
    set, and-ed with a tag, which has the high bits set and the variable's index in the low ones.
    """

    direct: Indices  # (g,) the kernel whose rows serve as they are, or −1 for the submatrix's
    sizes: Indices  # (g,)
    scale: Floats  # (g,)
    coef: Floats  # float64
    lower: Floats
    upper: Floats
    anchor: Floats  # the coefficients before the last leap
    target: Floats  # where the next leap would land
    gradient: Floats  # float32
    half_diagonal: Floats
    before: Floats  # the gradient at the anchor
    pull: Floats  # what the gradient would lose at the target
    may_rise: Indices  # int32: the tags, with 0 where a bound is in the way
    may_fall: Indices
    tags: Indices  # (m,), for the padding too
    index_mask: int  # the low bits
    zeros: Floats  # (m,) a row of the augmented matrix, seen from another block
    extremes: Indices  # (g, 2) where the largest gradient that may rise is, and the smallest that may fall; or −1

    @classmethod
    def empty(cls, g: int, m: int) -> "Scan":
        index_mask = 2 ** (m - 1).bit_length() - 1
        by_variable = *aligned((5, g, m), float), *aligned((4, g, m), np.float32), *aligned((2, g, m), np.int32)
        rest = (
            np.arange(m, dtype=np.int32) | ~index_mask,
            index_mask,
            np.zeros(m, np.float32),
            np.zeros((g, 2), np.int64),
        )
        return cls._make((*np.zeros((2, g), np.int64), np.ones(g), *by_variable, *rest))


@helper
def sub_row(sub: Submatrices, block: int, member: int) -> Floats:
    return float_pointer(sub.values[block].ctypes.data + 4 * member * sub.stride[block])


@helper
def scanned_row(problem: Problem, sub: Submatrices, scan: Scan, block: int, at: int) -> Floats:
    return (
        float_pointer(row_start(problem.rows, scan.direct[block], at))
        if scan.direct[block] >= 0
        else sub_row(sub, block, at)
    )


@helper
def set_tags(scan: Scan, block: int) -> None:
    for t in range(0, scan.sizes[block], WIDTH):
        coef, tags = load(scan.coef[block], t), load(scan.tags, t)
        store(scan.may_rise[block], t, where(coef < load(scan.upper[block], t), tags, 0))
        store(scan.may_fall[block], t, where(coef > load(scan.lower[block], t), tags, 0))
