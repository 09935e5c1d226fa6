"""Saving and loading fitted classifiers."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import dakm
from dakm.errors import InputError
from dakm.estimators.base import Classifier
from dakm.estimators.classifiers import METHODS
from dakm.estimators.features import View
from dakm.estimators.inputs import Inputs, Origin
from dakm.kernels.functions import Measure
from dakm.kernels.kinds import Kernel
from dakm.kernels.mixed import Mixture
from dakm.storage.atomic import replacing
from dakm.storage.model_file import read_model, write_model
from dakm.training.model import Model, Term
from dakm.training.summary import BlockSummary, Summary, Validation


@dataclass(frozen=True)
class Saved:
    """A model file's contents. The names of these classes and their fields are the file format."""

    version: str
    method: str
    parameters: dict[str, Any]
    classes: Any  # an array, or a tuple where they were Python objects
    attributes: dict[str, Any]
    model: Model
    summary: Summary
    inputs: Inputs


PARTS = Saved, Model, Term, Kernel, Mixture, Summary, BlockSummary, Validation, Inputs, View, Measure, Origin
ATTRIBUTES = "n_features_in_", "feature_names_in_", "_no", "_dtype"


def method_of(estimator: Classifier) -> str:
    return next(name for name, cls in METHODS.items() if isinstance(estimator, cls))


def save(estimator: Classifier, path: str | os.PathLike[str]) -> None:
    with replacing(path) as partial:
        write_model(partial, _contents(estimator))


def as_bytes(estimator: Classifier) -> bytes:
    """What `save` would write."""
    write_model(file := io.BytesIO(), _contents(estimator))
    return file.getvalue()


def _contents(estimator: Classifier) -> Saved:
    parameters = {name: _plain(value) for name, value in estimator.get_params(deep=False).items()}
    if parameters["cv"] is _UNSAVED:
        validation = estimator.summary_.validation
        parameters["cv"] = validation.folds if validation and validation.folds > 1 else 5
    parameters = {name: value for name, value in parameters.items() if value is not _UNSAVED}
    attributes = {name: _plain(getattr(estimator, name)) for name in ATTRIBUTES if hasattr(estimator, name)}
    classes = estimator.classes_.tolist() if estimator.classes_.dtype.kind in "OT" else estimator.classes_
    if _plain(classes) is _UNSAVED:
        raise InputError(f"Classes such as {classes[0]!r} cannot be saved. Train on text, numbers or booleans.")
    fitted = estimator._model, estimator.summary_, estimator._inputs
    return Saved(dakm.__version__, method_of(estimator), parameters, classes, attributes, *fitted)


def load(path: str | os.PathLike[str]) -> Classifier:
    """Read a model that `save` or `dakm train` wrote. No code in the file is run."""
    return read_model(path, PARTS, _restore)


def _restore(saved: Saved) -> Classifier:
    estimator = METHODS[saved.method](**saved.parameters)
    for name in set(ATTRIBUTES) & set(saved.attributes):
        value = saved.attributes[name]
        setattr(estimator, name, np.array(value, object) if isinstance(value, tuple) else value)
    classes = np.array(saved.classes, object) if isinstance(saved.classes, tuple) else saved.classes
    estimator._adopt(classes, saved.model, saved.summary, saved.inputs)
    return estimator


_UNSAVED = object()


def _plain(value: Any) -> Any:
    """A parameter as data. Splitters, scorers and random states are code, and only training needs them."""
    if value is None or isinstance(value, str | int | float | slice | np.generic):
        return value
    if isinstance(value, Mapping):
        parts = {key: _plain(part) for key, part in value.items()}
        return _UNSAVED if any(part is _UNSAVED for part in parts.values()) else parts
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        items = [_plain(part) for part in value]
        return _UNSAVED if any(part is _UNSAVED for part in items) else items
    return _UNSAVED
