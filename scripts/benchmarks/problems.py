"""Training and test kernels for the benchmarks."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

from data_sets import DataSet, fashion_mnist, load

# Training samples of a random split. The flowers, the proteins and Scene-15 have their customary sizes.
TRAINING = {"flower17": 680, "flower102": 714, "protein_fold": 311, "scene15": 1500, "usps": 1500}


@dataclass(frozen=True)
class Problem:
    train: list[Any]  # float32 kernels of spread 1
    y: Any
    test: list[Any]
    truth: Any

    @property
    def signs(self) -> Any:
        """(classes, m) of ±1."""
        found = self.y.T > 0 if self.y.ndim == 2 else self.y == np.unique(self.y)[:, None]
        return np.where(found[1:] if self.y.ndim == 1 and len(found) == 2 else found, 1.0, -1.0)

    def averaged(self) -> "Problem":
        if len(self.train) == 1:
            return self
        return replace(self, train=[sum(self.train) / len(self.train)], test=[sum(self.test) / len(self.test)])

    def as_float64(self) -> "Problem":
        """The peers get the type that they work in, so that they spend no time converting."""
        return replace(self, train=[K.astype(float) for K in self.train], test=[K.astype(float) for K in self.test])

    def every(self, step: int) -> "Problem":
        """With only some of the training samples."""
        train, test = [K[::step, ::step].copy() for K in self.train], [K[:, ::step].copy() for K in self.test]
        return replace(self, train=train, y=self.y[::step], test=test)

    def labels(self, columns: slice) -> "Problem":
        return replace(self, y=self.y[:, columns], truth=self.truth[:, columns])


def cut(data: DataSet, train: Any, test: Any) -> Problem:
    kernels, blocks = data.kernels(train), []
    while kernels:
        K = kernels.pop(next(iter(kernels)))
        inner = K[train][:, train].copy(order="C") if len(train) < 10_000 else K[np.ix_(train, train)]
        spread = np.float32(inner.diagonal().mean(dtype=float) - inner.mean(dtype=float))
        blocks.append((np.divide(inner, spread, out=inner), K[np.ix_(test, train)] / spread))
    return Problem([one for one, _ in blocks], data.y[train], [one for _, one in blocks], data.y[test])


def random_split(name: str, y: Any, seed: int) -> tuple[Any, Any]:
    parts = train_test_split(np.arange(len(y)), train_size=TRAINING.get(name, 0.5), stratify=y, random_state=seed)
    return np.sort(parts[0]), np.sort(parts[1])


@lru_cache(1)
def real(name: str, folder: Path, seed: int = 0) -> Problem:
    data = load(name, folder)
    if name == "corel5k":
        return cut(data, *(np.flatnonzero(data.splits["standard"] == part) for part in ("train", "test")))
    return cut(data, *random_split(name, data.y, seed))


def synthetic(m: int, views: int = 1, classes: int = 2, noise: float = 0.02, d: int = 20) -> Problem:
    """`noise` is the share of labels that are flipped, which makes many support vectors."""
    X, y = make_classification(
        m + 500, d * views, n_informative=d * views // 2, n_classes=classes, flip_y=noise, random_state=m
    )
    data = DataSet({str(at): X[:, at::views] for at in range(views)}, y)
    return cut(data, np.arange(m), np.arange(m, m + 500))


def fashion(m: int, views: int = 1) -> Problem:
    """Each view is a band of the image."""
    images, y = fashion_mnist()
    bands = np.array_split(images[: m + 500].reshape(-1, 784).astype(np.float32), views, axis=1)
    data = DataSet({str(at): band for at, band in enumerate(bands)}, y[: m + 500])
    return cut(data, np.arange(m), np.arange(m, m + 500))
