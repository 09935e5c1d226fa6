"""`AKMClassifier()` on raw features, beside what users would run instead."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn.metrics import average_precision_score, log_loss
from sklearn.metrics.pairwise import euclidean_distances
from threadpoolctl import threadpool_limits

from benchmarks import defaults_peers as peers
from benchmarks.defaults_peers import Peer
from benchmarks.tables import duration, header, row
from dakm import AKMClassifier, MKLClassifier
from raw_tables import TABLES, Views, raw_features, split

SEEDS = 100, 101, 102
# The grid search takes minutes on these, so leaving them out of the timings favours it.
WIDE = "Reuters-1200", "mice", "flower17"


def splits(name: str, folder: Path) -> Iterator[tuple[Views, Any, Views, Any]]:
    views, y = raw_features(name, folder)
    return (split(views, np.unique(y, return_inverse=True)[1], seed) for seed in SEEDS)


def default(train: Views, y: Any, test: Views, **options: Any) -> Any:
    return AKMClassifier(n_jobs=1, **options).fit(train, y).predict_proba(test)


@threadpool_limits.wrap(1)
def compare(methods: Mapping[str, Peer], folder: Path) -> None:
    def measure(method: Peer, train: Views, y: Any, test: Views, truth: Any) -> tuple[float, float, float]:
        start = time.process_time()
        found = method(train, y, test)
        # A forest gives some classes no chance at all, which would make its loss a matter of rounding.
        floored = np.maximum(found, 1e-4, dtype=float)
        loss = log_loss(truth, floored / floored.sum(axis=1, keepdims=True))
        return 100 * np.mean(found.argmax(axis=1) == truth), loss, time.process_time() - start

    def show(name: str, figures: Any) -> None:
        row(name, *(f"{score:.2f} ({loss:.3f}, {duration(seconds)})" for score, loss, seconds in figures))

    header("Accuracy % (log loss, CPU time)", "data set", *methods)
    means = []
    for name in TABLES:
        found = [[measure(method, *problem) for method in methods.values()] for problem in splits(name, folder)]
        means.append(np.mean(found, axis=0))
        show(name, means[-1])
    show("mean", np.mean(means, axis=0))


@threadpool_limits.wrap(1)
def albinism(folder: Path) -> None:
    """One gene on chromosome 7 decides it, so one kernel of the twenty matters."""
    found: dict[str, list[tuple[float, float]]] = {}
    for train, y, test, truth in splits("mice", folder):
        kernels, across = {}, {}
        for name, X in train.items():
            D = euclidean_distances(X, squared=True)
            kernels[name] = np.exp(-D / D.mean())
            across[name] = np.exp(-euclidean_distances(test[name], X, squared=True) / D.mean())
        for method, (model, given, new) in {
            "default, features": (AKMClassifier(n_jobs=1), train, test),
            "default, ready kernels": (AKMClassifier("precomputed", n_jobs=1), kernels, across),
            "ℓ1-MKL, ready kernels": (MKLClassifier("precomputed", weighting=1, n_jobs=1), kernels, across),
        }.items():
            precision = average_precision_score(truth, model.fit(given, y).decision_function(new))
            weights = np.atleast_2d(model.kernel_weights_).mean(axis=0)
            share = weights[list(model.kernel_names_).index("chr7")] / weights.sum()
            found.setdefault(method, []).append((precision, share))
    header("Albinism in mice, one kernel for each chromosome", "method", "test AP", "weight of chromosome 7")
    for method, figures in found.items():
        row(method, *(f"{mean:.3f}" for mean in np.mean(figures, axis=0)))


def race(clock: Callable[[], float], cores: int, folder: Path) -> None:
    """One `fit` against one grid search, which runs in threads so that it has no processes to start."""

    def seconds(work: Callable[..., Any], *arguments: Any) -> float:
        start = clock()
        work(*arguments)
        return clock() - start

    header(f"Time to fit, by {clock.__name__} on {cores} core(s)", "data set", "dakm", "`GridSearchCV`", "share")
    shares = []
    with threadpool_limits(cores), parallel_config("threading"):
        AKMClassifier(n_jobs=cores).fit(*next(splits("wine", folder))[:2])  # Loads the compiled code.
        for name in (name for name in TABLES if name not in WIDE):
            train, y, *_ = next(splits(name, folder))
            own, other = seconds(AKMClassifier(n_jobs=cores).fit, train, y), seconds(peers.grid_search, train, y, cores)
            shares.append(own / other)
            row(name, duration(own), duration(other), f"{shares[-1]:.2f}")
    row("geometric mean", "", "", f"{geometric_mean(shares):.2f}")


PEERS: dict[str, Peer] = {
    "logistic": peers.logistic,
    "forest": peers.forest,
    "LightGBM": peers.lightgbm,
    "SVC": peers.svc,
    "stack": peers.stack,
}
CASES = {
    "accuracy": partial(compare, {"dakm": default, **PEERS}),
    "alone": partial(compare, {"dakm": default}),
    "albinism": albinism,
    "cpu": partial(race, time.process_time, 1),
    "time": partial(race, time.perf_counter, os.cpu_count() or 1),
}
