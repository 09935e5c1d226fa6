"""HDF5 files, which include MATLAB's version 7.3."""

from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from dakm.readers.variables import (
    Fetch,
    Variable,
    Variables,
    cell_array,
    check_whole,
    check_written,
    in_memory,
    kind_of,
    unusable,
)

MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")


def read_hdf5(path: Path, scratch: Path) -> Variables:
    variables: Variables = {}

    def visit(name: str, node: Any) -> None:
        # MATLAB keeps the contents of cells under #refs#, and a sparse matrix as a group of three arrays.
        is_internal = name.startswith("#") or "MATLAB_sparse" in node.parent.attrs
        if not is_internal and (isinstance(node, h5py.Dataset) or "MATLAB_sparse" in node.attrs):
            variables[name] = _variable(path, node)

    with h5py.File(path, "r") as file:
        file.visititems(visit)
    return variables


def _variable(path: Path, node: Any, in_cell: bool = False) -> Variable:
    origin = f"{path}:{node.name}"
    matlab_class = np.asarray(node.attrs.get("MATLAB_class", "")).astype(str).item()
    if "MATLAB_sparse" in node.attrs:
        return _matlab_sparse(node, origin)
    if not isinstance(node, h5py.Dataset) or node.shape is None or node.attrs.get("MATLAB_empty"):
        return in_memory(np.array([""])) if matlab_class == "char" else unusable("nothing")
    if matlab_class == "char":
        check_whole(node.shape, origin)
        return in_memory(np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in node[()].T]))
    if matlab_class == "cell" and not in_cell:
        check_whole(node.shape, origin)
        return cell_array([_variable(path, node.file[reference], True) for reference in node[()].flat])
    if matlab_class and not matlab_class.startswith(MATLAB_NUMBERS):
        return unusable(f"a MATLAB {matlab_class}")
    kind = "text" if h5py.check_string_dtype(node.dtype) else kind_of(node.dtype)
    is_written = node.is_virtual or node.id.get_storage_size() > 0
    opener = partial(_open, path.resolve(), node.name, bool(matlab_class), is_written, origin)
    return Variable(node.shape[::-1] if matlab_class else node.shape, kind, opener, matlab=bool(matlab_class))


def _open(path: Path, name: str, matlab: bool, is_written: bool, origin: str) -> Fetch:
    check_written(is_written, origin)

    def fetch(index: tuple[Any, ...]) -> np.ndarray:
        with h5py.File(path, "r") as file:
            # MATLAB writes by columns, so HDF5 sees its axes in reverse.
            return file[name][index[::-1]].T if matlab else file[name][index]

    return fetch


def _matlab_sparse(group: Any, origin: str) -> Variable:
    for part in group.values():
        check_whole(part.shape, origin)
    starts = group["jc"][()]
    values, rows = (group[part][()] if part in group else np.empty(0) for part in ("data", "ir"))
    shape = (int(group.attrs["MATLAB_sparse"]), len(starts) - 1)
    return in_memory(sparse.csc_array((values, rows.astype(np.int64), starts.astype(np.int64)), shape), matlab=True)
