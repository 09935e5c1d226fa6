"""The X of `fit` as kernels, and what the model is to remember of it. There is one class for each kind of input."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np

from dakm.arrays import Features, Floats, Indices, Mask
from dakm.encoding import Encoding
from dakm.errors import InputError, listing
from dakm.estimators import features
from dakm.estimators.inputs import Header, Inputs, Origin, View
from dakm.estimators.kernels import HOW, as_kernels, check_square, index_of_rows
from dakm.estimators.missing import absent_views
from dakm.kernels.automatic import AUTO
from dakm.kernels.choice import KernelChoice, with_own_function
from dakm.kernels.functions import Gaussian, KernelFunction
from dakm.kernels.gaps import absent_samples, filled
from dakm.kernels.imputation import MOST_DONORS, Completed, Donors, Incomplete, refuse_viewless
from dakm.kernels.lazy import KernelArray
from dakm.kernels.tables import SomeRows, Table, in_memory
from dakm.limits import check_limit
from dakm.runtime import Runtime
from dakm.steps.prepare import TrainingSet

READY = {"precomputed": False, "distance": True}
"""The values of `kernel` that say that X holds matrices, and whether those are distances."""


class TrainingInput:
    samples: int
    index: Any  # pandas' index of the samples, or None

    def __init__(self) -> None:
        self.tables: dict[str, Table] = {}  # by view, with a row for each sample
        self.encodings: dict[str, Encoding] = {}
        self.views: dict[str, Features] = {}  # the tables, encoded
        self.absent: dict[str, Indices] = {}  # by view or ready matrix, the training samples that lack it

    def training_set(self, rows: Indices, runtime: Runtime | None = None) -> TrainingSet:
        """Of these samples, from which alone any constants come."""
        raise NotImplementedError

    def stored_order(self, rows: Indices) -> Indices:
        """The order in which these samples are read best."""
        return np.arange(len(rows))

    def remembered(self, support: Indices, functions: dict[str, KernelFunction]) -> Inputs:
        raise NotImplementedError

    def with_means(
        self, inputs: Inputs, kernels: KernelArray, means: Mapping[str, Floats], rows: Indices, support: Indices
    ) -> Inputs:
        """What fills new samples' ready matrices: the row of a training sample that lacked one, or else its `means`."""
        absent = {name: self.absent[name] for name in self.missing if name not in self.tables}
        order, found = np.argsort(rows), dict(means)
        for name in absent.keys() & means.keys():
            lacking = np.isin(rows, absent[name])
            found[name] = kernels.source.read(name, kernels.rows[lacking][:1], kernels.columns)[0].copy()
            found[name][lacking] = found[name][~lacking].mean()
        places = order[np.searchsorted(rows, support, sorter=order)]
        return replace(
            inputs, absent=absent, means={name: row[places].astype(np.float32) for name, row in found.items()}
        )

    @property
    def missing(self) -> dict[str, int]:
        return {name: len(rows) for name, rows in self.absent.items() if len(rows)}

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [f"In {name}, dakm {one.note}." for name, one in self.encodings.items() if one.note]
        counts = listing(f"{name} {count:,}" for name, count in self.missing.items())
        return (*notes, f"Training samples that lack a view: {counts}.") if counts else tuple(notes)

    def _count_absent(self, rows: Indices, ready: dict[str, Mask], runtime: Runtime | None) -> None:
        """`ready` says which of the `rows` lack each input that is not an encoded view."""
        absent = ready | absent_views({name: self.tables[name].features for name in self.encodings}, rows, runtime)
        refuse_viewless(absent, rows)
        self.absent = {name: rows[lacking] for name, lacking in absent.items()}

    def _complete(self, names: Iterable[str], rows: Indices) -> None:
        """Predict the absent rows of the named views."""
        if not (lacking := [name for name in names if len(self.absent[name])]):
            return
        some = np.sort(np.random.default_rng(0).permutation(rows)[:MOST_DONORS])
        tables = {name: self.tables[name] for name in self.encodings}
        donors = Donors(
            {name: self.views[name][some] for name in tables},
            {name: np.isin(some, self.absent[name]) for name in tables},
        )
        encoders = {name: self.encodings[name].encoder(table) for name, table in tables.items()}
        samples = Incomplete({name: table.features for name, table in tables.items()}, encoders, donors, False)
        for name in lacking:
            view = Completed(samples, name, self.views[name].shape[1])
            view[self.absent[name][:1]]  # The donors learn here, and not in every task.
            self.views[name] = view[:] if in_memory(self.views[name]) else view

    def _encode(self, name: str, encoding: Encoding) -> None:
        self.encodings[name], self.views[name] = encoding, encoding.apply(self.tables[name])

    def _views_on(self, rows: Indices) -> dict[str, Features]:
        return {name: SomeRows(view, rows) for name, view in self.views.items()}

    def _names(self) -> dict[str, Header]:
        """Of each view's columns, once they are encoded."""
        return {
            name: View(None, table.width, None, table.column_names, self.encodings.get(name)).encoded_names
            for name, table in self.tables.items()
        }

    def _support_views(self, support: Indices, columns: Mapping[str, Indices]) -> dict[str, View]:
        return {
            name: View(
                self.views[name][support],
                table.width,
                columns.get(name),
                table.column_names,
                self.encodings.get(name),
                np.flatnonzero(np.isin(support, self.absent[name])) if name in self.missing else None,
            )
            for name, table in self.tables.items()
        }


