"""What users would run on raw features without dakm. Each is prepared and tuned on its training rows, on one thread.

A peer takes the training views, the classes as 0, 1, … and the test views, and returns the classes' probabilities.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeClassifierCV
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict, train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from benchmarks.regression_peers import z_scores
from raw_tables import Views

Peer = Callable[[Views, Any, Views], Any]
C_GRID, WIDTHS = np.logspace(-2, 3, 6), np.array([1 / 4, 1, 4])


def folds(count: int) -> StratifiedKFold:
    return StratifiedKFold(count, shuffle=True, random_state=0)


def side_by_side(views: Views) -> Any:
    return np.hstack([*views.values()])


def _unit_variance(X: Any, new: Any) -> tuple[Any, Any]:
    mean, spread = X.mean(axis=0), np.sqrt(X.var(axis=0).sum())
    return (X - mean) / spread, (new - mean) / spread


def prepared(train: Views, y: Any, test: Views) -> tuple[Any, Any]:
    """The views side by side, each with the same variance, which sums to one.

    They are as given, z-scores, or rows of length one: whichever has the least leave-one-out error in ridge.
    """
    choices = []
    for prepare in (lambda *both: both, z_scores, lambda *both: map(normalize, both)):
        views = [_unit_variance(*prepare(train[name], test[name])) for name in train]
        choices.append(_unit_variance(*map(np.hstack, zip(*views, strict=True))))
    return max(choices, key=lambda both: RidgeClassifierCV(np.logspace(-3, 2, 6)).fit(both[0], y).best_score_)


def _tuned_logistic(X: Any, y: Any, new: Any) -> Any:
    search = LogisticRegressionCV(
        Cs=np.logspace(-1, 4, 6), l1_ratios=(0,), cv=folds(3), scoring="neg_log_loss", use_legacy_attributes=False
    )
    with warnings.catch_warnings(action="ignore"):
        # The columns are small, and so are the gradients: the usual tolerance would stop a fit early.
        C = search.set_params(tol=1e-5).fit(X, y).C_
        return LogisticRegression(C=C, tol=1e-6, max_iter=300).fit(X, y).predict_proba(new)


def logistic(train: Views, y: Any, test: Views) -> Any:
    """Wide tables are rotated into the span of the training rows, which changes nothing but the time."""
    X, new = prepared(train, y, test)
    if X.shape[1] > len(X):
        basis = np.linalg.qr(X.T)[0]
        X, new = X @ basis, new @ basis
    return _tuned_logistic(X, y, new)


def _tuned_svc(X: Any, y: Any, new: Any, widths: Any, fold_count: int) -> tuple[SVC, Any, Any]:
    """The best SVC of the grid, with its training and test kernels. The widths share one matrix of distances."""
    D = euclidean_distances(X, squared=True)
    search = {
        gamma: GridSearchCV(SVC(kernel="precomputed"), {"C": C_GRID}, cv=folds(fold_count), refit=False).fit(
            np.exp(-gamma * D), y
        )
        for gamma in widths / D.mean()
    }
    gamma = max(search, key=lambda one: search[one].best_score_)
    across = np.exp(-gamma * euclidean_distances(new, X, squared=True))
    return SVC(kernel="precomputed", **search[gamma].best_params_), np.exp(-gamma * D), across


def svc(train: Views, y: Any, test: Views) -> Any:
    """A temperature turns the scores into probabilities, and leaves the predicted class as it is."""
    X, new = prepared(train, y, test)
    best, K, across = _tuned_svc(X, y, new, WIDTHS, 5)
    return (
        CalibratedClassifierCV(best, method="temperature", cv=folds(5), ensemble=False).fit(K, y).predict_proba(across)
    )


def stack(train: Views, y: Any, test: Views) -> Any:
    """Logistic regression on the held-out scores of one SVM for each view, which has its own preparation and C."""
    held_out, scores = [], []
    for name in train:
        X, new = prepared({name: train[name]}, y, test)
        best, K, across = _tuned_svc(X, y, new, np.ones(1), 3)
        model = OneVsRestClassifier(best)
        held_out.append(cross_val_predict(model, K, y, cv=folds(5), method="decision_function"))
        scores.append(model.fit(K, y).decision_function(across))
    X, new = _unit_variance(np.column_stack(held_out), np.column_stack(scores))
    return _tuned_logistic(X, y, new)


def forest(train: Views, y: Any, test: Views) -> Any:
    """The columns tried at each split are chosen by the out-of-bag score."""
    X = side_by_side(train)
    root = int(X.shape[1] ** 0.5)
    forests = (
        RandomForestClassifier(200, max_features=count, oob_score=True, random_state=0).fit(X, y)
        for count in (root // 2, 2 * root)
    )
    return max(forests, key=lambda one: one.oob_score_).predict_proba(side_by_side(test))


def lightgbm(train: Views, y: Any, test: Views) -> Any:
    """The leaves and the rounds are chosen on a quarter of the training rows."""
    import lightgbm

    X, tried = side_by_side(train), []
    fixed = {"objective": "multiclass", "num_class": y.max() + 1, "learning_rate": 0.1, "min_data_in_leaf": 5}
    fixed |= {"feature_fraction": min(0.5, 4 / X.shape[1] ** 0.5), "max_bin": 31, "lambda_l2": 0.1}
    fixed |= {"num_threads": 1, "verbose": -1, "force_col_wise": True}
    data = lightgbm.Dataset(X, y, params=fixed, free_raw_data=False)
    rows = train_test_split(np.arange(len(y)), test_size=0.25, stratify=y, random_state=0)
    most, rest = (data.subset(sorted(part)) for part in rows)
    for leaves in (4, 16):
        stopping = lightgbm.early_stopping(15, verbose=False, min_delta=1e-3)
        model = lightgbm.train(fixed | {"num_leaves": leaves}, most, 300, [rest], callbacks=[stopping])
        tried.append((model.best_score["valid_0"]["multi_logloss"], model.best_iteration, leaves))
    _, rounds, leaves = min(tried)
    return lightgbm.train(fixed | {"num_leaves": leaves}, data, rounds).predict(side_by_side(test))


def grid_search(train: Views, y: Any, jobs: int) -> GridSearchCV:
    """The search as users write it, for timing: `SVC` on z-scores, with six Cs, three widths and five folds."""
    X = z_scores(both := side_by_side(train), both)[0]
    grid = {"C": C_GRID, "gamma": WIDTHS / (2 * X.shape[1])}
    return GridSearchCV(SVC(), grid, cv=folds(5), n_jobs=jobs).fit(X, y)
