"""The table that `dakm predict` writes. `storage/outputs.py` recognises it by these columns."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.errors import InputError
from dakm.estimators.fitted import COVERAGE, FittedClassifier, FittedRegressor
from dakm.storage.outputs import INTERVAL_COLUMNS
from dakm.storage.tables import Columns

# The scores that are held at a time.
PART_ENTRIES = 2**21


class ClassColumns:
    """The prediction, and each class's probability or raw score."""

    def __init__(self, estimator: FittedClassifier, coverage: float | None) -> None:
        if coverage is not None:
            raise InputError("--coverage is for regression, and the model predicts classes.")
        self.estimator, self.remark = estimator, ""

    def table(self, logits: Floats) -> Columns:
        classes, task = self.estimator.classes_, self.estimator.task_
        found = task.decide(logits)
        chosen = classes[found] if found.ndim == 1 else [";".join(map(str, classes[row > 0])) for row in found]
        prefix, values = ("score", logits) if self.estimator.cv is None else ("p", task.probabilities(logits))
        names = [f"{prefix}_{name}" for name in classes[-values.shape[1] :]]
        return [("prediction", np.asarray(chosen)), *zip(names, values.T, strict=True)]


class TargetColumns:
    """Each target's prediction and limits. Where the model has no interval and none was asked for, they are empty."""

    def __init__(self, estimator: FittedRegressor, coverage: float | None) -> None:
        self.estimator, wanted = estimator, COVERAGE if coverage is None else coverage
        try:
            self.width, self.remark = estimator.half_width(wanted), f", with {100 * wanted:g}% intervals"
        except InputError as error:
            if coverage is not None:
                raise
            warnings.warn(f"The limits are left empty. {error}", stacklevel=2)
            self.width, self.remark = np.array(np.nan), ""

    def table(self, scores: Floats) -> Columns:
        predicted, names = self.estimator.in_units(scores), self.estimator.outcome_names()
        values = np.stack([predicted, predicted - self.width, predicted + self.width], axis=2)
        suffixes = [f"_{name}" for name in names] if len(names) > 1 else [""]
        header = [column + suffix for suffix in suffixes for column in INTERVAL_COLUMNS]
        return list(zip(header, values.reshape(len(scores), -1).T, strict=True))


def prediction_columns(estimator: Any, coverage: float | None) -> ClassColumns | TargetColumns:
    """It checks `coverage`, so it is made before any sample is scored."""
    return (TargetColumns if isinstance(estimator, FittedRegressor) else ClassColumns)(estimator, coverage)


def in_parts(
    columns: ClassColumns | TargetColumns, score: Callable[[Indices], Floats], keys: dict[str, Any], count: int
) -> Iterator[Columns]:
    """The table for `count` samples, a run of rows at a time. `keys` are its first columns."""
    step = max(PART_ENTRIES // len(columns.estimator.outcome_names()), 1)
    for start in range(0, count, step):
        rows = np.arange(start, min(start + step, count))
        yield [*((name, values[rows]) for name, values in keys.items()), *columns.table(score(rows))]
