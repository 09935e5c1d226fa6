"""Predicting samples from users' files."""

from typing import Any

import pandas as pd

from dakm.arrays import Floats
from dakm.errors import InputError
from dakm.estimators.base import Classifier
from dakm.estimators.features import cut_views
from dakm.estimators.inputs import View
from dakm.estimators.matching import NewSamples, with_training_columns
from dakm.kernels.tables import Table
from dakm.readers import Dataset, Matrix
from dakm.storage.inspection import FileSource, file_table


def file_samples(estimator: Classifier, dataset: Dataset) -> NewSamples:
    views = estimator.inputs_.views
    ready = [_kernels(matrix) for matrix in dataset.matrices if matrix.role != "features"]
    features = [matrix for matrix in dataset.matrices if matrix.role == "features"]
    columns = {name: view.columns for name, view in views.items() if view.columns is not None}
    if len(features) == 1 and columns and not ready:  # Trained in Python on one table, which `views` cut up.
        names = getattr(estimator, "feature_names_in_", None)
        whole = View(None, estimator.n_features_in_, None, None if names is None else tuple(names))
        return NewSamples(tables=cut_views(with_training_columns(_table(features[0], whole), whole), columns))
    by_position = iter(views.values())
    return NewSamples(ready, {one.name: _table(one, views.get(one.name, next(by_position, None))) for one in features})


def _kernels(matrix: Matrix) -> Any:
    return FileSource([matrix]).kernels().replace(column_ids=matrix.column_names)


def _table(matrix: Matrix, view: View | None) -> Table:
    """A file that does not state its width is filled up with zeros to that of training."""
    if view and matrix.open_ended and matrix.shape[1] > view.width:
        raise InputError(
            f"{matrix.origin} has the feature {matrix.shape[1] - 1}, but the last in training was {view.width - 1}."
        )
    return file_table(matrix.widened(view.width) if view else matrix)


def prediction_table(estimator: Classifier, logits: Floats, keys: dict[str, Any]) -> pd.DataFrame:
    """`keys` are the columns that say which sample a row is."""
    classes, found = estimator.classes_, estimator.task_.decide(logits)
    chosen = classes[found] if found.ndim == 1 else [";".join(map(str, classes[row > 0])) for row in found]
    if estimator.cv is None:
        values = pd.DataFrame(logits, columns=[f"score_{name}" for name in classes[-logits.shape[1] :]])
    else:
        values = pd.DataFrame(estimator.task_.probabilities(logits), columns=[f"p_{name}" for name in classes])
    return pd.concat([pd.DataFrame({**keys, "prediction": chosen}), values], axis=1)
