import itertools

import numpy as np
import pytest

from dakm.methods.alignment import Sums, spreads
from dakm.methods.screening import relevance
from tests.oracles import centred, cosine, gaussian, one_vs_all, spread, views


def sums_in_parts(kernels, vectors):
    """Each tile on its own, with its own shift."""
    m, parts = len(vectors), []
    for rows, columns in itertools.combinations_with_replacement([slice(0, 25), slice(25, 31), slice(31, m)], 2):
        tiles = [K[rows, columns] for K in kernels]
        parts.append(Sums.zeros(np.array([tile.mean() for tile in tiles], float), *vectors.shape))
        parts[-1].add_tile(tiles, rows, columns, vectors)
    return Sums.merged(*parts)


def u_centred(A):
    m, A = len(A), A - np.diag(A.diagonal())
    U = A - A.sum(0) / (m - 2) - A.sum(1)[:, None] / (m - 2) + A.sum() / (m - 1) / (m - 2)
    return U - np.diag(U.diagonal())


@pytest.mark.parametrize("width", [1, 1e-4], ids=["ordinary", "nearly constant"])
def test_sums_give_what_centred_copies_give(width):
    X, y = views(0, 70, 3, classes=3)
    kernels, labels = [gaussian(x, width=width) for x in X], centred_labels(one_vs_all(y))
    sums, exact = sums_in_parts(kernels, labels), [K.astype(float) for K in kernels]
    np.testing.assert_allclose(
        sums.alignment(True), [[cosine(centred(A), centred(B)) for A in exact] for B in exact], atol=1e-6
    )
    np.testing.assert_allclose(sums.alignment(False), [[cosine(A, B) for A in exact] for B in exact], atol=1e-6)
    np.testing.assert_allclose(spreads(sums.diagonals, sums.means), [spread(K) for K in kernels], rtol=1e-6)
    Y = one_vs_all(y)
    np.testing.assert_allclose(sums.forms, [np.diag(Y.T @ centred(K) @ Y) for K in exact], rtol=1e-4)


def test_a_constant_kernel_aligns_with_nothing():
    X, y = views(1, 50, 1)
    sums = sums_in_parts([gaussian(X[0]), np.full((50, 50), 0.3, np.float32)], centred_labels(one_vs_all(y)))
    assert sums.alignment(True).tolist() == [[pytest.approx(1), 0], [0, 0]]


@pytest.mark.parametrize("classes", [2, 4])
def test_z_is_the_scaled_alignment_of_u_centred_matrices(classes):
    X, y = views(2, 80, 3, classes=classes)
    kernels, Y = [gaussian(x) for x in X], one_vs_all(y)
    sums = sums_in_parts(kernels, labels := centred_labels(Y))
    expected = [cosine(u_centred(K.astype(float)), u_centred(Y @ Y.T)) * np.sqrt(80 * 77 / 2) for K in kernels]
    np.testing.assert_allclose(relevance(sums, sums.forms, labels).z, expected, rtol=1e-4)


def test_the_identity_has_no_relevance_and_no_polarization_without_its_diagonal():
    labels = centred_labels(one_vs_all(np.arange(60) % 3))
    sums = sums_in_parts([np.eye(60, dtype=np.float32)], labels)
    assert not relevance(sums, sums.forms, labels).passes.any()
    np.testing.assert_allclose(sums.forms_off_diagonal(labels), 0, atol=1e-4)


def test_kernels_of_any_scale_align_alike():
    X, y = views(3, 70, 5)
    kernels, labels, scales = [gaussian(x) for x in X], centred_labels(one_vs_all(y)), [1e-30, 1e-14, 1, 1e14, 1e33]
    plain = sums_in_parts(kernels, labels)
    scaled = sums_in_parts([K * np.float32(scale) for K, scale in zip(kernels, scales, strict=True)], labels)
    np.testing.assert_allclose(scaled.alignment(True), plain.alignment(True), atol=1e-5)
    np.testing.assert_allclose(scaled.forms / np.array(scales)[:, None], plain.forms, rtol=1e-4)


def centred_labels(Y):
    return (Y - Y.mean(axis=0)).astype(np.float32)
