"""Text tables: cells between commas, semicolons, tabs or spaces. A workbook's sheets are read by the same rules."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dakm.errors import InputError
from dakm.limits import LIMITS, check_limit
from dakm.readers.header import Header, Row, find_header, trimmed
from dakm.readers.table import HEAD_ROWS, PANEL_CELLS, Panel, Table, as_panel
from dakm.readers.text import MISSING, as_word, is_missing, is_number, read_blocks, read_lines

HEAD_CHARACTERS, BLOCK_BYTES = 2**20, 2**24
END = "\uffff"
"""Marks the end of a file: no text holds this character."""
# Also QIIME's row of types, the preamble of a KEEL file, and Excel's sep=; line. #N/A and #12 are cells.
COMMENT = re.compile(r'[#%][\s#%]|#q2:|@(relation|attribute|inputs?|outputs?|data)\b|"?sep=', re.IGNORECASE)
# Where commas are decimal, a point becomes a comma, and so is refused.
WITH_POINTS, WITH_COMMAS = str.maketrans("−", "-"), str.maketrans("−,.", "-.,")


class Sheet:
    """The rows of a workbook's sheet that hold something."""

    separator = ""

    def __init__(self, cells: Sequence[Sequence[object]]) -> None:
        rows = (Row(line, list(map(as_word, row))) for line, row in enumerate(cells, 1))
        self._rows = [row for row in rows if any(row.cells)]
        self.head = self._rows[:HEAD_ROWS]

    def __iter__(self) -> Iterator[Row]:
        return iter(self._rows)


class TextFile(Sheet):
    """The rows of a text file that hold something, without its comments."""

    def __init__(self, path: Path) -> None:
        self.path, lines = path, list[str]()
        for line in self._lines():
            lines += [line.strip()] if line.strip() and not COMMENT.match(line) else []
            if len(lines) == HEAD_ROWS or (len(lines) > 20 and sum(map(len, lines)) > HEAD_CHARACTERS):
                break
        self.separator = _separator(lines, path)
        self._width = Counter(len(self._split(line)) for line in lines or [""]).most_common(1)[0][0]
        self.head = list(islice(self, HEAD_ROWS if len(lines) < 20 else len(lines)))

    def __iter__(self) -> Iterator[Row]:
        lines = ("" if COMMENT.match(line) and not self._is_sample(line) else line for line in self._lines())
        if self.separator == " ":
            lines = (line.strip().replace("\t", " ") for line in lines)
        reader, line = csv.reader(chain(lines, [END]), delimiter=self.separator, skipinitialspace=True), 1
        for cells in reader:
            # A quote that is not closed swallows the rows below it, up to the next quote or to the end.
            if reader.line_num > line and (len(cells) != self._width or cells[-1].endswith(END)):
                raise InputError(f"{self.path}, line {line} opens a quote and does not close it.")
            if cells != [END] and any(cells := [cell.strip() for cell in cells]):
                yield Row(line, cells)
            line = reader.line_num + 1

    def _lines(self) -> Iterator[str]:
        for number, line in enumerate(read_lines(self.path)):
            if number > 2 * LIMITS["samples"]:
                check_limit("samples", number, str(self.path))
            yield line

    def _split(self, line: str) -> list[str]:
        return line.split() if self.separator == " " else next(csv.reader([line], delimiter=self.separator), [])

    def _is_sample(self, line: str) -> bool:
        """Whether a line that starts like a comment is a row whose first cell is a sign, such as the class #."""
        first, *others = cells = self._split(line)
        has_prose = self.separator == " " and not any(map(is_number, others))
        return not first.strip("#%\n ") and len(cells) == self._width and not has_prose


