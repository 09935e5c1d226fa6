"""Scores for new samples, tile by tile, from the support vectors' columns alone."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dakm.arrays import Floats
from dakm.kernels.checks import check_entries
from dakm.kernels.feature_source import FeatureSource
from dakm.kernels.functions import KernelFunction
from dakm.kernels.lazy import KernelArray
from dakm.kernels.mixed import MixedKernels, Mixture
from dakm.kernels.sources import TILE
from dakm.kernels.tables import chunk_slices, part
from dakm.model.expansion import Model
from dakm.model.spaces import Rows
from dakm.runtime import Runtime


@dataclass(frozen=True)
class _Scorer:
    mixed: MixedKernels
    shares: dict[int, list[tuple[Floats, Floats]]]  # by kernel: (weights by class, coef) of its terms


def scores(model: Model, kernels: KernelArray, runtime: Runtime) -> Floats:
    """`kernels` has the model's kernels, new samples × support vectors. Returns (samples, classes)."""
    out = np.tile(model.intercepts, (len(kernels), 1))
    if kernels.views is not None and not model.is_constant:
        return out + _from_features(model, kernels, runtime)
    if not len(model.support):
        return out
    down, across = np.argsort(kernels.rows, kind="stable"), np.argsort(kernels.columns, kind="stable")
    kernels = kernels[np.ix_(down, across)]
    runtime.everywhere(kernels.source.probe)
    scorer = _scorer(model, MixedKernels(kernels, model.mixtures), across)
    out[down] += np.vstack(runtime.map(partial(_score_panel, scorer), kernels.panels(kernels.rows), "predict"))
    return out


def _from_features(model: Model, kernels: KernelArray, runtime: Runtime) -> Floats:
    """Each task reads a run of rows once, for the terms and the cells alike."""
    source: Any = kernels.source
    runs = chunk_slices(kernels.views)
    if len(runs) < runtime.slots and len(kernels) > TILE:
        runs = kernels.panels(kernels.rows)
    items = [{name: part(view, rows) for name, view in kernels.views.items()} for rows in runs]
    score = partial(_score_rows, model, source.functions, source.right)
    return np.vstack(runtime.map(score, items, "predict", 0 if len(items) == 1 else None))


def _score_rows(model: Model, functions: dict[str, KernelFunction], support: Rows, unread: Rows) -> Floats:
    views = {name: view[:] for name, view in unread.items()}
    kernels = KernelArray(FeatureSource(functions, views, support), model.kernels)
    out = np.zeros((len(kernels), len(model.intercepts)))
    if model.terms:
        scorer = _scorer(model, MixedKernels(kernels, model.mixtures), np.arange(len(model.support)))
        out += np.vstack([_score_panel(scorer, rows) for rows in kernels.panels(kernels.rows)])
    for cells in model.cells:
        cells.add_scores(views, out)
    return out


def _scorer(model: Model, mixed: MixedKernels, order: Floats) -> _Scorer:
    """Where the classes share a term's weights, its kernels are added up before the product, which is cheaper."""
    shares: dict[int, list[tuple[Floats, Floats]]] = {}
    sums: list[Floats] = []
    for term in model.terms:
        used, coef = np.flatnonzero(term.weights.any(axis=1)), term.coef[order]
        if len(used) > 1 and (term.weights == term.weights[:, :1]).all():
            shares[len(mixed) + len(sums)] = [(np.ones(1), coef)]
            sums.append(term.weights[:, 0])
        else:
            for kernel in used.tolist():
                shares.setdefault(kernel, []).append((term.weights[kernel], coef))
    return _Scorer(mixed.extended(Mixture(np.array(sums))) if sums else mixed, shares)


def _score_panel(scorer: _Scorer, rows: slice) -> Floats:
    kernels = scorer.mixed.base
    classes = next(iter(scorer.shares.values()))[0][1].shape[1]
    total = np.zeros((rows.stop - rows.start, classes))
    with np.errstate(invalid="ignore", over="ignore"):
        for columns in kernels.panels(kernels.columns):
            for at, tile in scorer.mixed.read(scorer.shares, rows, columns):
                # In float64, so that a sample's score does not depend on the samples beside it.
                total += tile.astype(np.float64) @ sum(weights * coef[columns] for weights, coef in scorer.shares[at])
            if not np.isfinite(total).all():
                for kernel in (one for one in kernels.kernels if one.matrix in kernels.source.names):
                    samples = kernels.rows[rows], kernels.columns[columns]
                    check_entries(kernels.source, kernel.matrix, kernel.from_distance, *samples)
    return total
