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
    from rdata import conversion, parser

    class Converter(conversion.SimpleConverter):
        """The library drops the names of factors and of vectors of text, and those are the ids."""

        def _convert_next(self, data: Any) -> Any:
            value = super()._convert_next(data)
            if isinstance(value, np.ndarray | pd.Categorical) and data.attributes:
                names = conversion.convert_attrs(data, self._convert_next).get("names")
                return value if names is None else pd.Series(value, names)
            return value

    classes = {
        **conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: np.asarray(days, float) * 86400,
        "dist": lambda half, own: from_condensed(in_memory(np.asarray(half)), str(path), own.get("Labels")),
        "dgCMatrix": _sparse_matrix,
    }
    check_packed(path)
    with warnings.catch_warnings(action="ignore"):  # about classes that it reads as what they are made of
        found = Converter(classes, default_encoding="utf-8").convert(parser.parse_file(path).object)
    return Parts({name: _contents(value, f"{path}:{name}".rstrip(":"), scratch) for name, value in _leaves(found, "")})


def _sparse_matrix(slots: Any, attributes: Any) -> Variable:
    rows, columns = slots.Dimnames
    matrix = sparse.csc_array((slots.x, slots.i, slots.p), tuple(slots.Dim))
    return in_memory(matrix, ids=rows, column_names=None if columns is None else tuple(columns.tolist()))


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
