"""Keeping a submatrix in step with its members. A member's row is read from the kernels once, when it joins."""

from dakm.arrays import Indices
from dakm.compiled.jit import helper, subroutine
from dakm.compiled.lanes import WIDTH, load, padded, store
from dakm.solver.rows import expect, four_rows
from dakm.solver.state import Problem, Submatrices, sub_row


@helper
def join(sub: Submatrices, block: int, sample: int) -> None:
    """Add a member, which `fill` must follow."""
    at = sub.size[block]
    sub.members[block, at], sub.place[block, sample], sub.size[block] = sample, at, at + 1


@subroutine
def close_up(sub: Submatrices, block: int, scratch: Indices) -> None:
    """Remove the members whose place has been set to −1. The last members move into the holes."""
    members, place, size = sub.members[block], sub.place[block], sub.size[block]
    holes, movers, count, at = scratch[0], scratch[1], 0, 0
    while at < size:
        if place[members[at]] < 0:
            size -= 1
            while size > at and place[members[size]] < 0:
                size -= 1
            if size > at:
                holes[count], movers[count] = at, size
                members[at], place[members[size]] = members[size], at
                count += 1
        at += 1
    for move in range(count):
        source, target = sub_row(sub, block, movers[move]), sub_row(sub, block, holes[move])
        for t in range(0, sub.size[block], WIDTH):
            store(target, t, load(source, t))
    for at in range(size):
        row = sub_row(sub, block, at)
        for move in range(count):
            row[holes[move]] = row[movers[move]]
    sub.size[block] = size


@subroutine
def fill(problem: Problem, sub: Submatrices, block: int, old: int, scratch: Indices) -> None:
    """Give the members after the first `old` their rows and columns."""
    size, members, stride = sub.size[block], sub.members[block], sub.stride[block]
    if old == 0 or size > stride:
        # An odd number of cache lines, or the rows of a column would compete for one set of the cache.
        sub.stride[block] = wider = min(padded(size + size // 2) | WIDTH, sub.capacity)
        start = sub_row(sub, block, 0)
        for at in range(old - 1, 0, -1):
            for t in range(padded(old) - WIDTH, -1, -WIDTH):
                store(start, at * wider + t, load(start, at * stride + t))
    # Columns are read in the order in which they lie, and from four rows at once, which memory serves faster.
    samples, places, count = scratch[0], scratch[1], 0
    for t in range(len(problem.linear)):
        samples[count], places[count] = t, sub.place[block, t]
        count += sub.place[block, t] >= 0
    for kernel in range(len(sub.metric)):
        if problem.block[kernel] == block and sub.metric[kernel] != 0:
            expect(problem.rows, kernel, members[old:size])
    for at in range(old, size, 4):
        n0, n1 = sub_row(sub, block, at), sub_row(sub, block, min(at + 1, size - 1))
        n2, n3 = sub_row(sub, block, min(at + 2, size - 1)), sub_row(sub, block, min(at + 3, size - 1))
        for row in (n0, n1, n2, n3):
            for t in range(0, size, WIDTH):
                store(row, t, 0)
        for kernel in range(len(sub.metric)):
            if problem.block[kernel] != block or sub.metric[kernel] == 0 or problem.stop[0]:
                continue
            r0, r1, r2, r3 = four_rows(problem.rows, kernel, members[:size], at)
            weight = sub.metric[kernel]
            for t in range(size):
                s, p = samples[t], places[t]
                # All are read before any is written, as the last rows may be the same one.
                n0[p], n1[p], n2[p], n3[p] = (
                    n0[p] + weight * r0[s],
                    n1[p] + weight * r1[s],
                    n2[p] + weight * r2[s],
                    n3[p] + weight * r3[s],
                )
    # The old rows' new columns are the new rows' old ones.
    first, stride = sub_row(sub, block, 0), sub.stride[block]
    for left in range(old & -WIDTH, size, WIDTH):
        for at in range(old):
            for t in range(max(left, old), left + WIDTH):
                first[at * stride + t] = first[t * stride + at] if t < size else 0
