"""Labels, targets, splits and sample groups as columns, whatever file they come from."""

from collections.abc import Callable, Container
from dataclasses import dataclass

import numpy as np

from dakm.arrays import Mask
from dakm.limits import check_limit
from dakm.readers.categories import column_numbers
from dakm.readers.faults import reading
from dakm.readers.names import LABEL, says
from dakm.readers.samples import Samples
from dakm.readers.sources import Source
from dakm.readers.table import Table
from dakm.readers.text import MISSING, as_text, distinct, plain

YES, NO, MINUS = ("1", "true", "yes"), ("0", "false", "no"), ("-1",)


@dataclass(frozen=True)
class Column:
    name: str | None
    """The header or the variable's name."""
    origin: str
    values: np.ndarray
    """Text, or float64 for a target."""
    ids: np.ndarray | None
    source: Source

    def joined(self, samples: Samples, *, partial: bool = True) -> np.ndarray:
        """The values in the samples' order, empty for a sample that the file leaves out."""
        rows = samples.rows_in(self.origin, len(self.values), self.ids, partial=partial)
        return np.where(rows >= 0, self.values[rows], np.nan if self.values.dtype.kind == "f" else "")


@dataclass(frozen=True)
class Choice:
    """Some columns or variables of a source."""

    source: Source
    keys: list
    may_be_lists: bool
    """The file may list some of the samples, as a split does, and so says nothing about their number."""


def choose(source: Source, default: Callable[[Source], list], *, may_be_lists: bool = False) -> Choice:
    """What the selector picks, or else `default`. It is claimed, and so kept out of the features."""
    with reading(source.path):
        keys = source.selected() if source.selector else default(source)
    if isinstance(source.contents, Table) and len(keys) > 1:
        free = set(source.contents.data_columns())
        keys = [key for key in keys if key in free]
    source.claimed.update(keys)
    return Choice(source, keys, may_be_lists)


def candidates(source: Source) -> dict:
    """The names of the columns or variables that could hold one value per sample, by key."""
    if isinstance(source.contents, Table):
        return {column: source.contents.name(column) for column in source.contents.data_columns()}
    return {name: name for name, variable in source.contents.items() if variable.is_vector}


def read_columns(choice: Choice, samples: Samples, *, continuous: bool = False) -> list[Column]:
    source = choice.source
    check_limit("classes", len(choice.keys), str(source.path))
    with reading(source.path):
        if isinstance(source.contents, Table):
            return _from_table(source, source.contents, choice.keys, continuous)
        return [column for key in choice.keys for column in _from_variable(source, key, samples, continuous)]


def is_among(values: np.ndarray, words: Container[str]) -> Mask:
    """Which values are among `words`, in any letter case and any spelling of a whole number."""
    found, codes = distinct(values)
    return np.array([plain(value).lower() in words for value in found], dtype=bool)[codes]


def is_given(values: np.ndarray) -> Mask:
    return ~is_among(values, MISSING)


def _from_table(source: Source, table: Table, keys: list[int], continuous: bool) -> list[Column]:
    columns = []
    for key in keys:
        values = table.text(key) if not continuous else _targets(table, key)
        origin = source.origin(key if table.own_width > 1 else "")
        columns.append(Column(table.names[key] if table.names else None, origin, values, table.ids, source))
    return columns


def _targets(table: Table, key: int) -> np.ndarray:
    table.numbers([key], f"the targets (choose those as {table.origin}:COLUMN)", gaps=True)
    return column_numbers(table.column(key), None)


def _from_variable(source: Source, key: str, samples: Samples, continuous: bool) -> list[Column]:
    assert not isinstance(source.contents, Table)
    variable, origin = source.contents[key], source.origin(key)
    kinds = ("numbers",) if continuous else ("numbers", "text")
    if variable.kind not in kinds or not (variable.is_vector or len(variable.shape) == 2):
        where = repr(key) if key else "its array"
        raise source.unclear(f"does not hold a vector or table of {' or '.join(kinds)} in {where}")
    check_limit("classes", 1 if variable.is_vector else min(variable.shape), origin)
    values = variable.read_whole(origin)
    values = values.astype(np.float64) if continuous else as_text(values.ravel()).reshape(values.shape)
    if variable.is_vector and not variable.column_names:
        is_list = values.size != samples.count and not says(LABEL, key)  # of a split's indices, which have no ids
        ids = None if is_list and variable.ids is None else source.ids_beside(key, values.size)
        return [Column(key or None, origin, values.ravel(), ids, source)]
    if len(values) != samples.count == values.shape[1]:
        values = values.T
    ids = source.ids_beside(key, len(values))
    names = variable.column_names or [f"{key or source.stem}_{i + 1}" for i in range(values.shape[1])]
    return [Column(name, origin, column, ids, source) for name, column in zip(names, values.T, strict=True)]
