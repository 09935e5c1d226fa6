"""From continuous `y`, `sample_weight` and `groups` to a task."""

from dataclasses import replace
from typing import Any

import numpy as np

from dakm.arrays import Floats
from dakm.deferred import pd, sp
from dakm.errors import InputError
from dakm.estimators.labels import NO_Y, Labelled, check_shape, group_numbers, sample_weights
from dakm.limits import check_limit
from dakm.tasks import Regression


def read_targets(y: Any, samples: int, sample_weight: Any = None, groups: Any = None) -> Labelled:
    """A sample whose weight is zero needs no target."""
    weights = sample_weights(sample_weight, samples)
    rows, values = np.flatnonzero(weights), as_numbers(y, samples)
    table = values.reshape(samples, -1)[rows]
    check_limit("classes", table.shape[1], "y")
    check_known(table, rows)
    if len(rows) == 1:
        raise InputError("There is only 1 sample to train on. At least two are needed.")
    task = Regression.of(table, weights[rows])
    if not task.varies.any():
        raise InputError("y is the same for every sample, so there is nothing to learn.")
    if groups is not None:
        task = replace(task, groups=group_numbers(groups, samples)[rows])
    attributes = {
        "target_names_": target_names(y, table.shape[1]),
        "target_mean_": task.centre if values.ndim == 2 else task.centre[0],
        "target_scale_": task.unit if values.ndim == 2 else task.unit[0],
    }
    return Labelled(attributes["target_names_"], task, rows, values, attributes)


def as_numbers(y: Any, samples: int) -> Floats:
    """`y` as float64, (samples,) or (samples, targets), with NaN where a value is missing."""
    if y is None:
        raise InputError(NO_Y)
    given = y.toarray() if sp.issparse(y) else np.asarray(y)
    check_shape(given, samples, "targets")
    if given.dtype.kind in "cmM":
        raise InputError(f"Unknown label type: y has the type {given.dtype}, where real numbers are needed.")
    missing = pd.isna(given) | (np.ma.getmask(y) if isinstance(y, np.ma.MaskedArray) else False)
    values = np.full(given.shape, np.nan)
    try:
        values[~missing] = given[~missing].astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Unknown label type: y must hold numbers ({error}). For classes, use a classifier.") from None
    return values


def check_known(table: Floats, rows: Any) -> None:
    """Refuse a gap in the targets (samples, targets), whose positions in `y` are `rows`."""
    if not (known := np.isfinite(table).all(axis=1)).all():
        raise InputError(
            f"y has a missing value (NaN, infinity or None) at position {rows[known.argmin()]}. Leave that sample out."
        )


def target_names(y: Any, count: int) -> Any:
    """The names that pandas has for the targets, or else their numbers."""
    given = list(y.columns) if isinstance(y, pd.DataFrame) else [y.name if isinstance(y, pd.Series) else None]
    unnamed = ["target"] if count == 1 else [f"target {at}" for at in range(count)]
    return np.array(unnamed if given == [None] else list(map(str, given)), object)
