"""Several kernels over the same samples, indexed like one array and read only when needed."""

import copy
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from dakm import cancel
from dakm.arrays import Floats, Indices
from dakm.compiled.decay import decayed
from dakm.digest import digest
from dakm.errors import InputError
from dakm.kernels.sources import TILE, KernelSource, as_slice
from dakm.row_sources import Source


@dataclass(frozen=True)
class Kernel:
    """One kernel: a source's matrix as it is, or exp(−rate · D) of a matrix of distances."""

    name: str
    matrix: str
    width: float | None = None  # for distances: rate = width / mean D
    rate: float | None = None  # given as gamma, or set in training
    root: bool = False  # exp(−rate · √D)

    @property
    def from_distance(self) -> bool:
        return self.width is not None


Read = Callable[[str], Floats]
"""Gives one tile of the matrix of that name."""


class Plain:
    """How some kernels come from their matrices. A matrix that serves several is read once."""

    def __init__(self, kernels: Sequence[Kernel], which: Iterable[int]) -> None:
        self.matrices: dict[str, list[tuple[int, Kernel]]] = {}
        for at in sorted(which):
            self.matrices.setdefault(kernels[at].matrix, []).append((at, kernels[at]))

    def tiles(self, read: Read) -> Iterator[tuple[int, Floats]]:
        """One of each kernel, with its number."""
        for name, users in self.matrices.items():
            cancel.check()
            tile = read(name)
            for at, kernel in users:
                yield at, tile if kernel.rate is None else decayed(tile, kernel.rate, kernel.root)


class KernelArray:
    """Some rows and columns of kernels that a source serves, as a lazy array of shape (rows, columns, kernels)."""

    ndim: ClassVar[int] = 3
    dtype: ClassVar[Any] = np.dtype(np.float32)
    named = True  # False if the user gave the kernels no names
    column_ids: Any = None  # of the source's columns, if they have any
    views: Any = None  # the rows' features by view, if all of its kernels are computed from them

    def __init__(self, source: KernelSource, kernels: Iterable[Kernel]) -> None:
        self.source, self.kernels = source, tuple(kernels)
        self.rows, self.columns = map(np.arange, source.shape)

    @property
    def matrices(self) -> list[str]:
        """The names of the source's matrices that the kernels come from."""
        return list(dict.fromkeys(kernel.matrix for kernel in self.kernels))

    @property
    def names(self) -> list[str]:
        return [kernel.name for kernel in self.kernels]

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.rows), len(self.columns), len(self.kernels)

    @property
    def entries(self) -> int:
        return math.prod(self.shape)

    @property
    def identity(self) -> tuple[Any, ...]:
        """Equal for equal kernels, within one job."""
        return self.source.identity, self.kernels, digest(self.rows, self.columns)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"Kernels({self.names}, shape={self.shape})"

    def __deepcopy__(self, memo: Any) -> Self:
        # Nothing here is ever changed in place, and scikit-learn's clone must not copy matrices.
        return copy.copy(self)

    def __getitem__(self, key: Any) -> Self:
        given, parts = key if isinstance(key, tuple) else (key,), list[Any]()
        for part in given:
            parts += [slice(None)] * (4 - len(given)) if part is Ellipsis else [part]
        if len(parts) > 3:
            raise IndexError("Kernels has three axes: rows, columns and kernels.")
        rows, columns, kernels = parts + [slice(None)] * (3 - len(parts))
        if np.ndim(rows) == np.ndim(columns) == 1:
            raise IndexError("Select rows and columns together with kernels[np.ix_(rows, columns)].")
        if (names := np.asarray(kernels)).dtype.kind == "U":
            if unknown := [name for name in names.ravel().tolist() if name not in self.names]:
                raise InputError(f"There is no kernel '{unknown[0]}'. The kernels are {self.names}.")
            kernels = [self.names.index(name) for name in names.ravel()]
        chosen = [self.kernels[at] for at in np.arange(len(self.kernels))[kernels].ravel()]
        if not chosen or len(set(chosen)) < len(chosen):
            raise IndexError("Select at least one kernel, and none twice.")
        return self.replace(rows=self.rows[rows].ravel(), columns=self.columns[columns].ravel(), kernels=tuple(chosen))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        """Everything, in memory. Distances without a rate yet use their mean over columns × columns."""
        kernels = self.with_rates(self._column_mean)
        out = np.empty(self.shape, dtype or np.float32)
        for at, tile in kernels.read(range(len(self.kernels)), slice(None), slice(None)):
            out[:, :, at] = tile
        return out

    def replace(self, **attributes: Any) -> Self:
        new = copy.copy(self)
        new.__dict__.update(attributes)
        return new

    def square(self, rows: Indices) -> Self:
        """These rows, against the same columns."""
        return self.replace(rows=self.rows[rows], columns=self.columns[rows])

    def whole(self, at: int) -> Floats:
        """Kernel `at`, read at once."""
        return next(self.read([at], slice(None), slice(None)))[1]

    def with_rates(self, mean: Callable[[str], float]) -> Self:
        """Fix the rate of each distance kernel that has none, given the mean of each matrix."""
        return self.replace(
            kernels=tuple(
                replace(kernel, rate=kernel.width / (mean(kernel.matrix) or 1))
                if kernel.width is not None and kernel.rate is None
                else kernel
                for kernel in self.kernels
            )
        )

    def panels(self, samples: Indices) -> list[slice]:
        """`samples`, which are sorted rows or columns, cut into runs that each lie within one tile."""
        tiles = (samples if self.source.tiled else np.arange(len(samples))) // TILE
        # A sample may be repeated, so a run can outgrow a tile.
        edges = [0, *(np.flatnonzero(np.diff(tiles)) + 1), len(samples)]
        return [
            slice(at, min(at + TILE, end)) for start, end in itertools.pairwise(edges) for at in range(start, end, TILE)
        ]

    def read(self, which: Iterable[int], rows: slice, columns: slice) -> Iterator[tuple[int, Floats]]:
        """One tile of each wanted kernel, with its number."""
        return Plain(self.kernels, which).tiles(self.reader(rows, columns))

    def reader(self, rows: slice, columns: slice) -> Read:
        down, across = self.rows[rows], self.columns[columns]
        return lambda name: self.source.read(name, down, across)

    def resident(self, at: int) -> Source | None:
        """Kernel `at`, if the solver can use it where it lies."""
        whole = slice(0, self.source.shape[0])
        if self.kernels[at].root or not all(
            isinstance(span := as_slice(samples), slice) and span == whole for samples in (self.rows, self.columns)
        ):
            return None
        return self.source.resident(self.kernels[at].matrix, self.kernels[at].rate)

    def _column_mean(self, name: str) -> float:
        if self.columns.max(initial=0) >= self.source.shape[0]:
            raise InputError("These distances have no columns × columns part to take the mean distance from.")
        return float(self.source.read(name, self.columns, self.columns).mean(dtype=np.float64))
