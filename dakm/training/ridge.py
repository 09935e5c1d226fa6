"""Blocks under ridge regression, where one factor serves every column and every fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from dakm.arrays import Floats
from dakm.digest import digest
from dakm.kernels.mixed import MixedKernels, Mixture
from dakm.kernels.sources import TILE
from dakm.methods.ridge import Ridge
from dakm.model.expansion import Term
from dakm.tasks import Task
from dakm.training.basis import Basis
from dakm.training.candidates import Candidate, FinalFit
from dakm.training.formulations import Block
from dakm.training.job import Grid, Job

# Ridge costs the cube of the rows. Above this many, the solver is several times as fast.
MOST_ROWS = 3000
# The share by which the held-out error must fall, for a further C to be tried.
WORTH_A_STEP = 0.01


def ridge_target(task: Task) -> Floats:
    return np.float32(task.ridge_gain) * task.centred()


def penalties(task: Task, C: float) -> Floats:
    """For each sample, with a kernel of spread 1."""
    return 1 / (C * task.with_unit_weights().weights.mean(axis=1))


def nearest_positions(wanted: Sequence[float], grid: Grid) -> list[int]:
    return sorted({int(np.abs(np.log(np.divide(grid.Cs, C))).argmin()) for C in wanted})


def takes_ridge(task: Task) -> bool:
    """Whether every block with fixed weights is fitted by ridge."""
    return task.prefers_ridge and len(task) <= MOST_ROWS


@dataclass(frozen=True)
class Fitted:
    """A kernel at one C."""

    scores: Floats  # (held rows, columns)
    coef: Floats  # (m, columns) of the final fit
    bias: Floats


def along_C(fit: Callable[[int], Fitted], first: Sequence[int], grid: Grid) -> dict[int, Fitted]:
    """Fit at these positions of C. A task that prefers ridge goes on in either direction, while its error falls."""
    found, held = {at: fit(at) for at in first}, grid.task[grid.held]
    if not grid.task.prefers_ridge:
        return found
    for step, end in ((1, max(first)), (-1, min(first))):
        while 0 <= end + step < len(grid.Cs):
            errors = {at: held.losses(one.scores).sum() for at, one in found.items()}
            if errors.pop(end) > (1 - WORTH_A_STEP) * min(errors.values(), default=np.inf):
                break
            end += step
            found[end] = fit(end)
    return dict(sorted(found.items()))


def fit_kernel(kernel: Floats, spread: float, grid: Grid, at: int) -> Fitted:
    """All fits of one kernel, at one position of C."""
    y, (absent, held) = ridge_target(grid.task), grid.absent
    ridge = Ridge.fit(kernel, y, spread * penalties(grid.task, grid.Cs[at]))
    return Fitted(ridge.held_out(y, absent)[held], ridge.coef, ridge.bias)


class RidgeCandidate(Candidate):
    """A block of the basis, whose `weights` are over its kernels."""

    asked_for = True

    def __init__(self, name: str, fitted: dict[int, Fitted], weights: Floats) -> None:
        self.name, self.fitted, self.weights = name, fitted, weights
        self.positions, self.scores = list(fitted), np.array([one.scores for one in fitted.values()])

    def final_fit(self, at: int) -> FinalFit:
        own = self.fitted[at]
        weights = np.repeat(self.weights[:, None], len(own.bias), axis=1)
        return FinalFit([Term(self.name, weights, own.coef)], slice(None), own.bias)


def ridge_candidates(basis: Basis, blocks: list[Block], job: Job) -> list[Candidate]:
    """Blocks with fixed weights, each in a task of its own. What a sweep has fitted before is reused."""
    m, runtime = len(job.task), job.runtime
    runtime.require_memory(4 * m * m * 5, f"Ridge on {m:,} samples")
    keeps = 4 * m * m * (5 + len(job.grid.fits)) <= runtime.task_memory
    weights = [
        np.array([basis.row(one.members, own) for own in one.weights]) for one in blocks if one.weights is not None
    ]
    context = digest(str(basis.kernels.identity), basis.scale, job.grid.identity)
    keys = [("ridge", digest(context, own)) for own in weights]
    new = {key: own * basis.scale for key, own in zip(keys, weights, strict=True) if key not in runtime.shared}
    found = runtime.map(
        partial(_fit_block, basis.kernels, job.grid, keeps), list(new.values()), "ridge", 40 * len(new) * m * m
    )
    runtime.shared.update(zip(new, found, strict=True))
    return [
        RidgeCandidate(block.name, runtime.shared[key], own[-1])
        for block, key, own in zip(blocks, keys, weights, strict=True)
    ]


def _fit_block(kernels: MixedKernels, grid: Grid, keeps: bool, weights: Floats) -> dict[int, Fitted]:
    """`weights` are by fit. Where labels chose them, every fold has a kernel, which a task `keeps` or sums again."""
    first = nearest_positions([1, 10], grid)
    if (weights == weights[-1]).all():
        return along_C(partial(fit_kernel, _summed(kernels, weights[-1]), 1.0, grid), first, grid)
    kernel_of = lru_cache(None if keeps else 0)(lambda fit: _summed(kernels, weights[fit]))
    return along_C(partial(_fit_apart, kernel_of, grid), first, grid)


def _fit_apart(kernel_of: Callable[[int], Floats], grid: Grid, at: int) -> Fitted:
    y, penalty, scores = ridge_target(grid.task), penalties(grid.task, grid.Cs[at]), []
    for number, fit in enumerate(grid.fits):
        kernel, train = kernel_of(number), np.unique(fit.train)
        ridge = Ridge.fit(kernel[np.ix_(train, train)], y[train], penalty[train])
        scores.append(kernel[np.ix_(fit.held, train)] @ ridge.coef + ridge.bias)
    return Fitted(np.vstack(scores), ridge.coef, ridge.bias)


def _summed(kernels: MixedKernels, weights: Floats) -> Floats:
    m, mixed = len(kernels.base), kernels.extended(Mixture(weights[None]))
    out = np.empty((m, m), np.float32)
    for start in range(0, m, TILE):
        rows = slice(start, min(start + TILE, m))
        [(_, out[rows])] = mixed.read([len(kernels)], rows, slice(0, m))
    return out
