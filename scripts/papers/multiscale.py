"""The second paper's comparison: the multi-scale kernel against four single-kernel methods."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit

from dakm import MKLClassifier
from data_sets import SINGLE_VIEW, DataSet, load
from papers.output import mean_and_deviation, table
from papers.single_view import laplacian_svm, nearest_neighbours, svm, transductive_svm
from papers.trials import Trial, compare, estimator

METHODS = {
    "multi-scale": estimator(MKLClassifier, weighting="polarization"),
    "SVM": svm,
    "k-NN": nearest_neighbours,
    "Laplacian SVM": laplacian_svm,
    "transductive SVM": transductive_svm,
}
SPLITS = 5
MOST_SAMPLES = 800


def halves(data: DataSet) -> Iterator[Trial]:
    """Seeded, stratified splits into equal halves, of a subset if the data set is large."""
    y = np.unique(data.y, return_inverse=True)[1]
    half = min(len(y), MOST_SAMPLES) // 2
    for parts in StratifiedShuffleSplit(SPLITS, train_size=half, test_size=half, random_state=0).split(y, y):
        rows, (fitted, test) = np.concatenate(parts), np.arange(2 * half).reshape(2, half)
        subset = replace(data, views={name: view[rows] for name, view in data.views.items()}, kernel="multiscale")
        yield Trial(subset.kernels(fitted), y[rows], fitted, test)


def multiscale(data: Path) -> str:
    found = {name: compare(METHODS, halves(load(name, data))) for name in SINGLE_VIEW}
    rows = [[name, *map(mean_and_deviation, one.values())] for name, one in found.items()]
    means = [f"{np.mean([one[method] for one in found.values()]):.1f}" for method in METHODS]
    return table(["data set", *METHODS], [*rows, ["mean", *means]])
