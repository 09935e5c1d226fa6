"""Writing CSV files in which users' text stays text."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

from dakm.errors import InputError
from dakm.storage.atomic import replacing

# A spreadsheet runs a cell that starts with = + - or @, and in many locales starts a new cell after a semicolon.
FORMULA = re.compile(r"(^|[;\t\r\n])(?=\s*[=+@-])(?![+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?:;|\Z))")


def as_text(cell: Any) -> Any:
    """Put an apostrophe before what would be a formula. Numbers such as -1 are left as they are."""
    return FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell


def refuse_other_table(path: Path, column: str) -> None:
    """A mistyped command must not put a table in the place of someone's data: only its like, with `column`."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if column.encode() not in file.readline(2**16).strip().split(b","):
                raise InputError(
                    f"{path} exists and has no column '{column}', so it is left alone. Choose another name."
                )


def write_csv(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    safe = table.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(as_text))
    with replacing(path) as partial:
        safe.rename(columns=as_text).to_csv(partial, index=False)
