"""ℓp-norm multiple kernel learning (Kloft et al. 2011), interleaved with the solver.

The weights β ≥ 0, ‖β‖_p = 1, minimise the SVM's optimal value J(β), whose gradient is −½q with q_k = aᵀK_k a. The
solver keeps one product per kernel, so q is free after every round and no combined kernel is ever built.
"""

from dataclasses import dataclass

from dakm.arrays import Floats
from dakm.solver.svm import Solver
from dakm.solver.weight_steps import SimplexSteps, SpectralSteps

MAX_UPDATES, MAX_EXTRA = 500, 4
# Between two updates of the weights, the solver only shrinks its violation by this factor.
LOOSE = 0.2
# Past this violation, in units of the margin, a solution says too little about J, and the updates can diverge.
LOOSEST = 0.2


@dataclass(frozen=True)
class Learned:
    weights: Floats  # β, with ‖β‖_p = 1
    converged: bool


def gap_goal(tol: float, p: float) -> float:
    """For p > 1 the gap is the square of the weights' error, which must be near `tol` for the scores to be."""
    return tol / 2 if p == 1 else min(tol / 2, max(20 * tol**2, 1e-12))


def learn_weights(solver: Solver, p: float, weights: Floats) -> Learned:
    """Solve for coefficients and weights together, from the solver's point and from `weights`.

    Stops when the solver has converged and the duality gap in β, ½(‖q‖_{p/(p−1)} − βᵀq), is below `gap_goal` times the
    objective.
    """
    goal = gap_goal(solver.effort.tol, p)
    # At p = 1 the gap is of first order in the solver's error, so it cannot close unless that is smaller.
    tol = solver.effort.tol / (5 if p == 1 else 1)
    steps = SimplexSteps(solver.free_products) if p == 1 else SpectralSteps(p)
    solver.adjust_weights(weights)
    extra = 0
    for _ in range(MAX_UPDATES):
        solver.solve(max(tol, min(LOOSE * solver.violation, LOOSEST)))
        q = solver.norms()
        used = weights @ q
        objective = solver.linear_term() - used / 2
        gap = min((_dual_norm(q, p) - used) / 2, objective - steps.bound)
        # Where J is flat the gap closes early. Weights that are on their way to zero still get there.
        extra += gap <= goal * objective and steps.held_back
        if (gap > goal * objective or (steps.held_back and extra <= MAX_EXTRA)) and used > 0 and not solver.exhausted:
            weights = steps.next(weights, q, objective)
            solver.adjust_weights(weights)
        elif solver.converged or solver.exhausted:
            return Learned(weights, solver.converged)
    solver.solve()
    return Learned(weights, converged=False)


def _dual_norm(q: Floats, p: float) -> float:
    top = q.max()
    return top if p == 1 or top == 0 else top * ((q / top) ** (p / (p - 1))).sum() ** (1 - 1 / p)
