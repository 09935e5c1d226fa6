"""The outer loop: admit the worst violators to the working set, optimise it, and update the exact gradient."""

import numpy as np

from dakm.arrays import Indices
from dakm.jit import helper
from dakm.solver.smo import empty_pool, optimise, set_masks
from dakm.solver.state import Problem, WorkingSet, kernel_row

BINS = 128
# Past this share of the samples, scanning whole rows where they lie is cheaper than gathering a sub-block.
DIRECT_SHARE = 0.2
# Below this size a whole row is a few cache lines, and rounds cost more than they save.
DIRECT_SIZE = 400
# Successive over-relaxation: a step goes past its pair's optimum, where later steps would have moved it anyway. Any
# factor below 2 still improves the objective, and the worse the conditioning, the larger the best one.
STRETCH, STRETCH_WHEN_SLOW = 1.2, 1.5


@helper
def _update_gradient(problem: Problem, changed: Indices) -> None:
    """Add the rows of the coefficients that moved, four at a time, which quarters the traffic to the products."""
    blocks, m = problem.coef.shape
    for block in range(blocks):
        coef, applied, gradient = problem.coef[block], problem.applied[block], problem.gradient[block]
        count = 0
        for t in range(m):
            changed[count] = t
            count += coef[t] != applied[t]
            gradient[t] = problem.y[t]
        for kernel in range(len(problem.block)):
            if problem.block[kernel] != block or not problem.tracked[kernel]:
                continue
            product = problem.product[kernel]
            for at in range(0, count, 4):
                if problem.stop[0]:
                    return
                s0, s1 = changed[at], changed[min(at + 1, count - 1)]
                s2, s3 = changed[min(at + 2, count - 1)], changed[min(at + 3, count - 1)]
                d0, d1 = coef[s0] - applied[s0], (coef[s1] - applied[s1]) * (s1 != s0)
                d2, d3 = (coef[s2] - applied[s2]) * (s2 != s1), (coef[s3] - applied[s3]) * (s3 != s2)
                r0, r1 = kernel_row(problem, kernel, s0), kernel_row(problem, kernel, s1)
                r2, r3 = kernel_row(problem, kernel, s2), kernel_row(problem, kernel, s3)
                for t in range(m):
                    product[t] += d0 * r0[t] + d1 * r1[t] + d2 * r2[t] + d3 * r3[t]
            weight = problem.weight[kernel]
            for t in range(m):
                gradient[t] -= weight * product[t]
        for t in range(m):
            applied[t] = coef[t]


@helper
def _survey(problem: Problem) -> tuple[float, float, float]:
    """The largest gradient that may rise, the smallest that may fall, and the bias. Optimal means top ≤ bottom."""
    top, bottom, total, free = -np.inf, np.inf, 0.0, 0
    for block in range(len(problem.coef)):
        coef, gradient = problem.coef[block], problem.gradient[block]
        for t in range(len(coef)):
            rises, falls = coef[t] < problem.upper[t], coef[t] > problem.lower[t]
            top = max(top, gradient[t] if rises else -np.inf)
            bottom = min(bottom, gradient[t] if falls else np.inf)
            total += gradient[t] if rises & falls else 0.0
            free += rises & falls
    if top == -np.inf or bottom == np.inf:
        # Only one class has rows here: the model is that class's constant.
        top = bottom = top if top > -np.inf else bottom if bottom < np.inf else 0.0
    return top, bottom, total / free if free else (top + bottom) / 2


@helper
def _violation(problem: Problem, block: int, t: int, bias: float, side: int) -> float:
    """By how much a variable wants to rise (side 0) or fall (side 1); negative if it is content."""
    if side == 0:
        return problem.gradient[block, t] - bias if problem.coef[block, t] < problem.upper[t] else -np.inf
    return bias - problem.gradient[block, t] if problem.coef[block, t] > problem.lower[t] else -np.inf


@helper
def _join(work: WorkingSet, block: int, sample: int) -> None:
    at = work.size[block]
    work.members[block, at], work.inside[block, sample] = sample, True
    work.filled[block, at] = work.room[block, at] = 0
    work.size[block] = at + 1


@helper
def _clear(work: WorkingSet, block: int) -> None:
    work.size[block], work.direct[block] = 0, -1
    for t in range(work.inside.shape[1]):
        work.inside[block, t] = False


