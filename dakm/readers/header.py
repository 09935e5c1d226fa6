"""Where the samples of a text table start: below any title, and below the header if there is one."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dakm.errors import InputError
from dakm.readers.names import FIRST_COLUMN_ID, GROUP, ID, LABEL, SPLIT, is_numbering
from dakm.readers.text import is_number, is_word

MOST_TITLE_ROWS = 10


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...] | None
    width: int
    first_line: int
    """The line of the first sample."""
    doubtful_line: int | None = None
    """The header's line, if it could as well be a sample."""


def trimmed(cells: list[str]) -> list[str]:
    """Cells without the empty ones at the end."""
    return cells[: max((i + 1 for i, cell in enumerate(cells) if cell), default=0)]


def find_header(rows: list[Row], path: Path) -> Header:
    """The header of a table that starts with `rows`, none of them empty."""
    if not rows:
        raise InputError(f"{path} is empty; expected one row for each sample.")
    usual = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    width = max(len(trimmed(row.cells)) for row in rows if len(row.cells) == usual)
    full = [i for i, row in enumerate(rows) if len(trimmed(row.cells)) == width]
    start = next((i for i in full[:MOST_TITLE_ROWS] if _is_titled_header(rows, i)), full[0])
    line, top = rows[start].line, rows[start].cells[:width]
    below = [row.cells for row in rows[start + 1 :] if len(row.cells) >= width]

    verdict = _is_header(top, below)
    if verdict:
        return Header(tuple(top), width, line + 1)
    above = rows[start - 1].cells if start else []
    if _is_short_header(above, [top, *below], width, path):
        return Header(("", *above), width, line)
    # With no header to mark the start, only a lone piece of text is safely a title.
    first = next(row for row in rows if row.line == line or len(trimmed(row.cells)) > 1 or not is_word(row.cells[0]))
    if verdict is None and first.line == line:
        return Header(tuple(top), width, line + 1, doubtful_line=line)
    return Header(None, width, first.line)


def _has_usual_name(cells: list[str]) -> bool:
    return any(pattern.fullmatch(cell) for cell in cells for pattern in (ID, LABEL, GROUP, SPLIT) if len(cell) > 1)


def _is_titled_header(rows: list[Row], i: int) -> bool:
    """Whether row `i` is a header below titles as wide as itself: words that do not come again."""
    counts = Counter(tuple(row.cells) for row in rows)
    if any(counts[tuple(row.cells)] > 1 for row in rows[: i + 1]) or not all(is_word(row.cells[0]) for row in rows[:i]):
        return False
    # Above one column of classes, an empty line sets the title apart.
    follows_gap = i > 0 and rows[i].line > rows[i - 1].line + 1 and len(rows[i].cells) == 1 and len(counts) < len(rows)
    return _has_usual_name(rows[i].cells) or (follows_gap and is_word(rows[i].cells[0]))


def _is_header(top: list[str], below: list[list[str]]) -> bool | None:
    """Whether `top` names the columns of the rows `below`. None if the text alone cannot tell."""
    if not below:
        return _has_usual_name(top) or (len(top) > 1 and all(is_word(cell) or not cell for cell in top))
    columns = list(zip(*below, strict=False))[: len(top)]
    recurs = [cell in column for cell, column in zip(top, columns, strict=True)]
    if any(_has_usual_name([cell]) and not again for cell, again in zip(top, recurs, strict=True)):
        return True
    over_numbers = [
        cell
        for cell, column in zip(top, columns, strict=True)
        if sum(map(is_number, column[:20])) > sum(map(is_word, column[:20]))
    ]
    if not over_numbers:
        return False if any(recurs) else None
    if 2 * sum(is_word(cell) and not cell.isdigit() for cell in over_numbers) > len(over_numbers):
        return True
    # A header of numbers: ids beside a corner cell, or the 0, 1, 2, … of pandas above fractions.
    if len(top) > 1 and FIRST_COLUMN_ID.fullmatch(top[0]) and not recurs[0]:
        return bool(top[0]) or all(cell.isdigit() or is_word(cell) for cell in top[1:])
    if len(top) > 2 and is_word(top[0]) and top[1 : len(below) + 1] == list(columns[0]):
        return True
    has_fractions = any(is_number(cell) and not cell.lstrip("-").isdigit() for row in below[:20] for cell in row)
    return len(top) > 2 and top[0] == "0" and is_numbering(top) and has_fractions


def _is_short_header(above: list[str], rows: list[list[str]], width: int, path: Path) -> bool:
    """Whether `above` is a header as R's write.table leaves it, with no cell over the row names."""
    if len(above) != width - 1 or not above or not all(above):
        return False
    first = [row[0] for row in rows]
    if is_numbering(first) or above[: len(first)] == first:
        return True
    if width == 2 and is_word(above[0]) and all(row[1].isdigit() and is_number(f"{row[0]}.") for row in rows):
        raise InputError(
            f"{path} has one name, {above[0][:40]!r}, above pairs of numbers such as {','.join(rows[0][:2])}: "
            "these could be two columns, or one with decimal commas. Name both columns, or use decimal points."
        )
    return all(map(is_word, above)) and 2 * sum(map(is_word, first)) > len(first)
