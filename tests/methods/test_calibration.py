import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax

from dakm.methods.calibration import INTERCEPT_PENALTY
from dakm.steps.combine import cross_fitted
from dakm.tasks import TASKS
from dakm.tasks.classification import of_classes


def sample(kind, seed, count=5, m=150):
    rng = np.random.default_rng(seed)
    if kind == "multiclass":
        signs = of_classes(rng.integers(0, 4, m), 4).y
    else:
        signs = rng.choice([-1, -1, -1, 0, 1], (m, 3)).astype(np.int8)
    strengths = np.linspace(1, -0.3, count)[:, None, None]
    scores = strengths * signs + rng.normal(size=(count, *signs.shape)) - 0.7
    return scores.astype(np.float32), TASKS[kind](signs, rng.uniform(0.5, 2, (m, 1)))


@pytest.mark.parametrize("kind", ["multiclass", "multilabel"])
@pytest.mark.parametrize("seed", range(3))
def test_matches_a_general_optimiser(kind, seed):
    scores, targets = sample(kind, seed)

    def objective(x):
        logits = np.tensordot(x[:5], scores.astype(float), 1)
        if kind == "multiclass":
            each = log_softmax(logits, axis=1) * (targets.y > 0)
        else:
            each = log_expit(targets.y * (logits + x[5:])) * (targets.y != 0)
        return -(targets.weights * each).sum() + x[:5] @ x[:5] + INTERCEPT_PENALTY * x[5:] @ x[5:]

    columns = scores.shape[2]
    best = minimize(objective, np.zeros(5 + columns), bounds=[(0, None)] * 5 + [(None, None)] * columns, tol=1e-13).x
    found = targets.calibrate(scores)
    np.testing.assert_allclose(np.r_[found.weights, found.intercepts], best, atol=2e-3)
    assert found.weights[-1] == 0


def test_a_single_score_may_have_any_scale():
    scores, targets = sample("multiclass", 0, count=1)
    tiny = scores * np.float32(1e-4)
    np.testing.assert_allclose(targets.calibrate(tiny).apply(tiny), targets.calibrate(scores).apply(scores), atol=1e-3)


@pytest.mark.parametrize("kind", ["multiclass", "multilabel"])
def test_cross_fitting_equals_fitting_without_each_part(kind):
    scores, targets = sample(kind, 1)
    first, rest = np.arange(50), np.arange(50, 150)
    found = cross_fitted(scores, targets, [first, rest], targets.calibrate(scores))
    np.testing.assert_allclose(
        found[first], targets[rest].calibrate(scores[:, rest]).apply(scores[:, first]), atol=2e-2
    )
