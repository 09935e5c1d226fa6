"""Labels, splits and sample groups as columns of text, whatever file they come from."""

from collections.abc import Callable, Container
from dataclasses import dataclass

import numpy as np

from dakm.arrays import Mask
from dakm.limits import check_limit
from dakm.readers.faults import reading
from dakm.readers.names import LABEL, says
from dakm.readers.samples import Samples, as_text, table_ids, variable_ids
from dakm.readers.sources import Source
from dakm.readers.table import Table
from dakm.readers.text import MISSING, plain

YES, NO, MINUS = ("1", "true", "yes"), ("0", "false", "no"), ("-1",)


@dataclass(frozen=True)
class Column:
    name: str | None
    """The header or the variable's name."""
    origin: str
    values: np.ndarray
    ids: np.ndarray | None
    source: Source
    doubtful: bool = False
    """The first value could be a header; only the number of samples says that it is not."""

    def joined(self, samples: Samples, *, partial: bool = True) -> np.ndarray:
        """The values in the samples' order, empty for a sample that the file leaves out."""
        rows = samples.rows_in(self.origin, len(self.values), self.ids, partial=partial)
        return np.where(rows >= 0, self.values[rows], "")


@dataclass(frozen=True)
class Choice:
    """Some columns or variables of a source."""

    source: Source
    keys: list


def choose(source: Source, default: Callable[[Source], list]) -> Choice:
    """What the selector picks, or else `default`. It is claimed, and so kept out of the features."""
    with reading(source.path):
        keys = source.selected() if source.selector else default(source)
    if isinstance(source.contents, Table) and len(keys) > 1:
        keys = [key for key in keys if key in source.contents.data_columns]
    source.claimed.update(keys)
    return Choice(source, keys)


def candidates(source: Source) -> dict:
    """The names of the columns or variables that could hold one value per sample, by key."""
    if isinstance(source.contents, Table):
        return {column: source.contents.name(column) for column in source.contents.data_columns}
    return {name: name for name, variable in source.contents.items() if variable.is_vector}


def read_columns(choice: Choice, samples: Samples) -> list[Column]:
    source = choice.source
    check_limit("classes", len(choice.keys), str(source.path))
    with reading(source.path):
        if isinstance(source.contents, Table):
            return _from_table(source, source.contents, choice.keys, samples)
        return [column for key in choice.keys for column in _from_variable(source, key, samples)]


def is_among(values: np.ndarray, words: Container[str]) -> Mask:
    """Which values are among `words`, in any letter case and any spelling of a whole number."""
    distinct, codes = np.unique(values, return_inverse=True)
    return np.array([plain(value).lower() in words for value in distinct.tolist()], dtype=bool)[codes]


def is_given(values: np.ndarray) -> Mask:
    return ~is_among(values, MISSING)


def _from_table(source: Source, table: Table, keys: list[int], samples: Samples) -> list[Column]:
    cells, doubtful = table.cells(keys), False
    if other := table.without_header:
        starts_with_id = samples.ids is not None and other.head[0][0] in samples.ids
        if starts_with_id or (len(cells) + 1 == samples.count and (other.id_column is None or samples.ids is None)):
            table, cells, doubtful = other, other.cells(keys), not starts_with_id
    ids = table_ids(source, table)
    return [
        Column(
            table.names[key] if table.names else None,
            source.origin(key) if table.width > 1 and table is source.contents else str(source.path),
            as_text(values),
            ids,
            source,
            doubtful,
        )
        for key, values in zip(keys, cells.T, strict=True)
    ]


def _from_variable(source: Source, key: str, samples: Samples) -> list[Column]:
    assert not isinstance(source.contents, Table)
    variable, origin = source.contents[key], source.origin(key)
    if variable.kind not in ("numbers", "text") or not (variable.is_vector or len(variable.shape) == 2):
        raise source.unclear(
            f"does not hold a vector or table of numbers or text in {repr(key) if key else 'its array'}"
        )
    check_limit("classes", 1 if variable.is_vector else min(variable.shape), origin)
    values = as_text(variable.read_whole(origin))
    if variable.is_vector:
        is_list = values.size != samples.count and not says(LABEL, key)  # of a split's indices, which have no ids
        ids = None if is_list else variable_ids(source, key, values.size)
        return [Column(key or None, origin, values.ravel(), ids, source)]
    if len(values) != samples.count == values.shape[1]:
        values = values.T
    ids = variable_ids(source, key, len(values))
    names = variable.column_names or [f"{key or source.path.stem}_{i + 1}" for i in range(values.shape[1])]
    return [Column(name, origin, column, ids, source) for name, column in zip(names, values.T, strict=True)]
