"""A model's scores for test samples that have some of their inputs from other samples. The model is a black box."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dakm.arrays import Features, Floats, Indices
from dakm.deferred import sp
from dakm.errors import OutlierWarning
from dakm.estimators.base import Estimator
from dakm.estimators.matching import NewSamples, with_training_columns
from dakm.estimators.new_scores import scores_of
from dakm.estimators.outliers import training_names
from dakm.kernels.imputation import absent_rows
from dakm.kernels.lazy import KernelArray
from dakm.kernels.sources import ArraySource
from dakm.kernels.tables import Table
from dakm.runtime import Runtime

BATCH_ENTRIES, BATCH_ROWS = 2**25, 2**16  # the most that one call of the model is given


@dataclass(frozen=True)
class Shuffle:
    """The samples `rows`, with some of their inputs from the samples `donors`."""

    inputs: Mapping[str, Indices | None]  # by view, its columns; None for all of it
    rows: Indices
    donors: Indices


class Shuffler:
    """Holds some test samples in memory, under the names and with the columns that the model was trained on."""

    def __init__(self, estimator: Estimator, new: NewSamples, rows: Indices, runtime: Runtime) -> None:
        self.estimator, self.runtime, inputs = estimator, runtime, estimator.inputs_
        matrices = estimator.model_.matrices
        names = training_names(new, list(inputs.views) if new.tables else matrices)
        self.tables: dict[str, Table] = {}
        for name, table in (new.tables or {}).items():
            table = with_training_columns(table, inputs.views[names[name]])
            self.tables[names[name]] = replace(table, features=table.features[rows])
        absent = {name: absent_rows(one.features) for name, one in self.tables.items() if name in inputs.numeric_views}
        self.absent = {name: rows for name, rows in absent.items() if rows.any()}
        self.ready: dict[str, list[KernelArray]] = {}  # by view, one array for each matrix
        for given in new.ready:
            for name in (name for name in given.matrices if names.get(name) in matrices):
                view = inputs.functions[names[name]].view if names[name] in inputs.functions else names[name]
                self.ready.setdefault(view, []).append(_in_memory(given, name, names[name], rows))

    @property
    def views(self) -> list[str]:
        return [*self.ready, *self.tables]

    def scores(self, shuffles: Sequence[Shuffle]) -> list[Floats]:
        """For each shuffle, (its rows, columns). Many are scored in one call."""
        width = sum(_row_entries(table.features) for table in self.tables.values())
        most = min(BATCH_ROWS, BATCH_ENTRIES // max(width, 1))
        step = max(1, most // max(len(one.rows) for one in shuffles))
        found = np.vstack([self.call(self._batch(shuffles[at : at + step])) for at in range(0, len(shuffles), step)])
        return np.split(found, np.cumsum([len(one.rows) for one in shuffles])[:-1])

    def call(self, new: NewSamples) -> Floats:
        """Made-up samples are nothing to warn the user of."""
        with warnings.catch_warnings(action="ignore", category=OutlierWarning):
            return scores_of(self.estimator, new, self.runtime)

    def _batch(self, shuffles: Sequence[Shuffle]) -> NewSamples:
        def rows_of(view: str, shuffles: Sequence[Shuffle] = shuffles) -> Indices:
            return np.concatenate([one.donors if one.inputs.get(view, ()) is None else one.rows for one in shuffles])

        ready = [
            given.replace(rows=given.rows[rows_of(view)]) for view, arrays in self.ready.items() for given in arrays
        ]
        tables = {}
        for view, table in self.tables.items():
            own = [self._among_present(one, view) for one in shuffles] if view in self.absent else shuffles
            tables[view] = replace(table, features=_with_columns(table.features, rows_of(view, own), own, view))
        return NewSamples(ready, tables, shuffled=True)

    def _among_present(self, shuffle: Shuffle, view: str) -> Shuffle:
        """A sample that lacks the view goes on lacking it, and as a donor is replaced by the next that has it."""
        absent, present = self.absent[view], np.flatnonzero(~self.absent[view])
        donors = present[np.searchsorted(present, shuffle.donors) % len(present)] if len(present) else shuffle.rows
        return replace(shuffle, donors=np.where(absent[shuffle.rows], shuffle.rows, donors))


def _with_columns(features: Features, rows: Indices, shuffles: Sequence[Shuffle], view: str) -> Features:
    """These rows of a view, in which each shuffle's columns are from its donors."""
    out, starts = features[rows], np.cumsum([0, *(len(one.rows) for one in shuffles)])
    parts = [(one, slice(start, start + len(one.rows))) for one, start in zip(shuffles, starts, strict=False)]
    if sp.issparse(out):
        return sp.vstack([_sparse_part(out[span], features, one, view) for one, span in parts], "csr")
    for one, span in parts:
        if (columns := one.inputs.get(view)) is not None:
            out[span, columns] = features[np.ix_(one.donors, columns)]
    return out


def _sparse_part(own: Features, features: Features, shuffle: Shuffle, view: str) -> Features:
    if (columns := shuffle.inputs.get(view)) is None:
        return own
    given = features[shuffle.donors]
    own.data[np.isin(own.indices, columns)] = 0
    given.data[~np.isin(given.indices, columns)] = 0
    return own + given


def _row_entries(features: Features) -> int:
    return 2 * features.nnz // features.shape[0] if sp.issparse(features) else features.shape[1]


def _in_memory(given: KernelArray, matrix: str, name: str, rows: Indices) -> KernelArray:
    """Some rows of one matrix, under its name in training."""
    entries = given.source.read(matrix, given.rows[rows], given.columns)
    kernel = next(kernel for kernel in given.kernels if kernel.matrix == matrix)
    ids = None if given.column_ids is None else np.asarray(given.column_ids)[given.columns]
    return KernelArray(ArraySource({name: entries}), [replace(kernel, name=name, matrix=name)]).replace(column_ids=ids)
