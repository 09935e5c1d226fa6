"""Training an estimator on a store's split."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dakm.arrays import Indices
from dakm.errors import InputError
from dakm.estimators.base import Estimator
from dakm.estimators.classifiers import CLASSIFIERS
from dakm.estimators.labels import Labelled, read_labels
from dakm.estimators.regressors import REGRESSORS
from dakm.estimators.targets import read_targets
from dakm.readers import Dataset, Labels
from dakm.readers.dataset import TEST, TRAIN, UNUSED
from dakm.runtime import Runtime
from dakm.storage.store import Split, Store
from dakm.tasks import Binary, Multiclass, Multilabel, Regression, Task
from dakm.tasks.folds import stratified_folds


def task_of(labels: Labels) -> type[Task]:
    if labels.continuous or labels.names:
        return Regression if labels.continuous else Multilabel
    return Multiclass if len(classes_of(labels)) > 2 else Binary


def classes_of(labels: Labels) -> list[Any]:
    """What `class_weight` and `positive` can name."""
    return [] if labels.continuous else [0, 1] if labels.names else np.unique(labels.values[labels.known]).tolist()


def estimators_for(labels: Labels) -> dict[str, type[Estimator]]:
    """By the name of their method."""
    return REGRESSORS if labels.continuous else CLASSIFIERS


def refuse_class_parameters(given: Mapping[str, Any], labels: Labels) -> None:
    for name in ("class_weight", "positive"):
        if labels.continuous and given.get(name) is not None:
            raise InputError(f"{name} is for classes, and the store has continuous targets. Leave it out.")


def labelled_rows(labels: Labels, rows: Indices, groups: Any = None, positive: Any = None) -> Labelled:
    """The task that these rows set."""
    y = labels_as_y(labels, rows)
    if labels.continuous:
        return read_targets(y, len(rows), groups=groups)
    return read_labels(y, len(rows), groups=groups, positive=positive)


def labels_as_y(labels: Labels, rows: Indices) -> Any:
    values = labels.values[rows]
    if labels.continuous and values.shape[1:] == (1,):
        return values[:, 0]
    if labels.continuous or labels.names is None:
        return values
    return np.ma.masked_array((values > 0).astype(np.int8), values == 0)


def with_random_split(dataset: Dataset) -> Dataset:
    """One of five stratified folds of the labelled samples is the test part."""
    assert dataset.labels is not None
    rows, groups = np.flatnonzero(dataset.labels.known), dataset.sample_groups
    labelled = labelled_rows(dataset.labels, rows, None if groups is None else groups[rows])
    if not (folds := stratified_folds(labelled.task, 5, 0)):
        raise InputError("--hold-out needs at least two sample groups, and two classes that are each in two.")
    parts, rows = np.full(dataset.n_samples, UNUSED, np.int8), rows[labelled.rows]
    parts[rows[folds[0].train]], parts[rows[folds[0].held]] = TRAIN, TEST
    return replace(dataset, splits={"default": parts})


def fit_split(
    estimator: Estimator, store: Store, split: Split, runtime: Runtime, *, use_validation: bool = True
) -> Estimator:
    """Fit on a split's training and validation rows. With `use_validation`, the latter are the one fold."""
    rows, groups, cv = split.fitted, store.vector("sample_groups"), estimator.cv
    if not len(split.train):
        raise InputError(f"The split '{split.name}' has no labelled training sample.")
    estimator.kernel = "precomputed"
    if use_validation and len(split.validation) and cv is not None:
        estimator.cv = [(np.searchsorted(rows, split.train), np.searchsorted(rows, split.validation))]
    try:
        kernels = store.kernels()[np.ix_(rows, rows)]
        estimator.fit_in(
            runtime, kernels, labels_as_y(store.labels, rows), None, None if groups is None else groups[rows]
        )
    finally:
        estimator.cv = cv
    if store.labels.names is not None:
        estimator.name_outcomes(store.labels.names)
    inputs = estimator.inputs_
    estimator.inputs_ = replace(inputs, origin=inputs.origin and replace(inputs.origin, split=split.name))
    return estimator
