"""Zarr arrays and groups."""

import base64
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from dakm.errors import InputError
from dakm.readers.variables import Fetch, Variable, Variables, check_written, kind_of, unpacked


def read_zarr(path: Path, scratch: Path) -> Variables:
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
    # zarr writes no chunk that is all fill value, as a mask or a vector of zeros may well be.
    check_written(array.nchunks_initialized > 0 or array.ndim < 2 or array.dtype == bool, origin)
    attributes = dict(array.attrs)
    # xarray keeps _FillValue in the array's own fill value in format 2, and a float as base64 in format 3.
    if "_ARRAY_DIMENSIONS" in attributes:
        attributes.setdefault("_FillValue", array.fill_value)
    elif isinstance(attributes.get("_FillValue"), str) and array.dtype.kind == "f":
        attributes["_FillValue"] = np.frombuffer(base64.b64decode(attributes["_FillValue"]), "<f8")
    return unpacked(array.get_orthogonal_selection, attributes)
