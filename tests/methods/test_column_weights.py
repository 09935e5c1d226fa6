import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from dakm.methods.column_weights import WeightedFit
from dakm.methods.exponential import exponential_kernel


@pytest.mark.parametrize("scale", [0.1, 1, 30])
def test_the_exponential_kernel(scale):
    A, B = (np.float32(scale * np.random.default_rng(rows).normal(size=(rows, 7))) for rows in (301, 650))
    assert_allclose(exponential_kernel(A, B), np.exp(-np.minimum(cdist(A, B), 40)), rtol=3e-4)


@pytest.mark.parametrize("seed", range(3))
def test_squared_gradients_are_those_of_finite_differences(seed):
    rng = np.random.default_rng(seed)
    X = np.float32(rng.normal(size=(80, 4)))
    fitted = WeightedFit.of(X, np.c_[np.sin(X[:, 0]), X[:, 1] * X[:, 2]], rng.uniform(0.5, 2, 4), 0.1)

    def function(Z):
        return np.exp(-cdist(Z * fitted.scale, X.astype(float) * fitted.scale)) @ fitted.ridge.coef

    expected = np.array([((function(X + step) - function(X - step)) ** 2).sum() for step in 1e-5 * np.eye(4)])
    assert_allclose(fitted.squared_gradients(0), expected / expected.mean(), rtol=1e-2)
