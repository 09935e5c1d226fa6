"""From `y`, `sample_weight`, `groups` and `cv` to targets and folds."""

import warnings
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import DataConversionWarning

from dakm.arrays import Floats, Indices
from dakm.errors import InputError
from dakm.limits import check_limit
from dakm.methods.folds import Fold, stratified_folds
from dakm.methods.targets import Targets


@dataclass(frozen=True)
class Labelled:
    classes: Any
    targets: Targets  # of the samples in `rows`
    rows: Indices  # the samples with a weight above zero
    y: Any  # of all samples, as an array


def read_labels(
    y: Any, samples: int, class_weight: Any = None, sample_weight: Any = None, groups: Any = None
) -> Labelled:
    """In multi-label `y`, a masked entry counts as neither yes nor no."""
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    if isinstance(y, list | tuple) and len({isinstance(label, str) for label in y}) > 1:
        y = np.array(y, object)  # NumPy would turn a NaN among text into the class "nan".
    y = y.toarray() if sp.issparse(y) else y if isinstance(y, np.ma.MaskedArray) else np.asarray(y)
    if y.ndim == 2 and y.shape[1] == 1 and not isinstance(y, np.ma.MaskedArray):
        message = (
            "A column-vector y was passed when a 1d array was expected. Please change the shape of y to (n_samples,)."
        )
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        y = y[:, 0]
    if y.ndim not in (1, 2) or len(y) != samples:
        raise InputError(
            f"y has shape {y.shape}, but X has {samples} samples. Expected ({samples},) or ({samples}, labels)."
        )
    weights = _sample_weights(sample_weight, samples)
    rows = np.flatnonzero(weights)
    classes, targets = _single(y[rows], rows) if y.ndim == 1 else _multiple(y[rows], rows)
    targets = targets.weighted(class_weight, classes, weights[rows])
    if groups is not None:
        targets = replace(targets, units=_units(groups, samples)[rows])
    counted = np.flatnonzero((targets.weights * (targets.signs != 0)).any(axis=1))
    if y.ndim == 1 and len(np.unique(targets.codes[counted])) < 2:
        raise InputError(
            "class_weight leaves only one class, or none, with a weight above zero. At least two are needed."
        )
    return Labelled(classes, targets[counted], rows[counted], y)


def _missing(values: Any) -> Any:
    if values.dtype.kind == "O":
        import pandas as pd

        return pd.isna(values)
    return ~np.isfinite(values) if values.dtype.kind == "f" else np.zeros(values.shape, bool)


def _single(y: Any, rows: Indices) -> tuple[Any, Targets]:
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
        raise InputError(
            f"Unknown label type: y is continuous, with values such as {fractions[0]:g}. dakm needs classes."
        )
    if len(classes) < 2:
        raise InputError(f"y has only one class, {classes.tolist()[0]!r}. At least two are needed.")
    check_limit("classes", len(classes), "y")
    return classes, Targets.of_codes(codes, len(classes))


def _multiple(y: Any, rows: Indices) -> tuple[Any, Targets]:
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
    targets = Targets("multilabel", signs, np.ones((len(y), 1)))
    if not targets.two_sided.any():
        raise InputError("y has only one class in every column. Some label needs both a 0 and a 1.")
    return np.arange(y.shape[1]), targets


def _sample_weights(given: Any, samples: int) -> Floats:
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


def _units(groups: Any, samples: int) -> Indices:
    groups = np.asarray(groups)
    if groups.shape != (samples,):
        raise InputError(f"groups has shape {groups.shape}, where ({samples},) was expected.")
    if (missing := _missing(groups)).any():
        raise InputError(
            f"groups has a missing value at position {missing.argmax()}. Give that sample a group of its own."
        )
    return np.unique(groups.astype(str) if groups.dtype.kind == "O" else groups, return_inverse=True)[1]


def make_folds(cv: Any, labelled: Labelled, order: Indices, groups: Any, seed: int) -> list[Fold]:
    """Folds over `labelled.rows[order]`, by position."""
    targets = labelled.targets[order]
    if cv is None:
        return []
    if isinstance(cv, Integral):
        return stratified_folds(targets, int(cv), seed)
    from sklearn.model_selection import check_cv  # A third of a second, which the default does without.

    splitter, samples = check_cv(cv), len(labelled.y)
    # scikit-learn's other splitters warn when they are given groups.
    takes_groups = (
        not hasattr(splitter, "get_metadata_routing") or "groups" in splitter.get_metadata_routing().split.requests
    )
    position = np.full(samples, -1)
    position[labelled.rows[order]] = np.arange(len(order))
    if len(getattr(splitter, "test_fold", position)) != samples:
        raise InputError(f"cv is a PredefinedSplit of {len(splitter.test_fold)} samples, but X has {samples}.")
    folds = []
    for parts in splitter.split(np.zeros((samples, 1)), np.ma.getdata(labelled.y), groups if takes_groups else None):
        train, held = (np.sort(found[found >= 0]) for found in (position[list(part)] for part in parts))
        if np.isin(held, train).any():
            raise InputError("cv has a fold that validates on samples that it trains on.")
        if targets.units is not None and np.isin(targets.units[held], targets.units[train]).any():
            raise InputError(
                "cv puts samples of one group both in training and in validation, which would flatter the scores. Use "
                "an integer cv, a group-aware splitter, or a validation set of whole groups."
            )
        if len(train) and len(held):
            folds.append(Fold(train, held))
    return folds
