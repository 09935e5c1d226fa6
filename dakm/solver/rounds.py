"""The outer loop: renew the working set, optimise it, and update the exact gradient."""

import numpy as np

from dakm.compiled.jit import helper, section, subroutine
from dakm.compiled.lanes import WIDTH, largest, load, spread, total, where
from dakm.solver.products import update_gradient
from dakm.solver.rows import ROOMY
from dakm.solver.smo import optimise
from dakm.solver.state import LEAST_QUOTA, Problem, Scan, Submatrices
from dakm.solver.submatrices import close_up, fill
from dakm.solver.working_set import WorkArrays, admit, dismiss, hand_back, prepare, rank

# Until a problem proves slow, scanning whole rows where they lie is cheaper than gathering a submatrix if the rows are
# this short, or if this share of the samples is needed.
DIRECT_SIZE, DIRECT_SHARE = 1500, 0.3
# Steps of a block between two leaps.
LEAST_RUN = 28


@subroutine
def _survey(problem: Problem) -> tuple[float, float, float]:
    """The largest gradient that may rise, the smallest that may fall, and the bias. Optimal means top ≤ bottom."""
    tops = depths = spread(-np.inf)
    sums = counts = spread(0.0)
    for block in range(len(problem.coef)):
        coef, gradient = problem.coef[block], problem.gradient[block]
        for t in range(0, len(coef), WIDTH):
            rises, falls = load(coef, t) < load(problem.upper, t), load(coef, t) > load(problem.lower, t)
            values = load(gradient, t)
            tops, depths = max(tops, where(rises, values, -np.inf)), max(depths, where(falls, values * -1, -np.inf))
            sums, counts = sums + where(rises & falls, values, 0), counts + where(rises & falls, spread(1.0), 0)
    top, bottom, free = largest(tops), -largest(depths), total(counts)
    if top == -np.inf or bottom == np.inf:
        # Only one class has rows here: the model is that class's constant.
        top = bottom = top if top > -np.inf else bottom if bottom < np.inf else 0.0
    return top, bottom, total(sums) / free if free else (top + bottom) / 2


@helper
def _single_kernel(problem: Problem, sub: Submatrices, block: int) -> int:
    """The block's metric, if that is one kernel whose rows stay in memory; else −1."""
    single, used = -1, 0
    for kernel in range(len(sub.metric)):
        if problem.block[kernel] == block and sub.metric[kernel] != 0:
            single, used = kernel, used + 1
    return single if used == 1 and problem.rows.counts[ROOMY] else -1


@section
def run_rounds(
    problem: Problem,
    sub: Submatrices,
    scan: Scan,
    scratch: WorkArrays,
    tol: float,
    rounds: int,
    limit: int,
    whole: bool,
    slow: bool,
) -> tuple[float, float, int, bool]:
    """Optimise until the violation is below `tol`, for at most `rounds` rounds and `limit` steps.

    `whole` asks for few rounds, because each costs a pass over many kernels. `slow` says that the problem takes many
    steps per variable. Returns the violation, the bias, the number of steps, and whether it proved slow.
    """
    blocks, m = problem.coef.shape
    steps, margin = 0, 0.98
    while True:
        update_gradient(problem, scratch.lists[0])
        top, bottom, bias = _survey(problem)
        gap = top - bottom
        if not gap >= tol or rounds == 0 or steps >= limit or margin < 0.01 or problem.stop[0]:
            return gap, bias, steps, slow
        rounds -= 1
        centre, everyone, crowded, patience = min(max(bias, bottom), top), True, False, 0
        run = LEAST_RUN * blocks
        for block in range(blocks):
            free, restless = rank(problem, block, centre, gap, scratch.urge)
            needed = min(restless, 2 * free + 2 * LEAST_QUOTA)
            # A round lasts long enough to pay for its passes, and a run long enough to show where the point is going.
            patience += (200 + m // 2 + 2 * needed) * (1 + slow) * (len(problem.weight) // blocks)
            run += max(0, free // 8 - LEAST_RUN)
            quick = (whole or m <= DIRECT_SIZE or needed > DIRECT_SHARE * m) and not slow
            direct = quick or free > min(m // 2, sub.capacity)
            scan.direct[block] = _single_kernel(problem, sub, block) if direct else -1
            if scan.direct[block] < 0:
                if dismiss(problem, sub, block, free, scratch.urge):
                    close_up(sub, block, scratch.lists)
                old, everyone = sub.size[block], False
                crowded |= admit(problem, sub, block, centre, free, scratch)
                fill(problem, sub, block, old, scratch.lists)
            prepare(problem, sub, scan, block, centre)
        # While others may yet join, a loose solution is enough. Five digits are all that float32 gives in one round.
        goal = margin * max(tol, (1e-5 if everyone else 0.15 if crowded else 0.02) * gap)
        taken = optimise(problem, sub, scan, goal, gap, min(patience, limit - steps), run, scratch.lists[0])
        for block in range(blocks):
            hand_back(problem, sub, scan, block)
        steps += taken
        slow |= taken == patience
        if taken == 0:
            margin /= 4  # Rounding hid the violation from SMO.
