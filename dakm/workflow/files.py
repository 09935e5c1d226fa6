"""Predicting samples from users' files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dakm.errors import InputError
from dakm.estimators.features import cut_views
from dakm.estimators.fitted import Fitted
from dakm.estimators.inputs import Inputs, View, from_one_table
from dakm.estimators.matching import NewSamples, with_training_columns
from dakm.estimators.missing import without
from dakm.kernels.tables import Table
from dakm.readers import Dataset, Matrix, positions
from dakm.readers.arrange import reordered
from dakm.readers.gene_sets import positions_by_name, views_of
from dakm.storage.inspection import FileSource, file_table


def file_samples(estimator: Fitted, dataset: Dataset, absent: Sequence[str] = ()) -> NewSamples:
    """The views that are named as `absent` need no file."""
    return without(_given_samples(estimator, dataset, absent), absent, estimator.model_, estimator.inputs_)


def _given_samples(estimator: Fitted, dataset: Dataset, absent: Sequence[str]) -> NewSamples:
    views = {name: view for name, view in estimator.inputs_.views.items() if name not in absent}
    ready = [_kernels(matrix, estimator.inputs_) for matrix in dataset.matrices if matrix.role != "features"]
    features = [matrix for matrix in dataset.matrices if matrix.role == "features"]
    columns = {name: view.columns for name, view in views.items() if view.columns is not None}
    is_whole = len(features) == 1 and not ready and not (absent and features[0].name in views)
    if is_whole and columns:  # Trained in Python on one table, which `views` cut up.
        names = getattr(estimator, "feature_names_in_", None)
        whole = View(None, estimator.n_features_in_, None, None if names is None else tuple(names))
        return NewSamples(tables=cut_views(with_training_columns(_table(features[0], whole), whole), columns))
    if is_whole and len(estimator.inputs_.views) == 1 and features[0].column_names:
        # The file's name does not matter where its header shows what it holds.
        features = [replace(features[0], name=name) for name, view in views.items() if view.column_names] or features
    features = _with_sets_cut(features, views)
    by_position = iter(views.values())
    return NewSamples(ready, {one.name: _table(one, views.get(one.name, next(by_position, None))) for one in features})


def _with_sets_cut(features: list[Matrix], views: Mapping[str, View]) -> list[Matrix]:
    """If one table was cut into several views for training, as by gene sets, the same of the table given for them."""
    given = {matrix.name for matrix in features}
    wanted = {name: view for name, view in views.items() if name not in given}
    spare = [matrix for matrix in features if matrix.name not in views]
    if len(spare) != 1 or len(wanted) < 2 or not spare[0].column_names or not from_one_table(wanted.values()):
        return features
    table, sets = spare[0], {name: view.column_names or () for name, view in wanted.items()}
    needed, present = dict.fromkeys(column for own in sets.values() for column in own), set(spare[0].column_names)
    lacking = [column for column in needed if column not in present]
    if any(present.isdisjoint(own) for own in sets.values()) and 2 * len(lacking) >= len(needed):
        return features  # Then it is one view under another name.
    if lacking:
        raise InputError(f"{table.origin} lacks {len(lacking):,} of the training columns, such as {lacking[0]!r}.")
    cut = views_of(table, positions_by_name(sets, spare[0].column_names))
    return [*cut, *(matrix for matrix in features if matrix is not table)]


def _kernels(matrix: Matrix, inputs: Inputs) -> Any:
    """A header needs no column for a training sample that lacks the matrix."""
    if matrix.column_names and inputs.ids is not None and matrix.name in inputs.absent:
        ids = inputs.ids[inputs.absent[matrix.name]]
        more = ids[positions(ids, np.array(matrix.column_names)) < 0].tolist()
        wider = reordered(matrix, None, np.r_[np.arange(matrix.shape[1]), np.full(len(more), -1)])
        matrix = replace(wider, column_names=(*matrix.column_names, *more))
    return FileSource([matrix]).kernels().replace(column_ids=matrix.column_names)


def _table(matrix: Matrix, view: View | None) -> Table:
    """A file that does not state its width is filled up with zeros to that of training."""
    if view and matrix.open_ended and matrix.shape[1] > view.width:
        raise InputError(
            f"{matrix.origin} has the feature {matrix.shape[1] - 1}, but the last in training was {view.width - 1}."
        )
    return file_table(matrix.widened(view.width) if view else matrix)
