"""`kernel="auto"` on tables as they come."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.model_selection import TimeSeriesSplit

from dakm import AKMClassifier, MKLClassifier, load
from dakm.portfolio import candidates
from tests.oracles import gaussian, views

pytestmark = pytest.mark.filterwarnings("ignore:No kernel predicts", "error::RuntimeWarning")


def rescaled(X, rng):
    return X * np.r_[1e7, 1e-7, np.ones(X.shape[1] - 2)]


def with_a_time_stamp(X, rng):
    return np.c_[X, rng.uniform(1.6e9, 1.7e9, len(X))]


def with_wild_cells(X, rng):
    X = X.copy()
    X[2 * rng.integers(len(X) // 2, size=3), np.arange(3)] = 1e9, -999999, 9999
    return X


@pytest.mark.parametrize("estimator", [AKMClassifier, MKLClassifier])
@pytest.mark.parametrize("data", [load_iris, load_breast_cancer])
@pytest.mark.parametrize("spoil", [rescaled, with_a_time_stamp, with_wild_cells, lambda X, rng: 1e-30 * X])
def test_careless_tables_barely_move_the_accuracy(estimator, data, spoil):
    X, y = data(return_X_y=True)
    clean, spoilt = (
        estimator().fit(T[::2], y[::2]).score(T[1::2], y[1::2]) for T in (X, spoil(X, np.random.default_rng(0)))
    )
    assert spoilt > clean - 0.03 > 0.9


@pytest.mark.parametrize("shape", [(1, 300), (8, 10)])
def test_validation_on_pure_noise_stays_at_chance(shape):
    model = AKMClassifier(scoring="accuracy")
    scores = [model.fit(*views(seed, 150, shape[0], d=shape[1], signal=0)).validation_score_ for seed in range(8)]
    assert np.mean(scores) < 0.56


def test_learned_column_weights_earn_nothing_on_pure_noise(monkeypatch):
    offered, learn = [], candidates.weighted_blocks

    def weighted_blocks(*given):
        offered.append(list(learn(*given)))
        return offered[-1]

    monkeypatch.setattr(candidates, "weighted_blocks", weighted_blocks)
    model = AKMClassifier(scoring="accuracy", screen=False)
    scores = [model.fit(*views(seed, 150, 2, d=100, signal=0)).validation_score_ for seed in range(8)]
    assert len(offered) == 8
    assert all(offered)
    assert np.mean(scores) < 0.56


def two_columns_of_thirty(m):
    X = np.random.default_rng(1).normal(size=(m + 500, 30))
    y = X[:, 0] * X[:, 1] > 0
    return X[:m], y[:m], X[m:], y[m:]


@pytest.mark.parametrize("limits", [(1200, 3000), (100, 3000), (100, 200)], ids=["all", "pruned", "svm"])
def test_learned_column_weights_find_what_matters(monkeypatch, tmp_path, limits):
    for name, rows in zip(("ALL_ROWS", "RIDGE_ROWS", "LOOK_ROWS"), (*limits, 400), strict=True):
        monkeypatch.setattr(candidates, name, rows)
    X, y, new, truth = two_columns_of_thirty(600)
    model = AKMClassifier(views={"a": slice(0, 30, 2), "b": slice(1, 30, 2)}).fit(X, y)
    assert model.score(new, truth) > AKMClassifier("rbf").fit(X, y).score(new, truth) + 0.2
    assert model.summary_.chosen_for("a").startswith("weighted columns")
    assert model.kernel_names_ == ["a", "b"]
    model.save(tmp_path / "m")
    assert_allclose(load(tmp_path / "m").predict_proba(new), model.predict_proba(new))


@pytest.mark.parametrize("within", ["average", "product"])
def test_the_model_gives_the_scores_that_were_validated(within):
    """With nearly all rows in the one fold, the final fit hardly differs from it."""
    X, y = views(2, 400, 3, classes=3, d=6, signal=0.7)
    X, held = [np.exp(x) for x in X], np.arange(40)
    folds = [(np.delete(np.arange(300), part), part) for part in np.array_split(np.arange(300), 10)]
    model = AKMClassifier(kernel_groups=2, within=within, cv=folds, scoring="neg_log_loss")
    chances = model.fit([x[100:] for x in X], y[100:]).predict_proba([x[held] for x in X])
    assert np.log(chances[held, y[held]]).mean() == pytest.approx(model.validation_score_, abs=0.2)
    assert_allclose(model.kernel_weights_.sum(axis=1), 1)


def test_folds_need_not_cover_the_rows():
    X, y = views(3, 200, 2, signal=2)
    assert AKMClassifier(cv=TimeSeriesSplit(3)).fit(X, y).validation_score_ > 0.95


def test_a_given_standardize_is_obeyed_and_parameters_mean_a_gaussian():
    X, y = load_iris(return_X_y=True)
    for standardize, allowed in {True: {"z-scores"}, False: {"raw", "square roots"}}.items():
        found = AKMClassifier(standardize=standardize).fit(X, y).summary_.preparations["features"]
        assert set(found) - {"weighted columns"} <= allowed
    given = [
        AKMClassifier(*kernel, kernel_params={"gamma": 0.1}).fit(X, y).predict_proba(X) for kernel in ([], ["rbf"])
    ]
    assert_allclose(*given)


@pytest.mark.parametrize("kernel", ["auto", "chi2", "laplacian", "intersection"])
def test_sparse_views_stay_sparse(kernel):
    rng, y = np.random.default_rng(4), np.arange(300) % 2
    columns = np.c_[rng.integers(100, 10**6, (300, 10)), rng.integers(5, size=(300, 3)) + 5 * y[:, None]]
    X = sp.csr_array((np.ones(columns.size), (np.repeat(np.arange(300), 13), columns.ravel())), (300, 10**6))
    tracemalloc.start()
    score = AKMClassifier(kernel).fit(X[:200], y[:200]).score(X[200:], y[200:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score > 0.95
    assert peak < 2e8


def test_one_kernel_that_matters_is_not_drowned_by_its_group():
    rng = np.random.default_rng(5)
    shared, own = rng.normal(size=(700, 6)), rng.normal(size=(12, 700, 6))
    y = own[3, :, 0] + shared[:, 0] > 0
    K = [gaussian(X, X[:300]) for X in own + shared]
    model = AKMClassifier("precomputed").fit([one[:300] for one in K], y[:300])
    sparse = MKLClassifier("precomputed", weighting="l1").fit([one[:300] for one in K], y[:300])
    assert "few kernels" in model.block_names_
    assert model.kernel_weights_[0, 3] > 0.5
    assert model.score([one[300:] for one in K], y[300:]) > sparse.score([one[300:] for one in K], y[300:]) - 0.02
