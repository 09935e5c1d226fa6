"""R's .rds and .RData files. They are parsed, and nothing in them is evaluated."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dakm.readers.frames import from_frame
from dakm.readers.table import Table
from dakm.readers.triangles import from_condensed
from dakm.readers.variables import Parts, Variable, Variables, check_packed, in_memory, unusable


def read_r(path: Path, scratch: Path) -> Parts:
    import rdata

    def distances(values: Any, attributes: Any) -> Variable:
        return from_condensed(in_memory(np.asarray(values)), str(path), attributes.get("Labels"))

    def sparse_matrix(slots: Any, attributes: Any) -> Variable:
        rows, columns = slots.Dimnames
        matrix = sparse.csc_array((slots.x, slots.i, slots.p), tuple(slots.Dim))
        return in_memory(matrix, ids=rows, column_names=None if columns is None else tuple(columns.tolist()))

    check_packed(path)
    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "dist": distances, "dgCMatrix": sparse_matrix}
    with warnings.catch_warnings(action="ignore"):  # about classes that it reads as what they are made of
        found = rdata.read_rds(path, constructor_dict=classes, default_encoding="utf-8")
    return Parts({name: _contents(value, f"{path}:{name}".rstrip(":"), scratch) for name, value in _leaves(found, "")})


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict | list):
        yield name, value
        return
    for key, member in value.items() if isinstance(value, dict) else enumerate(value, 1):
        yield from _leaves(member, f"{name}/{key}".lstrip("/"))


def _contents(value: Any, origin: str, scratch: Path) -> Table | Variables:
    if hasattr(value, "to_pandas") and value.ndim <= 2:  # a vector or a matrix with names
        value = value.to_pandas()
    if isinstance(value, pd.DataFrame | pd.Series | pd.Categorical):
        return from_frame(pd.DataFrame(value).rename_axis(None), origin, scratch)
    if hasattr(value, "dtype"):
        return {"": in_memory(np.ma.filled(value.astype(float), np.nan) if np.ma.isMA(value) else np.asarray(value))}
    return {"": value if isinstance(value, Variable) else unusable("an R object that is no table, matrix or vector")}
