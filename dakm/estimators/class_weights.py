"""The `class_weight` parameter."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices, ratio
from dakm.errors import InputError
from dakm.tasks import Classification, Multilabel


def with_class_weights(task: Classification, given: Any, classes: Any, sample_weight: Floats) -> Floats:
    """The samples' weights, as a task holds them. Multi-label class weights are for the 0 and 1 of each column."""
    if given is None:
        return sample_weight[:, None]
    if not isinstance(task, Multilabel):
        return (sample_weight * _class_weights(given, list(classes), task.strata, sample_weight)[task.strata])[:, None]
    by_column = given if isinstance(given, list | tuple) else [given] * len(classes)
    if len(by_column) != len(classes):
        raise InputError(f"class_weight has {len(by_column)} entries for {len(classes)} labels.")
    columns = zip(by_column, (task.y.T > 0).astype(int), task.known.T, strict=True)
    factors = [_class_weights(own, [0, 1], codes, sample_weight * known)[codes] for own, codes, known in columns]
    return sample_weight[:, None] * np.transpose(factors)


def _class_weights(given: Any, classes: list[Any], codes: Indices, sample_weight: Floats) -> Floats:
    if given is None:
        return np.ones(len(classes))
    if isinstance(given, str) and given == "balanced":
        totals = np.bincount(codes, sample_weight, len(classes))
        return ratio(totals.sum() / max(np.count_nonzero(totals), 1), totals)
    if not isinstance(given, Mapping):
        raise InputError(f"class_weight is {given!r}. Choose None, 'balanced', or a dict from class to weight.")
    # As in scikit-learn, an extra key is a mistake only if a class goes without: a fold may lack a class.
    unknown = [key for key in given if key not in classes]
    if unknown and any(name not in given for name in classes):
        raise InputError(f"class_weight names {unknown}, but the classes are {np.array(classes).tolist()}.")
    weights = np.array([given.get(name, 1) for name in classes], float)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"class_weight is {dict(given)}; weights must be finite and not negative.")
    return weights
