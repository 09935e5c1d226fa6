"""The first paper's boosting methods: LP-β, LP-B and CG-Boost, after Gehler and Nowozin (2009)."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linprog

from papers.single_view import svm_scorer
from papers.svm import normalised, one_vs_all
from papers.trials import Trial

NU_GRID = (0.05, 0.2, 0.4, 0.6, 0.8)


def mixing_weights(scores: Any, y: Any, nu: float, per_class: bool) -> Any:
    """Weights B (classes, kernels) for scores f (samples, classes, kernels); LP-β's rows are all the same.

        maximise    ρ − Σ ξ_i / (ν · samples)
        subject to  B_y·f_iy − B_c·f_ic + ξ_i ≥ ρ  for each sample i of class y and every other class c,
                    ξ ≥ 0, and each row of B non-negative with sum 1.

    Few of the constraints bind, so each round adds every sample's most violated one, until none is left.
    """
    m, classes, n = scores.shape
    owner = np.arange(classes) * per_class  # the row of weights that a class uses
    rows, samples = owner.max() + 1, np.arange(m)
    cost = np.r_[np.zeros(rows * n), np.full(m, 1 / (nu * m)), -1]  # B, ξ, ρ
    sums = sp.hstack([sp.kron(sp.eye(rows), np.ones((1, n))), sp.csr_array((rows, m + 1))])
    bounds = [(0, None)] * (len(cost) - 1) + [(None, None)]

    def terms(i: Any, c: Any) -> Any:
        columns = (owner[c, None] * n + np.arange(n)).ravel()
        return sp.csr_array((scores[i, c].ravel(), columns, n * np.arange(len(i) + 1)), (len(i), rows * n))

    weights, required, active = np.full((classes, n), 1 / n), np.inf, np.zeros((m, classes), bool)
    while True:
        mixed = np.vecdot(scores, weights)
        margins = np.where(active | (y[:, None] == np.arange(classes)), np.inf, mixed[samples, y, None] - mixed)
        violated = margins.min(axis=1) < required - 1e-7
        if not violated.any():
            return weights
        active[violated, margins.argmin(axis=1)[violated]] = True
        i, c = np.nonzero(active)
        limits = sp.hstack([terms(i, c) - terms(i, y[i]), -sp.eye(m, format="csr")[i], np.ones((len(i), 1))])
        found = linprog(cost, limits, np.zeros(len(i)), sums, np.ones(rows), bounds)
        if not found.success:
            raise RuntimeError(f"The linear program failed at ν = {nu}: {found.message}")
        weights, required = found.x[: rows * n].reshape(rows, n)[owner], found.x[-1] - found.x[rows * n : -1]


def _svm_scores(trial: Trial, name: str) -> Any:
    """One kernel's SVM at its own best C, (samples, classes): out of fold on fitted rows, final on test rows."""
    if name not in trial.memo:
        scorer = svm_scorer(trial)
        _, C = trial.tune(scorer, [name])
        trial.memo[name] = scores = np.zeros((len(trial.y), trial.y.max() + 1))
        for train, new in [*trial.stratified(5), (trial.fitted, trial.test)]:
            scores[new] = scorer(name, train, new, [C])[0]
    return trial.memo[name]


def lp_boost(trial: Trial, per_class: bool) -> Any:
    scores = np.stack([_svm_scores(trial, name) for name in trial.kernels], axis=2)

    def scorer(nu: float, train: Any, new: Any, _: Any) -> Any:
        return np.vecdot(scores[new], mixing_weights(scores[train], trial.y[train], nu, per_class))[None]

    return trial.predict(scorer, *trial.tune(scorer, NU_GRID, [1]))


lp_beta = partial(lp_boost, per_class=False)
lp_b = partial(lp_boost, per_class=True)


def column_kernel(kernels: list[Any], train: Any) -> Any:
    """Σ K_k K_kᵀ over the training columns. An SVM on it is CG-Boost: a linear SVM with those columns as features."""
    columns = (kernel[:, train] for kernel in kernels)
    # Centring moves only the bias, and keeps float32 from cancelling.
    return sum(centred @ centred.T for centred in (own - own[train].mean(axis=0) for own in columns))


def cg_boost(trial: Trial) -> Any:
    def scorer(_: None, train: Any, new: Any, Cs: Any) -> Any:
        kernel = normalised(column_kernel(list(trial.kernels.values()), train), train)
        return one_vs_all(kernel, trial.signs(train), train, new, Cs)

    return trial.predict(scorer, *trial.tune(scorer, [None]))
