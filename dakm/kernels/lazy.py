"""`Kernels`: several kernels over the same samples, indexed like one array and read only when needed."""

import copy
import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from dakm import cancel
from dakm.arrays import Floats, Indices
from dakm.digest import digest
from dakm.errors import InputError
from dakm.kernels.checks import check_same_order, text_labels
from dakm.kernels.kinds import Kernel
from dakm.kernels.matrices import TILE, Arrays, Matrices, as_slice
from dakm.limits import check_limit

HOW = "Pass kernels as a list [K1, K2, ...] of matrices, or a dict of them by name."
# exp(−40) is still a normal float32 after being weighted and squared; smaller values would slow every later loop.
FARTHEST = np.float32(-40)


class Kernels:
    """Kernels as a lazy array of shape (rows, columns, n_kernels).

    `Kernels([K1, K2])` or `Kernels({"colour": K1, "shape": K2})` wraps arrays without copying them, and
    `Kernels.open(path)` a store. `kernels[np.ix_(rows, columns)]` selects samples and reads nothing. With
    `distance=True` the matrices are distances D, and the kernels exp(−D / mean D) with the mean over training rows.
    """

    ndim: ClassVar[int] = 3
    dtype: ClassVar[Any] = np.dtype(np.float32)
    ids: tuple[str, ...] | None = None  # of the matrices' columns, if they were DataFrames

    def __init__(self, kernels: Any, *, distance: bool = False) -> None:
        given, self.named = _by_name(kernels), isinstance(kernels, Mapping)
        arrays = _arrays(given)
        for axis in ("index", "columns"):
            check_same_order(given, axis)
        self.ids = next(filter(None, (text_labels(matrix, "columns") for matrix in given.values())), None)
        self.matrices: Matrices = Arrays(arrays)
        self.kernels = tuple(Kernel(name, name, 1.0 if distance else None) for name in arrays)
        self.rows, self.columns = map(np.arange, self.matrices.shape)

    @classmethod
    def over(cls, matrices: Matrices, kernels: Iterable[Kernel]) -> "Kernels":
        new = cls.__new__(cls)
        new.matrices, new.kernels, new.named = matrices, tuple(kernels), True
        new.rows, new.columns = map(np.arange, matrices.shape)
        return new

    @classmethod
    def open(cls, store: str | os.PathLike[str]) -> "Kernels":
        """The kernels of a store, by path or URL."""
        from dakm.storage.store import Store

        return Store(store).kernels()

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
        return self.matrices.identity, self.kernels, digest(self.rows, self.columns)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"Kernels({self.names}, shape={self.shape})"

    def __deepcopy__(self, memo: Any) -> "Kernels":
        # Nothing here is ever changed in place, and scikit-learn's clone must not copy matrices.
        return copy.copy(self)

    def __getitem__(self, key: Any) -> "Kernels":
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

    def replace(self, **attributes: Any) -> "Kernels":
        new = copy.copy(self)
        new.__dict__.update(attributes)
        return new

    def with_rates(self, mean: Callable[[str], float]) -> "Kernels":
        """Fix the rate of each distance kernel that has none, given the mean of each matrix."""
        return self.replace(
            kernels=tuple(
                Kernel(kernel.name, kernel.matrix, kernel.width, kernel.width / (mean(kernel.matrix) or 1))
                if kernel.width is not None and kernel.rate is None
                else kernel
                for kernel in self.kernels
            )
        )

    def panels(self, samples: Indices) -> list[slice]:
        """`samples`, which are sorted rows or columns, cut into runs that each lie within one tile."""
        tiles = (samples if self.matrices.tiled else np.arange(len(samples))) // TILE
        # A sample may be repeated, so a run can outgrow a tile.
        edges = [0, *(np.flatnonzero(np.diff(tiles)) + 1), len(samples)]
        return [
            slice(at, min(at + TILE, end)) for start, end in itertools.pairwise(edges) for at in range(start, end, TILE)
        ]

    def read(self, which: Iterable[int], rows: slice, columns: slice) -> Iterator[tuple[int, Floats]]:
        """One tile of each wanted kernel, with its number. A matrix that serves several is read once."""
        for name, users in itertools.groupby(sorted(which), lambda at: self.kernels[at].matrix):
            cancel.check()
            tile = self.matrices.read(name, self.rows[rows], self.columns[columns])
            for at in users:
                rate = self.kernels[at].rate
                if rate is None:
                    yield at, tile
                else:
                    exponent = tile * np.float32(-rate)
                    yield at, np.exp(np.maximum(exponent, FARTHEST, out=exponent), out=exponent)

    def resident(self, at: int) -> Floats | None:
        """Kernel `at` as one array, if the solver can use it where it lies."""
        whole = slice(0, self.matrices.shape[0])
        if self.kernels[at].from_distance or not all(
            isinstance(span := as_slice(samples), slice) and span == whole for samples in (self.rows, self.columns)
        ):
            return None
        return self.matrices.resident(self.kernels[at].matrix)

    def _column_mean(self, name: str) -> float:
        if self.columns.max(initial=0) >= self.matrices.shape[0]:
            raise InputError("These distances have no columns × columns block to take the mean distance from.")
        return float(self.matrices.read(name, self.columns, self.columns).mean(dtype=np.float64))


def _by_name(kernels: Any) -> dict[str, Any]:
    if isinstance(kernels, Mapping) and not sp.issparse(kernels):
        return {str(name): matrix for name, matrix in kernels.items()}
    return {f"kernel_{at}": matrix for at, matrix in enumerate(_unstack(kernels), 1)}


def _arrays(given: Mapping[str, Any]) -> dict[str, Any]:
    if not given:
        raise InputError(f"There are no kernels. {HOW}")
    check_limit("kernels", len(given), "X")
    arrays = {name: _matrix(name, matrix) for name, matrix in given.items()}
    first = next(iter(arrays))
    for name, array in arrays.items():
        if array.shape != arrays[first].shape:
            raise InputError(
                f"Kernel '{name}' has shape {array.shape}, but '{first}' has {arrays[first].shape}. "
                "All kernels must be over the same samples."
            )
    return arrays


def _unstack(kernels: Any) -> Sequence[Any]:
    if isinstance(kernels, list | tuple):
        # One matrix as nested lists has rows of numbers, where a list of kernels has matrices.
        first = kernels[0] if kernels else None
        is_row = isinstance(first, list | tuple) and first and np.isscalar(first[0])
        return [kernels] if is_row or getattr(first, "ndim", 0) == 1 else kernels
    if isinstance(kernels, str | os.PathLike):
        raise InputError(f"X is the path {str(kernels)!r}. Open a store with Kernels.open(path).")
    if getattr(kernels, "ndim", 2) == 3:
        return [kernels[:, :, at] for at in range(kernels.shape[2])]
    return [kernels]


def _matrix(name: str, matrix: Any) -> Any:
    try:
        array = sp.csr_array(matrix) if sp.issparse(matrix) else np.asanyarray(matrix)
        if isinstance(array, np.matrix | np.ma.MaskedArray):
            array = np.asarray(np.ma.filled(array.astype(float), np.nan))
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"Kernel '{name}' is not a rectangular matrix of numbers. {HOW}") from None
    if array.ndim != 2 or 0 in array.shape:
        raise InputError(f"Kernel '{name}' has shape {array.shape}, where (samples, samples) was expected. {HOW}")
    if array.dtype.kind not in "biuf":
        raise InputError(f"Kernel '{name}' holds {array.dtype} values, where real numbers were expected.")
    return array
