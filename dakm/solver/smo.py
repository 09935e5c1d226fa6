"""Sequential minimal optimisation on the working set.

Coefficients are signed, so every step raises one variable and lowers another by the same amount, and no loop looks at
y. The pair is chosen as in Fan, Chen and Lin (2005): the largest gradient that may rise, then the partner that gains
most.
"""

from typing import Any

import numpy as np

from dakm.arrays import Floats
from dakm.jit import helper
from dakm.machine import float_pointer, larger_key
from dakm.solver.state import Problem, WorkingSet, kernel_row

HUGE = np.float32(1e30)
ZERO = np.float32(0)


@helper
def _gathered_row(problem: Problem, work: WorkingSet, block: int, member: int) -> Floats:
    """One row of the block's kernel on its members. Only columns that joined since the last call are gathered."""
    count, sample = work.size[block], np.int64(work.members[block, member])
    if work.direct[block] >= 0:
        return kernel_row(problem, work.direct[block], sample)
    start, filled = work.offset[block, member], work.filled[block, member]
    if filled < count:
        if work.room[block, member] < count:
            room, moved = min(2 * count, len(problem.y)), work.pool_used[0]
            for t in range(filled):
                work.pool[moved + t] = work.pool[start + t]
            work.offset[block, member] = start = moved
            work.room[block, member] = room
            work.pool_used[0] += room
        new, columns = work.pool[start + filled : start + count], work.members[block, filled:count]
        for t in range(len(new)):
            new[t] = 0
        for kernel in range(len(work.metric)):
            if problem.block[kernel] == block and work.metric[kernel] != 0:
                row, weight = kernel_row(problem, kernel, sample), work.metric[kernel]
                for t in range(len(new)):
                    new[t] += weight * row[columns[t]]
        work.filled[block, member] = count
    return float_pointer(work.pool.ctypes.data + 4 * start)


@helper
def empty_pool(work: WorkingSet) -> None:
    work.pool_used[0] = 0
    for block in range(len(work.size)):
        for t in range(work.size[block]):
            work.filled[block, t] = work.room[block, t] = 0


@helper
def _extreme(gradient: Floats, mask: Floats, count: int, sign: np.float32, floor: np.float32, bits: Any) -> int:
    """Argmax of sign · gradient where the mask allows, or −1 if that is nowhere above `floor`."""
    best = np.int32(0)
    for t in range(count):
        best = larger_key(best, sign * gradient[t] - floor + mask[t], np.int32(t), bits)
    return best & bits if best > bits else -1


@helper
def _partner(
    work: WorkingSet, block: int, row: Floats, top: np.float32, own: np.float32, bits: Any, enough: np.float32
) -> int:
    """The member that gains most, slope² / curvature, by falling; −1 if no slope is as steep as `enough`."""
    gradient, no_fall, diagonal = work.gradient[block], work.no_fall[block], work.diagonal[block]
    # Rounding or an indefinite kernel can make a curvature zero or negative: such a pair runs to its bounds.
    flat = np.float32(1e-7) * abs(own) + np.float32(1e-30)
    best = steepest = np.int32(0)
    for t in range(work.size[block]):
        slope = max(top - gradient[t] + no_fall[t], ZERO)
        curvature = max(own + diagonal[t] - row[t] - row[t], flat)
        best = larger_key(best, slope * slope / curvature, np.int32(t), bits)
        steepest = larger_key(steepest, slope, np.int32(0), np.int32(0))
    return best & bits if steepest >= larger_key(np.int32(0), enough, np.int32(0), np.int32(0)) and best > bits else -1


@helper
def _descend(
    work: WorkingSet, block: int, risen: Floats, fallen: Floats, step: np.float32, known: int, bits: Any
) -> int:
    """Update the gradient and, in the same loop, find the next variable to raise. `known` is one that may rise."""
    gradient, no_rise = work.gradient[block], work.no_rise[block]
    # Measured from a value within the violation, the keys keep their precision as the violation shrinks.
    floor = gradient[known] - step * (risen[known] - fallen[known])
    best = np.int32(known)
    for t in range(work.size[block]):
        value = gradient[t] - step * (risen[t] - fallen[t])
        gradient[t] = value
        best = larger_key(best, value - floor + no_rise[t], np.int32(t), bits)
    return best & bits


