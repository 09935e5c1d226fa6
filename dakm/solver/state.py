"""The arrays that the compiled loops share. n kernels, g blocks, m samples."""

from typing import NamedTuple

from dakm.arrays import Floats, Indices, Mask
from dakm.jit import helper
from dakm.machine import call, float_pointer


class Problem(NamedTuple):
    """The problem and its current point, in float64."""

    address: Indices  # (n, m), see Rows
    fetch: int
    diagonal: Floats  # (n, m) float32
    block: Indices  # (n,) the block that each kernel belongs to
    weight: Floats  # (n,) a block's kernel is the weighted sum of its members
    tracked: Mask  # (n,) False for a kernel that has no weight and will get none, whose product is not kept
    y: Floats  # (m,)
    lower: Floats  # (m,)
    upper: Floats  # (m,)
    coef: Floats  # (g, m)
    applied: Floats  # (g, m) the coefficients that `product` was computed from
    product: Floats  # (n, m) each kernel times its block's coefficients
    gradient: Floats  # (g, m)
    stop: Indices  # (1,) set from another thread to end the work


class WorkingSet(NamedTuple):
    """The variables that SMO moves, packed to the left of each row, in float32."""

    size: Indices  # (g,)
    members: Indices  # (g, m) uint32 samples
    inside: Indices  # (g, m) bool, by sample
    direct: Indices  # (g,) if every sample is a member, in order, the kernel whose rows serve as they are; else -1
    metric: Floats  # (n,) SMO takes its steps on scale · Σ metric · kernel, which is or resembles the block's kernel
    scale: Floats  # (g,)
    gradient: Floats  # (g, m)
    diagonal: Floats  # (g, m)
    no_rise: Floats  # (g, m) 0, or −huge where the variable is at its upper bound: masks add, so loops do not branch
    no_fall: Floats  # (g, m) the same for the lower bound
    zeros: Floats  # (m,) a row of the augmented matrix, seen from another block
    pool: Floats  # the rows of the sub-block that have been gathered so far
    pool_used: Indices  # (1,)
    offset: Indices  # (g, m) where a member's row starts in the pool
    filled: Indices  # (g, m) how many of its columns are there
    room: Indices  # (g, m) how many fit


@helper
def kernel_row(problem: Problem, kernel: int, sample: int) -> Floats:
    """A pointer to the row: compiled code indexes it like an array."""
    address = problem.address[kernel, sample]
    if address == 0:
        address = call(problem.fetch, kernel, sample)
    return float_pointer(address)
