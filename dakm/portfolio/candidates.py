"""Which of the portfolio's kernels are solved on all training rows, and how.

Ridge costs the cube of the rows. So with more than a few, a look at a sample first leaves out what cannot win; with
many, the best of the rest become SVMs.
"""

import numpy as np

from dakm.arrays import Indices
from dakm.kernels.composite import Composite, between, whole
from dakm.portfolio.ridge_blocks import RidgeBlock, ridge_blocks
from dakm.portfolio.views import Portfolio
from dakm.portfolio.weighted_blocks import weighted_blocks
from dakm.tasks.folds import independent_rows, sample_rows
from dakm.training.basis import Basis
from dakm.training.candidates import Candidate, Priors, SvmOnComposite
from dakm.training.formulations import Block, Svm
from dakm.training.job import Job
from dakm.training.ridge import MOST_ROWS
from dakm.training.solving import solve

# Up to the first number of rows everything is tried, and up to the second, ridge is used.
ALL_ROWS, RIDGE_ROWS = 1200, MOST_ROWS
LOOK_ROWS = 1000
MOST_RIDGES, MOST_SVMS = 8, 3


def with_rows_to_look_at(job: Job) -> tuple[Job, Indices]:
    """A sample of the rows. Where column weights are learned on it once for all folds, it then validates nothing."""
    rows = independent_rows(job.task)
    never_held = rows[~np.isin(rows, job.grid.held)]
    sample = sample_rows(job.task, never_held if len(never_held) >= LOOK_ROWS else rows, LOOK_ROWS, job.settings.seed)
    return job.never_holding_out(sample) if len(job.task) > RIDGE_ROWS else job, sample


def portfolio_candidates(portfolio: Portfolio, looked_at: Indices, job: Job) -> list[Candidate]:
    if not portfolio.views:
        return []
    trials = portfolio.trials(job.task.prefers_ridge)
    if len(job.task) <= ALL_ROWS:
        return [*ridge_blocks(trials, portfolio.features, job), *weighted_blocks(portfolio, job), Priors(job.grid)]
    sample = portfolio.on_rows(looked_at)
    best = ranked(sample, job.on_rows(looked_at))
    if len(job.task) > RIDGE_ROWS:
        return [_svm(block.name, block.composite, portfolio, sample, job) for block in best[:MOST_SVMS]]
    names = {block.name for block in best[:MOST_RIDGES]}
    blocks = ridge_blocks([trial for trial in trials if trial.name in names], portfolio.features, job)
    if any(block.composite.joint for block in best[:MOST_RIDGES]):
        blocks += weighted_blocks(portfolio, job)
    return [*blocks, Priors(job.grid)]


def ranked(sample: Portfolio, job: Job) -> list[RidgeBlock]:
    """The blocks that step 8 would use on these rows, the heaviest first; or else the one that does best alone."""
    if not job.grid.final:
        return []
    blocks: list = [
        *ridge_blocks(sample.trials(job.task.prefers_ridge), sample.features, job),
        *weighted_blocks(sample, job),
    ]
    held = job.task[job.grid.held].for_calibration()
    weights = held.calibrate(np.concatenate([block.scores for block in (*blocks, Priors(job.grid))])).weights
    totals = np.add.reduceat(weights, np.cumsum([0, *(len(block.scores) for block in blocks)]))[:-1]
    return [blocks[at] for at in np.argsort(-totals, kind="stable")[: max(1, (totals > 0.02 * totals.sum()).sum())]]


def _svm(name: str, composite: Composite, portfolio: Portfolio, sample: Portfolio, job: Job) -> Candidate:
    mixed, some = (
        between([composite], portfolio.features, portfolio.features),
        whole(composite, sample.features, sample.features),
    )
    scale = 1 / max(float(some.diagonal().mean() - some.mean()), 1e-3)
    basis = Basis(mixed, np.full(len(mixed), scale), np.zeros((len(mixed), 0)))
    formulation = Svm((Block.average(name, np.array([len(mixed) - 1]), len(job.grid.fits)),))
    job.runtime.shared["source", id(mixed.base.source)] = mixed  # Keeps its identity from being given to another.
    return SvmOnComposite(name, formulation, solve(basis, [formulation], job, "select")[0], job.grid, composite, scale)