def training_input(estimator: Any, X: Any) -> TrainingInput:
    kernel = estimator.kernel
    ready = isinstance(kernel, str) and kernel in READY
    if isinstance(X, Mapping) and (empty := [name for name, view in X.items() if view is None]):
        raise InputError(f"View '{empty[0]}' is None, so there is nothing to learn from it. Leave it out.")
    if not ready and not isinstance(X, KernelArray):
        return FeatureInput(estimator, X)
    check_square(kernels := as_kernels(X, ready and READY[kernel]))
    given = StoredInput(kernels, estimator.standardize) if kernels.source.stored else ArrayInput(kernels)
    if estimator.views is not None or estimator.kernel_params or (estimator.standardize and not given.automatic):
        raise InputError("views, kernel_params and standardize are for features, and X holds ready matrices.")
    if not ready and kernel not in (AUTO, Gaussian.name):
        raise InputError(f"kernel={kernel!r} is for features, and X holds ready matrices.")
    estimator.n_features_in_ = given.samples
    return given


class ArrayInput(TrainingInput):
    def __init__(self, kernels: KernelArray) -> None:
        super().__init__()
        self.kernels, self.samples, self.index = kernels, len(kernels), index_of_rows(kernels)
        self.automatic: dict[str, bool | None] = {}

    def stored_order(self, rows: Indices) -> Indices:
        return np.argsort(self.kernels.rows[rows], kind="stable")

    def training_set(self, rows: Indices, runtime: Runtime | None = None) -> TrainingSet:
        kernels = self.kernels.square(rows)
        if len(kernels.matrices) > 1:
            kernels = filled(kernels, kernels.columns)
        self._count_absent(rows, absent_samples(kernels), runtime)
        return TrainingSet(kernels)

    def remembered(self, support: Indices, functions: dict[str, KernelFunction]) -> Inputs:
        ids = self.kernels.column_ids
        return Inputs(self.samples, self.kernels.named, ids=None if ids is None else ids[self.kernels.columns])


