"""Whether a column of a table of features holds numbers or categories, and its values as numbers."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from dakm.arrays import Floats, Indices
from dakm.errors import InputError
from dakm.readers.text import DATE, DOTTED_DATE, distinct, is_missing

# Numbers that are dressed up, such as <0.5, 12%, $1,200 and 01/02/2024, are faults to be named and not categories.
NUMBER_LIKE = re.compile(r"[<>$€£]? ?[-+]?[\d.,'/:\s]*\d\s?[%€]?")
FEW_LEVELS, FREE_TEXT_SHARE = 10, 0.8


def column_levels(name: str, series: pd.Series, place: Callable[[int], str] | None = None) -> tuple[str, ...] | None:
    """The sorted categories of a column, or None if it holds numbers or dates.

    A column of numbers with a stray word is refused, and so is free text. `place` says where a row stands in its file.
    """
    if series.dtype.kind in "iufmM":
        return None
    words, codes = _words(series)
    given = np.array([not is_missing(word) for word in words], dtype=bool)
    if not isinstance(series.dtype, pd.CategoricalDtype):
        is_stray = given & np.isnan(_numbers(words))
        if not is_stray.any():
            return None
        is_numeric = (given & ~is_stray) | [NUMBER_LIKE.fullmatch(word) is not None for word in words]
        if 2 * is_numeric[codes].sum() > given[codes].sum():
            row = int(is_stray[codes].argmax())
            raise InputError(
                f"{place(row) if place else f'Row {series.index[row]}'}, column {name} holds "
                f"{words[codes[row]][:40]!r}; expected a plain number, or a date such as 2024-01-31. "
                "Correct it, or leave the cell empty."
            )
    if given.sum() > max(FEW_LEVELS, FREE_TEXT_SHARE * given[codes].sum()):
        raise InputError(
            f"The column {name} holds free text or ids: {given.sum():,} different values, such as "
            f"{words[given.argmax()][:40]!r}; expected numbers or a few categories. Leave it out."
        )
    return all_levels(series)


def all_levels(series: pd.Series) -> tuple[str, ...]:
    """The sorted values of a column that is known to hold categories."""
    return tuple(sorted({word for word in _words(series)[0] if not is_missing(word)}))


def column_numbers(series: pd.Series, levels: Sequence[str] | None) -> Floats:
    """A column as float64: the position among `levels`, or the number, or seconds since 1970. Anything else is NaN."""
    if levels is None and series.dtype.kind in "mM":
        return _seconds(series)
    if levels is None and series.dtype.kind in "biuf":
        return series.to_numpy(np.float64, na_value=np.nan)
    words, codes = _words(series)
    code = {level: at for at, level in enumerate(levels or ())}
    return (_numbers(words) if levels is None else np.array([code.get(word, np.nan) for word in words], float))[codes]


def _words(series: pd.Series) -> tuple[list[str], Indices]:
    """R's TRUE is Python's True, so that files from both have the same levels."""
    words, codes = distinct(series)
    return [word.title() if word.lower() in ("true", "false") else word for word in words], codes


def _numbers(words: list[str]) -> Floats:
    text = pd.Series([word.replace("−", "-") for word in words], dtype=object)
    if any(map(DATE.fullmatch, words)):
        text = text.str.replace(DOTTED_DATE, r"\3-\2-\1", regex=True)
        return _seconds(pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce"))
    # Python's float rounds correctly, which pandas' own parser does not promise.
    return text.where(pd.to_numeric(text, errors="coerce").notna()).to_numpy(np.float64)


def _seconds(series: pd.Series) -> Floats:
    since = series if series.dtype.kind == "m" else pd.to_datetime(series, utc=True) - pd.Timestamp(0, tz="UTC")
    return since.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
