"""Writing CSV files in which users' text stays text."""

import csv
import os
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from dakm.storage.atomic import replacing

Columns = list[tuple[Any, np.ndarray]]
"""Each with its name."""
# A spreadsheet runs a cell that starts with = + - or @, and in many locales starts a new cell after a semicolon.
FORMULA = re.compile(r"(^|[;\t\r\n])(?=\s*[=+@-])(?![+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?:;|\Z))")


def as_text(cell: Any) -> Any:
    """Put an apostrophe before what would be a formula. Numbers such as -1 are left as they are."""
    return FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell


def write_csv(table: Any, path: str | os.PathLike[str]) -> None:
    """Write a DataFrame."""
    write_columns([[(name, column.to_numpy(object, na_value=None)) for name, column in table.items()]], path)


def write_columns(parts: Iterable[Columns], path: str | os.PathLike[str]) -> None:
    """Write a table whose runs of rows come one after the other. NaN and None are empty cells."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator=os.linesep)
        for at, columns in enumerate(parts):
            writer.writerows([[as_text(name) for name, _ in columns]] * (at == 0))
            writer.writerows(zip(*(_cells(values) for _, values in columns), strict=True))


def _cells(values: np.ndarray) -> Iterable[Any]:
    if values.dtype.kind == "f":
        return np.where(np.isnan(values), None, values).tolist()  # type: ignore[call-overload]
    return values.tolist() if values.dtype.kind in "biu" else map(as_text, values.tolist())
