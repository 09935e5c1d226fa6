"""What is solved in a cell: SVMs on the labels, or ridge on what the landmarks leave unexplained."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dakm.arrays import Floats
from dakm.methods.ridge import Ridge
from dakm.solver import Effort, Rows, Solver
from dakm.tasks import Task

# The score of a class that a cell lacks, or that it has alone: half a margin beyond its SVMs' margins.
ONE_SIDED = 1.5
# Cells and gathered problems are many, and their scores are calibrated, so they need be no more exact.
TOL = 1e-2


@dataclass(frozen=True)
class CellFit:
    coef: Floats  # (rows, Cs, columns) of the final fit
    bias: Floats  # (Cs, columns)
    absent_scores: Floats  # (absent rows, Cs, columns) from the fit without them
    selected: Floats | None = None  # (trained rows, columns) the sizes of that fit's coefficients, if most are zero


@dataclass(frozen=True)
class Learner:
    """In a cell, the first `trained` rows make the fit that is validated, and all rows the final one."""

    Cs: Sequence[float]  # for a kernel of spread 1

    def fit(self, kernel: Floats, task: Task, residuals: Floats, trained: int) -> CellFit:
        raise NotImplementedError

    def trial(self, kernel: Floats, task: Task, residuals: Floats) -> Floats:
        """For each row, evidence that cells help, which is 0 on average if they do not."""
        raise NotImplementedError


def spread(kernel: Floats) -> float:
    return max(float(kernel.diagonal().mean() - kernel[::8].mean()), 1e-3 * float(kernel.diagonal().mean()), 1e-30)


class Svms(Learner):
    def fit(self, kernel: Floats, task: Task, residuals: Floats, trained: int) -> CellFit:
        (m, columns), Cs = task.y.shape, np.array(self.Cs) / spread(kernel)
        coef, selected = np.zeros((m, len(Cs), columns), np.float32), np.zeros((trained, columns), np.float32)
        bias = np.tile(ONE_SIDED * np.sign(task.y.sum(axis=0, dtype=np.float32)), (len(Cs), 1))
        scores = np.tile(ONE_SIDED * np.sign(task.y[:trained].sum(axis=0, dtype=np.float32)), (m - trained, len(Cs), 1))
        solver, absent = Solver(Rows([kernel]), Effort(TOL)), np.arange(trained, m)
        validated = task[:trained].varies
        for column in np.flatnonzero(task.varies).tolist():
            solver.set_linear(task.y[:, column])
            lower, upper = task.bounds(column)
            if validated[column]:
                cost = Cs[0] * (np.arange(m) < trained)
                solver.set_bounds(lower * cost, upper * cost)
                path = solver.follow(Cs, absent, keep=True)
                scores[:, :, column], selected[:, column] = path.scores.T, np.abs(path.coef[-1, 0, :trained])
            if len(absent):
                solver.set_bounds(lower * Cs[0], upper * Cs[0])
                path = solver.follow(Cs, absent[:0], keep=True)
            coef[:, :, column], bias[:, column] = path.coef[:, 0].T, path.status[:, 1]
        return CellFit(coef, bias, scores, selected)


class RidgeOnResiduals(Learner):
    def fit(self, kernel: Floats, task: Task, residuals: Floats, trained: int) -> CellFit:
        y = np.float32(task.ridge_gain) * residuals
        fits = [Ridge.fit(kernel, y, self._penalties(kernel, task, C)) for C in self.Cs]
        scores = [ridge.without_last(y, trained) for ridge in fits]
        return CellFit(
            np.stack([one.coef for one in fits], 1), np.array([one.bias for one in fits]), np.stack(scores, 1)
        )

    def trial(self, kernel: Floats, task: Task, residuals: Floats) -> Floats:
        return np.vecdot(
            Ridge.fit(kernel, residuals, self._penalties(kernel, task, self.Cs[0])).left_out(residuals), residuals
        )

    @staticmethod
    def _penalties(kernel: Floats, task: Task, C: float) -> Floats:
        return spread(kernel) / (C * task.weights.mean(axis=1))
