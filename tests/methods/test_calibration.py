import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax

from dakm.methods.calibration import INTERCEPT_PENALTY, calibrate, cross_fitted
from dakm.methods.targets import Targets


def sample(kind, seed, count=5, m=150):
    rng = np.random.default_rng(seed)
    if kind == "multiclass":
        signs = Targets.of_codes(rng.integers(0, 4, m), 4).signs
    else:
        signs = rng.choice([-1, -1, -1, 0, 1], (m, 3)).astype(np.int8)
    strengths = np.linspace(1, -0.3, count)[:, None, None]
    scores = strengths * signs + rng.normal(size=(count, *signs.shape)) - 0.7
    return scores.astype(np.float32), Targets(kind, signs, rng.uniform(0.5, 2, (m, 1)))


@pytest.mark.parametrize("kind", ["multiclass", "multilabel"])
@pytest.mark.parametrize("seed", range(3))
def test_matches_a_general_optimiser(kind, seed):
    scores, targets = sample(kind, seed)

    def objective(x):
        logits = np.tensordot(x[:5], scores.astype(float), 1)
        if kind == "multiclass":
            each = log_softmax(logits, axis=1) * (targets.signs > 0)
        else:
            each = log_expit(targets.signs * (logits + x[5:])) * (targets.signs != 0)
        return -(targets.weights * each).sum() + x[:5] @ x[:5] + INTERCEPT_PENALTY * x[5:] @ x[5:]

    columns = scores.shape[2]
    best = minimize(objective, np.zeros(5 + columns), bounds=[(0, None)] * 5 + [(None, None)] * columns, tol=1e-13).x
    found = calibrate(scores, targets)
    np.testing.assert_allclose(np.r_[found.weights, found.intercepts], best, atol=2e-3)
    assert found.weights[-1] == 0


def test_a_single_score_may_have_any_scale():
    scores, targets = sample("multiclass", 0, count=1)
    tiny = scores * np.float32(1e-4)
    np.testing.assert_allclose(
        calibrate(tiny, targets).apply(tiny), calibrate(scores, targets).apply(scores), atol=1e-3
    )


@pytest.mark.parametrize("kind", ["multiclass", "multilabel"])
def test_cross_fitting_equals_fitting_without_each_part(kind):
    scores, targets = sample(kind, 1)
    first, rest = np.arange(50), np.arange(50, 150)
    found = cross_fitted(scores, targets, [first, rest], calibrate(scores, targets))
    np.testing.assert_allclose(
        found[first], calibrate(scores[:, rest], targets[rest]).apply(scores[:, first]), atol=2e-2
    )
