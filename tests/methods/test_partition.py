import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from dakm.methods.partition import Tree


def points_of(seed, rows=3000, columns=3):
    return np.random.default_rng(seed).standard_t(3, (rows, columns)).astype(np.float32)


@pytest.mark.parametrize("seed", range(3))
def test_leaves_have_about_the_size_asked_for(seed):
    tree = Tree.grow(points := points_of(seed), 100)
    sizes = np.bincount(tree.route(points)[0][:, 0], minlength=tree.leaves)
    assert 40 <= sizes.min() <= sizes.max() <= 200


@pytest.mark.parametrize("seed", range(3))
def test_a_neighbour_in_another_leaf_is_beyond_the_nearest_cut(seed):
    leaves, gaps = Tree.grow(points := points_of(seed), 100).route(points, others=3)
    distances, nearest = (part[:, 0] for part in NearestNeighbors(n_neighbors=1).fit(points).kneighbors())
    across = leaves[nearest, 0] != leaves[:, 0]
    assert (distances[across] >= gaps[across, 1:].min(axis=1) - 1e-4).all()
    assert (leaves[across] == leaves[nearest[across], :1]).any(axis=1).mean() > 0.8


def test_equal_points_stay_together():
    points = np.repeat(points_of(0, 4), 500, axis=0)[np.random.default_rng(0).permutation(2000)]
    tree = Tree.grow(points, 50)
    assert tree.leaves <= 4
    assert len(np.unique(np.c_[points, tree.route(points)[0]], axis=0)) == 4
