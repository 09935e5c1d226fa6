"""The compiled entry points: solve, and go on along a grid of C without coming back to Python."""

from typing import NamedTuple

from dakm.arrays import Floats, Indices
from dakm.compiled.jit import jit_fixed, subroutine
from dakm.solver.rounds import run_rounds
from dakm.solver.state import Problem, Scan, Submatrices
from dakm.solver.working_set import WorkArrays


class Path(NamedTuple):
    """What to solve for, k values of C, and room for the results."""

    Cs: Floats  # (k,) ascending; the first stands for the bounds as they are
    samples: Indices  # (h,) whose scores are wanted
    scores: Floats  # (k, h)
    coef: Floats  # (k, g, m), or (0, g, m) if they are not wanted
    status: Floats  # (k, 3): violation, bias, and steps, which are −1 where the last solution stands


@jit_fixed
def begin(problem: Problem, lower: Floats, upper: Floats) -> None:
    for t in range(len(lower)):
        problem.lower[t], problem.upper[t] = lower[t], upper[t]
    for values in (problem.coef, problem.applied, problem.product):
        values[:] = 0


@subroutine
def _widen(problem: Problem, factor: float) -> bool:
    """Widen the bounds. Returns whether any was active; if none was, the solution is the same for every larger C."""
    bounded, linear, curvature = 0, 0.0, 0.0
    for block in range(len(problem.coef)):
        coef, gradient = problem.coef[block], problem.gradient[block]
        for t in range(len(coef)):
            bounded += (coef[t] != 0) & ((coef[t] == problem.lower[t]) | (coef[t] == problem.upper[t]))
            linear += coef[t] * problem.linear[t]
            curvature += coef[t] * (problem.linear[t] - gradient[t])
    for t in range(len(problem.linear)):
        problem.lower[t] *= factor
        problem.upper[t] *= factor
    # At small C the solution is nearly proportional to C: scale it too, unless that would overshoot the optimum twice.
    if bounded and linear >= 0.5 * factor * curvature:
        for values in (problem.coef, problem.applied, problem.product):
            for row in range(len(values)):
                for t in range(len(problem.linear)):
                    values[row, t] *= factor
    return bounded > 0


@jit_fixed
def widen(problem: Problem, factor: float) -> bool:
    return _widen(problem, factor)


@jit_fixed
def follow(
    problem: Problem,
    sub: Submatrices,
    scan: Scan,
    scratch: WorkArrays,
    path: Path,
    tol: float,
    rounds: int,
    limit: int,
    whole: bool,
) -> None:
    """`run_rounds` at each C."""
    blocks, m = path.coef.shape[1:]
    violation, bias, slow = 0.0, 0.0, False
    for at in range(len(path.Cs)):
        steps, moved = -1, at == 0 or _widen(problem, path.Cs[at] / path.Cs[at - 1])
        if moved or not violation < tol:
            violation, bias, steps, slow = run_rounds(problem, sub, scan, scratch, tol, rounds, limit, whole, slow)
        path.status[at, 0], path.status[at, 1], path.status[at, 2] = violation, bias, steps
        for position in range(len(path.samples)):
            sample, total = path.samples[position], 0.0
            for block in range(blocks):
                total += problem.gradient[block, sample]
            path.scores[at, position] = problem.linear[sample] + bias - total / blocks
        for block in range(blocks if len(path.coef) else 0):
            for t in range(m):
                path.coef[at, block, t] = problem.coef[block, t]
