"""The arrays inside a file, described before they are read."""

import math
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import fsspec
import numpy as np

from dakm.deferred import sp
from dakm.errors import InputError
from dakm.limits import check_limit

BROKEN_LINK = "a link to something that is gone"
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
    ids: np.ndarray | None = None
    """The names of the rows, if the array carries them itself."""
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    spare: bool = False
    """The variable is no matrix unless a selector asks for it."""

    @property
    def is_vector(self) -> bool:
        return self.kind != "cells" and math.prod(self.shape) == max(self.shape, default=0)

    def read_whole(self, origin: str) -> np.ndarray:
        check_limit("samples", max(self.shape, default=1), origin)
        check_whole(self.shape, origin)
        values = self.open()((slice(None),) * len(self.shape))
        return values.toarray() if sp.issparse(values) else np.asarray(values)


Variables = dict[str, Variable]
"""The contents of a file by name. The name of a file's one nameless array is empty."""


class Parts(dict[str, Any]):
    """The sheets of a workbook or the objects in an R file, by name. Each is read as a file of its own."""

    main: str | None = None
    """The part that is read if none is chosen."""


def kind_of(dtype: np.dtype) -> str:
    if dtype.kind in "biuf":
        return "numbers"
    if dtype.kind in "SUT":
        return "text"
    return "pickled objects, which dakm never loads" if dtype.hasobject else f"values of type {dtype}"


def check_whole(shape: tuple[int, ...], origin: object) -> None:
    """Refuse an array that is too large to be read in one piece, at 8 bytes an entry."""
    check_limit("bytes in one array that must be read whole", 8 * math.prod(shape), str(origin))


def check_packed(path: Path) -> None:
    """Refuse a file that a library reads whole, if it would unpack past the limit."""
    with path.open("rb") as file:
        compression = {b"\x1f\x8b": "gzip", b"BZ": "bz2", b"\xfd7": "xz"}.get(file.read(2))
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return check_whole((sum(member.file_size for member in archive.infolist()) // 8,), path)
    with path.open("rb") as file, fsspec.compression.compr[compression](file, mode="rb") as stream:
        while stream.read(2**24):
            check_whole((stream.tell() // 8,), path)


def check_written(is_written: bool, origin: str) -> None:
    if not is_written:
        raise InputError(f"{origin} has a shape but no data: it was created and never filled. Save it again.")


def unpacked(fetch: Fetch, attributes: Mapping[str, Any]) -> Fetch:
    """Undo the packing of the CF conventions, as netCDF and xarray write it. A fill value becomes NaN."""
    scale, offset = (
        np.ravel(attributes.get(name, plain))[0] for name, plain in (("scale_factor", 1), ("add_offset", 0))
    )
    marks = (np.ravel(attributes[name]) for name in ("_FillValue", "missing_value") if name in attributes)
    fills = [fill for mark in marks if mark.dtype.kind in "iuf" for fill in mark if fill == fill]
    is_unsigned = "true" in str(attributes.get("_Unsigned"))

    def decoded(index: tuple[Any, ...]) -> np.ndarray:
        stored = fetch(index)
        values = stored.astype(f"u{stored.itemsize}") if is_unsigned else stored
        return np.where(np.isin(stored, np.array(fills, stored.dtype)), np.nan, values * np.float64(scale) + offset)

    return decoded if fills or is_unsigned or (scale, offset) != (1, 0) else fetch


def scratch_file(scratch: Path) -> Any:
    scratch.mkdir(parents=True, exist_ok=True)
    return tempfile.NamedTemporaryFile(dir=scratch.resolve(), prefix="input-", delete=False)


def in_memory(array: Any, **traits: Any) -> Variable:
    """A NumPy or sparse array that has been read already."""
    if sp.issparse(array):
        if hasattr(array, "check_format"):  # SciPy's kernels trust the indices
            array.check_format(full_check=True)
        check_limit("samples", array.shape[0], "A sparse matrix")
        array = sp.csr_array(array)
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
