"""The X of `predict` as new samples."""

from typing import Any

from dakm.errors import InputError
from dakm.estimators import features
from dakm.estimators.inputs import Inputs
from dakm.estimators.kernels import as_kernels, index_of_rows
from dakm.estimators.matching import NewSamples
from dakm.kernels.lazy import KernelArray
from dakm.model.expansion import Model


def takes_features(model: Model, inputs: Inputs) -> bool:
    """Whether a model can compute all of its kernels itself."""
    return all(kernel.matrix in inputs.functions for kernel in model.kernels)


def new_samples(estimator: Any, X: Any) -> NewSamples:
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
    return NewSamples(tables=features.separate_tables([X], False), named=False)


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
