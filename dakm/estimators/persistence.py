"""Loading fitted estimators."""

import os
from typing import Any

from dakm.estimators.base import Estimator
from dakm.estimators.classifiers import CLASSIFIERS
from dakm.estimators.fitted import give_functions
from dakm.estimators.regressors import REGRESSORS
from dakm.estimators.saved import Saved
from dakm.storage.model_file import read_model


def load(path: str | os.PathLike[str], kernel: Any = None) -> Estimator:
    """Read a model that `save` or `dakm train` wrote. No code in the file is run.

    A model with the user's own kernel functions must be given them again: `kernel` is as in training.
    """
    estimator = read_without_code(path)
    give_functions(estimator, path, kernel)
    return estimator


def read_without_code(path: str | os.PathLike[str]) -> Estimator:
    """A model that can be described, even if it needs the user's own functions to predict."""
    return read_model(path, Saved, _restore)


def _restore(saved: Saved) -> Estimator:
    saved.check()
    return (REGRESSORS if saved.is_regression else CLASSIFIERS)[saved.method].restored(saved)