class StoredInput(ArrayInput):
    def __init__(self, kernels: KernelArray, standardize: bool | None) -> None:
        super().__init__(kernels)
        self.source = cast(Any, kernels.source)
        manifest, names = self.source.manifest, kernels.matrices
        self.automatic = {
            name: manifest.views[name].standardize if standardize is None else standardize
            for name in names
            if name in self.source.automatic
        }
        stored = {name: manifest.matrices[name].function for name in names if name not in self.automatic}
        self.functions = {name: function for name, function in stored.items() if function}
        for view in dict.fromkeys([*self.automatic, *(function.view for function in self.functions.values())]):
            self.tables[view] = self.source.table(view).on_rows(kernels.rows)

    def training_set(self, rows: Indices, runtime: Runtime | None = None) -> TrainingSet:
        for name, table in self.tables.items():
            self._encode(name, self.source.manifest.views[name].encoding or Encoding.fit(table, rows))
        ready = {name: own for name, own in absent_samples(self.kernels[rows]).items() if name not in self.functions}
        self._count_absent(rows, ready, runtime)
        self._complete(self.automatic, rows)
        return TrainingSet(
            self.kernels.square(rows), self._views_on(rows), self.functions, self.automatic, self._names()
        )

    def remembered(self, support: Indices, functions: dict[str, KernelFunction]) -> Inputs:
        rows, manifest, ids = self.kernels.rows, self.source.manifest, self.source.ids
        digests = {name: manifest.digests[name] for name in self.kernels.matrices}
        origin = Origin(self.source.location, digests, rows, manifest.shape[1], None, manifest.fingerprint)
        return Inputs(
            self.samples, True, functions, self._support_views(support, {}), origin, None if ids is None else ids[rows]
        )


class FeatureInput(TrainingInput):
    def __init__(self, estimator: Any, X: Any) -> None:
        super().__init__()
        kernel, views, self.columns = estimator.kernel, estimator.views, dict[str, Indices]()
        self.named = isinstance(X, Mapping) or views is not None
        if features.is_several(X) and views is not None:
            raise InputError("X already has one table per view, so `views` must be None.")
        names = _view_names(X, kernel, views)
        self.own = with_own_function(names, kernel)
        X, self.index = features.unpacked(features.as_views(X, self.own, names, views))
        if features.is_several(X):
            self.named |= names == [features.ONLY_VIEW] and not self.own  # a MuData's modalities
            self.tables = features.separate_tables(X, True, self.own)
        else:
            if getattr(X, "ndim", 2) == 3 or (isinstance(X, list | tuple) and X and np.ndim(X[0]) == 2):
                raise InputError(f"X has three axes, where features have two. {HOW} Set kernel='precomputed' for them.")
            whole = features.one_table(estimator, X, True)
            self.columns = features.view_columns(views, whole.width, whole.column_names)
            self.tables = features.cut_views(whole, self.columns)
        if views is None:
            features.refuse_matrices({name: one.features for name, one in self.tables.items() if name not in self.own})
        self.samples = next(iter(self.tables.values())).features.shape[0]
        self.choice = KernelChoice.of(list(self.tables), kernel, estimator.kernel_params, estimator.standardize)

    def training_set(self, rows: Indices, runtime: Runtime | None = None) -> TrainingSet:
        for name, table in self.tables.items():
            check_limit("features", table.width, f"View '{name}'")
            self.views[name] = table.features
            if name not in self.own:
                self._encode(name, Encoding.fit(table, rows))
        self._count_absent(rows, {name: np.zeros(len(rows), bool) for name in self.own}, runtime)
        self._complete(self.encodings, rows)
        kernels = self.choice.kernels(self.views, rows)
        functions = kernels.source.functions  # type: ignore[attr-defined]
        return TrainingSet(kernels.square(rows), self._views_on(rows), functions, self.choice.automatic, self._names())

    def remembered(self, support: Indices, functions: dict[str, KernelFunction]) -> Inputs:
        return Inputs(self.samples, self.named, functions, self._support_views(support, self.columns))


def _view_names(X: Any, kernel: Any, views: Any) -> list[str]:
    """Before X is read. A list may be one view's samples, if the kernel is just a function of the user's."""
    if isinstance(views, Mapping):
        return list(map(str, views))
    if isinstance(X, Mapping) and features.is_several(X):
        return list(features.by_name(X))
    if isinstance(kernel, Mapping) and not features.is_several(X):
        return list(kernel)
    return list(features.by_name(X)) if features.is_several(X) and not callable(kernel) else [features.ONLY_VIEW]
