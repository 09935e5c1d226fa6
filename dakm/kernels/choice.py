"""The kernels that users ask for, checked against their views."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from dakm.arrays import Features, Indices
from dakm.errors import InputError
from dakm.kernels.automatic import AUTO
from dakm.kernels.custom import Custom
from dakm.kernels.feature_source import FeatureSource
from dakm.kernels.finite import check_finite
from dakm.kernels.functions import FUNCTIONS, Gaussian, KernelFunction
from dakm.kernels.lazy import Kernel, KernelArray
from dakm.kernels.preparation import Moments, Preparation
from dakm.kernels.sources import as_slice
from dakm.kernels.tables import in_memory
from dakm.limits import check_limit

# Of a view that is not in memory, for its means and variances.
ENOUGH_ROWS = 20_000


@dataclass(frozen=True)
class KernelChoice:
    """The `kernel`, `kernel_params` and `standardize` parameters, checked against the views."""

    kinds: dict[str, tuple[Any, ...]]  # by view: names, users' functions, or just AUTO
    parameters: dict[str, dict[str, float]]
    standardize: bool | None

    @classmethod
    def of(cls, views: Sequence[str], kernel: Any, parameters: Any, standardize: bool | None) -> "KernelChoice":
        if isinstance(kernel, str) and kernel == AUTO and parameters:  # Parameters without a kernel are a Gaussian's.
            kernel = Gaussian.name
        by_view = kernel if isinstance(kernel, Mapping) else dict.fromkeys(views, kernel)
        if isinstance(kernel, Mapping) and any(map(callable, kernel.values())):  # The others may be left to dakm.
            by_view = dict.fromkeys(views, AUTO) | dict(kernel)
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

    @property
    def automatic(self) -> dict[str, bool | None]:
        """The views whose kernels are made in training, with their `standardize`."""
        return {view: self.standardize for view, kinds in self.kinds.items() if kinds == (AUTO,)}

    def fit(self, view: str, training: Features) -> tuple[dict[str, KernelFunction], list[Kernel]]:
        """A view's kernel functions, by the name of their matrices, and its kernels, given its training rows."""
        kinds, given = self.kinds[view], self.parameters[view]
        functions: dict[str, KernelFunction] = {}
        kernels = []
        for at, kind in enumerate(kinds, 1):
            label = view if len(kinds) == 1 else f"{view}:{f'function_{at}' if callable(kind) else kind}"
            if callable(kind):
                function: KernelFunction = Custom(view, Preparation(), {}).given(kind)
            else:
                function = FUNCTIONS[kind].fit(view, Moments(training), bool(self.standardize), given)
            matrix = next((name for name, seen in functions.items() if function.shares_distances(seen)), label)
            functions.setdefault(matrix, function)
            kernels += function.kernels(label, matrix, given)
        return functions, kernels

    def kernels(self, views: Mapping[str, Features], rows: Indices) -> KernelArray:
        """Between all samples of the views, with constants from `rows`."""
        functions: dict[str, KernelFunction] = {}
        kernels: list[Kernel] = []
        for name, features in views.items():
            at_hand = in_memory(features)
            if at_hand and not all(map(callable, self.kinds[name])):
                check_finite(features, f"View '{name}'")
            if name in self.automatic:
                kernels.append(Kernel(name, name, 1.0))
                continue
            own, made = self.fit(name, features[as_slice(rows if at_hand else rows[:: -(-len(rows) // ENOUGH_ROWS)])])
            for function in own.values() if at_hand else ():
                function.check(features)
            functions |= own
            kernels += made
        check_limit("kernels", len(kernels), "The model")
        return KernelArray(FeatureSource(functions, views, views), kernels)


def with_own_function(views: Sequence[str], kernel: Any) -> set[str]:
    """The views that have no kernel but the user's own functions."""
    by_view = kernel if isinstance(kernel, Mapping) else dict.fromkeys(views, kernel)
    return {view for view, value in by_view.items() if all(map(callable, _kind_names(value)))}


def _kind_names(value: Any) -> tuple[Any, ...]:
    names = tuple(value) if isinstance(value, list | tuple) and value else (value,)
    known = [name for name, function in FUNCTIONS.items() if function.by_name]
    for name in names if names != (AUTO,) else ():
        if not callable(name) and (not isinstance(name, str) or name not in known):
            raise InputError(
                f"kernel {name!r} is unknown{' in a list' * (name == AUTO)}. For features choose '{AUTO}' alone, "
                f"or from {', '.join(known)} and your own functions; "
                "for ready matrices, 'precomputed' or 'distance'."
            )
    return tuple(dict.fromkeys(names))


def _check_parameters(values: Mapping[str, Any], kinds: Sequence[str]) -> None:
    for key, value in values.items():
        if not any(key in FUNCTIONS[kind].takes for kind in kinds if kind in FUNCTIONS):
            takers = "; ".join(f"{name} takes {', '.join(one.takes)}" for name, one in FUNCTIONS.items() if one.takes)
            raise InputError(
                f"kernel_params has {key!r}, which the kernel {', '.join(dict.fromkeys(map(str, kinds)))} does not "
                f"take. {takers}."
            )
        if not isinstance(value, Real) or not np.isfinite(float(value)) or (key != "coef0" and value <= 0):
            raise InputError(
                f"kernel_params has {key} = {value!r}; it must be a{'' if key == 'coef0' else ' positive'} number."
            )
        if key == "degree" and value % 1:
            raise InputError(f"kernel_params has degree = {value!r}; it must be a whole number.")
