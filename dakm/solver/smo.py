"""Sequential minimal optimisation on the scanned variables.

Coefficients are signed, so every step raises one variable and lowers another by the same amount, whatever the problem
is. The pair is chosen as in Fan, Chen and Lin (2005): the largest gradient that may rise, then the partner that gains
most.
"""

from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.compiled.jit import helper, subroutine
from dakm.compiled.lanes import WIDTH, bits, largest, load, prefetch, spread, store
from dakm.compiled.machine import float_pointer
from dakm.solver.momentum import leap
from dakm.solver.state import Problem, Scan, Submatrices, scanned_row

# Entries of a row that are asked for before they are needed.
AHEAD = 512
# Steps between two looks at whether the work is done, each of which costs half a step.
UNCHECKED = 6
# Successive over-relaxation: a step goes past its pair's optimum, where later steps would have moved it anyway. Any
# factor below 2 still improves the objective.
STRETCH = 1.2


@helper
def _find_extremes(scan: Scan, block: int, bottom: float, top: float) -> None:
    """Only gradients above `bottom` count as rising, and below `top` as falling."""
    gradient, may_rise, may_fall = scan.gradient[block], scan.may_rise[block], scan.may_fall[block]
    low, rising, falling = scan.index_mask, spread(np.int32(0)), spread(np.int32(0))
    for t in range(0, scan.sizes[block], WIDTH):
        values = load(gradient, t)
        rising = max(rising, (bits(values - bottom) | low) & load(may_rise, t))
        falling = max(falling, (bits(spread(np.float32(top)) - values) | low) & load(may_fall, t))
    for side, key in enumerate((largest(rising), largest(falling))):
        scan.extremes[block, side] = key & low if key > low else -1


@helper
def _partner(gradient: Floats, half_diagonal: Floats, may_fall: Indices, row: Floats, pair: Any) -> int:
    """The variable that gains most, slope² / curvature, by falling; −1 if none would."""
    count, low, top, own = pair
    best = spread(np.int32(0))
    for t in range(0, min(count, AHEAD), WIDTH):
        prefetch(row, t)
    for t in range(0, count, WIDTH):
        prefetch(row, min(t + AHEAD, count))
        # A float's bits are nearly its logarithm, so this orders as slope / √curvature does, to within 9%. It is
        # negative where the slope is, and large where an indefinite kernel makes the curvature negative.
        key = bits(spread(top) - load(gradient, t)) - (bits(load(half_diagonal, t) + own - load(row, t)) >> 1)
        best = max(best, (key | low) & load(may_fall, t))
    key = largest(best)
    return key & low if key > low else -1


@helper
def _descend(gradient: Floats, may_rise: Indices, risen: Floats, fallen: Floats, move: Any) -> int:
    """Update the gradient and, in the same loop, find the next variable to raise. `known` is one that may rise."""
    count, low, step, known = move
    for t in range(0, min(count, AHEAD), WIDTH):
        prefetch(fallen, t)
    # Measured from a value within the violation, the keys keep their precision as the violation shrinks.
    floor, best = gradient[known] - step * (risen[known] - fallen[known]), spread(np.int32(known))
    for t in range(0, count, WIDTH):
        prefetch(fallen, min(t + AHEAD, count))
        values = load(gradient, t) - (load(risen, t) - load(fallen, t)) * step
        store(gradient, t, values)
        best = max(best, (bits(values - floor) | low) & load(may_rise, t))
    return largest(best) & low


@helper
def _move(scan: Scan, block: int, at: int, coef: float) -> None:
    scan.coef[block, at] = coef
    scan.may_rise[block, at] = scan.tags[at] * (coef < scan.upper[block, at])
    scan.may_fall[block, at] = scan.tags[at] * (coef > scan.lower[block, at])


