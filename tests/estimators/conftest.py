from dataclasses import dataclass

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from dakm import AKMClassifier, MKLClassifier

VIEWS = {"a": slice(0, 3), "b": slice(3, 6), "c": slice(6, 9)}


@dataclass
class Problem:
    """80 samples of three classes in three views. The first 60 are for training."""

    X: np.ndarray
    y: np.ndarray

    def __post_init__(self):
        self.views = dict(VIEWS)
        self.distances = [cdist(self.X[:, view], self.X[:, view], "sqeuclidean") for view in VIEWS.values()]
        self.kernels = [np.exp(-D / D[:60, :60].mean()) for D in self.distances]
        self.train, self.test = [K[:60, :60].copy() for K in self.kernels], [K[60:, :60].copy() for K in self.kernels]
        self.y_train, self.y_test = self.y[:60], self.y[60:]


@pytest.fixture
def seed():
    return 0


@pytest.fixture
def problem(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(80) % 3
    return Problem(rng.normal(size=(80, 9)) + 1.7 * np.tile(np.eye(3), 3)[y], y)


@pytest.fixture(params=[AKMClassifier, MKLClassifier], ids=["akm", "mkl"])
def make(request):
    """Makes either classifier, with a small grid."""
    return lambda kernel="precomputed", **given: request.param(kernel, **{"C": [1, 10], "cv": 3, "n_jobs": 1, **given})
