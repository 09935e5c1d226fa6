"""The X of `predict` as new samples."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dakm.errors import InputError
from dakm.estimators import features
from dakm.estimators.inputs import Inputs, from_one_table
from dakm.estimators.kernels import as_kernels, index_of_rows
from dakm.estimators.matching import NewSamples, with_training_columns
from dakm.estimators.missing import without
from dakm.kernels.lazy import KernelArray
from dakm.model.expansion import Model


def takes_features(model: Model, inputs: Inputs) -> bool:
    """Whether a model can compute all of its kernels itself."""
    return all(kernel.matrix in inputs.functions for kernel in model.kernels)


def new_samples(estimator: Any, X: Any) -> NewSamples:
    """In a dict or list of views, None stands for one that all samples lack."""
    model, inputs = estimator.model_, estimator.inputs_
    names = list(inputs.views if takes_features(model, inputs) else model.matrices)
    if isinstance(X, list | tuple) and len(X) == len(names) > 1 and any(view is None for view in X):
        X = dict(zip(names, X, strict=True))
    if not isinstance(X, Mapping) or not (absent := [str(name) for name, view in X.items() if view is None]):
        return _given_samples(estimator, X)
    present = {name: view for name, view in X.items() if view is not None}
    return without(_given_samples(estimator, present) if present else NewSamples(), absent, model, inputs)


def _given_samples(estimator: Any, X: Any) -> NewSamples:
    inputs, from_features = estimator.inputs_, takes_features(estimator.model_, estimator.inputs_)
    if isinstance(X, KernelArray) and from_features and not (inputs.origin and X.source.stored):
        raise InputError(f"X holds ready matrices, but the model takes the features {list(inputs.views)}.")
    if isinstance(X, KernelArray) and X.source.stored:
        return stored_samples(X, inputs)
    if isinstance(X, KernelArray) or not from_features:
        kernels = as_kernels(X)
        return NewSamples([kernels], named=kernels.named)
    own = {function.view for function in inputs.own_functions}
    X, _ = features.unpacked(features.as_views(X, own, list(inputs.views), estimator.views))
    if features.is_several(X):
        if isinstance(X, list) and len(X) == len(inputs.views):
            X = dict(zip(inputs.views, X, strict=True))
        return NewSamples(tables=features.separate_tables(X, False, own), named=not isinstance(X, list))
    if columns := {name: view.columns for name, view in inputs.views.items() if view.columns is not None}:
        return NewSamples(tables=features.cut_views(features.one_table(estimator, X, False), columns))
    [table] = features.separate_tables([X], False).values()
    if len(inputs.views) > 1 and table.column_names and from_one_table(inputs.views.values()):
        table = replace(table, origin="X")  # Views that a store cut from one table find their columns by name.
        return NewSamples(tables={name: with_training_columns(table, view) for name, view in inputs.views.items()})
    return NewSamples(tables={"view_1": table}, named=False)


def stored_samples(kernels: KernelArray, inputs: Inputs) -> NewSamples:
    """Some rows of a store: its matrices, and its features for the views that have none."""
    source: Any = kernels.source
    automatic = [name for name in kernels.matrices if name in source.automatic]
    ready = kernels.replace(kernels=tuple(kernel for kernel in kernels.kernels if kernel.matrix not in automatic))
    tables = {name: source.table(name).on_rows(kernels.rows) for name in automatic if name in inputs.views}
    return NewSamples([ready] if ready.kernels else [], tables)


def index_of_input(X: Any) -> Any:
    """pandas' index of X's samples, or None."""
    return index_of_rows(X) if isinstance(X, KernelArray) else features.unpacked(X)[1]
