import numpy as np
from numpy.testing import assert_allclose

from dakm.methods.association import explained_alone


def test_it_is_what_a_fitted_parabola_explains():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=90), rng.exponential(size=90), rng.random(90) < 0.3, np.ones(90)])
    y = rng.normal(size=(90, 2)) + X[:, :2] ** 2 + X[:, 2:3]
    designs = [np.vander(column, 3) for column in X.T]
    expected = [((one @ np.linalg.lstsq(one, y)[0] - y.mean(axis=0)) ** 2).sum() for one in designs]
    assert_allclose(explained_alone(X.astype(np.float32), y.astype(np.float32)), expected, rtol=1e-3, atol=1e-6)
