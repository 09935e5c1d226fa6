"""The X of `predict` as new samples."""

from typing import Any

from dakm.errors import InputError
from dakm.estimators import features
from dakm.estimators.ids import common_index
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
    if isinstance(X, KernelArray) or not from_features:
        kernels = as_kernels(X)
        return NewSamples([kernels], named=kernels.named)
    if features.is_several(X):
        common_index(features.by_name(X))
        return NewSamples(tables=features.separate_tables(X), named=not isinstance(X, list | tuple))
    if columns := {name: view.columns for name, view in inputs.views.items() if view.columns is not None}:
        return NewSamples(tables=features.cut_views(features.one_table(estimator, X, reset=False), columns))
    return NewSamples(tables=features.separate_tables([X]), named=False)


def index_of_input(X: Any) -> Any:
    """pandas' index of X's samples, or None."""
    if isinstance(X, KernelArray):
        return index_of_rows(X)
    return common_index(features.by_name(X) if features.is_several(X) else {"X": X})
