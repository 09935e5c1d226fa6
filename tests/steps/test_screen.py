import warnings

import numpy as np
import pytest

from dakm import AKMClassifier
from tests.oracles import gaussian, kernel_problem, views


def with_noise(X, seed, count=10):
    rng = np.random.default_rng(seed)
    return {
        **{f"real{at}": x for at, x in enumerate(X)},
        **{f"noise{at}": rng.normal(size=(len(X[0]), 2 + 50 * (at % 2))) for at in range(count)},
    }


def test_noise_is_dropped_and_the_model_is_the_clean_one():
    X, y = views(0, 200, 3, classes=4)
    clean, noisy = with_noise(X, 0, count=0), with_noise(X, 0)
    model = AKMClassifier().fit(noisy, y)
    assert set(model.dropped_kernels_) == set(noisy) - set(clean)
    assert (model.kernel_weights_[:, 3:] == 0).all()
    np.testing.assert_allclose(
        model.decision_function(noisy), AKMClassifier().fit(clean, y).decision_function(clean), atol=2e-2
    )


def test_a_kernel_that_helps_one_rare_class_is_kept():
    X, y = views(1, 600, 2, classes=3, signal=3)
    y[:8] = 3
    marker = np.random.default_rng(1).normal(size=(600, 1)) + 3 * (y == 3)[:, None]
    model = AKMClassifier(C=1).fit({**with_noise(X, 1, 2), "marker": marker}, y)
    assert model.summary_.z[-1] < 4
    assert set(model.dropped_kernels_) == {"noise0", "noise1"}


def test_a_covariate_that_helps_only_jointly_is_kept():
    rng = np.random.default_rng(2)
    y, age = np.arange(600) % 2, rng.normal(size=(600, 1))
    X = np.hstack([y[:, None] + age + 0.2 * rng.normal(size=(600, 1)), age])
    model = AKMClassifier(views={"marker": [0], "age": [1]}).fit(X[:400], y[:400])
    assert model.summary_.z[1] < 4
    assert not model.dropped_kernels_
    assert "age" in model.summary_.screening_note
    assert model.score(X[400:], y[400:]) > 0.95


def test_thirty_samples_are_not_screened():
    train, y, test, truth = kernel_problem(3, 30, signal=2)
    model = AKMClassifier("precomputed").fit(train, y)
    assert not model.dropped_kernels_
    assert "50" in model.summary_.screening_note
    assert model.score(test, truth) > 0.9


def test_when_nothing_predicts_the_labels_all_kernels_stay():
    X, y = views(4, 150, 5, signal=0)
    with warnings.catch_warnings(action="ignore"):
        model = AKMClassifier("precomputed").fit([gaussian(x) for x in X], y)
    assert not model.dropped_kernels_
    assert "No kernel passed" in model.summary_.screening_note
    assert model.validation_score_ == pytest.approx(0.5, abs=0.12)


def test_repeated_samples_of_a_patient_count_once():
    rng = np.random.default_rng(5)
    X, y = views(5, 80, 1, signal=2)
    patient = np.repeat(np.arange(80), 6)
    data = {name: x[patient] + 0.05 * rng.normal(size=(480, x.shape[1])) for name, x in with_noise(X, 5, 4).items()}
    assert len(AKMClassifier(C=1).fit(data, y[patient], groups=patient).dropped_kernels_) == 4
    assert len(AKMClassifier(C=1).fit(data, y[patient]).dropped_kernels_) < 4


@pytest.mark.parametrize("noise", [0, 20])
def test_a_view_whose_structure_needs_a_large_c_is_kept(noise):
    rng = np.random.default_rng(6)
    board = rng.uniform(0, 4, (400, 2))
    y = board.astype(int).sum(axis=1) % 2
    model = AKMClassifier("rbf").fit(with_noise([rng.normal(size=(400, 1)) + 0.8 * y[:, None], board], 7, noise), y)
    assert model.summary_.z[1] < 4
    assert set(model.dropped_kernels_) == {f"noise{at}" for at in range(noise)}


@pytest.mark.parametrize("weight", [1, 1 / 300, 1e4])
def test_a_covariate_is_found_among_noise_whatever_the_scale_of_the_weights(weight):
    rng = np.random.default_rng(7)
    y, age = rng.integers(2, size=300), 2 * rng.normal(size=(300, 1))
    data = with_noise([2 * y[:, None] + age + 0.2 * rng.normal(size=(300, 1)), age], 8, 20)
    model = AKMClassifier("rbf", C=1 / weight).fit(data, y, sample_weight=np.full(300, weight))
    assert set(model.dropped_kernels_) == {f"noise{at}" for at in range(20)}
