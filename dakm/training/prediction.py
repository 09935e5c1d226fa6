"""Scores for new samples, tile by tile, from the support vectors' columns alone."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dakm.arrays import Floats
from dakm.kernels.checks import check_entries
from dakm.kernels.lazy import Kernels
from dakm.kernels.mixed import Mixture, Stack
from dakm.runtime import Runtime
from dakm.training.model import Model


@dataclass(frozen=True)
class _Scorer:
    stack: Stack
    shares: dict[int, list[tuple[Floats, Floats]]]  # by kernel of the stack: (weights by class, coef) of its terms


def scores(model: Model, kernels: Kernels, runtime: Runtime) -> Floats:
    """`kernels` has the model's kernels, new samples × support vectors. Returns (samples, classes)."""
    out = np.tile(model.intercepts, (len(kernels), 1))
    if not len(model.support):
        return out
    down, across = np.argsort(kernels.rows, kind="stable"), np.argsort(kernels.columns, kind="stable")
    kernels = kernels[np.ix_(down, across)]
    runtime.everywhere(kernels.matrices.probe)
    scorer = _scorer(model, Stack(kernels, model.mixtures), across)
    out[down] += np.vstack(runtime.map(partial(_score_panel, scorer), kernels.panels(kernels.rows), "predict"))
    return out


def _scorer(model: Model, stack: Stack, order: Floats) -> _Scorer:
    """Where the classes share a term's weights, its kernels are added up before the product, which is cheaper."""
    shares: dict[int, list[tuple[Floats, Floats]]] = {}
    sums: list[Floats] = []
    for term in model.terms:
        used, coef = np.flatnonzero(term.weights.any(axis=1)), term.coef[order]
        if len(used) > 1 and (term.weights == term.weights[:, :1]).all():
            shares[len(stack) + len(sums)] = [(np.ones(1), coef)]
            sums.append(term.weights[:, 0])
        else:
            for atom in used.tolist():
                shares.setdefault(atom, []).append((term.weights[atom], coef))
    return _Scorer(stack.extended(Mixture(np.array(sums))) if sums else stack, shares)


def _score_panel(scorer: _Scorer, rows: slice) -> Floats:
    kernels = scorer.stack.base
    classes = next(iter(scorer.shares.values()))[0][1].shape[1]
    total = np.zeros((rows.stop - rows.start, classes))
    with np.errstate(invalid="ignore", over="ignore"):
        for columns in kernels.panels(kernels.columns):
            for at, tile in scorer.stack.read(scorer.shares, rows, columns):
                # In float64, so that a sample's score does not depend on the samples beside it.
                total += tile.astype(np.float64) @ sum(weights * coef[columns] for weights, coef in scorer.shares[at])
            if not np.isfinite(total).all():
                for kernel in (one for one in kernels.kernels if one.matrix in kernels.matrices.names):
                    samples = kernels.rows[rows], kernels.columns[columns]
                    check_entries(kernels.matrices, kernel.matrix, kernel.from_distance, *samples)
    return total
