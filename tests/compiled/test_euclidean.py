import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from dakm.compiled.decay import decayed
from dakm.compiled.euclidean import DEPTH, Points
from dakm.compiled.tiles import transposed


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(8))
def test_distances_match_scipy_for_any_shape_and_layout(seed, dtype):
    rng = np.random.default_rng(seed)
    width = [1, 3, 16, 17, 100, DEPTH, DEPTH + 1, 2 * DEPTH + 40][seed]
    left, right = (rng.normal(size=(rng.integers(1, 150), 2 * width)).astype(dtype)[:, ::2] for _ in range(2))
    left.flags.writeable = False
    found = Points(right).squared_distances(left)
    assert found.dtype == np.float32
    assert_allclose(found, cdist(left, right, "sqeuclidean"), atol=2e-6 * width + 1e-5)


def test_a_pair_has_the_same_bits_in_any_company_and_from_either_side():
    X = np.random.default_rng(0).normal(size=(100, 70)).astype(np.float32)
    whole = Points(X).squared_distances(X)
    assert_array_equal(whole, whole.T)
    assert_array_equal(Points(X[31:]).squared_distances(X[7:8]), whole[7:8, 31:])
    assert whole.min() >= 0


def test_no_rows_and_rows_that_are_not_finite():
    X = np.float32([[1, 2], [np.nan, 0], [3e30, 0]])
    assert Points(X[:0]).squared_distances(X).shape == (3, 0)
    assert Points(X).squared_distances(X[:0]).shape == (0, 3)
    with np.errstate(over="ignore"):
        assert np.isfinite(Points(X[:1]).squared_distances(X)).ravel().tolist() == [True, False, False]


@pytest.mark.parametrize("width", [1, 15, 16, 63, 64, 65, 500])
@pytest.mark.parametrize("root", [False, True])
def test_decay_is_exp_to_float32s_precision(width, root):
    D = (np.random.default_rng(width).random((9, width + 5), np.float32) ** 4 * 3000 ** (1 if root else 0.5))[:, 5:]
    expected = np.exp(-np.minimum(np.sqrt(D) if root else D, 40).astype(float))
    assert_allclose(decayed(D, 1, root), expected, rtol=3e-7)
    assert_allclose(decayed(D, 1, root, out=D), expected, rtol=3e-7)
    assert (decayed(np.zeros((1, width), np.float32), 7, root) == 1).all()


@pytest.mark.parametrize("shape", [(1, 1), (16, 16), (33, 15), (47, 100)])
def test_transposing(shape):
    tile = np.random.default_rng(0).random((60, 120), np.float32)[2 : 2 + shape[0], 3 : 3 + shape[1]]
    assert_array_equal(transposed(tile), tile.T)


def test_processors_with_narrow_vectors_give_the_same(tmp_path):
    program = """
import llvmlite.binding, numpy as np
llvmlite.binding.get_host_cpu_features = llvmlite.binding.targets.FeatureMap
from dakm.compiled.lanes import WIDE_BYTES
from dakm.methods.exponential import exponential_kernel
X = np.random.default_rng(0).random((50, 20), np.float32)
print(WIDE_BYTES, np.abs(exponential_kernel(X, X) - np.exp(-np.linalg.norm(X[:, None] - X, axis=2))).max() < 1e-5)
"""
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment).split() == [b"64", b"True"]
