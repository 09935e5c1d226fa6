"""The first paper's Figure 2: Flower 17, Flower 17 with random kernels, and Flower 102."""

from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from dakm import AKMClassifier, MKLClassifier
from papers.boosting import cg_boost, lp_b, lp_beta
from papers.flower_data import flower_trials, from_distances, originals
from papers.output import canvas, deviation, mean_and_deviation, save_accuracies, table
from papers.trials import Trial, compare, estimator

# The paper neither screens nor centres.
AS_PUBLISHED = {"screen": False, "similarity": "alignment"}
METHODS = {
    "product": estimator(MKLClassifier, weighting="product", **AS_PUBLISHED),
    "average": estimator(MKLClassifier, weighting="average", **AS_PUBLISHED),
    "ℓ1 MKL": estimator(MKLClassifier, weighting="l1", **AS_PUBLISHED),
    "ℓ2 MKL": estimator(MKLClassifier, weighting="l2", **AS_PUBLISHED),
    "CG-Boost": cg_boost,
    "LP-β": lp_beta,
    "LP-B": lp_b,
    "two-stage AKM": estimator(AKMClassifier, blocks="equal", within="best", **AS_PUBLISHED),
    "dakm's default": estimator(AKMClassifier),
}
UNDER_NOISE = ("product", "average", "ℓ1 MKL", "LP-β", "two-stage AKM", "dakm's default")
NOISE_COUNTS = (0, 5, 20)
# In very few dimensions a Gaussian has low rank, and its SVM on random labels takes very long at large C.
NOISE_DIMENSIONS = 20


def _title(name: str, data: Path) -> str:
    return f"Flower {name.removeprefix('flower')}, {'Oxford’s distances' if originals(name, data) else 'stand-in data'}"


def _accuracies(name: str, image: str, data: Path, output: Path, without: str = "") -> str:
    methods = {key: method for key, method in METHODS.items() if key != without}
    found, title = compare(methods, flower_trials(name, data)), _title(name, data)
    save_accuracies(found, title, output / image)
    return table(["method", title], [[method, mean_and_deviation(values)] for method, values in found.items()])


figure_2a = partial(_accuracies, "flower17", "figure-2a.png")
# With 102 classes LP-B's programs are too slow.
figure_2c = partial(_accuracies, "flower102", "figure-2c.png", without="LP-B")


def with_noise(trial: Trial, count: int) -> Trial:
    """Add Gaussian kernels on random vectors. The first ones are the same whatever the count."""
    vectors = np.random.default_rng(0).normal(size=(count, len(trial.y), NOISE_DIMENSIONS))
    noise = {f"noise {at}": from_distances(cdist(x, x, "sqeuclidean"), trial.fitted) for at, x in enumerate(vectors, 1)}
    return replace(trial, kernels=trial.kernels | noise)


def figure_2b(data: Path, output: Path) -> str:
    methods, trials = {name: METHODS[name] for name in UNDER_NOISE}, list(flower_trials("flower17", data))
    found = [compare(methods, (with_noise(trial, count) for trial in trials)) for count in NOISE_COUNTS]
    figure = canvas(7, 4)
    axes = figure.subplots()
    for name, marker in zip(methods, cycle("v^sDo*")):
        means, errors = ([measure(one[name]) for one in found] for measure in (np.mean, deviation))
        axes.errorbar(NOISE_COUNTS, means, errors, marker=marker, capsize=3, label=name)
    axes.set(title=_title("flower17", data), xticks=NOISE_COUNTS)
    axes.set(xlabel="random kernels added", ylabel="mean class accuracy (%)")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center")
    figure.savefig(output / "figure-2b.png")
    rows = [[name, *(mean_and_deviation(one[name]) for one in found)] for name in methods]
    return table(["random kernels", *NOISE_COUNTS], rows)
