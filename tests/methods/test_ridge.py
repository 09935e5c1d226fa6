import numpy as np
import pytest
from numpy.testing import assert_allclose

from dakm.methods.ridge import Ridge
from tests.oracles import gaussian


def by_the_bordered_system(K, y, penalty, train, new):
    ones = np.ones((len(train), 1))
    system = np.block([[K[np.ix_(train, train)] + np.diag(penalty[train]), ones], [ones.T, 0]])
    solved = np.linalg.solve(system, np.vstack([y[train], np.zeros(y.shape[1])]))
    return K[np.ix_(new, train)] @ solved[:-1] + solved[-1]


@pytest.mark.parametrize("seed", range(3))
def test_held_out_predictions_are_those_of_fits_without_the_rows(seed):
    rng, everyone = np.random.default_rng(seed), np.arange(60)
    K, y, penalty = (
        gaussian(rng.normal(size=(60, 3))),
        np.float32(rng.normal(size=(60, 2)) + 3),
        rng.uniform(0.05, 1, 60),
    )
    ridge, parts = Ridge.fit(K, y, penalty), np.array_split(rng.permutation(60), 4)
    assert_allclose(K @ ridge.coef + ridge.bias, by_the_bordered_system(K, y, penalty, everyone, everyone), atol=1e-3)
    for found, held in ((ridge.held_out(y, parts), parts), (Ridge.fit(K, y, penalty).left_out(y), everyone[:, None])):
        expected = [by_the_bordered_system(K, y, penalty, np.delete(everyone, part), part) for part in held]
        assert_allclose(found, np.vstack(expected), atol=1e-3)


def test_an_indefinite_kernel_gets_a_larger_ridge():
    K = np.float32([[1, 2], [2, 1]])
    assert (np.sign(Ridge.fit(K, np.float32([[1], [-1]]), 0.01).coef[:, 0]) == [1, -1]).all()


@pytest.mark.parametrize("kept", [1, 40, 59])
def test_the_last_rows_are_predicted_as_by_a_fit_without_them(kept):
    rng, rows = np.random.default_rng(kept), np.arange(60)
    K, y, penalty = gaussian(rng.normal(size=(60, 3))), np.float32(rng.normal(size=(60, 2))), rng.uniform(0.05, 1, 60)
    expected = by_the_bordered_system(K, y, penalty, rows[:kept], rows[kept:])
    assert_allclose(Ridge.fit(K, y, penalty).without_last(y, kept), expected, atol=2e-3)
