"""Test accuracy over ten random splits, beside the peers."""

import importlib.util
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, f1_score

from benchmarks import peers
from benchmarks.problems import Problem, cut, random_split, real
from benchmarks.tables import header, row
from dakm import AKMClassifier, MKLClassifier
from data_sets import MULTI_VIEW, SINGLE_VIEW, DataSet, load

SPLITS = 10
Method = Callable[[Problem], Any]


def fitted(estimator: Any) -> Method:
    return lambda problem: estimator.fit(problem.train, problem.y).predict(problem.test)


def with_noise(problem: Problem) -> Problem:
    """Twenty more Gaussian kernels, on random vectors of 2 to 500 dimensions."""
    m, new = len(problem.y), len(problem.truth)
    rng = np.random.default_rng(int(1e6 * problem.train[0][0, 1]) % 2**31)
    views = {str(at): rng.normal(size=(m + new, d)) for at, d in enumerate([2, 3, 10, 100, 500] * 4)}
    noise = cut(DataSet(views, np.zeros(m + new)), np.arange(m), np.arange(m, m + new))
    return replace(problem, train=problem.train + noise.train, test=problem.test + noise.test)


def compare(title: str, methods: Mapping[str, Method], folder: Path, splits: int = SPLITS) -> None:
    header(title, "data set", *methods)
    means = []
    for name in MULTI_VIEW:
        problems = (real(name, folder, seed) for seed in range(splits))
        scores = [
            [100 * np.mean(method(problem) == problem.truth) for method in methods.values()] for problem in problems
        ]
        means.append(np.mean(scores, axis=0))
        row(name, *(f"{mean:.2f}" for mean in means[-1]))
    row("mean", *(f"{mean:.2f}" for mean in np.mean(means, axis=0)))


def own_methods(folder: Path) -> None:
    default = fitted(AKMClassifier("precomputed"))
    methods = {
        "default": default,
        "default, 20 noise kernels": lambda problem: default(with_noise(problem)),
        "paper's AKM": fitted(AKMClassifier("precomputed", blocks="equal", screen=False)),
        "ℓ2-MKL": fitted(MKLClassifier("precomputed")),
    }
    compare("Accuracy % of dakm's methods", methods, folder)


def average_kernel(folder: Path) -> None:
    def search(problem: Problem) -> Any:
        problem = problem.averaged().as_float64()
        return peers.average_kernel_search(problem).predict(problem.test[0])

    compare("Accuracy % of scikit-learn", {"tuned SVC, average kernel": search}, folder)


def optional_peer(package: str, name: str, method: Method) -> Callable[[Path], None]:
    def run(folder: Path) -> None:
        if importlib.util.find_spec(package) is None:
            return print(f"\n{package} is not installed.")
        compare(f"Accuracy % of {package}", {name: lambda problem: method(problem.as_float64())}, folder)

    return run


def corel(folder: Path) -> None:
    problem = real("corel5k", folder)
    header("Corel5k, standard split", "method", "MAP", "macro F1")
    for name, model in {
        "default": AKMClassifier("precomputed"),
        "tuned SVM, average kernel, calibrated": MKLClassifier("precomputed", weighting="average"),
    }.items():
        scores = model.fit(problem.train, problem.y).decision_function(problem.test)
        found = average_precision_score(problem.truth, scores), f1_score(problem.truth, scores > 0, average="macro")
        row(name, *(f"{100 * value:.2f}" for value in found))


def multiscale(folder: Path) -> None:
    header(
        "Accuracy % on one view",
        "data set",
        "multi-scale, one fit",
        "search over nine widths",
        "one width",
        "default on nine widths",
    )
    means = []
    for name in SINGLE_VIEW:
        data, scores = load(name, folder), []
        [X] = data.views.values()
        for seed in range(SPLITS):
            train, test = random_split(name, data.y, seed)
            shared: dict[str, Any] = {"standardize": data.standardize, "scoring": "accuracy"}
            variance = X[train].var(axis=0, dtype=float)
            mean_distance = 2 * (np.count_nonzero(variance) if data.standardize else variance.sum())
            widths = [
                MKLClassifier(
                    "rbf", weighting="average", kernel_params={"gamma": 2.0**j / mean_distance}, **shared
                ).fit(X[train], data.y[train])
                for j in sorted(range(-3, 6), key=abs)
            ]
            models = (
                MKLClassifier("multiscale", weighting="polarization", **shared).fit(X[train], data.y[train]),
                max(widths, key=lambda model: np.nanmax(model.summary_.validation.curves)),
                widths[0],
                AKMClassifier("multiscale", **shared).fit(X[train], data.y[train]),
            )
            scores.append([100 * model.score(X[test], data.y[test]) for model in models])
        means.append(np.mean(scores, axis=0))
        row(name, *(f"{mean:.2f}" for mean in means[-1]))
    row("mean", *(f"{mean:.2f}" for mean in np.mean(means, axis=0)))


CASES = {
    "dakm": own_methods,
    "average": average_kernel,
    "easymkl": optional_peer("MKLpy", "EasyMKL", peers.easy_mkl),
    "himalaya": optional_peer("himalaya", "multiple-kernel ridge", peers.himalaya_ridge),
    "corel5k": corel,
    "multiscale": multiscale,
}
