"""What users would run without dakm. Each takes float64 kernels."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.linalg import block_diag
from scipy.spatial.distance import squareform
from sklearn.metrics.pairwise import chi2_kernel, euclidean_distances
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from benchmarks.problems import Problem
from dakm.estimators.classifiers import C_GRID


def folds(problem: Problem, count: int = 5) -> list[tuple[Any, Any]]:
    splitter = StratifiedKFold if problem.y.ndim == 1 else KFold
    with warnings.catch_warnings(action="ignore"):  # Some protein folds have fewer than five members.
        return list(splitter(count, shuffle=True, random_state=0).split(problem.y, problem.y))


def svc(K: Any, signs: Any, C: float) -> tuple[Any, float]:
    """LIBSVM's signed coefficients and bias."""
    model = SVC(kernel="precomputed", C=C).fit(K, signs)
    coef = np.zeros(len(signs))
    coef[model.support_] = model.dual_coef_[0]
    return coef, model.intercept_[0]


def two_stage(problem: Problem, C: float) -> Callable[[], Any]:
    """Align, form four groups, select support vectors, and solve and repair the reduced AKM. Returns its scorer."""
    m, stack = len(problem.y), np.array(problem.train)
    for K in stack:
        K -= (means := K.mean(axis=0))
        K -= (means - means.mean())[:, None]
    products = stack.reshape(len(stack), -1) @ stack.reshape(len(stack), -1).T
    del stack
    distances = 1 - products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    group = cut_tree(linkage(squareform(distances, checks=False), "complete"), min(4, len(products))).ravel()

    def represent(kernels: list[Any]) -> list[Any]:
        return [sum(kernels[at] for at in np.flatnonzero(group == one)) / (group == one).sum() for one in set(group)]

    blocks, solutions = represent(problem.train), []
    for signs in problem.signs:
        kept = np.array([svc(K, signs, C)[0] != 0 for K in blocks])
        while True:
            reduced = block_diag(*(K[np.ix_(rows, rows)] for K, rows in zip(blocks, kept, strict=True)))
            coef = np.zeros((len(blocks), m))
            coef[kept], bias = svc(reduced, np.broadcast_to(signs, kept.shape)[kept], C)
            violators = ~kept & (
                signs * (np.array([K @ own for K, own in zip(blocks, coef, strict=True)]) + bias) < 1 - 1e-3
            )
            if not violators.any():
                break
            kept |= violators
        solutions.append((coef.ravel() / len(blocks), bias))
    coefs, biases = zip(*solutions, strict=True)
    return lambda: np.hstack(represent(problem.test)) @ np.transpose(coefs) + biases


def alternating_mkl(stack: Any, p: float, C: float, gap: float, signs: Any) -> float:
    """Kloft's update around SVC, to a relative duality gap. Returns the objective."""
    beta, flat = np.full(len(stack), len(stack) ** (-1 / p)), stack.reshape(-1, len(signs))
    while True:
        coef, _ = svc(np.tensordot(beta, stack, 1), signs, C)
        q = (flat @ coef).reshape(len(stack), -1) @ coef
        objective = np.abs(coef).sum() - beta @ q / 2
        if (np.linalg.norm(q, np.inf if p == 1 else p / (p - 1)) - beta @ q) / 2 < gap * objective:
            return objective
        beta = (beta**2 * q) ** (1 / (p + 1))
        beta /= np.linalg.norm(beta, p)


def multiscale_mkl(X: Any, signs: Any, C: float, gap: float) -> float:
    """ℓ2-MKL over nine Gaussians of spread 1, each of which is the square of the one before."""
    stack, D = np.empty((9, len(X), len(X))), euclidean_distances(X, squared=True)
    K = np.exp(D / (-8 * D.mean(dtype=float)), dtype=float)
    for one in stack:
        np.divide(K, 1 - K.mean(), out=one)
        K *= K
    return alternating_mkl(stack, 2, C, gap, signs)


def chi2_svm(X: Any, y: Any, C: float) -> Callable[[], Any]:
    """SVC on exp(−χ²), of which only one triangle is computed. Returns the scorer of the training rows."""
    K = np.empty((len(X), len(X)))
    for top in range(0, len(X), 32):
        K[top : top + 32, top:] = chi2_kernel(X[top : top + 32], X[top:], gamma=1)
        K[top:, top : top + 32] = K[top : top + 32, top:].T
    return partial(SVC(kernel="precomputed", C=C).fit(K, y).decision_function, K)


def average_kernel_search(problem: Problem, one_vs_rest: bool = True) -> Any:
    """SVC on the average kernel, with C from the grid by five folds.

    One against the rest is the more accurate on many small classes, and SVC's own pairs are the faster.
    """
    scoring, model = "accuracy" if problem.y.ndim == 1 else "average_precision", SVC(kernel="precomputed")
    model, grid = (OneVsRestClassifier(model), {"estimator__C": C_GRID}) if one_vs_rest else (model, {"C": C_GRID})
    return GridSearchCV(model, grid, cv=folds(problem), scoring=scoring).fit(problem.averaged().train[0], problem.y)


def easy_mkl(problem: Problem, fold_count: int = 3, lambdas: tuple[float, ...] = (0.2, 0.8)) -> Any:
    """MKLpy's EasyMKL per class with an SVC on its kernel, λ and C by cross-validation. Returns the test predictions.

    The weights do not depend on C, so they are learned once for the whole grid.
    """
    import torch
    from MKLpy.algorithms import EasyMKL

    def scores(train: Any, new: Any, signs: Any, lam: float, grid: tuple[float, ...]) -> Any:
        found, tensors = [], [torch.from_numpy(K) for K in train]
        for own in signs:
            solution = EasyMKL(lam=lam).combine_kernels(tensors, torch.from_numpy(own))
            T = np.tensordot(solution.weights.numpy(), new, 1)
            found.append([T @ coef + bias for coef, bias in (svc(solution.ker_matrix.numpy(), own, C) for C in grid)])
        return np.unique(problem.y)[np.argmax(found, axis=0)]

    stack, right = np.array(problem.train), np.zeros((len(lambdas), len(C_GRID)))
    with warnings.catch_warnings(action="ignore"):
        for inside, held in folds(problem, fold_count):
            train, new = (np.ascontiguousarray(stack[:, rows][:, :, inside]) for rows in (inside, held))
            right += [
                (scores(train, new, problem.signs[:, inside], lam, C_GRID) == problem.y[held]).sum(axis=1)
                for lam in lambdas
            ]
        lam, C = np.unravel_index(right.argmax(), right.shape)
        return scores(stack, np.array(problem.test), problem.signs, lambdas[lam], (C_GRID[C],))[0]


def himalaya_ridge(problem: Problem, draws: int = 20) -> Any:
    """himalaya's multiple-kernel ridge on the ±1 columns, by random search on five folds. It works in float32.

    One ridge penalty serves all classes: with one each, their scores are not comparable, which costs it accuracy.
    """
    from himalaya.kernel_ridge import MultipleKernelRidgeCV

    search = {"n_iter": draws, "alphas": np.logspace(-3, 2, 6), "local_alpha": False, "progress_bar": False}
    model = MultipleKernelRidgeCV(
        "precomputed", solver_params=search, fit_intercept=True, cv=folds(problem), random_state=0
    )
    with warnings.catch_warnings(action="ignore"):
        model.fit(np.array(problem.train, np.float32), problem.signs.T.astype(np.float32))
    return np.unique(problem.y)[model.predict(np.array(problem.test, np.float32)).argmax(axis=1)]