@helper
def _admit(problem: Problem, work: WorkingSet, block: int, bias: float, gap: float, histogram: Indices) -> bool:
    """Let in the free variables, and from each side the worst violators: a histogram finds the cut without a sort.

    Returns whether some had to stay outside.
    """
    m, crowded = len(problem.y), False
    for t in range(m):
        if not work.inside[block, t] and problem.lower[t] < problem.coef[block, t] < problem.upper[t]:
            _join(work, block, t)
    quota = max(32, work.size[block] // 3)
    for side in range(2):
        for at in range(BINS):
            histogram[at] = 0
        for t in range(m):
            violation = _violation(problem, block, t, bias, side)
            if violation >= 0 and not work.inside[block, t]:
                histogram[min(int(violation / gap * BINS), BINS - 1)] += 1
        cut, left = BINS - 1, quota
        while cut > 0 and histogram[cut] < left:
            left -= histogram[cut]
            cut -= 1
        crowded |= cut > 0
        for t in range(m):
            violation = _violation(problem, block, t, bias, side)
            if violation >= 0 and not work.inside[block, t]:
                at = min(int(violation / gap * BINS), BINS - 1)
                if at > cut or (at == cut and left > 0):
                    left -= at == cut
                    _join(work, block, t)
    return crowded


@helper
def _go_direct(problem: Problem, work: WorkingSet, block: int) -> None:
    """Make every sample a member, if the block's metric is one kernel in memory."""
    m, single, used = len(problem.y), -1, 0
    for kernel in range(len(work.metric)):
        if problem.block[kernel] == block and work.metric[kernel] != 0:
            single, used = kernel, used + 1
    if used == 1 and problem.fetch == 0:
        work.size[block] = 0
        for t in range(m):
            _join(work, block, t)
        work.direct[block] = single


@helper
def _load(problem: Problem, work: WorkingSet, block: int, bias: float) -> None:
    """Copy the members' gradients to float32, less the bias, so that they are near zero, where float32 is finest."""
    members, diagonal = work.members[block], work.diagonal[block]
    for t in range(work.size[block]):
        work.gradient[block, t] = problem.gradient[block, members[t]] - bias
        diagonal[t] = 0
        set_masks(problem, work, block, t)
    for kernel in range(len(work.metric)):
        if problem.block[kernel] == block and work.metric[kernel] != 0:
            for t in range(work.size[block]):
                diagonal[t] += work.metric[kernel] * problem.diagonal[kernel, members[t]]


@helper
def _needed(problem: Problem, block: int, bias: float) -> int:
    """About how many members the next round needs: the free variables, and a like number of violators."""
    restless = free = 0
    for t in range(len(problem.y)):
        restless += max(_violation(problem, block, t, bias, 0), _violation(problem, block, t, bias, 1)) >= 0
        free += problem.lower[t] < problem.coef[block, t] < problem.upper[t]
    return min(restless, 2 * free + 64)


@helper
def run_rounds(
    problem: Problem, work: WorkingSet, scratch: Indices, tol: float, rounds: int, limit: int, whole: bool
) -> tuple[float, float, int]:
    """Optimise until the violation is below `tol`, for at most `rounds` rounds and `limit` steps.

    `whole` asks for few rounds, because each costs a pass over many kernels. `scratch` has max(m, BINS) entries.
    Returns the violation, the bias and the number of steps.
    """
    blocks, m = problem.coef.shape
    steps, slow, margin = 0, False, 0.98
    while True:
        _update_gradient(problem, scratch)
        top, bottom, bias = _survey(problem)
        gap = top - bottom
        if not gap >= tol or rounds == 0 or steps >= limit or margin < 0.01 or problem.stop[0]:
            return gap, bias, steps
        rounds -= 1
        centre, everyone, crowded = min(max(bias, bottom), top), True, False
        for block in range(blocks):
            needed, all_rows = _needed(problem, block, centre), (whole or m <= DIRECT_SIZE) and not slow
            if not all_rows and 2 * needed + 64 < work.size[block]:  # Most members rest at their bounds.
                empty_pool(work)
                _clear(work, block)
            if work.direct[block] < 0 and (all_rows or (needed > DIRECT_SHARE * m and not slow)):
                _go_direct(problem, work, block)
            if work.direct[block] < 0:
                crowded |= _admit(problem, work, block, centre, gap, scratch)
            _load(problem, work, block, centre)
            everyone &= work.direct[block] >= 0
        # While others may yet join, a loose solution is enough. Five digits are all that float32 gives in one round.
        goal = margin * max(tol, (1e-5 if everyone else 0.25 if crowded else 0.02) * gap)
        patience = min(2 * blocks * m + 1000, limit - steps)
        stretch = STRETCH_WHEN_SLOW if slow else STRETCH
        taken = optimise(problem, work, goal, bottom - centre - gap, top - centre + gap, patience, stretch)
        steps += taken
        slow |= taken == patience
        if taken == 0:
            margin /= 4  # Rounding hid the violation from SMO.
