"""Which variables the next round scans: the free ones and the worst violators."""

from typing import NamedTuple

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.compiled.jit import helper, subroutine
from dakm.compiled.lanes import WIDTH, load, padded, spread, store, total, where
from dakm.solver.state import LEAST_QUOTA, Problem, Scan, Submatrices, set_tags
from dakm.solver.submatrices import join

BINS = 128
# A member is idle once it is content at its bound by this share of the largest violation.
IDLE = 0.05


class WorkArrays(NamedTuple):
    urge: Floats  # (m,) float32, see `rank`
    lists: Indices  # (2, m + 1) uint32
    histogram: Indices  # (2 · BINS,)

    @classmethod
    def empty(cls, m: int) -> "WorkArrays":
        return cls(np.zeros(m, np.float32), np.zeros((2, m + 1), np.uint32), np.zeros(2 * BINS, np.int64))


@subroutine
def rank(problem: Problem, block: int, centre: float, gap: float, urge: Floats) -> tuple[int, int]:
    """How much each variable wants to move, as a share of `gap`: negative if it is content at its bound.

    Returns the numbers of free variables and of all that are not content.
    """
    coef, gradient, one = problem.coef[block], problem.gradient[block], spread(1.0)
    free = restless = spread(0.0)
    for t in range(0, len(coef), WIDTH):
        slope = (load(gradient, t) - centre) * (1 / gap)
        rises, falls = load(coef, t) < load(problem.upper, t), load(coef, t) > load(problem.lower, t)
        wish = max(where(rises, slope, -np.inf), where(falls, slope * -1, -np.inf))
        store(urge, t, wish)
        free, restless = free + where(rises & falls, one, 0), restless + where(wish > -1e-9, one, 0)
    return int(total(free)), int(total(restless))


@helper
def _is_free(problem: Problem, block: int, t: int) -> bool:
    return (problem.lower[t] < problem.coef[block, t]) & (problem.coef[block, t] < problem.upper[t])


@subroutine
def dismiss(problem: Problem, sub: Submatrices, block: int, free: int, urge: Floats) -> bool:
    """Mark the idle members for removal, if they are many or room is short. Returns whether it did."""
    members, idle, coming = sub.members[block, : sub.size[block]], 0, free + 2 * LEAST_QUOTA
    for sample in members:
        idle, coming = idle + (urge[sample] < -IDLE), coming - _is_free(problem, block, sample)
    if idle <= len(members) // 7 + 16 and len(members) + coming <= sub.capacity:
        return False
    # If that is not enough, the older half goes. Starting afresh would swing between two sets of violators.
    older = len(members) // 2 if len(members) - idle + coming > sub.capacity else 0
    for at, sample in enumerate(members):
        if at < older or urge[sample] < -IDLE:
            sub.place[block, sample] = -1
    return True


@subroutine
def admit(problem: Problem, sub: Submatrices, block: int, centre: float, free: int, scratch: WorkArrays) -> bool:
    """Let in the free variables, and from each side those that most want to move: a histogram finds the cut.

    If the free ones do not fit, they compete like the others. Returns whether the working set is still growing.
    """
    urge, histogram, listed, bins = scratch.urge, scratch.histogram, scratch.lists[0], scratch.lists[1]
    count, violators, crowded, wanted = 0, 0, False, sub.size[block] + 2 * LEAST_QUOTA
    for t in range(len(urge)):
        listed[count] = t
        count += (urge[t] >= 0) & (sub.place[block, t] < 0)
    for t in listed[:count]:
        wanted += _is_free(problem, block, t)
    free_fit, histogram[:] = wanted <= sub.capacity, 0
    for t in listed[:count]:
        if free_fit and _is_free(problem, block, t):
            join(sub, block, t)
        else:
            rises = problem.coef[block, t] < problem.upper[t] and problem.gradient[block, t] >= centre
            listed[violators], bins[violators] = t, rises * BINS + min(int(urge[t] * BINS), BINS - 1)
            histogram[bins[violators]] += 1
            violators += 1
    room = (sub.capacity - sub.size[block]) // 2
    quota = min(max(LEAST_QUOTA, free // 5 + sub.size[block] // 10), room) if free_fit else room
    for side in range(2):
        left = quota
        for at in range(side * BINS + BINS - 1, side * BINS - 1, -1):
            histogram[at] = min(histogram[at], left)
            left -= histogram[at]
    for at in range(violators):
        if histogram[bins[at]]:
            histogram[bins[at]] -= 1
            join(sub, block, listed[at])
        else:
            crowded = free_fit
    return crowded


@subroutine
def prepare(problem: Problem, sub: Submatrices, scan: Scan, block: int, centre: float) -> None:
    """Copy the gradients to float32, less `centre`, so that they are near zero, where float32 is finest."""
    direct, members, halves = scan.direct[block] >= 0, sub.members[block], scan.half_diagonal[block]
    scan.sizes[block] = count = problem.rows.diagonal.shape[1] if direct else sub.size[block]
    for t in range(padded(count)):
        sample, real = t if direct else np.int64(members[t]), t < count
        scan.coef[block, t] = scan.anchor[block, t] = problem.coef[block, sample] * real
        scan.lower[block, t], scan.upper[block, t] = problem.lower[sample] * real, problem.upper[sample] * real
        scan.gradient[block, t] = scan.before[block, t] = problem.gradient[block, sample] - centre
        halves[t] = 0
    set_tags(scan, block)
    for kernel in range(len(sub.metric)):
        if problem.block[kernel] == block and sub.metric[kernel] != 0:
            # A hair more than half, so that rounding makes no curvature negative.
            weight, diagonal = np.float32(0.5000001) * sub.metric[kernel], problem.rows.diagonal[kernel]
            for t in range(count):
                halves[t] += weight * diagonal[t if direct else np.int64(members[t])]


@subroutine
def hand_back(problem: Problem, sub: Submatrices, scan: Scan, block: int) -> None:
    for t in range(scan.sizes[block]):
        problem.coef[block, t if scan.direct[block] >= 0 else np.int64(sub.members[block, t])] = scan.coef[block, t]
