import numpy as np
import pytest
from sklearn.datasets import make_classification

from dakm import MKLClassifier
from dakm.solver import Effort, Rows, Solver, learn_weights
from tests.oracles import gaussian, kernel_problem, mkl_gap, one_vs_all, spread, svc, svm_bounds, views


@pytest.mark.parametrize("p", [1, 1.05, 4 / 3, 2, 4])
@pytest.mark.parametrize(("seed", "C"), [(0, 0.1), (1, 1), (2, 100)])
def test_duality_gap(p, seed, C):
    X, y = views(seed, 300, 3, classes=3)
    kernels = [gaussian(x, width=width) for x in X for width in (0.2, 1, 8)]
    kernels, y = [K / np.float32(spread(K)) for K in kernels], np.where(y == 0, 1.0, -1.0)
    solver = Solver(Rows(kernels), Effort())
    solver.set_linear(y)
    solver.set_bounds(*svm_bounds(y, np.full(300, C)))
    found = learn_weights(solver, p, np.full(9, 9 ** (-1 / p)))
    assert found.converged
    assert np.linalg.norm(found.weights, p) == pytest.approx(1)
    assert mkl_gap(kernels, y, found.weights, p, C) < 1e-3


@pytest.mark.parametrize("p", [1, 4 / 3, 2, 4])
def test_the_estimator_reaches_the_gap_for_each_class_and_predicts_with_those_weights(p):
    train, y, test, _ = kernel_problem(3, 150, classes=3, n=5)
    model = MKLClassifier("precomputed", weighting=p, C=2, cv=None, screen=False).fit(train, y)
    kernels, new = (np.array([K / spread(own) for K, own in zip(part, train, strict=True)]) for part in (train, test))
    for weights, signs, scores in zip(
        model.kernel_weights_, one_vs_all(y).T, model.decision_function(test).T, strict=True
    ):
        beta = weights / np.linalg.norm(weights, p)
        assert mkl_gap(kernels, signs, beta, p, 2) < 1e-3
        coef, bias = svc(np.tensordot(beta, kernels, 1), signs, 2)
        np.testing.assert_allclose(scores, np.tensordot(beta, new, 1) @ coef + bias, atol=1e-2)


def test_l1_is_sparse():
    X, y = views(4, 200, 2, signal=3)
    noise = np.random.default_rng(0).normal(size=(4, 200, 2))
    kernels = [gaussian(x, width=0.1) for x in (*X, *noise)]
    model = MKLClassifier("precomputed", weighting="l1", C=1, cv=None, screen=False).fit(kernels, y)
    assert (model.kernel_weights_[0, 2:] == 0).any()
    assert model.kernel_weights_[0, :2].sum() > 0.99


def test_l1_on_many_unlike_kernels_does_not_wander():
    X, y = views(5, 400, 20, classes=5, d=6, signal=0.5)
    kernels = [gaussian(x) for x in X]
    l1, l2 = (MKLClassifier("precomputed", weighting=p, C=10, cv=None, screen=False).fit(kernels, y) for p in (1, 2))
    assert l1.n_iter_ < 6 * l2.n_iter_


def test_l1_keeps_its_weights_off_zero_where_every_kernel_is_needed():
    X, y = make_classification(400, 40, n_informative=40, n_redundant=0, random_state=0)
    kernels = [gaussian(X[:, at::20]) for at in range(20)]
    l1, l2 = (MKLClassifier("precomputed", weighting=p, C=100, cv=None, screen=False).fit(kernels, y) for p in (1, 2))
    assert l1.n_iter_ < 4 * l2.n_iter_


def test_l1_reaches_exact_zeros_where_the_objective_is_flat():
    X, y = views(6, 120, 1, signal=3)
    kernels = [gaussian(x) for x in (*X, *np.random.default_rng(0).normal(size=(3, 120, 20)))]
    for C in np.logspace(-5, -2, 7):
        model = MKLClassifier("precomputed", weighting="l1", C=C, cv=None, screen=False).fit(kernels, y)
        assert model.kernel_weights_[0].tolist() in ([1, 0, 0, 0], [pytest.approx(0.25)] * 4)
