"""The arrays inside a file, described before they are read."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from dakm.errors import InputError
from dakm.limits import check_limit

Fetch = Callable[[tuple[Any, ...]], Any]
"""Reads the piece at an index with one entry per axis: integers, slices and at most one array of increasing indices."""


@dataclass(frozen=True)
class Variable:
    """One array of a file, or a MATLAB cell array of them."""

    shape: tuple[int, ...]
    kind: str
    """One of "numbers", "text" and "cells", or words for something that dakm cannot use."""
    open: Callable[[], Fetch]
    """Prepares the array for reading, which may unpack it."""
    cells: tuple["Variable", ...] = ()
    column_names: tuple[str, ...] | None = None
    matlab: bool = False
    """MATLAB's habits hold: indices count from 1, and a stack runs along the last axis."""
    open_ended: bool = False
    own_columns: np.ndarray | None = None
    """For each row of a training kernel, its own column, if the file says."""

    @property
    def is_vector(self) -> bool:
        return self.kind != "cells" and math.prod(self.shape) == max(self.shape, default=0)

    def read_whole(self, origin: str) -> np.ndarray:
        check_limit("samples", max(self.shape, default=1), origin)
        check_whole(self.shape, origin)
        values = self.open()((slice(None),) * len(self.shape))
        return values.toarray() if sparse.issparse(values) else np.asarray(values)


Variables = dict[str, Variable]
"""The contents of a file by name. The name of a file's one nameless array is empty."""


def kind_of(dtype: np.dtype) -> str:
    if dtype.kind in "biuf":
        return "numbers"
    if dtype.kind in "SUT":
        return "text"
    return "pickled objects, which dakm never loads" if dtype.hasobject else f"values of type {dtype}"


def check_whole(shape: tuple[int, ...], origin: object) -> None:
    """Refuse an array that is too large to be read in one piece, at 8 bytes an entry."""
    check_limit("bytes in one array that must be read whole", 8 * math.prod(shape), str(origin))


def check_written(is_written: bool, origin: str) -> None:
    if not is_written:
        raise InputError(f"{origin} has a shape but no data: it was created and never filled. Save it again.")


def in_memory(array: Any, **traits: Any) -> Variable:
    """A NumPy or sparse array that has been read already."""
    if sparse.issparse(array):
        if hasattr(array, "check_format"):  # SciPy's kernels trust the indices
            array.check_format(full_check=True)
        check_limit("samples", array.shape[0], "A sparse matrix")
        array = sparse.csr_array(array)
    return Variable(array.shape, kind_of(array.dtype), lambda: lambda index: array[index].copy(), **traits)


def unusable(kind: str) -> Variable:
    """A placeholder, so that messages can list what was found."""
    return Variable((), kind, lambda: np.empty(()).__getitem__)


def cell_array(cells: list[Variable]) -> Variable:
    """A MATLAB cell array: a vector if each cell holds one string or number, else a list of matrices."""
    if cells and all(cell.kind in ("text", "numbers") and math.prod(cell.shape) <= 1 for cell in cells):
        values = [cell.read_whole("A cell") for cell in cells]
        return in_memory(np.array([value.item() if value.size else "" for value in values]), matlab=True)
    return Variable((len(cells),), "cells", unusable("cells").open, tuple(cells), matlab=True)
