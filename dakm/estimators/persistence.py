"""Loading fitted estimators."""

import os

from dakm.estimators.base import Classifier
from dakm.estimators.classifiers import METHODS
from dakm.estimators.saved import Saved
from dakm.storage.model_file import read_model


def load(path: str | os.PathLike[str]) -> Classifier:
    """Read a model that `save` or `dakm train` wrote. No code in the file is run."""
    return read_model(path, Saved, _restore)


def _restore(saved: Saved) -> Classifier:
    saved.check()
    return METHODS[saved.method].restored(saved)
