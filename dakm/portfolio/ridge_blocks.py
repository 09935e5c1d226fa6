"""The portfolio's kernels under ridge regression, where one factor serves every class and every fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dakm.arrays import Features, Floats
from dakm.kernels.composite import Composite, between
from dakm.methods.ridge import Ridge
from dakm.model.expansion import Term
from dakm.portfolio.views import Trial
from dakm.tasks import Task
from dakm.training.candidates import Candidate, FinalFit
from dakm.training.job import Grid, Job

# Ridge shrinks its scores far more than an SVM does. Step 8 penalises weights, so they are enlarged to match.
GAIN = 3.0


@dataclass
class RidgeBlock(Candidate):
    name: str
    composite: Composite
    positions: Sequence[int]
    scores: Floats
    fits: list[tuple[Floats, Floats]]  # by position: coefficients (m, columns) and biases

    def final_fit(self, at: int) -> FinalFit:
        coef, bias = self.fits[self.positions.index(at)]
        return FinalFit([Term(self.name, np.ones((1, len(bias))), coef)], slice(None), bias, self.composite)


def ridge_target(task: Task) -> Floats:
    return np.float32(GAIN) * task.centred()


def penalties(task: Task, C: float) -> Floats:
    """For each sample, with a kernel of spread 1."""
    return 1 / (C * task.with_unit_weights().weights.mean(axis=1))


def nearest_positions(wanted: Sequence[float], grid: Grid) -> list[int]:
    return sorted({int(np.abs(np.log(np.divide(grid.Cs, C))).argmin()) for C in wanted})


def ridge_blocks(trials: list[Trial], features: Mapping[str, Features], job: Job) -> list[Candidate]:
    """Trials with the same preparation are solved together, since they have their distances in common."""
    m, batches = len(job.task), dict[str | None, list[Trial]]()
    for trial in trials:
        batches.setdefault(trial.composite.preparation, []).append(trial)
    job.runtime.require_memory(size := 4 * m * m * 8, f"Ridge on {m:,} samples")
    most = int(max(1, (job.runtime.task_memory - size) // (8 * m * m)))
    parts = [batch[start : start + most] for batch in batches.values() for start in range(0, len(batch), most)]
    found = job.runtime.map(partial(_solve, features, job.grid), parts, "ridge", 10 * len(trials) * m * m)
    by_name = {block.name: block for blocks in found for block in blocks}
    return [by_name[trial.name] for trial in trials]


def _solve(features: Mapping[str, Features], grid: Grid, trials: list[Trial]) -> list[RidgeBlock]:
    mixed, y = between([trial.composite for trial in trials], features, features), ridge_target(grid.task)
    # A fold need not train on all rows that it does not hold out.
    absent = [np.setdiff1d(np.arange(len(y)), fold.train) for fold in grid.fits[:-1]]
    held = np.concatenate([np.isin(rows, fold.held) for rows, fold in zip(absent, grid.fits, strict=False)])
    first, blocks = len(mixed) - len(trials), []
    for at, kernel in mixed.read(range(first, len(mixed)), slice(None), slice(None)):
        trial, scores, fits = trials[at - first], [], []
        spread = max(float(kernel.diagonal().mean() - kernel.mean()), 1e-3)
        for position in (positions := nearest_positions(trial.Cs, grid)):
            ridge = Ridge.fit(kernel, y, spread * penalties(grid.task, grid.Cs[position]))
            scores.append(ridge.held_out(y, absent)[held])
            fits.append((ridge.coef, ridge.bias))
        blocks.append(RidgeBlock(trial.name, trial.composite, positions, np.array(scores), fits))
    return blocks