@subroutine
def _steps(problem: Problem, sub: Submatrices, scan: Scan, p: int, q: int, goal: float, limit: int) -> int:
    """From the worst pair on, raise variables of block p against partners in block q. Returns the number of steps.

    It goes on while the slopes are steeper than `goal`, and for a few steps more.
    """
    i, j, zeros, low = scan.extremes[p, 0], scan.extremes[q, 1], float_pointer(scan.zeros.ctypes.data), scan.index_mask
    gradient, half_diagonal, count = scan.gradient[q], scan.half_diagonal[q], scan.sizes[q]
    steps = 0
    while steps < limit:
        risen = scanned_row(problem, sub, scan, p, i)
        across, top = risen if p == q else zeros, scan.gradient[p, i]
        own = scan.half_diagonal[p, i] * np.float32(scan.scale[p] / scan.scale[q])
        partner = _partner(gradient, half_diagonal, scan.may_fall[q], across, (count, low, top, own))
        if partner >= 0 and gradient[partner] < top:
            j = partner
        elif steps:
            break
        fallen = scanned_row(problem, sub, scan, q, j)
        slope, curvature = top - gradient[j], 2 * scan.scale[q] * (np.float64(own) + half_diagonal[j] - across[j])
        rise, fall = scan.upper[p, i] - scan.coef[p, i], scan.coef[q, j] - scan.lower[q, j]
        # Without curvature, as between copies of a sample, the pair runs to its bounds.
        step = min(STRETCH * slope / max(curvature, 1e-300), rise, fall)
        _move(scan, p, i, scan.upper[p, i] if step == rise else scan.coef[p, i] + step)
        _move(scan, q, j, scan.lower[q, j] if step == fall else scan.coef[q, j] - step)
        if p != q:
            move = scan.sizes[p], low, np.float32(step * scan.scale[p]), i
            _descend(scan.gradient[p], scan.may_rise[p], risen, zeros, move)
        i = _descend(gradient, scan.may_rise[q], across, fallen, (count, low, np.float32(step * scan.scale[q]), j))
        steps += 1
        if (slope < goal and steps >= UNCHECKED) or problem.stop[0]:
            break
    return steps


@subroutine
def optimise(
    problem: Problem, sub: Submatrices, scan: Scan, tol: float, gap: float, limit: int, run: int, scratch: Indices
) -> int:
    """Take steps until no scanned pair violates optimality by `tol`, at most `limit`. Returns how many.

    At the start the gradients that matter lie within `gap` of zero.
    """
    blocks, bottom, top = len(scan.sizes), -2 * gap, 2 * gap
    steps, next_leap, everywhere = 0, run, True
    p = q = blocks - 1
    while steps < limit and not problem.stop[0]:
        if steps >= next_leap:
            leap(problem, sub, scan, scratch, run // (2 * blocks))
            next_leap, everywhere = steps + run, True
        for block in range(blocks):
            if everywhere or block in (p, q):
                _find_extremes(scan, block, bottom, top)
        high, low, own_low = -np.inf, np.inf, np.inf
        for block in range(blocks):
            rising, falling = scan.extremes[block, 0], scan.extremes[block, 1]
            block_low = scan.gradient[block, falling] if falling >= 0 else np.inf
            if rising >= 0 and scan.gradient[block, rising] > high:
                p, high, own_low = block, scan.gradient[block, rising], block_low
            if block_low < low:
                q, low = block, block_low
        # Keys are as coarse as the extremes are far from `bottom` and `top`, so the last look is a close one.
        everywhere = not high - low >= tol
        if everywhere and not 8 * tol < min(high - bottom, top - low) < np.inf:
            break
        bottom, top = high - 2 * max(high - low, tol), low + 2 * max(high - low, tol)
        if everywhere:
            continue
        # A step within a block touches one block's gradient, so stay there while it has a fair share of the violation.
        q = p if high - own_low >= 0.7 * (high - low) else q
        goal = tol if blocks == 1 else 0.6 * (high - low)
        steps += _steps(problem, sub, scan, p, q, goal, min(limit, next_leap) - steps if p == q else 1)
    return steps