class TextTable(Table):
    """The layout is settled from the first rows; every later row must keep to it."""

    def __init__(self, rows: Sheet, origin: str, scratch: Path) -> None:
        super().__init__(origin, scratch)
        self.rows = rows
        self.lay_out(find_header(rows.head, origin))

    def lay_out(self, header: Header) -> None:
        """Read the file afresh, as `header` says."""
        self.header, self.names, self._kept = header, header.names, None
        self.head = [self._fit(row) for row in self.rows.head if row.line >= header.first_line]
        if not self.head:
            raise InputError(f"{self.origin} has a header and nothing below it; expected one row for each sample.")
        self.spelling = self._spelling()

    def place(self, row: int) -> str:
        return f"{self.origin}, line {next(islice(self._body(), row, None)).line}"

    def panels(self, kept: Sequence[int]) -> Iterator[Panel]:
        done = 0
        if isinstance(self.rows, TextFile) and self.spelling is WITH_POINTS:
            for panel in self._tidy_panels(self.rows.path, kept):
                if panel is None:
                    break
                done += len(panel[0])
                yield panel
            else:
                return
        rows, numeric = islice(self._body(), done, None), sorted(set(range(self.width)) - set(kept))
        while some := [(row.line, self._fit(row)) for row in islice(rows, max(1, PANEL_CELLS // 16 // self.width))]:
            numbers = np.zeros((len(some), self.width))
            numbers[:, numeric] = [self._parse(line, cells, numeric) for line, cells in some]
            yield numbers, [pa.array([self._respelt(cells[column]) for _, cells in some]) for column in kept]

    def _tidy_panels(self, path: Path, kept: Sequence[int]) -> Iterator[Panel | None]:
        """Arrow's parser is twenty times as fast as Python's. None marks the first block that is too untidy for it."""
        names, separator = list(map(str, range(self.width))), self.rows.separator
        types = dict.fromkeys(names, pa.float64()) | {names[column]: pa.string() for column in kept}
        nulls = [spelt for word in MISSING for spelt in (word, word.upper())]
        parsing = pyarrow.csv.ParseOptions(delimiter=separator)
        converting = pyarrow.csv.ConvertOptions(column_types=types, null_values=nulls)
        for number, block in enumerate(read_blocks(path, BLOCK_BYTES)):
            skipped = 0 if number else self.header.first_line - 1
            share = max(len(block) // 4, 256 * self.width, 2**16)  # for one thread, which pays for each column
            options = pyarrow.csv.ReadOptions(column_names=names, skip_rows=skipped, block_size=share)
            parsing.newlines_in_values = b'"' in block
            try:
                table = pyarrow.csv.read_csv(pa.py_buffer(block), options, parsing, converting)
            except pa.ArrowInvalid:
                yield None
                return
            # Python's reader drops comments and empty rows, and strips the spaces before a quote.
            is_odd = any(pc.any(pc.match_substring_regex(table[c], r'^([#%@]|\s+("|$))|\n')).as_py() for c in kept)
            has_gap = pc.any(pc.equal(table[0], "")).as_py() if 0 in kept else table[0].null_count
            if is_odd or (has_gap and re.search(rb"(?m)^[%s\"]+\r?$" % re.escape(separator).encode(), block)):
                yield None
            yield from (as_panel(batch, kept, pa.float64()) for batch in table.to_batches())

    def _parse(self, line: int, cells: list[str], columns: list[int]) -> list[float]:
        try:
            if self.spelling is WITH_POINTS:
                return [float(cells[column]) for column in columns]
        except ValueError:
            pass
        return [self._number(line, cells[column], column) for column in columns]

    def _number(self, line: int, cell: str, column: int) -> float:
        try:
            return np.nan if is_missing(cell) else float(cell.translate(self.spelling))
        except ValueError:
            if re.fullmatch(r"[-+]?\d[\d.,'\s]+", cell):
                raise InputError(
                    f"{self.origin}, line {line}, column {self.name(column)} holds {cell[:40]!r}; expected a number. "
                    "Use one decimal mark throughout, and no thousands separators."
                ) from None
            self.as_written.add(column)
            return np.nan

    def _respelt(self, cell: str) -> str:
        return cell.translate(self.spelling) if is_number(cell) else cell

    def _body(self) -> Iterator[Row]:
        return (row for row in self.rows if row.line >= self.header.first_line)

    def _fit(self, row: Row) -> list[str]:
        width = self.header.width
        if len(row.cells) < width or any(row.cells[width:]):
            raise InputError(
                f"{self.origin}, line {row.line} has {len(trimmed(row.cells))} cells, starting with "
                f"{row.cells[0][:40]!r}; expected {width}, like the other rows. Mend or remove the line."
                + " Decimal commas need semicolons between the cells."
                * (self.rows.separator == ",")
            )
        return row.cells[:width]

    def _spelling(self) -> dict[int, int]:
        """Whether the decimal mark is a point or a comma. 1,234 alone does not tell."""
        commas, points = ([c for row in self.head for c in row if mark in c and is_number(c)] for mark in ",.")
        # Semicolons go with decimal commas, and other separators with decimal points: doubt the other mark.
        unusual = points if self.rows.separator == ";" else commas
        if unusual and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell) for cell in unusual):
            raise InputError(
                f"{self.origin} holds {unusual[0]!r}, which could be a decimal or have a thousands separator. Save it "
                "without thousands separators, with commas between the cells and decimal points."
            )
        return WITH_COMMAS if len(commas) > len(points) else WITH_POINTS


def _separator(lines: list[str], path: Path) -> str:
    """The first of tab, semicolon, comma, bar and space that most lines hold outside quotes."""
    unquoted = re.sub(r'"[^"]*"', "_", "\n".join(lines)).splitlines()
    # Labels in a one-column CSV file may hold spaces, so there only numbers are split at them.
    is_csv = bool({".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes[-2:]})
    counts = Counter(mark for line in unquoted for mark in "\t;,|" if mark in line)
    counts[" "] = sum(len(line.split()) > 1 and (not is_csv or all(map(is_number, line.split()))) for line in unquoted)
    fallback = "\t" if unquoted and "\t" in unquoted[0] else ","
    return next((mark for mark in "\t;,| " if 2 * counts[mark] > len(unquoted)), fallback)
