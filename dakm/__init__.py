"""dakm: one classifier or regressor from many kernels, on a laptop or a Dask cluster."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dakm.errors import DakmError, DamagedError, InputError, OutlierWarning, ResourceError
    from dakm.estimators.analysis import FeatureSpace, alignment, polarization, target_alignment
    from dakm.estimators.classifiers import AKMClassifier, MKLClassifier
    from dakm.estimators.kernels import Kernels
    from dakm.estimators.persistence import load
    from dakm.estimators.regressors import AKMRegressor, MKLRegressor
    from dakm.sweep import run_sweep
    from dakm.workflow.importance import explain

# Imported on first use, so that `dakm --help` does not wait for scikit-learn, Dask and Numba.
_HOMES = {
    "errors": ("DakmError", "DamagedError", "InputError", "OutlierWarning", "ResourceError"),
    "estimators.analysis": ("FeatureSpace", "alignment", "polarization", "target_alignment"),
    "estimators.classifiers": ("AKMClassifier", "MKLClassifier"),
    "estimators.regressors": ("AKMRegressor", "MKLRegressor"),
    "estimators.persistence": ("load",),
    "estimators.kernels": ("Kernels",),
    "sweep": ("run_sweep",),
    "workflow.importance": ("explain",),
}
__all__ = [
    "AKMClassifier",
    "AKMRegressor",
    "DakmError",
    "DamagedError",
    "FeatureSpace",
    "InputError",
    "Kernels",
    "MKLClassifier",
    "MKLRegressor",
    "OutlierWarning",
    "ResourceError",
    "alignment",
    "explain",
    "load",
    "polarization",
    "run_sweep",
    "target_alignment",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("dakm")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"dakm.{home}"), name)
    raise AttributeError(f"module 'dakm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
