"""The matrices behind kernels: users' arrays, or measures computed from features. The store is the third source."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from dakm.arrays import Features, Floats, Indices
from dakm.kernels.functions import Measure

TILE = 512
"""The side of the squares in which matrices are stored and read: 1 MiB of float32."""


class Matrices:
    """Named matrices of one shape."""

    names: tuple[str, ...]
    shape: tuple[int, int]
    checked = True  # known to be finite and symmetric
    stored = False  # any process can read them, and does so best in whole tiles
    costly = False  # worth keeping once computed

    def read(self, name: str, rows: Indices, columns: Indices) -> Floats:
        """A float32 block, which may be a view of the user's array."""
        raise NotImplementedError

    def resident(self, name: str) -> Floats | None:
        """The whole matrix, if it lies in memory as the solver wants it."""
        return None

    def known_mean(self, name: str, rows: Indices) -> float | None:
        """The mean over rows × rows, if it can be had without reading them."""
        return None


def as_slice(indices: Indices) -> Any:
    """Consecutive indices as a slice, which NumPy serves without a copy."""
    if len(indices) and indices[-1] - indices[0] == len(indices) - 1 and (indices[1:] > indices[:-1]).all():
        return slice(int(indices[0]), int(indices[-1]) + 1)
    return indices


def cut(matrix: Any, rows: Indices, columns: Indices) -> Any:
    """matrix[np.ix_(rows, columns)], by the quickest route."""
    down, across = as_slice(rows), as_slice(columns)
    if isinstance(across, slice):
        return matrix[down, across]
    first, last = columns.min(), columns.max() + 1
    if sp.issparse(matrix) or last - first > 4 * len(columns):
        return matrix[down][:, columns] if isinstance(down, slice) else matrix[np.ix_(rows, columns)]
    return matrix[down, first:last].take(columns - first, axis=1)


def as_float32(block: Any) -> Floats:
    """A dense float32 block with contiguous rows. What does not fit becomes infinite, and is caught as that."""
    block = block.toarray() if sp.issparse(block) else block
    if block.dtype == np.float32 and block.strides[1] == 4:
        return block
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(block, dtype=np.float32)


class Arrays(Matrices):
    def __init__(self, arrays: Mapping[str, Any], checked: bool = False) -> None:
        self.arrays, self.names, self.checked = dict(arrays), tuple(arrays), checked
        self.shape = self.arrays[self.names[0]].shape

    def read(self, name: str, rows: Indices, columns: Indices) -> Floats:
        return as_float32(cut(self.arrays[name], rows, columns))

    def resident(self, name: str) -> Floats | None:
        array = self.arrays[name]
        return array if type(array) is np.ndarray and array.dtype == np.float32 and array.flags.c_contiguous else None


class Computed(Matrices):
    """Measures between the samples of `left` and of `right`, each a mapping from view to features."""

    costly = True

    def __init__(self, measures: Mapping[str, Measure], left: Mapping[str, Features], right: Mapping[str, Features]):
        self.measures, self.left, self.right, self.names = dict(measures), left, right, tuple(measures)
        view = self.measures[self.names[0]].view
        self.shape = left[view].shape[0], right[view].shape[0]
        self._recent: dict[Any, Features] = {}

    def read(self, name: str, rows: Indices, columns: Indices) -> Floats:
        measure = self.measures[name]
        left, right = self._prepared(name, self.left, rows), self._prepared(name, self.right, columns)
        out = measure.between(left, right)
        if left is right and measure.metric not in ("dot", "intersection"):
            np.fill_diagonal(out, 0)
        return out

    def _prepared(self, name: str, side: Mapping[str, Features], samples: Indices) -> Features:
        """A panel's prepared features. Tasks walk along a panel, so the last few are kept."""
        key = name, id(side), samples.tobytes()
        found = self._recent.get(key)
        if found is None:
            measure = self.measures[name]
            found = measure.prepare(side[measure.view][as_slice(samples)])
        self._recent = dict([*[item for item in self._recent.items() if item[0] != key][-7:], (key, found)])
        return found
