"""Momentum between runs of SMO.

Where the kernel is ill-conditioned, as at a large C, pair steps zigzag along a valley. So every so often the point
leaps on in the direction that it has come since the last leap began. That direction's product with the kernel is the
change of the gradient, so a leap reads rows only for the variables that it would carry past their bounds.
"""

import numpy as np

from dakm.arrays import Indices
from dakm.compiled.jit import subroutine
from dakm.compiled.lanes import WIDTH, bits, largest, load, spread, store, total, where
from dakm.solver.state import Problem, Scan, Submatrices, scanned_row, set_tags


@subroutine
def _along(scan: Scan) -> float:
    """The optimum on the line to `target`, as a share of the way."""
    slope = curvature = spread(0.0)
    for block in range(len(scan.sizes)):
        coef, target, gradient, pull = scan.coef[block], scan.target[block], scan.gradient[block], scan.pull[block]
        for t in range(0, scan.sizes[block], WIDTH):
            way = load(target, t) - load(coef, t)
            slope, curvature = slope + way * load(gradient, t), curvature + way * load(pull, t)
    return total(slope) / max(total(curvature), 1e-300)


@subroutine
def _shorten(scan: Scan, block: int, share: float, clipped: Indices, most: int) -> tuple[int, int]:
    """Bring the target to `share` of the way, and list the variables that it puts out of bounds, up to about `most`.

    Returns their number, and the variable that is farthest from its bounds.
    """
    coef, target, pull = scan.coef[block], scan.target[block], scan.pull[block]
    lower, upper = scan.lower[block], scan.upper[block]
    count, roomiest = 0, spread(np.int32(0))
    for t in range(0, scan.sizes[block], WIDTH):
        point = load(coef, t) + (load(target, t) - load(coef, t)) * share
        store(target, t, point)
        store(pull, t, load(pull, t) * share)
        room = spread(np.float32(0)) - max(point - load(upper, t), load(lower, t) - point)
        roomiest = max(roomiest, (bits(room) | scan.index_mask) & load(scan.tags, t))
        if count <= most and largest(room * -1) > 0:
            for at in range(t, t + WIDTH):
                clipped[count] = at
                count += (target[at] < lower[at]) | (target[at] > upper[at])
    return count, largest(roomiest) & scan.index_mask


@subroutine
def leap(problem: Problem, sub: Submatrices, scan: Scan, clipped: Indices, most: int) -> None:
    """Leap if that improves the objective and takes at most `most` rows of each block."""
    blocks = len(scan.sizes)
    for block in range(blocks):
        coef, anchor, gradient, before = scan.coef[block], scan.anchor[block], scan.gradient[block], scan.before[block]
        target, pull = scan.target[block], scan.pull[block]
        for t in range(0, scan.sizes[block], WIDTH):
            store(target, t, load(coef, t) + (load(coef, t) - load(anchor, t)))
            store(pull, t, load(before, t) - load(gradient, t))
            store(anchor, t, load(coef, t))
            store(before, t, load(gradient, t))
    share, bent = min(_along(scan), 1.0), False
    if not share > 0.05:
        return
    for block in range(blocks):
        count, roomiest = _shorten(scan, block, share, clipped, most)
        if count > most:
            return
        # What the clipped variables cannot take goes to the roomiest, which keeps the sum.
        target, pull, clipped[count], excess = scan.target[block], scan.pull[block], roomiest, 0.0
        for position in range(count + 1 if count else 0):
            at = np.int64(clipped[position])
            wanted = target[at] + (excess if position == count else 0.0)
            allowed = min(max(wanted, scan.lower[block, at]), scan.upper[block, at])
            if position == count and (allowed != wanted or at >= scan.sizes[block]):
                return  # It has no room either, or is only padding.
            row, change = scanned_row(problem, sub, scan, block, at), allowed - target[at]
            target[at], excess, bent = allowed, excess - change, True
            for t in range(0, scan.sizes[block], WIDTH):
                store(pull, t, load(pull, t) + load(row, t) * (change * scan.scale[block]))
    # Anywhere short of twice the optimum is an improvement, and the whole way puts variables on their bounds.
    share = _along(scan) if bent else 1.0
    if not share > 0:
        return
    for block in range(blocks):
        coef, gradient, target, pull = scan.coef[block], scan.gradient[block], scan.target[block], scan.pull[block]
        whole, share = spread(share) > 0.5, 1.0 if share > 0.5 else share
        for t in range(0, scan.sizes[block], WIDTH):
            store(coef, t, where(whole, load(target, t), load(coef, t) + (load(target, t) - load(coef, t)) * share))
            store(gradient, t, load(gradient, t) - load(pull, t) * share)
        set_tags(scan, block)
