"""Text tables: cells between commas, semicolons, tabs or spaces."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import islice
from pathlib import Path

import numpy as np

from dakm.errors import InputError
from dakm.readers import libsvm
from dakm.readers.header import Row, find_header, trimmed
from dakm.readers.table import PANEL_CELLS, Table
from dakm.readers.text import is_missing, is_number, read_lines
from dakm.readers.variables import Variables

HEAD_LINES, HEAD_CHARACTERS = 200, 2**20
# Where commas are decimal, a point becomes a comma, and so is refused.
WITH_POINTS, WITH_COMMAS = str.maketrans("−", "-"), str.maketrans("−,.", "-.,")


def read_delimited(path: Path, scratch: Path) -> Table | Variables:
    return libsvm.read_libsvm(path, scratch) if libsvm.is_libsvm(path) else TextTable(path)


class TextTable(Table):
    """The layout is settled from the first lines; every later line must keep to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        lines = _first_lines(path)
        self.separator = _separator(lines, path)
        rows = list(islice(self._split_lines(), len(lines)))
        header = find_header(rows, path)
        self.names, self.first_line = header.names, header.first_line
        self.head = [self._fit(row, header.width) for row in rows if row.line >= self.first_line]
        if not self.head:
            raise InputError(f"{path} has a header and nothing below it; expected one row for each sample.")
        self.spelling = self._spelling()
        if header.doubtful_line is not None:
            other = copy(self)
            other.names, other.first_line, other.head = None, header.doubtful_line, [list(self.names or ()), *self.head]
            self.without_header = other

    def cells(self, columns: Sequence[int]) -> np.ndarray:
        rows = [[cells[column] for column in columns] for _, cells in self._rows()]
        return np.array([[cell.translate(self.spelling) if is_number(cell) else cell for cell in row] for row in rows])

    def panels(self, columns: Sequence[int]) -> Iterator[np.ndarray]:
        rows = (self._numbers(line, cells, columns) for line, cells in self._rows())
        while panel := list(islice(rows, max(1, PANEL_CELLS // len(columns)))):
            yield np.array(panel)

    def _numbers(self, line: int, cells: list[str], columns: Sequence[int]) -> list[float]:
        try:
            if self.spelling is WITH_POINTS:
                return [float(cells[column]) for column in columns]
        except ValueError:
            pass
        return [self._number(line, cells[column], column) for column in columns]

    def _number(self, line: int, cell: str, column: int) -> float:
        try:
            return float(cell.translate(self.spelling))
        except ValueError:
            if is_missing(cell):
                advice = "Fill it in or remove the sample."
            elif re.fullmatch(r"[-+\d.,'\s]+", cell):
                advice = "Use one decimal mark throughout, and no thousands separators."
            else:
                example = "1..-2" if column == self.width - 1 else f"{column + 2}..-1"
                advice = f"Correct it, or choose the columns to read, as in {self.path}:{example}"
            found = f"holds {cell[:40]!r}" if cell else "is empty"
            raise InputError(
                f"{self.path}, line {line}, column {self.name(column)} {found}; expected a number. {advice}"
            ) from None

    def _split_lines(self) -> Iterator[Row]:
        """The lines that hold something."""
        lines = read_lines(self.path)
        if self.separator == " ":
            lines = (line.strip().replace("\t", " ") for line in lines)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        for line, cells in enumerate(reader, 1):
            if reader.line_num != line:
                raise InputError(
                    f"{self.path}, line {line} opens a quote and does not close it. Keep a row on one line."
                )
            cells = [cell.strip() for cell in cells]
            if any(cells):
                yield Row(line, cells)

    def _rows(self) -> Iterator[Row]:
        width = self.width
        return (Row(row.line, self._fit(row, width)) for row in self._split_lines() if row.line >= self.first_line)

    def _fit(self, row: Row, width: int) -> list[str]:
        if len(row.cells) < width or any(row.cells[width:]):
            raise InputError(
                f"{self.path}, line {row.line} has {len(trimmed(row.cells))} cells, starting with "
                f"{row.cells[0][:40]!r}; expected {width}, like the other rows. Mend or remove the line. "
                "Decimal commas need semicolons between the cells."
            )
        return row.cells[:width]

    def _spelling(self) -> dict[int, int]:
        """Whether the decimal mark is a point or a comma. 1,234 alone does not tell."""
        numbers = [cell for row in self.head for cell in row if is_number(cell)]
        commas, points = ([cell for cell in numbers if mark in cell] for mark in ",.")
        # Semicolons go with decimal commas, and other separators with decimal points: doubt the other mark.
        unusual = points if self.separator == ";" else commas
        if unusual and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell) for cell in unusual):
            raise InputError(
                f"{self.path} holds {unusual[0]!r}, which could be a decimal or have a thousands separator. Save it "
                "without thousands separators, with commas between the cells and decimal points."
            )
        return WITH_COMMAS if len(commas) > len(points) else WITH_POINTS


def _first_lines(path: Path) -> list[str]:
    lines: list[str] = []
    for line in filter(None, map(str.strip, read_lines(path))):
        lines.append(line)
        if len(lines) == HEAD_LINES or (len(lines) > 20 and sum(map(len, lines)) > HEAD_CHARACTERS):
            break
    return lines


def _separator(lines: list[str], path: Path) -> str:
    """The first of tab, semicolon, comma, bar and space that most lines hold outside quotes."""
    unquoted = [re.sub(r'"[^"]*"', "_", line) for line in lines]
    # Labels in a one-column CSV file may hold spaces, so there only numbers are split at them.
    is_csv = path.suffix.lower() in (".csv", ".tsv")
    counts = Counter(mark for line in unquoted for mark in "\t;,|" if mark in line)
    counts[" "] = sum(len(line.split()) > 1 and (not is_csv or all(map(is_number, line.split()))) for line in unquoted)
    fallback = "\t" if unquoted and "\t" in unquoted[0] else ","
    return next((mark for mark in "\t;,| " if 2 * counts[mark] > len(lines)), fallback)
