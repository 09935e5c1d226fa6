import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import additive_chi2_kernel

from dakm.kernels import histograms, sparse_sums


@pytest.mark.parametrize(("rows", "columns", "d"), [(1, 1, 1), (7, 130, 3), (40, 300, 59), (33, 64, 1000)])
def test_against_scikit_learn_and_scipy(rows, columns, d):
    rng = np.random.default_rng(d)
    X = rng.gamma(0.3, size=(rows + columns, d)) * (rng.uniform(size=(rows + columns, d)) < 0.6)
    X[-1] = 0
    X = (X / np.maximum(X.sum(axis=1, keepdims=True), 1e-300)).astype(np.float32)
    left, right = X[:rows], X[rows:]
    np.testing.assert_allclose(
        histograms.chi2(left, right), -additive_chi2_kernel(left.astype(float), right.astype(float)), atol=1e-5
    )
    np.testing.assert_allclose(histograms.cityblock(left, right), cdist(left, right, "cityblock"), atol=1e-5)
    np.testing.assert_allclose(
        histograms.intersection(left, right), np.minimum(left[:, None], right).sum(axis=2), atol=1e-5
    )


@pytest.mark.parametrize("rows", [1, 31, 32, 100])
def test_one_set_against_itself_is_mirrored(rows):
    X = np.random.default_rng(rows).dirichlet(np.full(200, 0.2), rows).astype(np.float32)
    np.testing.assert_allclose(histograms.chi2(X, X), -additive_chi2_kernel(X.astype(float)), atol=1e-5)
    np.testing.assert_allclose(histograms.cityblock(X, X), cdist(X, X, "cityblock"), atol=1e-5)


@pytest.mark.parametrize("name", ["chi2", "cityblock", "intersection"])
@pytest.mark.parametrize("seed", range(2))
def test_sparse_sums_follow_their_formulas(name, seed):
    rng = np.random.default_rng(seed)
    A, B = (rng.normal(size=(rows, 30)) * (rng.random((rows, 30)) < 0.2) for rows in (9, 14))
    A, B = (A, B) if name == "cityblock" else (abs(A), abs(B))
    x, z = A[:, None], B
    terms = {"chi2": (x - z) ** 2 / (x + z + 1e-300), "cityblock": abs(x - z), "intersection": np.minimum(x, z)}
    found = getattr(sparse_sums, name)(sp.csr_array(A), sp.csr_array(B))
    np.testing.assert_allclose(found, terms[name].sum(axis=2), atol=1e-12)
