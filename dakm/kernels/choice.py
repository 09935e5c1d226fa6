"""The kernels that users ask for, checked against their views."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from dakm.arrays import Features, Indices
from dakm.errors import InputError
from dakm.kernels.feature_source import FeatureSource
from dakm.kernels.finite import check_finite
from dakm.kernels.functions import FUNCTIONS, KernelFunction
from dakm.kernels.lazy import Kernel, KernelArray
from dakm.kernels.preparation import Moments
from dakm.kernels.sources import as_slice
from dakm.limits import check_limit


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

    def fit(self, view: str, training: Features) -> tuple[dict[str, KernelFunction], list[Kernel]]:
        """A view's kernel functions, by the name of their matrices, and its kernels, given its training rows."""
        kinds, given = self.kinds[view], self.parameters[view]
        functions: dict[str, KernelFunction] = {}
        kernels, moments = [], Moments(training)
        for kind in kinds:
            label = view if len(kinds) == 1 else f"{view}:{kind}"
            function = FUNCTIONS[kind].fit(view, moments, self.standardize, given)
            matrix = next((name for name, seen in functions.items() if function.shares_distances(seen)), label)
            functions.setdefault(matrix, function)
            kernels += function.kernels(label, matrix, given)
        return functions, kernels

    def kernels(self, views: Mapping[str, Features], rows: Indices) -> KernelArray:
        """Between all samples of the views, with constants from `rows`."""
        functions: dict[str, KernelFunction] = {}
        kernels: list[Kernel] = []
        for name, features in views.items():
            check_limit("features", features.shape[1], f"View '{name}'")
            check_finite(features, f"View '{name}'")
            own, made = self.fit(name, features[as_slice(rows)])
            for function in own.values():
                function.check(features)
            functions |= own
            kernels += made
        check_limit("kernels", len(kernels), "The model")
        return KernelArray(FeatureSource(functions, views, views), kernels)


def _kind_names(value: Any) -> tuple[str, ...]:
    names = tuple(value) if isinstance(value, list | tuple) and value else (value,)
    for name in names:
        if not isinstance(name, str) or name not in FUNCTIONS:
            raise InputError(
                f"kernel {name!r} is unknown. For features choose from {', '.join(FUNCTIONS)}; for ready matrices, "
                "'precomputed' or 'distance'."
            )
    return tuple(dict.fromkeys(names))


def _check_parameters(values: Mapping[str, Any], kinds: Sequence[str]) -> None:
    for key, value in values.items():
        if not any(key in FUNCTIONS[kind].takes for kind in kinds):
            takers = "; ".join(f"{name} takes {', '.join(one.takes)}" for name, one in FUNCTIONS.items() if one.takes)
            raise InputError(
                f"kernel_params has {key!r}, which the kernel {', '.join(dict.fromkeys(kinds))} does not take. "
                f"{takers}."
            )
        if not isinstance(value, Real) or not np.isfinite(float(value)) or (key != "coef0" and value <= 0):
            raise InputError(
                f"kernel_params has {key} = {value!r}; it must be a{'' if key == 'coef0' else ' positive'} number."
            )
        if key == "degree" and value % 1:
            raise InputError(f"kernel_params has degree = {value!r}; it must be a whole number.")
