"""ℓp-norm multiple kernel learning (Kloft et al. 2011), interleaved with the solver.

The weights β ≥ 0, ‖β‖_p = 1, minimise the SVM's optimal value J(β), whose gradient is −½q with q_k = aᵀK_k a. The
solver keeps one product per kernel, so q is free after every round and no combined kernel is ever built.
"""

from dataclasses import dataclass

import numpy as np

from dakm.arrays import Floats
from dakm.solver.svm import Solver

MAX_UPDATES = 1000


@dataclass(frozen=True)
class Learned:
    weights: Floats  # β, with ‖β‖_p = 1
    converged: bool


def learn_weights(solver: Solver, mix: Floats, p: float, weights: Floats) -> Learned:
    """Solve for coefficients and weights together, from the solver's point and from `weights`.

    Row k of `mix` (len(weights), n) makes the k-th kernel from the solver's n. Stops when the solver has converged and
    the duality gap in β, ½(‖q‖_{p/(p−1)} − βᵀq), is below half of its `tol` times the objective.
    """
    tol = solver.effort.tol
    safe = step = 1 / (p + 1)  # This step is Kloft's update, which never raises J.
    last_weights = last_slope = None
    history = [np.inf]
    solver.adjust_weights(weights @ mix)
    for _ in range(MAX_UPDATES):
        solver.solve(max(tol, 0.2 * solver.violation))
        q = mix @ solver.norms()
        used = weights @ q
        objective = np.abs(solver.coef).sum() - used / 2
        if _dual_norm(q, p) - used <= tol * objective or used <= 0 or solver.exhausted:
            if solver.converged or solver.exhausted:
                return Learned(weights, solver.converged)
            continue
        # Zero at the optimum, for every kernel in use.
        slope = q / used - 1 if p == 1 else np.log(np.maximum(q / used, 1e-30)) - (p - 1) * np.log(weights)
        if last_weights is not None:
            step = _spectral_step(weights, last_weights, slope - last_slope, p)
            step = safe if objective > max(history[-5:]) else max(step, safe)
        last_weights, last_slope = weights, slope
        history.append(objective)
        weights = _update(weights, slope, step, p)
        solver.adjust_weights(weights @ mix)
    solver.solve()
    return Learned(weights, converged=False)


def _dual_norm(q: Floats, p: float) -> float:
    top = q.max()
    return top if p == 1 or top == 0 else top * ((q / top) ** (p / (p - 1))).sum() ** (1 - 1 / p)


def _mobility(weights: Floats) -> Floats:
    """How readily each ℓ1 weight moves: in proportion to its size, plus enough to reach zero and to leave it."""
    return weights + 0.5 / len(weights)


def _spectral_step(weights: Floats, last: Floats, slope_change: Floats, p: float) -> float:
    """Barzilai and Borwein's step: the inverse of the curvature that the last move met."""
    if p == 1:
        moved = weights - last
        length, bend = moved @ (moved / _mobility(weights)), -moved @ slope_change
        return min(length / bend, 100.0) if bend > 0 else 2.0
    share, moved = weights**p, np.log(weights / last)
    moved -= share @ moved
    length, bend = share @ moved**2, -(share * moved) @ slope_change
    return min(length / max(bend, 1e-300), 1 / (p - 1), 100.0)


def _update(weights: Floats, slope: Floats, step: float, p: float) -> Floats:
    if p == 1:
        # Project onto the simplex in the metric of the mobilities: lower a level until the weights above it sum to 1.
        mobility = _mobility(weights)
        height = weights / mobility + step * slope
        order = np.argsort(-height)
        level = ((np.cumsum((mobility * height)[order]) - 1) / np.cumsum(mobility[order])).max()
        return mobility * np.maximum(height - level, 0)
    logs = np.log(weights) + step * slope
    weights = np.exp(np.maximum(logs - logs.max(), -30))
    return weights / (weights**p).sum() ** (1 / p)
