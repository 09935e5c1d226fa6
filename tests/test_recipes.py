"""Each recipe of docs/architecture.md, followed to the letter."""

import numpy as np
import pytest

from dakm import MKLClassifier, load
from dakm.combiners import WEIGHTINGS
from dakm.combiners.closed_form import ClosedForm
from dakm.kernels.functions import FUNCTIONS, KernelFunction
from dakm.kernels.lazy import Kernel, KernelArray
from dakm.kernels.sources import KernelSource
from tests.oracles import centred, gaussian, kernel_problem, one_vs_all, spread, views

RAW = {"C": 1, "cv": None, "screen": False, "tol": 1e-6}


@pytest.fixture(autouse=True)
def forget_what_was_added():
    before = [(table, dict(table)) for table in (WEIGHTINGS, FUNCTIONS)]
    yield
    for table, entries in before:
        table.clear()
        table.update(entries)


def test_a_weighting_that_uses_the_labels():
    class Squared(ClosedForm):
        name = "squared"

        def weights(self, alignments):
            return alignments.with_labels**2

    train, y, _, _ = kernel_problem(0)
    [signs] = one_vs_all(y).T
    expected = np.array([(signs @ centred(K) @ signs / spread(K)) ** 2 for K in train])
    for where in ({"weighting": "squared"}, {"within": "squared", "kernel_groups": 1}):
        model = MKLClassifier("precomputed", **where, **RAW).fit(train, y)
        np.testing.assert_allclose(model.kernel_weights_[0], expected / expected.sum(), atol=1e-4)


def test_a_similarity_kernel(tmp_path):
    class Cosine(KernelFunction):
        name = "cosine"

        def compare(self, left, right):
            return left @ right.T / np.outer(np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=1))

    [X], y = views(1, n=1)
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    MKLClassifier("cosine", **RAW).fit(X, y).save(tmp_path / "m")
    expected = MKLClassifier("precomputed", **RAW).fit([unit @ unit.T], y).decision_function([unit @ unit.T])
    np.testing.assert_allclose(load(tmp_path / "m").decision_function(X), expected, atol=1e-3)


def test_a_source():
    [X], y = views(2, n=1)
    K = gaussian(X)

    class Doubled(KernelSource):
        names, shape = ("K",), K.shape

        def original(self, name, rows, columns):
            return 2 * K[np.ix_(rows, columns)]

    kernels, model = KernelArray(Doubled(), [Kernel("K", "K")]), MKLClassifier("precomputed", **RAW)
    found = model.fit(kernels, y).decision_function(kernels)
    np.testing.assert_allclose(found, model.fit([K], y).decision_function([K]), atol=1e-3)