@helper
def set_masks(problem: Problem, work: WorkingSet, block: int, member: int) -> None:
    sample = work.members[block, member]
    work.no_rise[block, member] = ZERO if problem.coef[block, sample] < problem.upper[sample] else -HUGE
    work.no_fall[block, member] = ZERO if problem.coef[block, sample] > problem.lower[sample] else -HUGE


@helper
def _move(problem: Problem, work: WorkingSet, p: int, i: int, q: int, j: int, step: float) -> float:
    """Raise member i of block p and lower member j of block q by `step`, or as far as their bounds allow."""
    first, second = work.members[p, i], work.members[q, j]
    rise, fall = problem.upper[first] - problem.coef[p, first], problem.coef[q, second] - problem.lower[second]
    step = min(step, rise, fall)
    problem.coef[p, first] = problem.upper[first] if step == rise else problem.coef[p, first] + step
    problem.coef[q, second] = problem.lower[second] if step == fall else problem.coef[q, second] - step
    set_masks(problem, work, p, i)
    set_masks(problem, work, q, j)
    return step


@helper
def _step(problem: Problem, work: WorkingSet, p: int, i: int, q: int, tol: float, bits: Any, stretch: float) -> int:
    """Raise member i of block p against its best partner in block q. Returns q's next candidate, or −1 if optimal."""
    if work.pool_used[0] + 2 * len(problem.y) > len(work.pool):
        empty_pool(work)  # Now, and not between the two rows of a step.
    risen = _gathered_row(problem, work, p, i)
    zeros = float_pointer(work.zeros.ctypes.data)
    across = risen if p == q else zeros
    top, own = work.gradient[p, i], work.diagonal[p, i] * (work.scale[p] / work.scale[q])
    j = _partner(work, q, across, top, np.float32(own), bits, np.float32(tol))
    if j < 0:
        return -1
    fallen = _gathered_row(problem, work, q, j)
    curvature = work.scale[q] * (own + work.diagonal[q, j] - 2.0 * across[j])
    step = _move(problem, work, p, i, q, j, stretch * (top - work.gradient[q, j]) / max(curvature, 1e-300))
    if p != q:
        _descend(work, p, risen, zeros, np.float32(step * work.scale[p]), i, bits)
    return _descend(work, q, across, fallen, np.float32(step * work.scale[q]), j, bits)


@helper
def optimise(
    problem: Problem, work: WorkingSet, tol: float, bottom: float, top: float, limit: int, stretch: float
) -> int:
    """Take steps until no pair of members violates optimality by `tol`, at most `limit`. Returns how many.

    `bottom` and `top` bound the gradients of the variables that may fall and rise.
    """
    blocks, bits = len(work.size), np.int32(1)
    for block in range(blocks):
        while bits < work.size[block]:
            bits = np.int32(2 * bits + 1)
    steps = 0
    while steps < limit and not problem.stop[0]:
        # Find the blocks that hold the worst violation.
        p = q = i = -1
        high, low, own_low = -np.inf, np.inf, np.inf
        for block in range(blocks):
            gradient, count = work.gradient[block], work.size[block]
            rising = _extreme(gradient, work.no_rise[block], count, np.float32(1), np.float32(bottom), bits)
            falling = _extreme(gradient, work.no_fall[block], count, np.float32(-1), np.float32(-top), bits)
            block_low = gradient[falling] if falling >= 0 else np.inf
            if rising >= 0 and gradient[rising] > high:
                p, i, high, own_low = block, rising, gradient[rising], block_low
            if block_low < low:
                q, low = block, block_low
        if high - low < tol:
            break
        bottom, top = 2 * low - high, 2 * high - low
        # A step within a block touches one block's gradient, so stay there while it has a fair share of the violation.
        within, goal = high - own_low >= 0.5 * (high - low), 0.9 * tol
        if blocks > 1:
            q, goal = p if within else q, 0.4 * (high - low)
        before = steps
        while steps < limit and not problem.stop[0]:
            i = _step(problem, work, p, i, q, goal, bits, stretch)
            steps += i >= 0
            if i < 0 or not within:
                break
        if steps == before:
            break
    return steps
