"""Zarr arrays and groups."""

from functools import partial
from pathlib import Path
from typing import Any

import zarr

from dakm.errors import InputError
from dakm.readers.variables import Fetch, Variable, Variables, check_written, kind_of


def read_zarr(path: Path, scratch: Path) -> Variables:
    if not any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup")):
        raise InputError(f"{path} is not a zarr array or group. If it is a folder of files, name them: {path}/*")
    root = zarr.open(path.resolve(), mode="r")
    nodes = {"": root} if isinstance(root, zarr.Array) else dict(root.members(max_depth=None))
    return {
        name: Variable(node.shape, kind_of(node.dtype), partial(_open, node, f"{path}:{name}".rstrip(":")))
        for name, node in sorted(nodes.items())
        if isinstance(node, zarr.Array)
    }


def _open(array: Any, origin: str) -> Fetch:
    if "pickle" in repr((array.filters, array.serializer, array.compressors)).lower():
        raise InputError(f"{origin} is stored with the pickle codec, which dakm never loads. Save it as plain numbers.")
    check_written(array.nchunks_initialized > 0, origin)
    return array.get_orthogonal_selection
