"""A fitted model and a store's samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.errors import InputError
from dakm.estimators.fitted import Fitted
from dakm.estimators.matching import NewSamples, as_in_training
from dakm.estimators.missing import without
from dakm.estimators.new_input import new_samples, takes_features
from dakm.estimators.new_scores import scores_of
from dakm.kernels.copies import row_hashes
from dakm.kernels.tables import Table
from dakm.runtime import Runtime
from dakm.storage.store import Split, Store


def default_split(estimator: Fitted, store: Store, name: str | None) -> Split:
    """The named split, or else the one that the model was trained on."""
    origin = estimator.inputs_.origin
    if name is None and origin is not None and origin.split in store.manifest.splits:
        name = origin.split
    return store.split(name)


def store_logits(
    estimator: Fitted, store: Store, rows: Indices, runtime: Runtime, absent: Sequence[str] = ()
) -> Floats:
    """Scores (rows, columns): from the store's matrices if it is the model's own, else from its features."""
    model, inputs, origin = estimator.model_, estimator.inputs_, estimator.inputs_.origin
    if origin is not None and origin.is_in(store.manifest):
        new = new_samples(estimator, store.kernels()[np.ix_(rows, origin.rows)])
        return scores_of(estimator, without(new, absent, model, inputs), runtime)
    with runtime.local() as local:
        new = NewSamples(tables=_foreign_views(estimator, store, rows, absent))
        return scores_of(estimator, without(new, absent, model, inputs), local)


def refuse_trained(estimator: Fitted, store: Store, rows: Indices) -> None:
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


def _foreign_views(estimator: Fitted, store: Store, rows: Indices, absent: Sequence[str] = ()) -> dict[str, Table]:
    inputs = estimator.inputs_
    names = [name for name in inputs.views if name not in absent]
    if not takes_features(estimator.model_, inputs) or not set(names) <= set(store.manifest.views):
        origin = f" It was trained on {inputs.origin.location}." if inputs.origin else ""
        raise InputError(
            f"The store {store.location} does not hold the kernels that the model was trained on, nor features for "
            f"them.{origin} To predict other samples, pass --kernels, --distances or --features."
        )
    return {name: store.table(name).on_rows(rows) for name in names}


def rows_to_predict(estimator: Fitted, store: Store, split: str | None) -> Indices:
    """A named split's test samples; otherwise those of the model's split, and every unlabelled sample."""
    rows = default_split(estimator, store, split).test
    if split is None:
        rows = np.union1d(rows, np.flatnonzero(~store.labels.known))
    if not len(rows):
        raise InputError(
            f"The store {store.location} has no test or unlabelled samples here. Pass --all to predict every sample."
        )
    return rows
