"""What users would run for a continuous target without dakm. Each is tuned on its training rows, on one thread.

A peer takes the training views, targets (samples, targets) and the test views, and returns its predictions.
"""

import warnings
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import KFold, cross_val_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

Views = dict[str, Any]
Peer = Callable[[Views, Any, Views], Any]
FOLDS = KFold(5, shuffle=True, random_state=0)


def z_scores(train: Any, test: Any) -> tuple[Any, Any]:
    scaler = StandardScaler().fit(train.astype(float))
    return scaler.transform(train), scaler.transform(test)


def per_target(predict: Callable[[Any, Any, Any], Any]) -> Peer:
    """A peer that sees the views side by side as z-scores, and one standardised target at a time."""

    def peer(train: Views, y: Any, test: Views) -> Any:
        X, new = z_scores(np.hstack([*train.values()]), np.hstack([*test.values()]))
        return np.transpose([one.mean() + one.std() * predict(X, (one - one.mean()) / one.std(), new) for one in y.T])

    return peer


@per_target
def ridge(X: Any, y: Any, new: Any) -> Any:
    return RidgeCV(np.logspace(-4, 6, 21)).fit(X, y).predict(new)


@per_target
def svr(X: Any, y: Any, new: Any) -> Any:
    D = euclidean_distances(X, squared=True)
    kernels = {gamma: np.exp(-gamma * D) for gamma in np.array([1 / 16, 1 / 4, 1, 4]) / D.mean()}

    def score(choice: tuple[float, float]) -> float:
        return cross_val_score(SVR(kernel="precomputed", C=choice[1]), kernels[choice[0]], y, cv=FOLDS).mean()

    gamma, C = max(product(kernels, (0.1, 1, 10, 100)), key=score)
    model = SVR(kernel="precomputed", C=C).fit(kernels[gamma], y)
    return model.predict(np.exp(-gamma * euclidean_distances(new, X, squared=True)))


@per_target
def forest(X: Any, y: Any, new: Any) -> Any:
    """The columns tried at each split are chosen by the out-of-bag score."""
    forests = (
        RandomForestRegressor(150, max_features=count, min_samples_leaf=2, oob_score=True, random_state=0).fit(X, y)
        for count in sorted({int(X.shape[1] ** 0.5), min(X.shape[1] // 3, 200)})
    )
    return max(forests, key=lambda one: one.oob_score_).predict(new)


@per_target
def lightgbm(X: Any, y: Any, new: Any) -> Any:
    """The leaves and the rounds are chosen by three folds."""
    import lightgbm

    fixed = {"objective": "l2", "learning_rate": 0.05, "feature_fraction": 0.3, "min_data_in_leaf": 10, "max_bin": 63}
    fixed |= {"num_threads": 1, "verbose": -1, "force_col_wise": True}
    data, tried = lightgbm.Dataset(X, y, params=fixed), []
    for leaves in (4, 16):
        stopping, given = lightgbm.early_stopping(30, verbose=False), fixed | {"num_leaves": leaves}
        errors = lightgbm.cv(given, data, 1000, nfold=3, stratified=False, callbacks=[stopping])["valid l2-mean"]
        tried.append((errors[-1], len(errors), leaves))
    _, rounds, leaves = min(tried)
    return lightgbm.train(fixed | {"num_leaves": leaves}, data, rounds).predict(new)


def himalaya(train: Views, y: Any, test: Views) -> Any:
    """Multiple-kernel ridge on a linear and a Gaussian kernel for each view, by 20 random draws on five folds."""
    from himalaya.kernel_ridge import MultipleKernelRidgeCV

    kernels = []
    for name in train:
        X, new = z_scores(train[name], test[name])
        D = euclidean_distances(both := np.vstack([X, new]), X, squared=True)
        kernels += [both @ X.T / X.shape[1], np.exp(-D / D[: len(X)].mean())]
    stack = np.array(kernels, np.float32)
    search = {"n_iter": 20, "alphas": np.logspace(-5, 3, 17), "progress_bar": False}
    model = MultipleKernelRidgeCV("precomputed", solver_params=search, fit_intercept=True, cv=FOLDS, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        model.fit(stack[:, : len(y)], y.astype(np.float32))
    return model.predict(stack[:, len(y) :])


def gblup(kernels: list[Any], y: Any, train: Any, test: Any) -> Any:
    """The mixed model with a random effect for each relationship matrix, whose variances are estimated by REML."""
    inside = np.array([*(K[np.ix_(train, train)] for K in kernels), np.eye(len(train))])

    def solved(logs: Any, target: Any) -> tuple[Any, float, float]:
        """The projection P, the mean, and the log-determinants in the restricted likelihood."""
        inverse = np.linalg.inv(V := np.tensordot(np.exp(logs), inside, 1))
        sums = inverse.sum(axis=0)
        size = np.linalg.slogdet(V)[1] + np.log(sums.sum())
        return inverse - np.outer(sums, sums) / sums.sum(), sums @ target / sums.sum(), size

    def deviance(logs: Any, target: Any) -> tuple[float, Any]:
        P, _, size = solved(logs, target)
        return size + target @ (a := P @ target), np.exp(logs) * np.tensordot(inside, P - np.outer(a, a), 2)

    found = []
    for target in y[train].T:
        start = np.log(np.full(len(inside), target.var() / len(inside)))
        logs = minimize(deviance, start, (target,), "L-BFGS-B", jac=True, tol=1e-5).x
        P, mean, _ = solved(logs, target)
        across = np.tensordot(np.exp(logs[:-1]), [K[np.ix_(test, train)] for K in kernels], 1)
        found.append(mean + across @ P @ target)
    return np.transpose(found)
