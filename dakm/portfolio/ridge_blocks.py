"""The portfolio's kernels under ridge regression, where one factor serves every class and every fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dakm.arrays import Features, Floats
from dakm.kernels.composite import Composite, between
from dakm.model.expansion import Term
from dakm.portfolio.views import Trial
from dakm.training.candidates import Candidate, FinalFit
from dakm.training.job import Grid, Job
from dakm.training.ridge import along_C, fit_kernel, nearest_positions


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
    mixed = between([trial.composite for trial in trials], features, features)
    first, blocks = len(mixed) - len(trials), []
    for at, kernel in mixed.read(range(first, len(mixed)), slice(None), slice(None)):
        trial, spread = trials[at - first], max(float(kernel.diagonal().mean() - kernel.mean()), 1e-3)
        found = along_C(partial(fit_kernel, kernel, spread, grid), nearest_positions(trial.Cs, grid), grid)
        scores, fits = (
            np.array([one.scores for one in found.values()]),
            [(one.coef, one.bias) for one in found.values()],
        )
        blocks.append(RidgeBlock(trial.name, trial.composite, list(found), scores, fits))
    return blocks
