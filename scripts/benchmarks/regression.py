"""R² on continuous targets beside the peers, and how often prediction intervals hold the truth.

Everything runs on one thread, and times are the process's CPU time.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.metrics import r2_score
from threadpoolctl import threadpool_limits

from benchmarks import regression_peers as peers
from benchmarks.regression_peers import Peer, Views
from benchmarks.tables import duration, header, row
from dakm import AKMRegressor

SETS = ("tecator", "communities_crime", "atp1d", "wheat", "mice", "diabetes")
SPLITS, MOST_ROWS = 3, 1000
COVERAGES = 0.8, 0.9, 0.95


def load(name: str, folder: Path) -> tuple[Views, Any]:
    """The views, and the targets as (samples, targets)."""
    if name == "diabetes":
        X, y = load_diabetes(return_X_y=True)
        return {"X": X}, y[:, None]
    found = np.load(folder / ("omics" if name == "mice" else "regression") / f"{name}.npz")
    y = found[next(key for key in ("bmi", "Y", "y") if key in found)].astype(float)
    return {key: found[key].astype(np.float32) for key in found if key.startswith("X_")}, y.reshape(len(y), -1)


def splits(name: str, folder: Path, count: int = SPLITS) -> Iterator[tuple[Views, Any, Views, Any]]:
    """Training views and targets, then test views and targets. Three quarters train, up to `MOST_ROWS`."""
    views, y = load(name, folder)
    for seed in range(count):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [min(3 * len(y) // 4, MOST_ROWS)])
        yield _rows(views, train), y[train], _rows(views, test), y[test]


def _rows(views: Views, rows: Any) -> Views:
    return {name: view[rows] for name, view in views.items()}


def default(train: Views, y: Any, test: Views) -> Any:
    return AKMRegressor(n_jobs=1).fit(train, y).predict(test)


METHODS: dict[str, Peer] = {
    "dakm": default,
    "ridge": peers.ridge,
    "SVR": peers.svr,
    "forest": peers.forest,
    "LightGBM": peers.lightgbm,
    "himalaya": peers.himalaya,
}


@threadpool_limits.wrap(1)
def measure(method: Peer, name: str, folder: Path) -> tuple[float, float]:
    """The means over the splits of R², and of the seconds to fit and predict."""
    found = []
    for train, y, test, truth in splits(name, folder):
        start = time.process_time()
        found.append((r2_score(truth, method(train, y, test)), time.process_time() - start))
    return tuple(np.mean(found, axis=0))


def r2(folder: Path) -> None:
    default(*next(splits("diabetes", folder))[:3])  # Loads the compiled code.
    header("R² %, and CPU time to fit and predict", "data set", *METHODS)
    found = []
    for name in SETS:
        found.append([measure(method, name, folder) for method in METHODS.values()])
        row(name, *(f"{100 * score:.1f} ({duration(seconds)})" for score, seconds in found[-1]))
    row("mean", *(f"{100 * score:.1f} ({duration(seconds)})" for score, seconds in np.mean(found, axis=0)))


@threadpool_limits.wrap(1)
def wheat(folder: Path) -> None:
    """Over the ten published folds, with each score taken over all of their predictions together."""
    found = np.load(folder / "regression" / "wheat.npz")
    markers, pedigree, y, folds = (found[key] for key in ("X_markers", "K_pedigree", "y", "folds"))
    z = (markers - markers.mean(axis=0)) / markers.std(axis=0)
    genomic = z @ z.T / z.shape[1]

    def on_markers(train: Any, test: Any) -> Any:
        return AKMRegressor(n_jobs=1).fit(markers[train], y[train]).predict(markers[test])

    def kinship(some: Any, others: Any) -> Any:
        return pedigree[np.ix_(some[:, 0].astype(int), others[:, 0].astype(int))]

    def with_pedigree(train: Any, test: Any) -> Any:
        def inputs(rows: Any) -> Views:
            return {"markers": markers[rows], "pedigree": rows[:, None]}

        model = AKMRegressor({"markers": "auto", "pedigree": kinship}, n_jobs=1)
        return model.fit(inputs(train), y[train]).predict(inputs(test))

    header("Wheat, mean over four yields", "method", "R² %", "correlation")
    for name, method in {
        "dakm, markers": on_markers,
        "GBLUP, markers": lambda train, test: peers.gblup([genomic], y, train, test),
        "dakm, markers and pedigree": with_pedigree,
        "GBLUP, markers and pedigree": lambda train, test: peers.gblup([genomic, pedigree], y, train, test),
    }.items():
        predicted = np.zeros(y.shape)
        for fold in np.unique(folds):
            predicted[folds == fold] = method(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        correlation = np.mean([np.corrcoef(pair)[0, 1] for pair in zip(y.T, predicted.T, strict=True)])
        row(name, f"{100 * r2_score(y, predicted):.1f}", f"{correlation:.3f}")


@threadpool_limits.wrap(1)
def coverage(folder: Path) -> None:
    header("Test values within their interval, %", "data set", *(f"{promised:.0%}" for promised in COVERAGES))
    means = []
    for name in SETS:
        covered = []
        for train, y, test, truth in splits(name, folder, 10):
            model = AKMRegressor(n_jobs=1).fit(train, y)
            limits = np.array([model.predict_interval(test, promised) for promised in COVERAGES])
            covered.append(((limits[..., 0] <= truth) & (truth <= limits[..., 1])).mean(axis=(1, 2)))
        means.append(np.mean(covered, axis=0))
        row(name, *(f"{100 * share:.1f}" for share in means[-1]))
    row("mean", *(f"{100 * share:.1f}" for share in np.mean(means, axis=0)))


CASES = {"r2": r2, "wheat": wheat, "coverage": coverage}
