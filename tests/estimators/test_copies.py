"""Copies of a sample do not validate each other, but equal rows that are the data do."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.model_selection import KFold

from dakm import AKMClassifier, Kernels
from dakm.kernels.copies import equal_entries, joint_hashes
from tests.oracles import gaussian

pytestmark = pytest.mark.filterwarnings("ignore:No kernel predicts")
FORMS = {
    "dense": lambda X: ("rbf", X),
    "sparse": lambda X: ("rbf", sp.csr_array(X)),
    "default": lambda X: (AKMClassifier().kernel, X),
    "kernel": lambda X: ("precomputed", [gaussian(X)]),
    "distance": lambda X: ("distance", [cdist(X, X, "sqeuclidean")]),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("values", ["real", "binary"])
@pytest.mark.parametrize("given", [{}, {"cv": KFold(3, shuffle=True, random_state=0)}])
def test_noise_with_every_row_twice_validates_at_chance(form, values, given):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 40)), rng.integers(3, size=120)
    kernel, twice = FORMS[form](np.tile(X if values == "real" else 1.0 * (X > 0), (2, 1)))
    assert AKMClassifier(kernel, **given).fit(twice, np.tile(y, 2)).validation_score_ < 0.5


def test_copies_in_different_groups_join_those_groups():
    rng = np.random.default_rng(1)
    X, y = np.tile(rng.normal(size=(120, 10)), (2, 1)), np.tile(rng.integers(3, size=120), 2)
    assert AKMClassifier("rbf").fit(X, y, groups=np.arange(240) // 2).validation_score_ < 0.5


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("columns", [3, 6])
def test_parity_on_a_few_binary_columns_is_learned(form, columns):
    X = np.random.default_rng(2).integers(2, size=(300, columns)).astype(float)
    (kernel, given), y = FORMS[form](X), X.sum(axis=1) % 2
    assert AKMClassifier(kernel).fit(given, y).score(given, y) > 0.97


@pytest.mark.parametrize("seed", range(3))
def test_equal_rows_are_those_that_numpy_finds(seed):
    rng = np.random.default_rng(seed)
    views = [rng.integers(0, 3, (700, 3)).astype(float) for _ in range(2)]
    expected = np.unique(np.hstack(views), axis=0, return_inverse=True)[1]
    narrow = [np.float32(cdist(X, X) == 0) for X in views]
    for found in (
        joint_hashes([views[0], sp.csr_array(views[1])]),
        equal_entries(Kernels([gaussian(X) for X in views])),
        equal_entries(Kernels(narrow)),
    ):
        np.testing.assert_array_equal(found[:, None] == found, expected[:, None] == expected)
