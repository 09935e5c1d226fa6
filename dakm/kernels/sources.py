"""Where the entries of kernels come from. A new place is a subclass of `KernelSource` with the method `original`."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.deferred import sp
from dakm.row_sources import Decayed, Source

TILE = 512
"""The side of the squares in which matrices are stored and read: 1 MiB of float32."""


class KernelSource:
    """Named matrices of one shape, each a kernel or a matrix of distances, served for any rows and columns."""

    names: tuple[str, ...]
    shape: tuple[int, int]
    checked = True  # known to be finite and symmetric
    tiled = False  # read best within one tile at a time
    stored = False  # any process can read them
    computed = False  # worth keeping, as each read computes its entries anew
    knows_roles = True  # whether it can tell its distances from its kernels
    ids: Any = None  # of its rows, if they have any

    @property
    def identity(self) -> Any:
        """Equal for matrices with equal contents, within one job."""
        return id(self)

    def read(self, name: str, rows: Indices, columns: Indices) -> Floats:
        """Some float32 entries, which may be a view of the user's array."""
        return as_float32(self.original(name, rows, columns))

    def original(self, name: str, rows: Indices, columns: Indices) -> Any:
        """Some entries in the type that the source holds it in."""
        raise NotImplementedError

    def as_given(self, name: str, rows: Indices, columns: Indices) -> tuple[Indices, Indices]:
        """The numbers by which the user knows these rows and columns."""
        return rows, columns

    def against(self, name: str, columns: Indices) -> Callable[[Indices], Floats]:
        """`read` of any rows with these columns, for many calls."""
        return lambda rows: self.read(name, rows, columns)

    def resident(self, name: str, rate: float | None) -> Source | None:
        """The whole matrix, or with a `rate` its kernel, if the solver can read it where it lies."""
        return None

    def known_mean(self, name: str, rows: Indices) -> float | None:
        """The mean over rows × rows, if it can be had without reading them."""
        return None

    def check_training_rows(self, rows: Indices) -> None:
        """Refuse rows that these matrices cannot honestly be trained on."""

    def absent(self, name: str) -> Indices:
        """The rows of samples that lack this matrix, whose entries were filled in."""
        return np.zeros(0, int)

    def task_memory(self) -> int:
        """Bytes that reading one tile takes, beside the tile."""
        return 0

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


def has_plain_rows(entries: Any) -> bool:
    """Whether compiled code can read entries where they lie."""
    return (
        not sp.issparse(entries)
        and entries.dtype in (np.float32, np.float64)
        and entries.strides[1] == entries.itemsize
    )


def as_float32(entries: Any) -> Floats:
    """Dense float32 entries with contiguous rows. What does not fit becomes infinite, and is caught as that."""
    entries = entries.toarray() if sp.issparse(entries) else entries
    if entries.dtype == np.float32 and entries.strides[1] == 4:
        return entries
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(entries, dtype=np.float32)


class ArraySource(KernelSource):
    """Users' own arrays."""

    checked = knows_roles = False

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self.arrays, self.names = dict(arrays), tuple(arrays)
        self.shape = self.arrays[self.names[0]].shape

    def original(self, name: str, rows: Indices, columns: Indices) -> Any:
        return cut(self.arrays[name], rows, columns)

    def resident(self, name: str, rate: float | None) -> Source | None:
        array = self.arrays[name]
        if type(array) is not np.ndarray or not has_plain_rows(array) or not array.flags.c_contiguous:
            return None
        return array if rate is None else Decayed(array, rate)


class JoinedSource(KernelSource):
    """Matrices from several sources. Each has its own name there, and its own numbers for the rows and columns."""

    def __init__(self, parts: Mapping[str, tuple[KernelSource, str, Indices, Indices]]) -> None:
        self.parts, self.names = parts, tuple(parts)
        _, _, rows, columns = parts[self.names[0]]
        self.shape = len(rows), len(columns)
        self.computed = any(source.computed for source, *_ in parts.values())

    def original(self, name: str, rows: Indices, columns: Indices) -> Any:
        source, own, own_rows, own_columns = self.parts[name]
        return source.original(own, own_rows[rows], own_columns[columns])

    def against(self, name: str, columns: Indices) -> Callable[[Indices], Floats]:
        source, own, own_rows, own_columns = self.parts[name]
        read = source.against(own, own_columns[columns])
        return lambda rows: read(own_rows[rows])

    def as_given(self, name: str, rows: Indices, columns: Indices) -> tuple[Indices, Indices]:
        return self.parts[name][2][rows], self.parts[name][3][columns]

    def probe(self) -> None:
        for source in {id(source): source for source, *_ in self.parts.values()}.values():
            source.probe()

    def task_memory(self) -> int:
        return max(source.task_memory() for source, *_ in self.parts.values())


class TiledSource(KernelSource):
    """Symmetric matrices, perhaps with extra rows, that are kept as whole tiles."""

    tiled = True

    def tile(self, name: str, down: int, across: int) -> Floats:
        raise NotImplementedError

    def original(self, name: str, rows: Indices, columns: Indices) -> Floats:
        downs, acrosses = rows // TILE, columns // TILE
        if downs.min() == downs.max() and acrosses.min() == acrosses.max():
            return cut(self.tile(name, int(downs[0]), int(acrosses[0])), rows % TILE, columns % TILE)
        out, is_square = np.empty((len(rows), len(columns)), np.float32), np.array_equal(rows, columns)
        for down, across in itertools.product(np.unique(downs), np.unique(acrosses)):
            here, there = downs == down, acrosses == across
            if is_square and across < down:
                out[np.ix_(here, there)] = out[np.ix_(there, here)].T
            else:
                out[np.ix_(here, there)] = self.read(name, rows[here], columns[there])
        return out


class UpperTiles(TiledSource):
    """Symmetric matrices in memory, as the tiles on and above the diagonal."""

    def __init__(self, names: Sequence[str], size: int, tiles: Mapping[tuple[str, int, int], Floats]) -> None:
        self.names, self.shape, self.tiles = tuple(names), (size, size), tiles

    def tile(self, name: str, down: int, across: int) -> Floats:
        return self.tiles[name, down, across] if down <= across else self.tiles[name, across, down].T


def tile_samples(size: int) -> list[Indices]:
    """0 … size − 1, tile by tile."""
    return [np.arange(start, min(start + TILE, size)) for start in range(0, size, TILE)]
