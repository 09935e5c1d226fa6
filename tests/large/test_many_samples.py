"""Cells, landmarks and gathered support vectors, on data small enough for an exact fit to be the oracle."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.svm import SVC, SVR

import dakm
from dakm import AKMClassifier, AKMRegressor, InputError

TRAIN, TEST = slice(3000), slice(3000, None)


def board(seed=0, classes=3, rows=4000):
    """Diagonal stripes in two columns, beside two of noise."""
    X = np.random.default_rng(seed).uniform(0, 1, (rows, 4))
    return X, (3 * X[:, 0] + 3 * X[:, 1]).astype(int) % classes


def in_cells(X, y, estimator=AKMClassifier, sample_weight=None, groups=None, **parameters):
    model = estimator(**{"cell_size": 200, "n_jobs": 1} | parameters).fit(X, y, sample_weight, groups)
    assert "Not exact" in " ".join(model.summary_.notes)
    return model


@pytest.fixture(scope="module")
def fitted():
    X, y = board()
    return in_cells(X[TRAIN], y[TRAIN])


@pytest.mark.parametrize("classes", [2, 3])
def test_as_accurate_as_an_exact_svm(classes):
    X, y = board(classes, classes)
    model, exact = in_cells(X[TRAIN], y[TRAIN]), SVC(C=100).fit(X[TRAIN], y[TRAIN])
    assert model.score(X[TEST], y[TEST]) > exact.score(X[TEST], y[TEST]) - 0.01
    assert log_loss(y[TEST], model.predict_proba(X[TEST])) < 0.15


def test_regression_is_as_accurate_as_an_exact_svr_and_its_intervals_cover():
    X, _ = board()
    y = 100 + np.sin(9 * X[:, 0]) * np.cos(9 * X[:, 1]) + np.random.default_rng(1).normal(0, 0.1, len(X))
    model, exact = in_cells(X[TRAIN], y[TRAIN], AKMRegressor), SVR(C=30).fit(X[TRAIN], y[TRAIN])
    assert model.score(X[TEST], y[TEST]) > exact.score(X[TEST], y[TEST])
    low, high = model.predict_interval(X[TEST], 0.9).T
    assert np.mean((low <= y[TEST]) & (y[TEST] <= high)) == pytest.approx(0.9, abs=0.04)


def test_a_weak_linear_signal_is_found():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=12_000)
    X = rng.normal(size=(len(y), 20)) + 0.3 * y[:, None]
    model, linear = in_cells(X[:8000], y[:8000]), LogisticRegression().fit(X[:8000], y[:8000])
    assert model.score(X[8000:], y[8000:]) > linear.score(X[8000:], y[8000:]) - 0.015


def test_noise_validates_at_chance():
    X, _ = board()
    assert in_cells(X, np.random.default_rng(1).integers(3, size=len(X))).validation_score_ < 0.39


def test_a_column_with_fine_structure_gets_its_own_cells():
    rng = np.random.default_rng(0)
    day, effects = rng.integers(40, size=20_000), rng.normal(size=40)
    X = np.c_[day, rng.normal(size=(len(day), 12))]
    logits = effects[day] + X[:, 1:].sum(axis=1) / 2
    y = logits + rng.logistic(size=len(day)) > 0
    best = np.mean((logits[16_000:] > 0) == y[16_000:])
    assert in_cells(X[:16_000], y[:16_000]).score(X[16_000:], y[16_000:]) > best - 0.025


def test_labels_with_unknown_entries():
    X, y = board()
    Y = np.c_[y == 0, X[:, 2] > 0.5, X[:, 3] > 0.9].astype(int)
    given = np.ma.masked_array(Y, np.random.default_rng(0).random(Y.shape) < 0.1)
    assert (in_cells(X[TRAIN], given[TRAIN]).predict(X[TEST]) == Y[TEST]).mean(axis=0).min() > 0.93


def test_a_rare_class_is_predicted():
    X, y = board(classes=2)
    X[::200, :2], y[::200] = X[::200, :2] / 20 + 1.2, 2
    y[1] = 3  # and one with a single sample does no harm
    model = in_cells(X[TRAIN], y[TRAIN])
    assert (model.predict(X[TEST][y[TEST] == 2]) == 2).all()
    assert model.score(X[TEST], y[TEST]) > 0.93


def test_weights_decide_between_labels_that_disagree():
    X, y = board(classes=2)
    flipped = np.random.default_rng(1).random(3000) < 0.6
    model = in_cells(X[TRAIN], y[TRAIN] ^ flipped, sample_weight=np.where(flipped, 0.02, 1))
    assert model.score(X[TEST], y[TEST]) > 0.8


def test_groups_are_held_out_whole():
    rng, groups = np.random.default_rng(0), np.arange(3000) // 6
    X, y = rng.normal(size=(500, 4))[groups] + rng.normal(0, 0.01, (3000, 4)), rng.integers(3, size=500)[groups]
    assert in_cells(X, y).validation_score_ > 0.8
    assert in_cells(X, y, groups=groups).validation_score_ < 0.5


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "chi2", "multiscale", "auto"])
def test_kernels_on_sparse_views(kernel):
    X, y = board(classes=2)
    views = {"stripes": sp.csr_array(np.c_[X[:, :2], 1 - X[:, :2], np.zeros((len(X), 100))]), "noise": X[:, 2:]}
    model = in_cells({name: view[TRAIN] for name, view in views.items()}, y[TRAIN], kernel=kernel)
    assert model.score({name: view[TEST] for name, view in views.items()}, y[TEST]) > 0.9


def shared_letters(left, right):
    counts = [np.array([[word.count(letter) for letter in "abcd"] for word in words]) for words in (left, right)]
    return np.exp(-np.abs(counts[0][:, None] - counts[1]).sum(axis=2) / 8)


def test_a_users_kernel_on_strings():
    words = ["".join(row) for row in np.random.default_rng(0).choice(list("abcd"), (1500, 20))]
    y = np.array([word.count("a") > word.count("b") for word in words])
    assert in_cells(words[:1200], y[:1200], kernel=shared_letters).score(words[1200:], y[1200:]) > 0.95


def test_cells_stay_small_among_equal_rows():
    X, y = board()
    X[:2000], y[:2000] = X[0], y[0]
    model = in_cells(X[TRAIN], y[TRAIN], cell_size=100)
    regions = [region for cells in model.model_.cells for region in cells.regions if region]
    assert max(np.diff(region.starts).max() for region in regions) <= 200
    assert model.score(X[TEST], y[TEST]) > 0.85


def test_sorted_input_changes_nothing(fitted):
    X, y = board()
    order = np.lexsort((X[TRAIN, 0], y[TRAIN]))
    again = in_cells(X[order], y[order])
    np.testing.assert_allclose(again.predict_proba(X[TEST]), fitted.predict_proba(X[TEST]), atol=1e-3)


def test_a_saved_model_gives_the_same_scores(fitted, tmp_path):
    X, _ = board()
    fitted.save(tmp_path / "m.dakm")
    assert fitted.summary_.cells > 5
    np.testing.assert_array_equal(dakm.load(tmp_path / "m.dakm").decision_function(X), fitted.decision_function(X))


def test_a_sample_scores_the_same_alone(fitted):
    X, _ = board()
    np.testing.assert_allclose(fitted.decision_function(X[-1:]), fitted.decision_function(X)[-1:], atol=2e-2)


def test_the_size_decides_unless_cell_size_is_none():
    X, y = board(rows=10_001, classes=2)
    assert AKMClassifier().fit(X, y).summary_.cells
    assert not AKMClassifier().fit(X[:300], y[:300]).summary_.cells
    assert not AKMClassifier("linear", C=0.01, cv=2, cell_size=None).fit(X, y).summary_.cells


def test_an_infinite_value_is_named():
    X, y = board()
    X[2500, 1] = np.inf
    with pytest.raises(InputError, match=r"2,?50[01]"):
        in_cells(X, y)
