"""Scores for new samples, tile by tile, from the support vectors' columns alone."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.kernels.checks import check_entries
from dakm.kernels.feature_source import FeatureSource
from dakm.kernels.functions import KernelFunction
from dakm.kernels.lazy import KernelArray, Read
from dakm.kernels.mixed import Mixture, recipe
from dakm.kernels.sources import TILE
from dakm.kernels.tables import chunk_slices, part
from dakm.model.expansion import Model
from dakm.model.spaces import Rows
from dakm.runtime import Runtime


class Scorer:
    """A model's terms, as products of its kernels with coefficients."""

    def __init__(self, model: Model, order: Indices | slice = slice(None)) -> None:
        """`order` is that of the support vectors among the columns that it will be given."""
        count = len(model.kernels) + sum(len(mixture.weights) for mixture in model.mixtures)
        self.shares: dict[int, list[tuple[Floats, Floats]]] = {}  # by kernel: (weights by class, coef) of its terms
        sums: list[Floats] = []
        for term in model.terms:
            used, coef = np.flatnonzero(term.weights.any(axis=1)), term.coef[order]
            # Where the classes share a term's weights, its kernels are added up before the product, which is cheaper.
            if len(used) > 1 and (term.weights == term.weights[:, :1]).all():
                self.shares[count + len(sums)] = [(np.ones(1), coef)]
                sums.append(term.weights[:, 0])
            else:
                for kernel in used.tolist():
                    self.shares.setdefault(kernel, []).append((term.weights[kernel], coef))
        mixtures = (*model.mixtures, Mixture(np.array(sums))) if sums else model.mixtures
        self.recipe = recipe(model.kernels, mixtures, self.shares)

    def whole(self) -> Callable[[Read], Floats]:
        """What scores matrices that have all support vectors as their columns, for many calls."""
        return partial(self._product, {at: self._coef(slice(None), at) for at in self.shares}.__getitem__)

    def panel(self, kernels: KernelArray, rows: slice) -> Floats:
        total: Any = 0
        with np.errstate(invalid="ignore", over="ignore"):
            for columns in kernels.panels(kernels.columns):
                total = total + self._product(partial(self._coef, columns), kernels.reader(rows, columns))
                if not np.isfinite(total).all():
                    for kernel in (one for one in kernels.kernels if one.matrix in kernels.source.names):
                        samples = kernels.rows[rows], kernels.columns[columns]
                        check_entries(kernels.source, kernel.matrix, kernel.from_distance, *samples)
        return total

    def _coef(self, columns: slice, kernel: int) -> Floats:
        return reduce(operator.add, (weights * coef[columns] for weights, coef in self.shares[kernel]))

    def _product(self, coef: Callable[[int], Floats], read: Read) -> Floats:
        """In float64, so that a sample's score does not depend on the samples beside it."""
        return reduce(operator.add, (tile.astype(np.float64) @ coef(at) for at, tile in self.recipe.tiles(read)))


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
    score = partial(Scorer(model, across).panel, kernels)
    entries = None if kernels.source.computed else kernels.entries
    out[down] += np.vstack(runtime.map(score, kernels.panels(kernels.rows), "predict", entries))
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
        scorer = Scorer(model)
        out += np.vstack([scorer.panel(kernels, rows) for rows in kernels.panels(kernels.rows)])
    for cells in model.cells:
        cells.add_scores(views, out)
    return out
