import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from dakm import FeatureSpace, InputError, Kernels, alignment, polarization, target_alignment


def centre(K, centered):
    H = np.eye(len(K)) - centered / len(K)
    return H @ K @ H


def cosine(A, B):
    return (A * B).sum() / np.sqrt((A * A).sum() * (B * B).sum())


@pytest.mark.parametrize("centered", [True, False])
@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel"])
@pytest.mark.parametrize("size", [40, 530])
def test_against_the_formulas(centered, kind, size):
    rng = np.random.default_rng(size)
    y, order = rng.integers(3, size=size), rng.permutation(size)
    kernels = [X @ X.T + shift for shift in (0, 1, 50) for X in [rng.normal(size=(size, 4)) + y[:, None]]]
    lazy, y = Kernels(kernels)[np.ix_(order, order)], y[order]
    tags = y[:, None] == np.arange(3)
    y, Y = {"binary": (y == 1, tags[:, [1]]), "multiclass": (y, tags), "multilabel": (tags[:, :2],) * 2}[kind]
    target = centre((2.0 * Y - 1) @ (2.0 * Y - 1).T, centered)
    slow = [centre(K[np.ix_(order, order)], centered) for K in kernels]
    assert_allclose(alignment(lazy, centered=centered), [[cosine(A, B) for A in slow] for B in slow], atol=1e-5)
    assert_allclose(polarization(lazy, y, centered=centered), [(K * target).sum() for K in slow], rtol=1e-4)
    assert_allclose(target_alignment(lazy, y, centered=centered), [cosine(K, target) for K in slow], atol=1e-5)


def test_distances_and_constant_kernels(problem):
    expected = alignment([np.exp(-D / D.mean()) for D in problem.distances])
    assert_allclose(alignment(Kernels(problem.distances, distance=True)), expected, atol=1e-5)
    assert alignment([problem.train[0], np.ones((60, 60))])[0, 1] == 0


def test_feature_space_reproduces_the_augmented_kernel(problem):
    space = FeatureSpace(dict(zip("abc", problem.train, strict=True)))
    assert_allclose(space.coordinates @ space.coordinates.T, block_diag(*problem.train), atol=1e-5)
    assert_allclose(space.project(problem.train), space.coordinates, atol=1e-4)
    new = space.project(dict(zip("cba", problem.test[::-1], strict=True)))
    assert_allclose(new @ space.coordinates.T, block_diag(*problem.test), atol=1e-2)


def test_feature_space_has_the_kernels_rank(problem):
    assert FeatureSpace([problem.X @ problem.X.T]).coordinates.shape == (80, 9)


def test_refusals(problem):
    space = FeatureSpace(problem.train)
    with pytest.raises(InputError, match=r"Expected \(new samples, 60, 3\)"):
        space.project([T.T for T in problem.test])
    with pytest.raises(InputError, match="no kernel 'kernel_1'"):
        space.project(dict(zip("abc", problem.test, strict=True)))
    with pytest.raises(InputError, match="NaN"):
        space.project([T * np.nan for T in problem.test])
    for function in (polarization, target_alignment):
        with pytest.raises(InputError, match="square"):
            function(problem.test, problem.y_test)
