"""From `y`, `sample_weight` and `groups` to a task."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.deferred import pd, sp
from dakm.errors import InputError
from dakm.estimators.class_weights import with_class_weights
from dakm.limits import check_limit
from dakm.tasks import Binary, Classification, Multilabel, Task
from dakm.tasks.classification import of_classes

NO_Y = "fit requires y to be passed, but the target y is None."
TO_REGRESSION = "To predict a number, use AKMRegressor, or `dakm build --targets`."


@dataclass(frozen=True)
class Labelled:
    classes: Any  # or the names of the targets
    task: Task  # of the samples in `rows`
    rows: Indices  # the samples with a weight above zero
    y: Any  # of all samples, as an array
    attributes: dict[str, Any]  # what the estimator keeps, to give its answers in the terms of `y`


def read_labels(
    y: Any, samples: int, class_weight: Any = None, sample_weight: Any = None, groups: Any = None, positive: Any = None
) -> Labelled:
    """In multi-label `y`, a masked entry counts as neither yes nor no."""
    if y is None:
        raise InputError(NO_Y)
    if isinstance(y, list | tuple) and len({isinstance(label, str) for label in y}) > 1:
        y = np.array(y, object)  # NumPy would turn a NaN among text into the class "nan".
    y = y.toarray() if sp.issparse(y) else y if isinstance(y, np.ma.MaskedArray) else np.asarray(y)
    if y.ndim == 2 and y.shape[1] == 1 and not isinstance(y, np.ma.MaskedArray):
        from sklearn.exceptions import DataConversionWarning  # `dakm evaluate` does without scikit-learn.

        message = (
            "A column-vector y was passed when a 1d array was expected. Please change the shape of y to (n_samples,)."
        )
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        y = y[:, 0]
    check_shape(y, samples, "labels")
    weights = sample_weights(sample_weight, samples)
    rows = np.flatnonzero(weights)
    classes, task = _single(y[rows], rows) if y.ndim == 1 else _multiple(y[rows], rows)
    task = replace(task, weights=with_class_weights(task, class_weight, classes, weights[rows]))
    attributes = {"classes_": classes}
    if y.ndim == 2:
        dtype = y.dtype if y.dtype.kind in "biuf" else np.int64
        attributes["no_and_yes_"] = np.array([-1 if (y == -1).any() else 0, 1], dtype)
    if isinstance(task, Binary):
        task = replace(task, positive=positive_class(classes.tolist(), np.bincount(task.strata).tolist(), positive))
        attributes["positive_class_"] = classes.tolist()[task.positive]
    elif positive is not None:
        raise InputError(
            f"positive is {positive!r}, but that is for two classes, and y has {len(classes)} {task.noun}."
        )
    if groups is not None:
        task = replace(task, groups=group_numbers(groups, samples)[rows])
    counted = np.flatnonzero((task.weights * task.known).any(axis=1))
    if y.ndim == 1 and len(np.unique(task.strata[counted])) < 2:
        raise InputError(
            "class_weight leaves only one class, or none, with a weight above zero. At least two are needed."
        )
    return Labelled(classes, task[counted], rows[counted], y, attributes)


def check_shape(y: Any, samples: int, noun: str) -> None:
    if y.dtype.names:
        raise InputError(f"y has the fields {y.dtype.names}, as survival data has. dakm needs one of them: y[FIELD].")
    if y.ndim not in (1, 2) or len(y) != samples or not y.size:
        raise InputError(
            f"y has shape {y.shape}, but X has {samples} samples. Expected ({samples},) or ({samples}, {noun})."
        )


def positive_class(classes: list[Any], counts: list[int], given: Any = None) -> int:
    """Which of two classes is the positive one: the given one, or 1 or True, or the rarer, or the second."""
    spelt = [str(name).lower() for name in classes]
    if given is None:
        ones = [at for at in range(2) if spelt[at] in ("1", "1.0", "true")]
        return ones[0] if ones else int(counts[1] <= counts[0])
    if given in classes:
        return classes.index(given)
    if spelt.count(str(given).lower()) != 1:
        raise InputError(f"positive is {given!r}, but the classes are {classes}.")
    return spelt.index(str(given).lower())


def _missing(values: Any) -> Any:
    if values.dtype.kind == "O":
        return pd.isna(values)
    return ~np.isfinite(values) if values.dtype.kind == "f" else np.zeros(values.shape, bool)


def _single(y: Any, rows: Indices) -> tuple[Any, Classification]:
    missing = _missing(np.asarray(y)) | np.ma.getmaskarray(y)
    if missing.any():
        raise InputError(
            f"y has a missing label (NaN, infinity or None) at position {rows[missing.argmax()]}. Leave it out."
        )
    try:
        classes, codes = np.unique(np.asarray(y), return_inverse=True)
    except TypeError:
        raise InputError("Unknown label type: y mixes text and numbers. Use one kind of label.") from None
    fractions = [
        label for label in classes.tolist() if isinstance(label, float | complex) and label != round(label.real)
    ]
    if fractions:
        raise InputError(f"Unknown label type: y is continuous, with values such as {fractions[0]:g}. {TO_REGRESSION}")
    if len(classes) < 2:
        raise InputError(f"y has only one class, {classes.tolist()[0]!r}. At least two are needed.")
    check_limit("classes", len(classes), "y")
    if len(y) > 20 and (np.bincount(codes) == 1).sum() > len(y) / 2:
        raise InputError(
            f"Unknown label type: y has {len(classes):,} different values for {len(y):,} samples, and most samples are "
            f"alone in theirs, as with times, counts or ids. {TO_REGRESSION}"
        )
    return classes, of_classes(codes, len(classes))


def _multiple(y: Any, rows: Indices) -> tuple[Any, Classification]:
    check_limit("classes", y.shape[1], "y")
    values, neither = np.ma.getdata(y), np.ma.getmaskarray(y)
    # Yes and no are 1 and 0, or 1 and −1.
    known = ~_missing(values)
    values = np.where(known, values, 2)
    no = -1 if (values[~neither] == -1).any() and not (values[~neither] == 0).any() else 0
    bad = ~neither & (values != 1) & (values != no)
    if bad.any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        raise InputError(
            f"Unknown label type: multi-label y must hold 0 and 1, but has {np.ma.getdata(y)[row, column]} at row "
            f"{rows[row]}, column {column}. Mask an entry (numpy.ma) to count it as neither."
        )
    signs = (np.where(values == 1, 1, -1) * ~neither).astype(np.int8)
    task = Multilabel(signs, np.ones((len(y), 1)))
    if not task.varies.any():
        raise InputError("y has only one class in every column. Some label needs both a 0 and a 1.")
    return np.arange(y.shape[1]), task


def sample_weights(given: Any, samples: int) -> Floats:
    weights = np.asarray(1.0 if given is None else given, float)
    weights = np.full(samples, weights) if weights.ndim == 0 else weights
    if weights.shape != (samples,):
        raise InputError(f"sample_weight has shape {weights.shape}, where ({samples},) was expected.")
    if not (good := np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(
            f"sample_weight is {weights[good.argmin()]} at position {good.argmin()}; it must be finite and ≥ 0."
        )
    if not weights.any():
        raise InputError("Every sample weight is zero, so there is nothing to train on.")
    return weights


def group_numbers(groups: Any, samples: int) -> Indices:
    groups = np.asarray(groups)
    if groups.shape != (samples,):
        raise InputError(f"groups has shape {groups.shape}, where ({samples},) was expected.")
    if (missing := _missing(groups)).any():
        raise InputError(
            f"groups has a missing value at position {missing.argmax()}. Give that sample a group of its own."
        )
    return np.unique(groups.astype(str) if groups.dtype.kind == "O" else groups, return_inverse=True)[1]
