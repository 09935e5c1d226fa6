"""The matrices behind kernels: users' arrays, or measures computed from features. The store is the third source."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from dakm.arrays import Features, Floats, Indices
from dakm.kernels.functions import Measure

TILE = 512
"""The side of the squares in which matrices are stored and read: 1 MiB of float32."""

RECENT = 4


class Matrices:
    """Named matrices of one shape."""

    names: tuple[str, ...]
    shape: tuple[int, int]
    checked = True  # known to be finite and symmetric
    tiled = False  # read best within one tile at a time
    stored = False  # any process can read them

    @property
    def identity(self) -> Any:
        """Equal for matrices with equal contents, within one job."""
        return id(self)

    def read(self, name: str, rows: Indices, columns: Indices) -> Floats:
        """A float32 block, which may be a view of the user's array."""
        return as_float32(self.original(name, rows, columns))

    def original(self, name: str, rows: Indices, columns: Indices) -> Any:
        """A block in the type that the source holds it in."""
        raise NotImplementedError

    def resident(self, name: str) -> Floats | None:
        """The whole matrix, if it lies in memory row by row, as float32 or float64."""
        return None

    def known_mean(self, name: str, rows: Indices) -> float | None:
        """The mean over rows × rows, if it can be had without reading them."""
        return None

    def check_training_rows(self, rows: Indices) -> None:
        """Refuse rows that these matrices cannot honestly be trained on."""

    def probe(self) -> None:
        """Make sure that this process can read them."""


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


def is_sparse(features: Any) -> bool:
    return sp.issparse(features) or getattr(features, "sparse", False)


def has_plain_rows(block: Any) -> bool:
    """Whether compiled code can read a block where it lies."""
    return not sp.issparse(block) and block.dtype in (np.float32, np.float64) and block.strides[1] == block.itemsize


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

    def original(self, name: str, rows: Indices, columns: Indices) -> Any:
        return cut(self.arrays[name], rows, columns)

    def resident(self, name: str) -> Floats | None:
        array = self.arrays[name]
        return array if type(array) is np.ndarray and has_plain_rows(array) and array.flags.c_contiguous else None


class Computed(Matrices):
    """Measures between the samples of `left` and of `right`, each a mapping from view to features."""

    def __init__(self, measures: Mapping[str, Measure], left: Mapping[str, Features], right: Mapping[str, Features]):
        self.measures, self.left, self.right, self.names = dict(measures), left, right, tuple(measures)
        view = self.measures[self.names[0]].view
        self.shape = left[view].shape[0], right[view].shape[0]
        self._recent: dict[Any, Features] = {}

    def original(self, name: str, rows: Indices, columns: Indices) -> Floats:
        measure = self.measures[name]
        left, right = self._prepared(name, self.left, rows), self._prepared(name, self.right, columns)
        out = measure.between(left, right)
        if left is right and measure.metric not in ("dot", "intersection"):
            np.fill_diagonal(out, 0)
        return out

    def task_memory(self) -> int:
        """Bytes that the panels of features take while a tile is computed."""
        views = [
            self.right[measure.view]
            for measure in self.measures.values()
            if not measure.keeps_sparse or not is_sparse(self.right[measure.view])
        ]
        return 8 * (RECENT + 4) * min(TILE, max(self.shape)) * max((view.shape[1] for view in views), default=0)

    def _prepared(self, name: str, side: Mapping[str, Features], samples: Indices) -> Features:
        """A panel's prepared features. Tasks walk along a panel, so the last few are kept."""
        key = name, id(side), samples.tobytes()
        found = self._recent.get(key)
        if found is None:
            measure = self.measures[name]
            found = measure.prepare(side[measure.view][as_slice(samples)])
        self._recent = dict([*[item for item in self._recent.items() if item[0] != key][1 - RECENT :], (key, found)])
        return found


class Tiled(Matrices):
    """Matrices that are kept as whole tiles."""

    tiled = True

    def tile(self, name: str, down: int, across: int) -> Floats:
        raise NotImplementedError

    def original(self, name: str, rows: Indices, columns: Indices) -> Floats:
        downs, acrosses = rows // TILE, columns // TILE
        if downs.min() == downs.max() and acrosses.min() == acrosses.max():
            return cut(self.tile(name, int(downs[0]), int(acrosses[0])), rows % TILE, columns % TILE)
        out = np.empty((len(rows), len(columns)), np.float32)
        for down, across in itertools.product(np.unique(downs), np.unique(acrosses)):
            here, there = downs == down, acrosses == across
            out[np.ix_(here, there)] = self.read(name, rows[here], columns[there])
        return out


class Triangles(Tiled):
    """Symmetric matrices in memory, as the tiles on and above the diagonal."""

    def __init__(self, names: Sequence[str], size: int, tiles: Mapping[tuple[str, int, int], Floats]) -> None:
        self.names, self.shape, self.tiles = tuple(names), (size, size), tiles

    def tile(self, name: str, down: int, across: int) -> Floats:
        return self.tiles[name, down, across] if down <= across else self.tiles[name, across, down].T


def tile_samples(size: int) -> list[Indices]:
    """0 … size − 1, tile by tile."""
    return [np.arange(start, min(start + TILE, size)) for start in range(0, size, TILE)]
