"""An estimator and a store's split."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.errors import InputError
from dakm.estimators.base import Estimator
from dakm.estimators.classifiers import CLASSIFIERS
from dakm.estimators.labels import Labelled, read_labels
from dakm.estimators.matching import NewSamples, as_in_training
from dakm.estimators.missing import without
from dakm.estimators.new_input import new_samples, takes_features
from dakm.estimators.regressors import REGRESSORS
from dakm.estimators.targets import read_targets
from dakm.kernels.copies import row_hashes
from dakm.kernels.tables import Table
from dakm.readers import Labels
from dakm.runtime import Runtime
from dakm.storage.store import Split, Store
from dakm.tasks import Binary, Multiclass, Multilabel, Regression, Task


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


def default_split(estimator: Estimator, store: Store, name: str | None) -> Split:
    """The named split, or else the one that the model was trained on."""
    origin = estimator.inputs_.origin
    if name is None and origin is not None and origin.split in store.manifest.splits:
        name = origin.split
    return store.split(name)


def store_logits(
    estimator: Estimator, store: Store, rows: Indices, runtime: Runtime, absent: Sequence[str] = ()
) -> Floats:
    """Scores (rows, columns): from the store's matrices if it is the model's own, else from its features."""
    model, inputs, origin = estimator.model_, estimator.inputs_, estimator.inputs_.origin
    if origin is not None and origin.is_in(store.manifest):
        new = new_samples(estimator, store.kernels()[np.ix_(rows, origin.rows)])
        return estimator.scores_in(runtime, without(new, absent, model, inputs))
    with runtime.local() as local:
        new = NewSamples(tables=_foreign_views(estimator, store, rows, absent))
        return estimator.scores_in(local, without(new, absent, model, inputs))


def refuse_trained(estimator: Estimator, store: Store, rows: Indices) -> None:
    origin, views = estimator.inputs_.origin, estimator.inputs_.views
    if origin is not None and origin.is_in(store.manifest):
        seen, groups = int(np.isin(rows, origin.rows).sum()), store.vector("sample_groups")
        if not seen and groups is not None and (related := np.isin(groups[rows], groups[origin.rows]).sum()):
            raise InputError(
                f"{related} of these {len(rows)} samples are from sample groups that the model was trained on, so "
                "their scores would flatter it."
            )
    else:
        # Another store may hold the same samples. A few equal rows are only duplicates in the data.
        given = _foreign_views(estimator, store, rows)
        support = set(zip(*(_row_keys(view.support) for view in views.values()), strict=True))
        seen = sum(
            key in support
            for key in zip(*(_row_keys(as_in_training(given[name], views[name])[:]) for name in views), strict=True)
        )
        seen *= seen > 0.1 * min(len(rows), len(support))
    if seen:
        own = f" Evaluate it on its own split, '{origin.split}'." if origin and origin.split else ""
        raise InputError(
            f"The model was trained on {seen} of these {len(rows)} samples, so their scores would flatter it.{own}"
        )


def _row_keys(features: Any) -> list[int]:
    return row_hashes(features.astype(np.float32)).tolist() if features.shape[0] else []


def _foreign_views(estimator: Estimator, store: Store, rows: Indices, absent: Sequence[str] = ()) -> dict[str, Table]:
    inputs = estimator.inputs_
    names = [name for name in inputs.views if name not in absent]
    if not takes_features(estimator.model_, inputs) or not set(names) <= set(store.manifest.views):
        origin = f" It was trained on {inputs.origin.location}." if inputs.origin else ""
        raise InputError(
            f"The store {store.location} does not hold the kernels that the model was trained on, nor features for "
            f"them.{origin} To predict other samples, pass --kernels, --distances or --features."
        )
    return {name: store.table(name).on_rows(rows) for name in names}


def rows_to_predict(estimator: Estimator, store: Store, split: str | None) -> Indices:
    """A named split's test samples; otherwise those of the model's split, and every unlabelled sample."""
    rows = default_split(estimator, store, split).test
    if split is None:
        rows = np.union1d(rows, np.flatnonzero(~store.labels.known))
    if not len(rows):
        raise InputError(
            f"The store {store.location} has no test or unlabelled samples here. Pass --all to predict every sample."
        )
    return rows
