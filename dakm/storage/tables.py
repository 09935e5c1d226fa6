"""Writing CSV files in which users' text stays text."""

import os
import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from dakm.storage.atomic import replacing

# A spreadsheet runs a cell that starts with = + - or @, and in many locales starts a new cell after a semicolon.
FORMULA = re.compile(r"(^|[;\t\r\n])(?=\s*[=+@-])(?![+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?:;|\Z))")


def as_text(cell: Any) -> Any:
    """Put an apostrophe before what would be a formula. Numbers such as -1 are left as they are."""
    return FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell


def write_csv(table: pd.DataFrame | Iterable[pd.DataFrame], path: str | os.PathLike[str]) -> None:
    """Write a table, or its parts as they come."""
    with replacing(path) as partial:
        for at, part in enumerate([table] if isinstance(table, pd.DataFrame) else table):
            safe = part.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(as_text))
            safe.rename(columns=as_text).to_csv(partial, index=False, header=not at, mode="a" if at else "w")
