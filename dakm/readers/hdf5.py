"""HDF5 files, which include netCDF 4 and MATLAB's version 7.3."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from dakm.errors import InputError
from dakm.readers.variables import (
    BROKEN_LINK,
    Fetch,
    Variable,
    Variables,
    cell_array,
    check_whole,
    check_written,
    in_memory,
    kind_of,
    unpacked,
    unusable,
)

MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")


def read_hdf5(path: Path, scratch: Path) -> Variables:
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not an HDF5 file. If it is netCDF 3 or HDF4, save it as netCDF 4 or HDF5.")
    variables, seen = {}, set()
    with h5py.File(path, "r") as file:
        for name, node in _arrays(file, "", []):
            # A second name for an array does not make a second kernel.
            variables[name] = replace(_variable(path, name, node), spare=node is not None and node in seen)
            seen.add(node)
    return variables


def _arrays(group: Any, prefix: str, above: list) -> Iterator[tuple[str, Any]]:
    """The arrays below a group, with links followed. A link that leads nowhere gives None."""
    for key in sorted(group, key=lambda key: (isinstance(group.get(key, getlink=True), h5py.SoftLink), key)):
        node = group.get(key)
        # MATLAB keeps the contents of cells under #refs#, and netCDF an empty array for each dimension.
        if key.startswith("#") or (node is not None and "not a netCDF variable" in str(node.attrs.get("NAME"))):
            continue
        if not isinstance(node, h5py.Group) or "MATLAB_sparse" in node.attrs:
            yield prefix + key, node
        elif node not in (*above, group):
            yield from _arrays(node, f"{prefix}{key}/", [*above, group])


def _variable(path: Path, name: str, node: Any, in_cell: bool = False) -> Variable:
    if node is None:
        return unusable(BROKEN_LINK)
    origin, matlab_class = f"{path}:{name}", np.asarray(node.attrs.get("MATLAB_class", "")).astype(str).item()
    if "MATLAB_sparse" in node.attrs:
        return _matlab_sparse(node, origin)
    if not isinstance(node, h5py.Dataset) or node.shape is None or node.attrs.get("MATLAB_empty"):
        return in_memory(np.array([""])) if matlab_class == "char" else unusable("nothing")
    if matlab_class == "char":
        check_whole(node.shape, origin)
        return in_memory(np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in node[()].T]))
    if matlab_class == "cell" and not in_cell:
        check_whole(node.shape, origin)
        cells = (node.file[reference] for reference in node[()].flat)
        return cell_array([_variable(path, cell.name, cell, True) for cell in cells])
    if matlab_class and not matlab_class.startswith(MATLAB_NUMBERS):
        return unusable(f"a MATLAB {matlab_class}")
    kind = "text" if h5py.check_string_dtype(node.dtype) else kind_of(node.dtype)
    opener = partial(_open, path.resolve(), name, bool(matlab_class), origin)
    return Variable(node.shape[::-1] if matlab_class else node.shape, kind, opener, matlab=bool(matlab_class))


def _open(path: Path, name: str, matlab: bool, origin: str) -> Fetch:
    def fetch(index: tuple[Any, ...]) -> np.ndarray:
        with h5py.File(path, "r") as file:
            # MATLAB writes by columns, so HDF5 sees its axes in reverse.
            return file[name][index[::-1]].T if matlab else file[name][index]

    with h5py.File(path, "r") as file:
        _check_stored(file[name], origin)
        return unpacked(fetch, file[name].attrs)


def _check_stored(node: Any, origin: str) -> None:
    """Where the data of a virtual or external dataset is missing, HDF5 makes up values and says nothing."""
    own = Path(node.file.filename)
    gone = InputError(f"{origin} keeps its data in other files, and some of it is gone. Put them back beside it.")
    if node.is_virtual:
        if sum(source.vspace.get_select_npoints() for source in node.virtual_sources()) < node.size:
            raise gone
        for source in node.virtual_sources():
            places = [own] if source.file_name == "." else [own.parent / source.file_name, Path(source.file_name)]
            if not (found := next(filter(Path.is_file, places), None)):
                raise gone
            with h5py.File(found, "r") as file:
                if (inner := file.get(source.dset_name)) is None:
                    raise gone
                _check_stored(inner, origin)
    elif node.external:
        held = (min(size, Path(file).stat().st_size - at) for file, at, size in node.external if Path(file).is_file())
        if sum(held) < node.nbytes:
            raise gone
    else:
        check_written(node.id.get_storage_size() > 0, origin)


def _matlab_sparse(group: Any, origin: str) -> Variable:
    for part in group.values():
        check_whole(part.shape, origin)
    starts = group["jc"][()]
    values, rows = (group[part][()] if part in group else np.empty(0) for part in ("data", "ir"))
    shape = (int(group.attrs["MATLAB_sparse"]), len(starts) - 1)
    return in_memory(sparse.csc_array((values, rows.astype(np.int64), starts.astype(np.int64)), shape), matlab=True)
