"""The X of `fit` as kernels, and what the model is to remember of it. There is one class for each kind of input."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dakm.arrays import Features, Indices
from dakm.errors import InputError
from dakm.estimators import features
from dakm.estimators.ids import common_index
from dakm.estimators.inputs import Inputs, Origin, View
from dakm.estimators.kernels import HOW, as_kernels, check_square, index_of_rows
from dakm.kernels.choice import KernelChoice
from dakm.kernels.lazy import KernelArray
from dakm.limits import check_limit
from dakm.model.expansion import Model

READY = {"precomputed": False, "distance": True}
"""The values of `kernel` that say that X holds matrices, and whether those are distances."""


class TrainingInput:
    samples: int
    index: Any  # pandas' index of the samples, or None
    features: Mapping[str, Features] = {}  # by view, if all kernels come from features

    def kernels(self, rows: Indices) -> KernelArray:
        """Between all samples, with any constants from `rows`."""
        raise NotImplementedError

    def remembered(self, model: Model) -> Inputs:
        raise NotImplementedError


def training_input(estimator: Any, X: Any) -> TrainingInput:
    kernel, given = estimator.kernel, TrainingInput()
    ready = isinstance(kernel, str) and kernel in READY
    if ready or isinstance(X, KernelArray):
        if estimator.views is not None or estimator.kernel_params or estimator.standardize:
            raise InputError("views, kernel_params and standardize are for features, and X holds ready matrices.")
        if not ready and kernel != type(estimator)().kernel:
            raise InputError(f"kernel={kernel!r} is for features, and X holds ready matrices.")
        check_square(kernels := as_kernels(X, ready and READY[kernel]))
        given = StoredInput(kernels) if kernels.source.stored else ArrayInput(kernels)
        estimator.n_features_in_ = given.samples
    else:
        given = FeatureInput(estimator, X)
    check_limit("training samples", given.samples, "X")
    return given


class ArrayInput(TrainingInput):
    def __init__(self, kernels: KernelArray) -> None:
        self.given, self.samples, self.index = kernels, len(kernels), index_of_rows(kernels)

    def kernels(self, rows: Indices) -> KernelArray:
        return self.given

    def remembered(self, model: Model) -> Inputs:
        ids = self.given.column_ids
        return Inputs(self.samples, self.given.named, ids=None if ids is None else ids[self.given.columns])


class StoredInput(ArrayInput):
    def remembered(self, model: Model) -> Inputs:
        """The store, and the support vectors' features if it has them."""
        source: Any = self.given.source
        rows, manifest = self.given.rows, source.manifest
        entries = {name: manifest.matrices[name] for name in self.given.matrices}
        functions = {name: entry.function for name, entry in entries.items() if entry.function}
        tables = {function.view: source.table(function.view) for function in functions.values()}
        views = {
            name: View(table.features[rows[model.support]], table.features.shape[1], None, table.column_names)
            for name, table in tables.items()
        }
        digests = {name: entry.ref.digest for name, entry in entries.items()}
        origin = Origin(source.location, digests, rows, manifest.shape[1], None, manifest.fingerprint)
        return Inputs(self.samples, True, functions, views, origin, None if source.ids is None else source.ids[rows])


class FeatureInput(TrainingInput):
    def __init__(self, estimator: Any, X: Any) -> None:
        self.named, self.columns = isinstance(X, Mapping) or estimator.views is not None, dict[str, Indices]()
        if features.is_several(X):
            if estimator.views is not None:
                raise InputError("X already has one table per view, so `views` must be None.")
            self.index, self.tables = common_index(features.by_name(X)), features.separate_tables(X)
        else:
            if getattr(X, "ndim", 2) == 3 or (isinstance(X, list | tuple) and X and np.ndim(X[0]) == 2):
                raise InputError(f"X has three axes, where features have two. {HOW} Set kernel='precomputed' for them.")
            self.index, whole = common_index({"X": X}), features.one_table(estimator, X, reset=True)
            self.columns = features.view_columns(estimator.views, whole.features.shape[1], whole.column_names)
            self.tables = features.cut_views(whole, self.columns)
        self.features = {name: table.features for name, table in self.tables.items()}
        if estimator.views is None:
            features.refuse_matrices(self.features)
        self.samples = next(iter(self.features.values())).shape[0]
        self.choice = KernelChoice.of(
            list(self.tables), estimator.kernel, estimator.kernel_params, estimator.standardize
        )

    def kernels(self, rows: Indices) -> KernelArray:
        kernels = self.choice.kernels(self.features, rows)
        self.functions = kernels.source.functions  # type: ignore[attr-defined]
        return kernels

    def remembered(self, model: Model) -> Inputs:
        views = {
            name: View(
                table.features[model.support], table.features.shape[1], self.columns.get(name), table.column_names
            )
            for name, table in self.tables.items()
        }
        return Inputs(self.samples, self.named, self.functions, views)
