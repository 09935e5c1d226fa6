import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, PredefinedSplit, StratifiedKFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from dakm import AKMClassifier, AKMRegressor, InputError, Kernels, MKLClassifier, MKLRegressor

REPEATS = "Mean distances, spreads and alignments count a row once, whatever its weight. SVC fails these checks too."
EXEMPT = {f"check_sample_weight_equivalence_on_{kind}_data": REPEATS for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore:No kernel predicts")
@parametrize_with_checks(
    [kind(n_jobs=1) for kind in (AKMClassifier, MKLClassifier, AKMRegressor, MKLRegressor)],
    expected_failed_checks=lambda _: EXEMPT,
)
def test_sklearn_checks(estimator, check):
    check(estimator)


def test_a_weight_is_a_repeat_once_the_kernel_is_fixed(problem):
    weights, K = np.arange(60) % 4, problem.train[0]
    rows = np.repeat(np.arange(60), weights)
    model = MKLClassifier("precomputed", C=1, cv=None, normalize=False, tol=1e-6, n_jobs=1)
    weighted = model.fit([K], problem.y_train, weights).decision_function(problem.test[:1])
    repeated = model.fit([K[np.ix_(rows, rows)]], problem.y_train[rows]).decision_function([problem.test[0][:, rows]])
    assert_allclose(weighted, repeated, atol=1e-3)


def test_pipeline_scaling_equals_standardize(make, problem):
    X, y = problem.X * np.arange(1, 10) + 5, problem.y_train
    piped = make_pipeline(StandardScaler(), make("rbf", tol=1e-6)).fit(X[:60], y)
    own = make("rbf", standardize=True, tol=1e-6).fit(X[:60], y)
    assert_allclose(piped.predict_proba(X[60:]), own.predict_proba(X[60:]), atol=1e-3)


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline], ids=["alone", "pipeline"])
@pytest.mark.parametrize("form", [Kernels, np.dstack], ids=["lazy", "stack"])
def test_cross_val_score_cuts_rows_and_columns(make, problem, form, wrap):
    folds, y = KFold(2, shuffle=True, random_state=0), problem.y
    by_hand = [
        make()
        .fit([K[np.ix_(train, train)] for K in problem.kernels], y[train])
        .score([K[np.ix_(test, train)] for K in problem.kernels], y[test])
        for train, test in folds.split(y)
    ]
    assert_allclose(cross_val_score(wrap(make()), form(problem.kernels), y, cv=folds, error_score="raise"), by_hand)


@pytest.mark.parametrize("lazy", [False, True], ids=["features", "kernels"])
def test_grid_search_and_one_vs_rest(make, problem, lazy):
    model = make() if lazy else make("rbf", views=problem.views)
    train, test = (Kernels(problem.train), Kernels(problem.test)) if lazy else (problem.X[:60], problem.X[60:])
    search = GridSearchCV(model, {"kernel_groups": [1, 3]}, cv=2, error_score="raise").fit(train, problem.y_train)
    best = clone(model).set_params(**search.best_params_).fit(train, problem.y_train)
    assert_allclose(search.predict_proba(test), best.predict_proba(test), atol=1e-6)
    each = [clone(model).fit(train, problem.y_train == name).decision_function(test) for name in range(3)]
    together = OneVsRestClassifier(model).fit(train, problem.y_train)
    assert_allclose(together.decision_function(test), np.transpose(each), atol=1e-6)


def test_group_aware_splitters(make, problem):
    groups, y = np.arange(60) // 4, problem.y_train
    explicit = make(cv=list(GroupKFold(3).split(y, y, groups))).fit(problem.train, y)
    model = make(cv=GroupKFold(3)).fit(problem.train, y, groups=groups)
    assert model.validation_score_ == pytest.approx(explicit.validation_score_, abs=0.04)
    with pytest.raises(InputError, match="one group both in training and in validation"):
        make(cv=StratifiedKFold(3, shuffle=True, random_state=0)).fit(problem.train, y, groups=groups)


def test_groups_are_routed_through_cross_validation(make, problem):
    with sklearn.config_context(enable_metadata_routing=True):
        model = make(cv=GroupKFold(2)).set_fit_request(groups=True)
        params = {"groups": np.arange(80) // 4}
        found = cross_val_score(model, Kernels(problem.kernels), problem.y, cv=GroupKFold(2), params=params)
    assert found.min() > 0.7


def test_validation_set(make, problem):
    model = make(cv=PredefinedSplit(np.where(np.arange(60) < 40, -1, 0))).fit(problem.train, problem.y_train)
    assert model.summary_.validation.folds == 1
    assert model.support_.max() >= 40
    with pytest.raises(InputError, match="PredefinedSplit of 3 samples"):
        make(cv=PredefinedSplit([0, -1, -1])).fit(problem.train, problem.y_train)


def test_dataframes(make, problem):
    frame = pd.DataFrame(problem.X, columns=list("rstuvwxyz"))
    views = {name: list(frame.columns[columns]) for name, columns in problem.views.items()}
    labels = pd.Series(problem.y_train).map(dict(enumerate("pqr"))).astype("category")
    model = make("rbf", views=views).fit(frame[:60], labels)
    plain = make("rbf", views=problem.views).fit(problem.X[:60], problem.y_train)
    assert_allclose(model.predict_proba(frame[60:]), plain.predict_proba(problem.X[60:]), atol=1e-4)
    assert_array_equal(model.classes_, list("pqr"))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[frame.columns[::-1]])
    tables = {name: frame[columns] for name, columns in views.items()}
    for fitted in (model, make("rbf").fit(tables, problem.y)):
        assert_array_equal(fitted.predict(tables), fitted.predict([table.to_numpy() for table in tables.values()]))
        assert_allclose(fitted.predict_proba(tables | {"a": frame[list("tsr")]}), fitted.predict_proba(tables))


@pytest.mark.parametrize("kernel", ["rbf", "multiscale", "chi2", "laplacian", "intersection", "linear", "poly"])
def test_sparse_features_equal_dense(problem, kernel):
    X = np.maximum(problem.X, 0)
    model = AKMClassifier(kernel, views=problem.views, C=1, cv=3, tol=1e-6, n_jobs=1)
    expected = model.fit(X[:60], problem.y_train).predict_proba(X[60:])
    assert_allclose(model.predict_proba(sp.coo_array(X[60:])), expected, atol=1e-4)
    model.fit(sp.csc_matrix(X[:60]), problem.y_train)
    for new in (X[60:], sp.csr_array(X[60:])):
        assert_allclose(model.predict_proba(new), expected, atol=2e-3)


def test_clone_and_pickle(make, problem):
    model = make(kernel_groups={"all": ["kernel_1", "kernel_2", "kernel_3"]}).fit(problem.train, problem.y_train)
    assert clone(model).get_params() == model.get_params()
    assert not hasattr(clone(model), "classes_")
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(problem.test), model.predict_proba(problem.test))


@pytest.mark.parametrize("scoring", ["f1", "roc_auc", "neg_log_loss", make_scorer(f1_score, pos_label="no")])
def test_scorers_take_two_named_classes(make, problem, scoring):
    model = make(scoring=scoring).fit(problem.train, np.where(problem.y_train, "no", "yes"))
    assert -0.5 < model.validation_score_ < 0 if scoring == "neg_log_loss" else model.validation_score_ > 0.8


def test_a_scorer_that_does_not_fit_the_labels(make, problem):
    with pytest.raises(InputError, match="scoring='f1' cannot score these multiclass labels"):
        make(scoring="f1").fit(problem.train, problem.y_train)
