import itertools

import numpy as np
import pytest

from dakm.methods.grouping import KL_RIDGE, cluster, kl_divergences
from tests.oracles import gaussian, views


@pytest.mark.parametrize("seed", range(4))
def test_clusters_are_those_of_the_papers_merging(seed):
    distances = np.random.default_rng(seed).uniform(size=(9, 9))
    distances = (distances + distances.T) * (1 - np.eye(9))
    groups = [(at,) for at in range(9)]
    while len(groups) > 3:
        a, b = min(itertools.combinations(groups, 2), key=lambda pair: distances[np.ix_(*pair)].max())
        groups = [*(group for group in groups if group not in (a, b)), tuple(sorted(a + b))]
    assert [tuple(group) for group in cluster(distances, 3)] == sorted(groups)


def test_ties_still_give_the_number_asked_for():
    assert len(cluster(np.zeros((6, 6)), 4)) == 4
    assert len(cluster(np.zeros((3, 3)), 4)) == 3


def test_kl_is_the_sum_of_both_divergences():
    A, B = (gaussian(x).astype(float) for x in views(0, 30, 2, d=10)[0])

    def one_way(P, Q):
        P, Q = P + KL_RIDGE * np.eye(30), Q + KL_RIDGE * np.eye(30)
        return (np.trace(np.linalg.solve(Q, P)) - 30 + np.linalg.slogdet(Q)[1] - np.linalg.slogdet(P)[1]) / 2

    both = one_way(A, B) + one_way(B, A)
    np.testing.assert_allclose(kl_divergences([A, B]), [[0, both], [both, 0]], atol=1e-8)
