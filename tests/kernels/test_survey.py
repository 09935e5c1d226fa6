import numpy as np
import pytest

from dakm import InputError, Kernels
from dakm.kernels import survey
from dakm.runtime import open_runtime
from tests.oracles import gaussian, views

M = 1101  # two whole tiles, and one that is no multiple of four


@pytest.fixture(scope="module")
def kernel():
    return gaussian(views(0, M, 1)[0][0])


def inspect(matrix, **more):
    with open_runtime(1) as runtime:
        return survey.inspect(Kernels([matrix], **more), runtime)[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16])
@pytest.mark.parametrize("scale", [1, 1e-3])
def test_a_sound_matrix_is_never_compared_entry_by_entry(kernel, monkeypatch, dtype, scale):
    monkeypatch.setattr(survey, "check_tile", None)
    monkeypatch.setattr(survey, "PIECE", 1024)
    given = (scale * kernel).astype(dtype)
    found = inspect(given)
    assert found.mean == pytest.approx(given.mean(dtype=float), rel=1e-6)
    np.testing.assert_array_equal(found.diagonal, given.diagonal().astype(np.float32))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("change", "message"), [(np.nan, "NaN"), (np.inf, "infinity"), (3e-4, "not symmetric")])
def test_one_bad_entry_is_found_wherever_it_is(kernel, dtype, change, message):
    corners = [(M - 1, 0), (0, M - 1), (M - 1, M - 2), (511, 512)]
    for row, column in [*corners, *np.random.default_rng(0).permutation(M)[:12].reshape(-1, 2)]:
        given = kernel.astype(dtype)
        given[row, column] += change
        with pytest.raises(InputError, match=message) as refusal:
            inspect(given)
        assert str(row) in str(refusal.value)
        assert str(column) in str(refusal.value)


def test_a_negative_distance_is_found(kernel):
    distances = 1 - kernel
    distances[1100, 600] = distances[600, 1100] = -0.01
    with pytest.raises(InputError, match="negative entry"):
        inspect(distances, distance=True)


def test_entries_near_the_largest_float32_do_not_overflow(kernel):
    assert inspect(kernel * np.float32(3e38)).mean == pytest.approx(3e38 * kernel.mean(dtype=float), rel=1e-6)
