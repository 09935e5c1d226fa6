"""Plain SVMs on dakm's solver, for the comparison methods."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dakm.solver import Effort, Rows, Solver


def normalised(kernel: Any, train: Any) -> Any:
    """Divided by its spread on the training rows, as dakm does, so that one grid of C suits every method."""
    own = kernel[np.ix_(train, train)]
    return kernel / float(own.diagonal().mean(dtype=float) - own.mean(dtype=float))


def solver_for(*blocks: Any, tol: float = 1e-3) -> Solver:
    """The SVM on one square kernel, or the AKM on several."""
    return Solver(Rows(blocks), Effort(tol), np.arange(len(blocks)))


def solve(solver: Solver, signs: Any, cost: Any) -> tuple[Any, float]:
    """Signed coefficients (blocks, samples) and the bias. `cost` is C, or one C per sample."""
    solver.set_linear(signs)
    solver.set_bounds(cost * np.minimum(signs, 0), cost * np.maximum(signs, 0))
    solver.solve()
    return solver.coef.copy(), solver.bias


def one_vs_all(kernel: Any, signs: Any, train: Any, new: Any, Cs: Sequence[float]) -> Any:
    """Scores (Cs, new rows, classes) for ascending Cs, given the training rows' signs (rows, classes)."""
    solver = solver_for(kernel[np.ix_(train, train)])
    coef, bias = np.zeros((len(Cs), *signs.shape)), np.zeros((len(Cs), 1, signs.shape[1]))
    for label, column in enumerate(signs.T):
        for at, C in enumerate(Cs):
            if at == 0:
                solve(solver, column, C)
            elif solver.widen(C / Cs[at - 1]):
                solver.solve()
            coef[at, :, label], bias[at, 0, label] = solver.coef[0], solver.bias
    return kernel[np.ix_(new, train)].astype(float) @ coef + bias
