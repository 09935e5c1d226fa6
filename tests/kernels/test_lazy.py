import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dakm import InputError, Kernels

STACK = np.arange(72, dtype=np.float32).reshape(6, 6, 2)


@pytest.mark.parametrize(
    "key",
    [np.ix_([4, 0, 0], [5, 1]), np.s_[1:4], np.s_[[3, -1], ::-2], np.s_[:, :, [1]], np.arange(6) > 3, np.s_[..., [1]]],
)
def test_indexing_is_numpys(key):
    assert_array_equal(Kernels(STACK)[key], STACK[key], strict=True)


def test_selections_compose_and_take_names():
    kernels = Kernels({"a": STACK[:, :, 0], "b": STACK[:, :, 1]})[::-1][np.ix_([0, 2], [1])][:, :, "b"]
    assert kernels.names == ["b"]
    assert_array_equal(kernels, STACK[[5, 3], 1:2, 1:])


def test_bad_indices():
    with pytest.raises(IndexError, match=r"np\.ix_"):
        Kernels(STACK)[[0, 1], [0, 1]]
    with pytest.raises(IndexError, match="out of bounds"):
        Kernels(STACK)[[6]]
    with pytest.raises(InputError, match="no kernel 'c'"):
        Kernels(STACK)[:, :, "c"]


def test_distances_use_the_mean_over_the_columns():
    D = np.abs(np.arange(6.0) - np.arange(6)[:, None])
    assert_allclose(
        np.asarray(Kernels([D], distance=True)[4:, :4])[:, :, 0], np.exp(-D[4:, :4] / D[:4, :4].mean()), 1e-6
    )


def test_copies_share_the_matrices():
    kernels = Kernels(STACK)[2:]
    assert np.shares_memory(copy.deepcopy(kernels).source.arrays["kernel_1"], STACK)
    assert_array_equal(pickle.loads(pickle.dumps(kernels)), STACK[2:])
