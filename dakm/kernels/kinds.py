"""The kernels that users ask for by name, and how each is fitted to a view."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from dakm.arrays import Features, Floats
from dakm.errors import InputError
from dakm.kernels.functions import NON_NEGATIVE, Measure


@dataclass(frozen=True)
class Kernel:
    """One kernel: a matrix as it is, or exp(−rate · D) of a matrix of distances."""

    name: str
    matrix: str
    width: float | None = None  # for distances: rate = width / mean D
    rate: float | None = None  # given as gamma, or set in training

    @property
    def from_distance(self) -> bool:
        return self.width is not None


@dataclass(frozen=True)
class Kind:
    metric: str
    widths: tuple[int, ...] = ()  # exponents j of exp(−2^j · D / mean D); none for a kernel that is its matrix
    parameters: tuple[str, ...] = ()


KINDS = {
    "rbf": Kind("sqeuclidean", (0,), ("gamma",)),
    "multiscale": Kind("sqeuclidean", tuple(range(-3, 6))),
    "chi2": Kind("chi2", (0,), ("gamma",)),
    "laplacian": Kind("cityblock", (0,), ("gamma",)),
    "intersection": Kind("intersection"),
    "linear": Kind("dot"),
    "poly": Kind("dot", (), ("gamma", "degree", "coef0")),
}
PARAMETERS = ("gamma", "degree", "coef0")
# With fewer features than this, float64 products cost no more than the rest of a tile.
FEW_FEATURES = 64


@dataclass(frozen=True)
class KernelChoice:
    """The `kernel`, `kernel_params` and `standardize` parameters, checked against the views."""

    kinds: dict[str, tuple[str, ...]]
    parameters: dict[str, dict[str, float]]
    standardize: bool

    @classmethod
    def of(cls, views: Sequence[str], kernel: Any, parameters: Any, standardize: bool) -> "KernelChoice":
        by_view = kernel if isinstance(kernel, Mapping) else dict.fromkeys(views, kernel)
        if set(by_view) != set(views):
            raise InputError(f"kernel names the views {list(by_view)}, but the views are {list(views)}.")
        kinds = {view: _kind_names(by_view[view]) for view in views}
        if not isinstance(parameters or {}, Mapping):
            raise InputError(f"kernel_params must be a dict, not {parameters!r}.")
        shared = {key: value for key, value in (parameters or {}).items() if not isinstance(value, Mapping)}
        own = {key: value for key, value in (parameters or {}).items() if isinstance(value, Mapping)}
        _check_parameters(shared, [kind for names in kinds.values() for kind in names])
        for view, values in own.items():
            if view not in kinds:
                raise InputError(f"kernel_params names the view '{view}', but the views are {list(views)}.")
            _check_parameters(values, kinds[view])
        return cls(kinds, {view: {**shared, **own.get(view, {})} for view in views}, standardize)

    def fit(self, view: str, training: Features) -> tuple[dict[str, Measure], list[Kernel]]:
        """A view's matrices, by name, and its kernels, given the features of its training rows."""
        kinds, given = self.kinds[view], self.parameters[view]
        measures: dict[str, Measure] = {}
        kernels = []
        mean, variance = _moments(training)
        for kind in kinds:
            label = view if len(kinds) == 1 else f"{view}:{kind}"
            metric, widths = KINDS[kind].metric, KINDS[kind].widths
            # Gaussians of all widths share one matrix of distances.
            matrix = next((name for name, seen in measures.items() if widths and seen.metric == metric), label)
            if matrix not in measures:
                measures[matrix] = self._measure(view, kind, mean, variance, sp.issparse(training))
            if len(widths) > 1:
                kernels += [Kernel(f"{label}:2^{j}", matrix, 2.0**j) for j in widths]
            else:
                kernels.append(Kernel(label, matrix, 1.0, given.get("gamma")) if widths else Kernel(label, matrix))
        return measures, kernels

    def _measure(self, view: str, kind: str, mean: Floats, variance: Floats, sparse: bool) -> Measure:
        metric, given = KINDS[kind].metric, self.parameters[view]
        # Histograms are left as they are: z-scores would be negative.
        standardize = self.standardize and metric not in NON_NEGATIVE
        varies = variance > (1e-12 * mean) ** 2
        scale = 1 / np.sqrt(np.where(varies, variance, 1)) if standardize else None
        squares = 1.0 if scale is None else scale**2
        total, offset = float((variance * squares).sum()), float((mean**2 * squares).sum())
        # Shifting changes no distance, and no linear SVM, and keeps float32 from cancelling. Sparse features and
        # linear kernels are shifted only where they would otherwise lose their digits.
        if kind == "poly" or metric in NON_NEGATIVE:
            centre = standardize
        elif metric == "dot":
            centre = standardize or offset > 1e3 * total
        else:
            centre = not sparse or offset > 1e3 * total
        polynomial = None
        if kind == "poly":
            polynomial = (given.get("gamma", 1 / len(mean)), given.get("coef0", 1.0), given.get("degree", 3))
        narrow = given.get("gamma", 0) * total > 10
        precise = len(mean) <= FEW_FEATURES or narrow or metric == "dot"
        return Measure(view, metric, mean if centre else None, scale, precise, polynomial)


def _moments(features: Features) -> tuple[Floats, Any]:
    if sp.issparse(features):
        features = features.astype(np.float64)
        mean = features.mean(axis=0)
        return mean, np.maximum((features * features).mean(axis=0) - mean**2, 0)
    mean = features.mean(axis=0, dtype=np.float64)
    pieces = (features[start : start + 256] - mean for start in range(0, len(features), 256))
    return mean, sum(np.einsum("ij,ij->j", piece, piece) for piece in pieces) / len(features)


def _kind_names(value: Any) -> tuple[str, ...]:
    names = tuple(value) if isinstance(value, list | tuple) and value else (value,)
    for name in names:
        if not isinstance(name, str) or name not in KINDS:
            raise InputError(
                f"kernel {name!r} is unknown. For features choose from {', '.join(KINDS)}; for ready matrices, "
                "'precomputed' or 'distance'."
            )
    return tuple(dict.fromkeys(names))


def _check_parameters(values: Mapping[str, Any], kinds: Sequence[str]) -> None:
    for key, value in values.items():
        if not any(key in KINDS[kind].parameters for kind in kinds):
            raise InputError(
                f"kernel_params has {key!r}, which the kernel {', '.join(dict.fromkeys(kinds))} does not take. "
                "rbf, chi2 and laplacian take gamma; poly takes gamma, degree and coef0."
            )
        if not isinstance(value, Real) or not np.isfinite(float(value)) or (key != "coef0" and value <= 0):
            raise InputError(
                f"kernel_params has {key} = {value!r}; it must be a{'' if key == 'coef0' else ' positive'} number."
            )
        if key == "degree" and value % 1:
            raise InputError(f"kernel_params has degree = {value!r}; it must be a whole number.")
