"""Loading fitted estimators."""

import os
from collections.abc import Mapping
from typing import Any

from dakm.errors import InputError
from dakm.estimators.base import Estimator
from dakm.estimators.classifiers import CLASSIFIERS
from dakm.estimators.regressors import REGRESSORS
from dakm.estimators.saved import Saved
from dakm.storage.model_file import read_model


def load(path: str | os.PathLike[str], kernel: Any = None) -> Estimator:
    """Read a model that `save` or `dakm train` wrote. No code in the file is run.

    A model with the user's own kernel functions must be given them again: `kernel` is as in training.
    """
    estimator = read_without_code(path)
    for view in dict.fromkeys(function.view for function in estimator.inputs_.own_functions):
        wanted = [function for function in estimator.inputs_.own_functions if function.view == view]
        given = kernel.get(view) if isinstance(kernel, Mapping) else kernel
        offered = list(filter(callable, given if isinstance(given, list | tuple) else [given]))
        if len(offered) != len(wanted):
            raise InputError(
                f"The model {path} was trained with your own kernel function for the view '{view}', and a model file "
                f"holds no code. In Python, give it again: dakm.load(path, kernel={{{view!r}: function}})."
            )
        for function, code in zip(wanted, offered, strict=True):
            function.given(code)
        estimator.kernel = kernel
    return estimator


def read_without_code(path: str | os.PathLike[str]) -> Estimator:
    """A model that can be described, even if it needs the user's own functions to predict."""
    return read_model(path, Saved, _restore)


def _restore(saved: Saved) -> Estimator:
    saved.check()
    return (REGRESSORS if saved.is_regression else CLASSIFIERS)[saved.method].restored(saved)
