import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold
from sklearn.svm import SVR

from dakm import AKMClassifier, AKMRegressor, InputError, MKLRegressor, explain, load
from dakm.portfolio import candidates
from dakm.training import ridge

VIEWS = {"a": slice(2), "b": slice(2, 4), "noise": slice(4, 6)}


def samples(count, seed=0, noise=0.3):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 6))
    return X, np.sin(X[:, 0]) + X[:, 2] + noise * rng.normal(size=count)


@pytest.mark.parametrize(
    "model",
    [
        AKMRegressor(),
        AKMRegressor("rbf"),
        AKMRegressor("rbf", kernel_groups=1, within="alignf"),
        AKMRegressor("rbf", kernel_groups=1, within="l1", C=[1, 10]),
        AKMRegressor("rbf", blocks="equal", C=[1, 10]),
        MKLRegressor(C=[1, 10]),
        MKLRegressor("rbf", weighting="product", C=[1, 10]),
    ],
    ids=repr,
)
def test_no_result_depends_on_the_unit_or_offset(model):
    (X, y), (new, truth) = samples(120), samples(200, 1)
    model.set_params(views=VIEWS, n_jobs=1).fit(X, y)
    limits = model.predict_interval(new)
    assert model.score(new, truth) > 0.5
    for unit, offset in ((1e-60, 0), (1e3, 1e9)):
        assert_allclose((model.fit(X, unit * y + offset).predict_interval(new) - offset) / unit, limits, atol=0.02)


def test_one_kernel_without_validation_is_support_vector_regression():
    (X, y), (new, _) = samples(80), samples(20, 1)
    K, T = rbf_kernel(X), rbf_kernel(new, X)
    model = MKLRegressor("precomputed", C=3, cv=None, normalize=False, tol=1e-6).fit([K], y)
    oracle = SVR(kernel="precomputed", C=3 * y.std(), epsilon=0, tol=1e-7).fit(K, y)
    assert_allclose(model.predict([T]), oracle.predict(T), atol=1e-3)
    assert not hasattr(model, "predict_interval")


def test_one_block_is_weighted_ridge_rescaled_on_its_folds():
    (X, y), (new, _), weights = samples(80), samples(20, 1), np.resize([0.5, 1.5], 80)
    K, T, folds = rbf_kernel(X), rbf_kernel(new, X), KFold(4)

    def fitted(rows, across):
        ones = np.ones((len(rows), 1))
        system = np.block([[K[np.ix_(rows, rows)] + np.diag(1 / (3 * weights[rows])), ones], [ones.T, 0]])
        *coef, bias = np.linalg.solve(system, np.r_[y[rows], 0])
        return across[:, rows] @ coef + bias

    held = np.concatenate([fitted(train, K[test]) for train, test in folds.split(X)])
    line = np.polyfit(held, y, 1, w=np.sqrt(weights))
    model = AKMRegressor("precomputed", C=3, cv=folds, normalize=False).fit([K], y, weights)
    assert_allclose(model.predict([T]), np.polyval(line, fitted(np.arange(80), T)), atol=1e-4)


def test_ridge_goes_on_to_small_penalties_where_there_is_no_noise():
    (X, y), (new, truth) = samples(150, noise=0), samples(100, 1, noise=0)
    models = (AKMRegressor("rbf", views={"a": [0], "b": [2]}, C=C).fit(X, y) for C in (None, [1, 10]))
    free, capped = (np.abs(model.predict(new) - truth).mean() for model in models)
    assert free < capped / 2


def test_rows_that_are_too_many_for_ridge_go_to_the_solver(monkeypatch):
    for name, rows in {"ALL_ROWS": 100, "RIDGE_ROWS": 200, "LOOK_ROWS": 100}.items():
        monkeypatch.setattr(candidates, name, rows)
    monkeypatch.setattr(ridge, "MOST_ROWS", 200)
    model = AKMRegressor().fit(*samples(300))
    assert model.summary_.steps > 0
    assert model.summary_.Cs[-1] == 100
    assert any("columns" in name for name in model.block_names_)
    assert model.score(*samples(200, 1)) > 0.88


def test_a_few_columns_are_found_among_thousands():
    X = np.random.default_rng(0).normal(size=(400, 2100))
    y = X[:, 7] + np.abs(X[:, 1900]) * 2
    assert AKMRegressor().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.7


def test_intervals_cover_what_they_promise():
    model, (new, truth) = AKMRegressor("rbf", views=VIEWS).fit(*samples(1500)), samples(5000, 1)
    for coverage in (0.5, 0.9):
        low, high = model.predict_interval(new, coverage).T
        assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(coverage, abs=0.03)


def test_several_targets_keep_their_names_and_units_in_a_file(tmp_path):
    (X, y), (new, truth) = samples(100), samples(100, 1)
    model = AKMRegressor().fit(X, pd.DataFrame({"y": y, "large": 1e4 * X[:, 1], "flat": 7.0}))
    model.save(tmp_path / "m.dakm")
    loaded = load(tmp_path / "m.dakm")
    assert loaded.target_names_.tolist() == ["y", "large", "flat"]
    assert_array_equal(limits := loaded.predict_interval(new), model.predict_interval(new))
    assert limits.shape == (100, 3, 2)
    assert (limits[:, 2] == 7).all()
    shuffled = pd.DataFrame({"flat": 7.0, "large": 1e4 * new[:, 1], "y": truth})
    assert set(explain(loaded, new, shuffled)["feature"][1:4]) == {0, 1, 2}


def test_scorers_see_the_users_units():
    X, y = samples(100)
    scores = [AKMRegressor(scoring="neg_mean_absolute_error").fit(X, unit * y).validation_score_ for unit in (1, 100)]
    assert scores[1] == pytest.approx(100 * scores[0], rel=1e-3)
    with pytest.raises(InputError, match="cannot score"):
        AKMRegressor(scoring="roc_auc").fit(X, y)


@pytest.mark.filterwarnings("ignore:No kernel predicts")
def test_noise_earns_no_validation_score():
    X = samples(150)[0]
    scores = [AKMRegressor(views=VIEWS).fit(X, samples(150, seed)[1]).validation_score_ for seed in range(1, 6)]
    assert np.mean(scores) < 0.01


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1.0, 2, None, 4], "missing value .* position 2"),
        (np.ma.masked_array([1.0, 2, 3, 4], [0, 1, 0, 0]), "missing value .* position 1"),
        (["a", "b", "a", "b"], "must hold numbers"),
        ([3, 3, 3, 3], "same for every sample"),
        ([1, 2, 3], "X has 4 samples"),
    ],
)
def test_bad_targets_are_named(y, message):
    with pytest.raises(InputError, match=message):
        AKMRegressor().fit(samples(4)[0], y)


def test_a_classifier_points_to_the_regressor():
    with pytest.raises(InputError, match="AKMRegressor"):
        AKMClassifier().fit(*samples(30))
