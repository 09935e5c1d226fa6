"""Keeping each kernel's product with the coefficients, and so the gradient, in step with the coefficients."""

from dakm.arrays import Indices
from dakm.compiled.jit import helper, jit_fixed, subroutine
from dakm.compiled.lanes import WIDTH, load, prefetch, spread, store
from dakm.compiled.machine import call
from dakm.solver.rows import expect, four_rows, keep_all, next_rows
from dakm.solver.state import Problem

# Entries of the kernels that take several times as long to add as it takes to wake a thread.
WORTH_SHARING = 2**21


@subroutine
def _add_rows(problem: Problem, block: int, changed: Indices, first: int, last: int) -> None:
    """To the products of the samples from `first` to `last`. Four rows at a time quarter the traffic to those."""
    coef, applied, end = problem.coef[block], problem.applied[block], len(changed) - 1
    # Kernels of the same distances take turns on a few rows, so that those are still in cache.
    run = 8 if problem.rows.fleeting[0] else len(changed) + 1
    for top in range(0, len(changed), run):
        for kernel in range(len(problem.weight)):
            product = problem.product[kernel]
            for at in range(top, min(top + run, len(changed)) if problem.block[kernel] == block else top, 4):
                if problem.stop[0]:
                    return
                s0, s1 = changed[at], changed[min(at + 1, end)]
                s2, s3 = changed[min(at + 2, end)], changed[min(at + 3, end)]
                d0, d1 = spread(coef[s0] - applied[s0]), spread((coef[s1] - applied[s1]) * (s1 != s0))
                d2, d3 = spread((coef[s2] - applied[s2]) * (s2 != s1)), spread((coef[s3] - applied[s3]) * (s3 != s2))
                r0, r1, r2, r3 = four_rows(problem.rows, kernel, changed, at)
                n0, n1, n2, n3 = next_rows(problem.rows, kernel, changed, at + 4)
                for t in range(first, last, WIDTH):
                    prefetch(n0, t), prefetch(n1, t), prefetch(n2, t), prefetch(n3, t)
                    sums = load(product, t) + d0 * load(r0, t) + d1 * load(r1, t)
                    store(product, t, sums + d2 * load(r2, t) + d3 * load(r3, t))


@jit_fixed
def add_rows(problem: Problem, block: int, changed: Indices, first: int, last: int) -> None:
    _add_rows(problem, block, changed, first, last)


@helper
def _can_share(problem: Problem, block: int, changed: Indices) -> bool:
    """Several threads may read the rows only if none has to be made meanwhile."""
    entries = len(changed) * problem.product.size // len(problem.coef)
    ready = problem.share != 0 and entries >= WORTH_SHARING
    for kernel in range(len(problem.weight)):
        if problem.block[kernel] == block:
            expect(problem.rows, kernel, changed)
            ready = ready and keep_all(problem.rows, kernel, changed)
    return ready


@subroutine
def update_gradient(problem: Problem, changed: Indices) -> None:
    """Add the rows of the coefficients that moved."""
    blocks, m = problem.coef.shape
    for block in range(blocks):
        coef, applied, gradient = problem.coef[block], problem.applied[block], problem.gradient[block]
        count = 0
        for t in range(m):
            changed[count] = t
            count += coef[t] != applied[t]
        if _can_share(problem, block, changed[:count]):
            call(problem.share, block, count, 0)
        else:
            _add_rows(problem, block, changed[:count], m - m, m)
        for t in range(0, m, WIDTH):
            store(gradient, t, load(problem.linear, t))
            store(applied, t, load(coef, t))
        for kernel in range(len(problem.weight)):
            for t in range(0, m if problem.block[kernel] == block else 0, WIDTH):
                store(gradient, t, load(gradient, t) - load(problem.product[kernel], t) * problem.weight[kernel])
