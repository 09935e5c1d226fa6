"""Matrices that are computed from features as they are read."""

from collections.abc import Callable, Mapping
from typing import Any

from dakm.arrays import Features, Floats, Indices
from dakm.kernels.functions import KernelFunction
from dakm.kernels.sources import TILE, KernelSource, as_slice

# Panels of prepared features that are kept.
RECENT = 4
# Entries of features that may be prepared at once.
MOST_PREPARED = 2**27


class FeatureSource(KernelSource):
    """Kernel functions between the samples of `left` and of `right`, each a mapping from view to features."""

    computed = True

    def __init__(
        self, functions: Mapping[str, KernelFunction], left: Mapping[str, Features], right: Mapping[str, Features]
    ) -> None:
        self.functions, self.left, self.right, self.names = dict(functions), left, right, tuple(functions)
        self.shape = next(iter(left.values())).shape[0], next(iter(right.values())).shape[0]
        self.kept = RECENT
        self._recent: dict[Any, Features] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_recent": {}}

    def original(self, name: str, rows: Indices, columns: Indices) -> Floats:
        left, right = self._prepared(name, self.left, rows), self._prepared(name, self.right, columns)
        return self.functions[name].entries(left, right)

    def against(self, name: str, columns: Indices) -> Callable[[Indices], Floats]:
        function = self.functions[name]
        comparer = function.comparer(right := self._prepared(name, self.right, columns))
        features = self.left[function.view]
        return lambda rows: function.entries(function.prepare(features[as_slice(rows)]), right, comparer)

    def known_mean(self, name: str, rows: Indices) -> float | None:
        function = self.functions[name]
        features = self.left[function.view]
        fits = features.shape[1:] and len(rows) * function.dense_width(features) <= MOST_PREPARED
        return function.mean(self._prepared(name, self.left, rows)) if fits and function.is_distance else None

    def task_memory(self) -> int:
        widths = [function.dense_width(self.right[function.view]) for function in self.functions.values()]
        return 8 * (RECENT + 4) * min(TILE, max(self.shape)) * max(widths, default=0)

    def _prepared(self, name: str, side: Mapping[str, Features], samples: Indices) -> Features:
        """A panel's prepared features. Tasks walk along a panel, so the last few are kept."""
        key = name, id(side), samples.tobytes()
        found = self._recent.get(key)
        if found is None:
            function = self.functions[name]
            found = function.prepare(side[function.view][as_slice(samples)])
        self._recent = dict([*[item for item in self._recent.items() if item[0] != key][1 - self.kept :], (key, found)])
        return found
