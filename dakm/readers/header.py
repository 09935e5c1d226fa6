"""Where the samples of a text table start: below any title, and below the header if there is one."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

from dakm.errors import InputError
from dakm.readers.names import FIRST_COLUMN_ID, USUAL, is_numbering
from dakm.readers.text import is_fraction, is_number, is_word

MOST_TITLE_ROWS, ENOUGH_COLUMNS = 10, 1000
PLINK_COLUMNS: dict[str, tuple[str, ...]] = {".fam": ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")}
PLINK_COLUMNS |= dict.fromkeys([".eigenvec", ".pheno", ".phen", ".covar", ".qcovar", ".cov"], ("FID", "IID"))
"""The first columns of files that PLINK and GCTA write without a header."""


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...] | None
    width: int
    first_line: int
    """The line of the first sample."""
    other: "Header | None" = None
    """The less likely reading, if the first row could be a header or a sample. Other files may settle it."""


def trimmed(cells: list[str]) -> list[str]:
    """Cells without the empty ones at the end."""
    return cells[: max((i + 1 for i, cell in enumerate(cells) if cell), default=0)]


def find_header(rows: list[Row], origin: str) -> Header:
    """The header of a table that starts with `rows`, none of them empty."""
    if not rows:
        raise InputError(f"{origin} is empty; expected one row for each sample.")
    usual = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    width = max(len(trimmed(row.cells)) for row in rows if len(row.cells) == usual)
    full = [
        i for i, row in enumerate(rows) if len(row.cells) >= width >= len(trimmed(row.cells)) >= width - (width > 3)
    ]
    start = next((i for i in full[:MOST_TITLE_ROWS] if _is_titled_header(rows, i)), full[0])
    line, top = rows[start].line, rows[start].cells[:width]
    below = [row.cells for row in rows[start + 1 :] if len(row.cells) >= width]
    header = Header(tuple(top), width, rows[start + 1].line if start + 1 < len(rows) else line + 1)

    is_header, is_sure = _is_header(top, below)
    if is_header and is_sure:
        return header
    known = PLINK_COLUMNS.get("." + origin.rpartition(".")[2].lower(), ())
    if 0 < len(known) <= width:
        return Header((*known, *map(str, range(len(known) + 1, width + 1))), width, line)
    for at in (at for at in range(start, 0, -1) if len(rows[at].cells) >= width):
        if _is_short_header(rows[at - 1].cells, [row.cells for row in rows[at:]], width, origin):
            return Header(("", *rows[at - 1].cells), width, rows[at].line)
    # With no header to mark the start, only a lone piece of text is safely a title.
    first = next(row for row in rows if row.line == line or len(trimmed(row.cells)) > 1 or not is_word(row.cells[0]))
    headless = Header(None, width, first.line)
    if is_sure or first.line != line:
        return header if is_header and is_number(top[-1]) else headless
    return replace(header, other=headless) if is_header else replace(headless, other=header)


def _has_usual_name(top: list[str], below: list[list[str]]) -> bool:
    """Whether a row has a name such as "id" or "label" that does not come again below it."""
    usual = (at for at, cell in enumerate(top) if len(cell) > 1 and USUAL.fullmatch(cell))
    return any(_is_new(top, below, at) for at in usual)


def _is_new(top: list[str], below: list[list[str]], at: int) -> bool:
    return not any(row[at : at + 1] == [top[at]] for row in below)


def _is_titled_header(rows: list[Row], i: int) -> bool:
    """Whether row `i` is a header below titles as wide as itself: words that do not come again."""
    counts = Counter(tuple(row.cells) for row in rows)
    if any(counts[tuple(row.cells)] > 1 for row in rows[: i + 1]) or not all(is_word(row.cells[0]) for row in rows[:i]):
        return False
    # Above one column of classes, an empty line sets the title apart.
    follows_gap = i > 0 and rows[i].line > rows[i - 1].line + 1 and len(rows[i].cells) == 1 and len(counts) < len(rows)
    is_usual = _has_usual_name(rows[i].cells, [row.cells for row in rows[i + 1 :]])
    return is_usual or (follows_gap and is_word(rows[i].cells[0]))


def _is_header(top: list[str], below: list[list[str]]) -> tuple[bool, bool]:
    """Whether `top` names the columns of the rows `below`, and whether the text alone makes that sure."""
    if not below:
        return _has_usual_name(top, []) or (len(top) > 1 and all(is_word(cell) or not cell for cell in top)), True
    top = top[:ENOUGH_COLUMNS]
    columns = list(zip(*(row[: len(top)] for row in below[:20]), strict=True))
    numeric = [at for at in range(len(top)) if sum(map(is_number, columns[at])) > sum(map(is_word, columns[at]))]
    over = [top[at] for at in numeric]
    if _has_usual_name(top, below) or 2 * sum(is_word(cell) and not cell.isdigit() for cell in over) > len(over):
        return True, True
    if not over:
        is_new = all(_is_new(top, below, at) for at in range(len(top)))
        return is_new, not is_new
    # What is left is a header of numbers, or a sample. A corner cell above the ids marks a header.
    if len(top) > 1 and FIRST_COLUMN_ID.fullmatch(top[0]) and _is_new(top, below, 0):
        is_index = len(set(columns[0])) == len(columns[0]) and not any(map(is_fraction, columns[0]))
        return bool(top[0]) or (is_index and (0 not in numeric or not any(map(is_fraction, top)))), True
    if len(top) > 2 and is_word(top[0]) and top[1 : len(columns[0]) + 1] == list(columns[0]):
        return True, True
    has_digit = [any(map(str.isdigit, cell)) for cell in (top[0], *columns[0])]
    is_counted = (top[1:2] == ["0"] or len(top) > 4) and is_numbering(top[1:])
    if is_counted and is_word(top[0]) and not has_digit[0] and all(has_digit[1:]):
        return True, True
    if len(over) < len(top) and is_numbering(top):
        return True, False
    fractions = sum(is_fraction(below[0][at]) for at in numeric) / len(numeric)
    if is_numbering(over):  # as pandas writes 0, 1, 2, …
        return len(over) + (over[0] == "0") > (2 if fractions else 4), len(over) == 1 and over != ["0"]
    # Ids above a kernel, or wavelengths above spectra.
    are_ids = fractions > 0.7 and len(set(over)) == len(over) > 4 and all(map(str.isdigit, over))
    is_scale = len(over) >= 10 and _is_monotonic(over) and not _is_monotonic([below[0][at] for at in numeric])
    return are_ids or is_scale, not (are_ids or is_scale)


def _is_monotonic(cells: list[str]) -> bool:
    numbers = [float(cell.replace(",", ".").replace("−", "-")) for cell in cells if is_number(cell)]
    return len(set(numbers)) == len(cells) and sorted(numbers) in (numbers, numbers[::-1])


def _is_short_header(above: list[str], rows: list[list[str]], width: int, origin: str) -> bool:
    """Whether `above` is a header as R's write.table leaves it, with no cell over the row names."""
    first = [row[0] for row in rows]
    if len(above) != width - 1 or not above or not all(above):
        return False
    if is_numbering(first) or above[: len(first)] == first:
        return True
    if width == 2 and is_word(above[0]) and all(row[-1].isdigit() and is_number(f"{row[0]}.") for row in rows):
        raise InputError(
            f"{origin} has one name, {above[0][:40]!r}, above pairs of numbers such as {','.join(rows[0][:2])}: "
            "these could be two columns, or one with decimal commas. Name both columns, or use decimal points."
        )
    are_names = (len(set(first)) == len(first) and not all(map(is_number, first))) or all(map(str.isdigit, first))
    return are_names and all(is_word(cell) or cell in first for cell in above)
