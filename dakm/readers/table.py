"""Files of rows and columns, whatever their format."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from dakm.errors import InputError, listing
from dakm.limits import check_limit
from dakm.readers.categories import all_levels, column_levels, column_numbers
from dakm.readers.faults import reading
from dakm.readers.names import FIRST_COLUMN_ID, ID, ID_LIKE, NAMELESS
from dakm.readers.text import DATE, as_text, is_fraction, is_word
from dakm.readers.variables import Variable, scratch_file

HEAD_ROWS, PANEL_CELLS, FAULTS_SHOWN = 200, 2**22, 5
ENOUGH_ROWS = 10
"""In fewer rows than these, a column's values can all differ by chance."""
Panel = tuple[np.ndarray, list[pa.Array]]
"""Some rows: all columns as numbers, and the columns that are kept as written, whose numbers mean nothing."""


class Table(ABC):
    """A file with at least one row. It is read once, with its numbers copied to scratch. Columns count from 0."""

    names: tuple[str, ...] | None
    head: list[list[str]]
    """The first rows below the header."""
    n_added = 0

    def __init__(self, origin: str, scratch: Path) -> None:
        self.origin, self.scratch = origin, scratch
        self.index: tuple[int, ...] = ()
        """The columns that the format itself marks as the names of the rows."""
        self.claimed: set[int | str] = set()
        """The columns that serve as labels, targets, splits or sample groups, and so never as features."""
        self.as_written: set[int] = set()
        """Further columns that are not to be parsed as numbers."""
        self.id_columns: tuple[int, ...] = ()
        self.ids: np.ndarray | None = None
        self.is_transposed = False
        """The ids show that the samples run across. The id column then names the features."""
        self._kept: dict[int, pa.ChunkedArray] | None = None

    @abstractmethod
    def panels(self, kept: Sequence[int]) -> Iterator[Panel]:
        """All rows, a few at a time. A column that turns out to hold more than numbers is added to `as_written`."""

    def place(self, row: int) -> str:
        """Where a row stands, for a message."""
        return f"{self.origin}, row {row + 1}"

    @property
    def width(self) -> int:
        return len(self.head[0])

    @property
    def own_width(self) -> int:
        """The number of columns that a user sees, without an index that is stored apart."""
        return self.width - self.n_added

    @property
    def n_rows(self) -> int:
        self._load()
        return self._shape[0]

    def name(self, column: int) -> str:
        """A column's header, or its position as a user counts."""
        return (self.names and self.names[column]) or str(column + 1)

    def is_nameless(self, column: int) -> bool:
        """Whether a column holds the row names or row numbers that R and pandas write unasked."""
        is_first = column < self.width - 1 and not any((self.names or ())[:column])
        return bool(self.names and (is_first or column in self.index) and NAMELESS.fullmatch(self.names[column]))

    def named_ids(self, least_rows: int = ENOUGH_ROWS) -> list[int]:
        """The columns that are ids by their names, or as the index, with the surest first."""
        names = self.names or () if self.width > 1 else ()
        usual = [column for column, name in enumerate(names) if ID.fullmatch(name)]
        first = [0] if names and FIRST_COLUMN_ID.fullmatch(names[0]) and not self._has_fractions(0) else []
        alike = [c for c, name in enumerate(names) if ID_LIKE.fullmatch(name) and self.could_be_ids(c, least_rows)]
        is_corner = len(names) > 2 and all(name == row[0] for name, row in zip(names[1:], self.head, strict=False))
        return list(dict.fromkeys([*usual, *self.index, *first, *alike, *[0] * (is_corner or self.is_nameless(0))]))

    def data_columns(self) -> list[int]:
        """All but the columns that look like ids in the first rows."""
        worded = (
            c for c, cell in enumerate(self.head[0]) if is_word(cell) and not DATE.fullmatch(cell) and self.has_words(c)
        )
        ids = {*self.named_ids(), *(c for c in worded if self.could_be_ids(c, ENOUGH_ROWS if c else 1))}
        return [column for column in range(self.own_width) if column not in ids]

    def could_be_ids(self, column: int, least: int = 1) -> bool:
        """Whether the first rows, at `least` so many, hold names or whole numbers that nearly all differ."""
        differ = len({row[column] for row in self.head}) > 0.9 * len(self.head)
        return self.own_width > 1 and len(self.head) >= least and differ and not self._has_fractions(column)

    def has_words(self, column: int) -> bool:
        return 2 * sum(is_word(row[column]) for row in self.head) > len(self.head)

    def _has_fractions(self, column: int) -> bool:
        cells = [row[column] for row in self.head]
        return any(map(is_fraction, cells)) and not any(map(is_word, cells))

    def column(self, column: int) -> pd.Series:
        """A whole column, as written if it is kept so, or else as numbers."""
        kept = self._load().get(column)
        if kept is None:
            return pd.Series(np.concatenate([np.array(self._numbers()[rows, column]) for rows in self._spans()]))
        if pa.types.is_nested(kept.type):
            raise InputError(f"{self.origin}: the column {self.name(column)} holds {kept.type}. Leave it out.")
        is_text = pa.types.is_string(kept.type) or pa.types.is_large_string(kept.type)
        return kept.to_pandas(date_as_object=False, types_mapper=pd.ArrowDtype if is_text else None)

    def text(self, column: int) -> np.ndarray:
        return as_text(self.column(column))

    def matrix(self, columns: list[int], categorical: Container[str] = ()) -> Variable:
        """Columns as numbers, with codes for categories and NaN for empty cells."""
        categories, kept, faults = dict[int, tuple[str, ...]](), self._load(), dict[int, InputError]()
        for at, column in enumerate(columns):
            if column in kept:
                series, is_known = self.column(column), self.name(column).casefold() in categorical
                try:
                    levels = all_levels(series) if is_known else column_levels(self.name(column), series, self.place)
                except InputError as error:
                    faults[column] = error
                    continue
                values = column_numbers(series, levels)
                for rows in self._spans():
                    self._numbers("r+")[rows, column] = values[rows]
                categories |= {} if levels is None else {at: levels}
        if faults:
            raise self._refusal(faults, columns)
        picked, header = np.array(columns), self.names and tuple(self.names[column] for column in columns)

        def fetch(index: tuple) -> np.ndarray:
            return np.asarray(self._numbers()[index[0]]).take(picked[index[1]], axis=1)

        def fetch_across(index: tuple) -> np.ndarray:
            return np.asarray(self._numbers()[index[1]]).take(picked[index[0]], axis=1).T

        found = Variable((self.n_rows, len(columns)), "numbers", lambda: fetch, column_names=header, ids=self.ids)
        if not self.is_transposed:
            return replace(found, categories=categories)
        if categories:
            raise InputError(f"{self.origin} has a sample in each column, so it must hold only numbers. Transpose it.")
        features = tuple(self.text(self.id_columns[0]).tolist()) if self.id_columns else None
        return Variable(found.shape[::-1], "numbers", lambda: fetch_across, column_names=features, ids=np.array(header))

    def numbers(self, columns: list[int], what: str, gaps: bool) -> Variable:
        """Columns that must hold numbers, since they are `what`. Only with `gaps` may a cell be empty."""
        found = self.matrix(columns)
        for rows in self._spans():
            is_bad = np.isnan(piece := found.open()((rows, slice(None)))) & (not gaps)
            is_bad[:, list(found.categories)] |= ~np.isnan(piece[:, list(found.categories)])
            for row, at in np.argwhere(is_bad)[:1]:
                word = found.categories[at][int(piece[row, at])] if piece[row, at] >= 0 else None
                raise InputError(
                    f"{self.place(rows.start + row)}, column {self.name(columns[at])} "
                    f"{f'holds {word[:40]!r}' if word else 'is empty or NA'}; expected a number, as it is in {what}."
                )
        return found

    def _refusal(self, faults: dict[int, InputError], columns: list[int]) -> InputError:
        """It names the faults of several columns, and the selector that leaves all of those out."""
        lines = [str(error) for error in faults.values()][:FAULTS_SHOWN]
        others = np.array([column + 1 for column in columns if column not in faults])
        runs = np.split(others, np.flatnonzero(np.diff(others) != 1) + 1) if len(others) else []
        if selector := ",".join(f"{run[0]}..{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs):
            lines.append(
                f"To leave out {listing(map(self.name, faults))}, choose the other columns by position: "
                f"{self.origin}:{selector} (ids are named with --id-column)."
            )
        return InputError("\n".join(lines))

    def _load(self) -> dict[int, pa.ChunkedArray]:
        """Read the file, unless that is done. Returns the columns that are kept as written."""
        while self._kept is None:
            first = zip(*self.head[:5], strict=True)
            self.as_written |= {c for c, cells in enumerate(first) if any(map(is_word, cells))}
            self.as_written |= {*self.named_ids(1), *map(int, self.claimed)}
            kept, n_rows, pieces = sorted(self.as_written), 0, []
            with reading(self.origin), scratch_file(self.scratch) as stream:
                for numbers, written in self.panels(kept):
                    n_rows += len(numbers)
                    check_limit("samples", n_rows, self.origin)
                    stream.write(np.ascontiguousarray(numbers).data)
                    pieces.append(written)
            self._file, self._dtype, self._shape = stream.name, numbers.dtype, (n_rows, self.width)
            if len(kept) == len(self.as_written):
                self._kept = dict(zip(kept, map(pa.chunked_array, zip(*pieces, strict=True)), strict=True))
        return self._kept

    def _spans(self) -> list[slice]:
        step = max(1, PANEL_CELLS // self.width)
        return [slice(start, start + step) for start in range(0, self.n_rows, step)]

    def _numbers(self, mode: str = "r") -> np.ndarray:
        # A new map for each piece: the pages of a map count as the process's memory for as long as it lives.
        return np.memmap(self._file, self._dtype, mode, shape=self._shape)  # type: ignore[call-overload]


def as_panel(batch: pa.RecordBatch, kept: Sequence[int], dtype: pa.DataType) -> Panel:
    """Arrow's rows as a panel of `dtype`."""
    columns, nothing = batch.columns, pa.nulls(len(batch), dtype)
    written = [columns[column] for column in kept]
    for column in kept:
        columns[column] = nothing
    columns = [column if column.type == dtype else column.cast(dtype, safe=False) for column in columns]
    return pa.record_batch(columns, batch.schema.names).to_tensor(null_to_nan=True).to_numpy(), written
