import numba
import numpy as np
import pytest

from dakm.compiled.lanes import WIDTH, aligned, bits, largest, load, padded, prefetch, spread, store, total, where


@numba.njit
def mixed(single, double, out, keys):
    """Every operation once, in both precisions."""
    prefetch(single, 10**9)
    a, b = load(single, 3), load(double, 1)
    store(out[0], 0, (a + 2) * a / (abs(a) + 1) - max(a, 0))
    store(out[1], 0, where((b < a) & (b > -0.5), b * a, 7))
    store(keys, 0, (((bits(a) - bits(spread(np.float32(1)))) >> 1) | 5) & 0xFFFF)
    return largest(a), total(b), largest(bits(abs(a)))


def test_operations_match_numpy():
    rng = np.random.default_rng(0)
    single, double = rng.normal(size=20).astype(np.float32), rng.normal(size=20)
    out, keys = np.zeros((2, WIDTH)), np.zeros(WIDTH, np.int32)
    a, b = single[3 : 3 + WIDTH], double[1 : 1 + WIDTH]
    assert mixed(single, double, out, keys) == (a.max(), pytest.approx(b.sum()), abs(a).max().view(np.int32))
    np.testing.assert_allclose(out[0], (a + 2) * a / (abs(a) + 1) - np.maximum(a, 0), atol=1e-6)
    np.testing.assert_allclose(out[1], np.where((b < a) & (b > -0.5), b * a, 7))
    np.testing.assert_array_equal(keys, (((a.view(np.int32) - np.float32(1).view(np.int32)) >> 1) | 5) & 0xFFFF)


def test_padding_and_alignment():
    assert [padded(count) for count in (0, 1, 16, 17)] == [0, 16, 16, 32]
    assert {aligned((size, 3), np.float32).ctypes.data % 64 for size in range(1, 40)} == {0}
