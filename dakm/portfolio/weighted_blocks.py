"""Blocks on all views' columns side by side, under learned column weights. Each round of learning is a block.

The weights come from labels, so every fold learns its own.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dakm.arrays import Floats, is_sparse, to_unit_sum
from dakm.kernels.composite import Composite
from dakm.kernels.functions import Gaussian, KernelFunction
from dakm.kernels.lazy import Kernel
from dakm.kernels.preparation import Preparation
from dakm.methods.association import leading_columns
from dakm.methods.column_weights import WeightedFit
from dakm.portfolio.ridge_blocks import RidgeBlock
from dakm.portfolio.views import AutoView, Portfolio
from dakm.tasks.folds import Fold
from dakm.training.candidates import Candidate
from dakm.training.job import Job
from dakm.training.ridge import nearest_positions, penalties, ridge_target

# Below 1, the weights sharpen more slowly, and less by chance.
POWER = 0.75
WEIGHTED = "weighted columns"
LEADING_COLUMNS = 200
# Of more columns than this, rounds on the leading ones do as well as rounds on all, in a fraction of the time.
MANY_COLUMNS = 2000


@dataclass(frozen=True)
class Series:
    """Rounds of learning, which start from equal weights on all columns, or from the `leading` columns."""

    name: str
    C: float
    rounds: int
    leading: bool = False


ON_ALL = Series(WEIGHTED, 10, 4)
ON_LEADING = Series("leading columns", 1, 1, leading=True), Series("weighted leading columns", 10, 3, leading=True)


def side_by_side(portfolio: Portfolio) -> tuple[list[AutoView], list[Floats]]:
    """The dense views and their prepared features. Gradients along sparse columns would be dense."""
    prepared = {
        view.name: view.distances[view.chosen].prepare(portfolio.features[view.name]) for view in portfolio.views
    }
    dense = [view for view in portfolio.views if not is_sparse(prepared[view.name])]
    return dense, [prepared[view.name].astype(np.float32, copy=False) for view in dense]


def weighted_blocks(portfolio: Portfolio, job: Job) -> list[Candidate]:
    views, parts = side_by_side(portfolio)
    if not views:
        return []
    features = np.hstack(parts)
    wanted = [ON_ALL]
    if job.task.prefers_ridge:
        wanted = [*ON_LEADING] if features.shape[1] > MANY_COLUMNS else [ON_ALL, *ON_LEADING]
    positions = {series: nearest_positions([series.C], job.grid) for series in wanted}
    penalty = {series: penalties(job.task, job.grid.Cs[at]) for series, [at] in positions.items()}
    rounds = [(series, at) for series in wanted for at in range(series.rounds)]
    entries = 10 * len(rounds) * len(job.grid.fits) * len(features) * sum(features.shape)
    learn = partial(_learn, features, ridge_target(job.task), penalty)
    *folds, final = job.runtime.map(learn, job.grid.fits, "weights", entries)
    blocks: list[Candidate] = []
    for (series, at), (scale, coef, bias), *held in zip(rounds, final, *folds, strict=True):
        name = f"{series.name}, round {at}" if series.rounds > 1 else series.name
        composite = joint(name, views, parts, scale)
        blocks.append(RidgeBlock(name, composite, positions[series], np.vstack(held)[None], [(coef, bias)]))
    return blocks


def _learn(features: Floats, y: Floats, penalty: dict[Series, Floats], fit: Fold) -> list[Any]:
    """For each round of each series, a fold's held-out scores, or the final fit's scale, coefficients and biases."""
    training, y, found = features[fit.train], y[fit.train], list[Any]()
    starts: dict[bool, tuple[Any, Floats]] = {False: (slice(None), np.ones(features.shape[1]))}
    if any(series.leading for series in penalty):
        starts[True] = leading_columns(training, y, LEADING_COLUMNS)
    for series, own in penalty.items():
        columns, weights = starts[series.leading]
        inside, held = training[:, columns], features[:, columns][fit.held]
        for at in range(series.rounds):
            fitted, scale = WeightedFit.of(inside, y, weights, own[fit.train]), np.zeros(features.shape[1], np.float32)
            scale[columns] = fitted.scale
            found.append(fitted.predict(held) if len(held) else (scale, fitted.ridge.coef, fitted.ridge.bias))
            if at + 1 < series.rounds:
                weights = fitted.squared_gradients(at) ** POWER
    return found


def joint(name: str, views: list[AutoView], parts: list[Floats], scale: Floats) -> Composite:
    """exp(−distance) over the views' prepared columns, times `scale`."""
    scales = np.split(scale.astype(float), np.cumsum([part.shape[1] for part in parts])[:-1])
    functions: dict[str, KernelFunction] = {}
    for view, own in zip(views, scales, strict=True):
        preparation = view.distances[view.chosen].preparation.followed_by(Preparation(scale=own))
        functions[view.matrix(name)] = Gaussian(view.name, preparation, {})
    spreads = to_unit_sum(np.array([own**2 @ part.var(axis=0) for own, part in zip(scales, parts, strict=True)]))
    shares = {view.name: float(share) for view, share in zip(views, spreads, strict=True)}
    return Composite(functions, tuple(Kernel(matrix, matrix) for matrix in functions), shares, True, WEIGHTED)
