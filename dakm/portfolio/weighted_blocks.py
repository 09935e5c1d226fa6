"""Blocks on all views' columns side by side, under learned column weights. Each round of learning is a block.

The weights come from labels, so every fold learns its own.
"""

from functools import partial
from typing import Any

import numpy as np

from dakm.arrays import Floats, is_sparse, to_unit_sum
from dakm.kernels.composite import Composite
from dakm.kernels.functions import Gaussian, KernelFunction
from dakm.kernels.lazy import Kernel
from dakm.kernels.preparation import Preparation
from dakm.methods.column_weights import WeightedFit
from dakm.portfolio.ridge_blocks import RidgeBlock, nearest_positions, penalties, ridge_target
from dakm.portfolio.views import AutoView, Portfolio
from dakm.tasks.folds import Fold
from dakm.training.candidates import Candidate
from dakm.training.job import Job

ROUNDS = 4
# Below 1, the weights sharpen more slowly, and less by chance.
POWER = 0.75
C = 10
WEIGHTED = "weighted columns"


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
    features, [position] = np.hstack(parts), nearest_positions([C], job.grid)
    learn = partial(_rounds, features, ridge_target(job.task), penalties(job.task, job.grid.Cs[position]))
    entries = 10 * ROUNDS * len(job.grid.fits) * len(features) * sum(features.shape)
    *folds, final = job.runtime.map(learn, job.grid.fits, "weights", entries)
    blocks: list[Candidate] = []
    for at, (scale, coef, bias) in enumerate(final):
        name, scores = f"{WEIGHTED}, round {at}", np.vstack([fold[at] for fold in folds])
        blocks.append(RidgeBlock(name, joint(name, views, parts, scale), [position], scores[None], [(coef, bias)]))
    return blocks


def _rounds(features: Floats, y: Floats, penalty: Floats, fit: Fold) -> list[Any]:
    """For each round, a fold's held-out scores, or the final fit's scale, coefficients and biases."""
    training, weights, found = features[fit.train], np.ones(features.shape[1]), list[Any]()
    for at in range(ROUNDS):
        fitted = WeightedFit.of(training, y[fit.train], weights, penalty[fit.train])
        final = fitted.scale, fitted.ridge.coef, fitted.ridge.bias
        found.append(fitted.predict(features[fit.held]) if len(fit.held) else final)
        if at + 1 < ROUNDS:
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
