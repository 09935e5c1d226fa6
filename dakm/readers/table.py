"""Files of rows and columns, and where their sample ids are."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from dakm.readers.names import FIRST_COLUMN_ID, ID
from dakm.readers.text import is_word

PANEL_CELLS = 2**18


class Table(ABC):
    """A file with at least one row. Columns count from 0."""

    path: Path
    names: tuple[str, ...] | None
    head: list[list[str]]
    """The first rows below the header."""
    without_header: "Table | None" = None
    """The other reading of the file, when its first line could be a header or a sample."""

    @abstractmethod
    def cells(self, columns: Sequence[int]) -> np.ndarray:
        """(rows, columns) of text."""

    @abstractmethod
    def panels(self, columns: Sequence[int]) -> Iterator[np.ndarray]:
        """Numbers, a few rows at a time."""

    @property
    def width(self) -> int:
        return len(self.head[0])

    def name(self, column: int) -> str:
        """A column's header, or its position as a user counts."""
        return (self.names and self.names[column]) or str(column + 1)

    @cached_property
    def id_column(self) -> int | None:
        """The column with a name such as "id", or else a first column of names."""
        if self.width == 1:
            return None
        for column, name in enumerate(self.names or ()):
            if ID.fullmatch(name):
                return column
        if self.names and FIRST_COLUMN_ID.fullmatch(self.names[0]):
            return 0
        first = [row[0] for row in self.head]
        is_corner = self.names and self.width > 2 and list(self.names[1 : len(first) + 1]) == first
        return 0 if is_corner or 2 * len(set(filter(is_word, first))) > len(first) else None

    @cached_property
    def data_columns(self) -> list[int]:
        """All but the ids and the nameless column of row numbers that R and pandas put first."""
        start = 1 if self.names and self.width > 1 and self.names[0].lower() in ("", "unnamed: 0") else 0
        return [column for column in range(start, self.width) if column != self.id_column]
