"""Predicting samples from users' files."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dakm.arrays import Features, Floats, Indices
from dakm.errors import InputError
from dakm.estimators.base import Classifier
from dakm.estimators.features import View
from dakm.estimators.inputs import Inputs, check_same_role, other_names
from dakm.estimators.scoring import outputs
from dakm.kernels.checks import Checked
from dakm.kernels.lazy import Kernels
from dakm.kernels.matrices import TILE, Computed, Matrices, cut
from dakm.methods.calibration import probabilities
from dakm.readers import Dataset, Matrix
from dakm.runtime import Runtime
from dakm.storage.inspection import Files, read_features
from dakm.training.prediction import scores


def file_logits(estimator: Classifier, dataset: Dataset, runtime: Runtime) -> Floats:
    model, inputs = estimator._model, estimator._inputs
    tables = {matrix.name: matrix for matrix in dataset.matrices if matrix.role == "features"}
    ready = {matrix.name: matrix for matrix in dataset.matrices if matrix.role != "features"}
    wanted = list(dict.fromkeys(kernel.matrix for kernel in model.kernels))
    given, expected = [matrix.name for matrix in dataset.matrices], inputs.views or wanted
    selections: dict[str, Indices | None] = {}
    if (
        len(tables) == 1
        and not ready
        and inputs.views
        and all(view.columns is not None for view in inputs.views.values())
    ):
        # Trained in Python on one table, which `views` cut up.
        names = getattr(estimator, "feature_names_in_", None)
        whole = View(None, estimator.n_features_in_, None, None if names is None else tuple(names))
        table, order = _fitted_columns(next(iter(tables.values())), whole)
        tables, selections = (
            dict.fromkeys(inputs.views, table),
            {name: order[view.columns] for name, view in inputs.views.items()},
        )
    elif not inputs.named and len(given) == len(expected) and not set(given) & set(expected):
        # Trained in Python on a list, so files go by position unless they bear the names that dakm gave.
        tables, ready = (
            dict(zip(inputs.views, tables.values(), strict=False)),
            dict(zip(wanted, ready.values(), strict=False)),
        )
    measures = {
        name: measure for name, measure in inputs.measures.items() if name not in ready and measure.view in tables
    }
    needed = {kernel.matrix for kernel in model.kernels if kernel.name not in estimator.dropped_kernels_}
    if not needed <= set(ready) | set(measures) <= set(wanted) or set(tables) - set(inputs.views):
        sources = [inputs.measures[name].view if name in inputs.measures else name for name in wanted if name in needed]
        raise other_names("inputs", list(dict.fromkeys(sources)), given)

    parts: dict[str, tuple[Matrices, str, Indices]] = {}
    for kernel in model.kernels:
        if matrix := ready.get(kernel.matrix):
            check_same_role(kernel, matrix.role == "distance")
            source = Checked(Files([matrix]), {matrix.name: kernel.from_distance})
            parts[kernel.matrix] = source, matrix.name, _training_columns(matrix, inputs)[model.support]
    if measures:
        views = {}
        for name, table in tables.items():
            table, columns = (table, selections[name]) if selections else _fitted_columns(table, inputs.views[name])
            views[name] = _FileView(table, columns)
            for start in range(0, table.shape[0], TILE):
                piece = views[name][start : start + TILE]
                for measure in measures.values():
                    if measure.view == name:
                        measure.check(piece, start)
        computed = Computed(measures, views, {name: inputs.views[name].features for name in views})
        parts |= {name: (computed, name, np.arange(len(model.support))) for name in measures}
    return scores(model, Kernels.over(_Joined(parts, (dataset.n_samples, len(model.support))), model.kernels), runtime)


class _Joined(Matrices):
    """Matrices from several sources, each with its own name there and its own columns for the support vectors."""

    def __init__(self, parts: Mapping[str, tuple[Matrices, str, Indices]], shape: tuple[int, int]) -> None:
        self.parts, self.names, self.shape = parts, tuple(parts), shape

    def original(self, name: str, rows: Indices, columns: Indices) -> Any:
        source, own, support = self.parts[name]
        return source.original(own, rows, support[columns])


class _FileView:
    def __init__(self, matrix: Matrix, columns: Any) -> None:
        self.matrix, self.columns, self.shape = matrix, columns, (matrix.shape[0], len(columns))

    def __getitem__(self, rows: slice) -> Features:
        piece = read_features(self.matrix, rows)
        return cut(piece, np.arange(piece.shape[0]), self.columns)


def _fitted_columns(table: Matrix, view: View) -> tuple[Matrix, Indices]:
    """Where the training columns are in a new table: by name if both have names, else by position."""
    table = table.widened(view.width)
    if view.column_names and table.column_names and view.column_names != table.column_names:
        return table, _positions(view.column_names, table, "the training columns")
    if table.open_ended and table.shape[1] > view.width:
        raise InputError(
            f"{table.origin} has the feature {table.shape[1] - 1}, but the last in training was {view.width - 1}."
        )
    view.check_width(table.origin, table.shape[1])
    return table, np.arange(view.width)


def _training_columns(matrix: Matrix, inputs: Inputs) -> Indices:
    """Where the training samples are among the columns of a new kernel: by id if both have ids, else by position."""
    origin, names, width = inputs.origin, matrix.column_names, matrix.shape[1]
    numbered = names == tuple(map(str, range(width)))  # as pandas writes a table without column names
    if inputs.ids is not None and names and (not numbered or set(inputs.ids) <= set(names)):
        return _positions(inputs.ids.tolist(), matrix, "the training samples")
    if width == inputs.samples:
        return np.arange(width)
    if origin is not None and width == origin.width:
        return origin.rows
    also = f", or {origin.width} for all samples of its store" if origin and origin.width != inputs.samples else ""
    raise InputError(
        f"{matrix.origin} has shape {matrix.shape}, but prediction needs (new samples, {inputs.samples}): one "
        f"column per training sample{also}.{' It looks transposed.' if matrix.shape[0] == inputs.samples else ''}"
    )


def _positions(wanted: Any, matrix: Matrix, what: str) -> Indices:
    position = {name: at for at, name in enumerate(matrix.column_names or ())}
    if missing := [name for name in wanted if name not in position]:
        raise InputError(f"{matrix.origin} lacks {len(missing)} of {what}, such as {missing[0]!r}.")
    if len(position) < matrix.shape[1] or len(set(wanted)) < len(wanted):
        raise InputError(f"{matrix.origin} has other columns than in training, and repeated names cannot be matched.")
    return np.array([position[name] for name in wanted])


def prediction_table(estimator: Classifier, logits: Floats, keys: dict[str, Any]) -> pd.DataFrame:
    """`keys` are the columns that say which sample a row is."""
    kind, classes = estimator._model.kind, estimator.classes_
    chosen = outputs(kind, classes, logits)
    if kind == "multilabel":
        chosen = [";".join(map(str, classes[row > 0])) for row in chosen]
    if estimator.cv is None:
        values = pd.DataFrame(logits, columns=[f"score_{name}" for name in classes[-logits.shape[1] :]])
    else:
        values = pd.DataFrame(probabilities(kind, logits), columns=[f"p_{name}" for name in classes])
    return pd.concat([pd.DataFrame({**keys, "prediction": chosen}), values], axis=1)
