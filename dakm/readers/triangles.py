"""Symmetric matrices that are saved by half: triangles in text, PHYLIP, GCTA's binary files and condensed vectors."""

import math
from itertools import pairwise, takewhile
from pathlib import Path

import numpy as np

from dakm.errors import InputError
from dakm.readers.delimited import Sheet, TextFile
from dakm.readers.header import Row
from dakm.readers.samples import n_distinct
from dakm.readers.text import is_missing, is_number, is_word
from dakm.readers.variables import Variable, Variables, check_whole, in_memory


def read_triangle(sheet: Sheet, path: Path, role: str) -> Variables | None:
    """The matrix in a triangle, in a PHYLIP file, or in one of PLINK's with its ids beside it. None for a table."""
    n_titles, id_file = _count_titles(sheet.head), Path(f"{path}.id")
    head = sheet.head[n_titles:]
    lengths = [len(_given(row)) for row in head]
    is_phylip = len(head) > 2 and lengths[0] == 1 and _given(head[0])[0].isdigit()
    is_phylip = is_phylip and (lengths[1] != 2 or is_word(head[1].cells[0]))
    is_ragged = len(head) > 2 and any(np.mean(np.diff(lengths[1:]) == step) > 0.7 for step in (1, -1))
    if not (is_phylip or is_ragged or id_file.is_file()):
        return None
    has_header = not is_phylip and (
        not any(map(is_number, head[0].cells)) or head[0].cells[0] == "" != head[1].cells[0]
    )
    header, rows = _given(head[0]) if has_header else [], list(sheet)[n_titles + (is_phylip or has_header) :]
    if is_phylip and len(rows) > int(_given(head[0])[0]):
        rows = _unwrapped(rows)
    is_named = is_phylip or is_word(rows[-1].cells[0]) or rows[-1].cells[0] in header
    names, values = zip(*(_named_numbers(row, is_named, sheet, path) for row in rows), strict=True)
    is_lower = len(values[0]) < len(values[-1])
    # Without its diagonal, a triangle may name its first or its last sample in the header alone.
    header = header[1:] if is_named and header and header[0] != names[0] and len(header) > len(names) else header
    ids = list(dict.fromkeys([*header, *names] if is_lower else [*names, *header]) if header else names)
    ids = _plink_ids(id_file).tolist() if id_file.is_file() else list(filter(None, ids))
    tip = 0 if is_lower else len(values) - 1  # the one row that may hold a name and no number
    square = _square([row for at, row in enumerate(values) if len(row) or at != tip], len(ids), path, role)
    return {"": in_memory(square, ids=np.array(ids) if ids else None)}


def _count_titles(head: list[Row]) -> int:
    """The first rows that are neither numbers, nor a header, nor the lone name at the tip of a triangle."""
    longest = max((len(_given(row)) for row in head), default=0)
    for at, (row, below) in enumerate(pairwise(head)):
        cells = _given(row)
        is_tip = len(cells) == 1 and " " not in cells[0] and below.line == row.line + 1 and len(_given(below)) == 2
        if is_tip or len(cells) >= longest - 1 or not cells or all(map(is_number, cells[1:] or cells)):
            return at
    return 0


def _given(row: Row) -> list[str]:
    return [cell for cell in row.cells if not is_missing(cell)]


def _unwrapped(rows: list[Row]) -> list[Row]:
    """PHYLIP goes on with a long row on the next line."""
    whole: list[Row] = []
    for row in rows:
        if whole and not is_word(_given(row)[0]):
            whole[-1].cells.extend(row.cells)
        else:
            whole.append(row)
    return whole


def _named_numbers(row: Row, is_named: bool, sheet: Sheet, path: Path) -> tuple[str, np.ndarray]:
    cells = _given(row)
    start = is_named and 1 + len(list(takewhile(is_word, cells[1:]))) * (sheet.separator == " ")  # names with spaces
    for word in filter(is_word, cells[start:]):
        raise InputError(f"{path}, line {row.line} holds {word[:40]!r}; expected a number.")
    return " ".join(cells[:start]), np.array([cell.replace(",", ".") for cell in cells[start:]], dtype=np.float64)


def _square(rows: list[np.ndarray], n_ids: int, path: Path, role: str) -> np.ndarray:
    lengths, longest = list(map(len, rows)), max(map(len, rows))
    if lengths == [longest] * longest and n_ids in (0, longest) and longest > 1:
        return np.array(rows)
    is_lower = lengths[0] == 1
    if lengths[:: 1 if is_lower else -1] != list(range(1, longest + 1)) or n_ids not in (0, longest, longest + 1):
        raise InputError(f"{path} is neither a square nor a triangle with one row for each sample. Mend its rows.")
    is_hollow = role == "distance" and any(row[-1 if is_lower else 0] for row in rows)
    size = n_ids or longest + is_hollow
    if size > longest and role != "distance":
        raise InputError(f"{path} is a triangle without its diagonal, which a kernel needs. Is it for --distances?")
    check_whole((size, size), path)
    square, half = np.zeros((size, size)), np.tri(size, k=longest - size, dtype=bool)
    half = half if is_lower else half.T
    square[half] = square.T[half] = np.concatenate(rows)
    return square


def from_condensed(variable: Variable, origin: str, ids: np.ndarray | None = None) -> Variable:
    """The distances in a vector as SciPy's pdist and R's dist give it. Any other variable is returned as it is."""
    from scipy.spatial.distance import squareform

    count = math.prod(variable.shape)
    size = math.isqrt(2 * count) + 1
    if not variable.is_vector or variable.kind != "numbers" or count < 3 or size * (size - 1) != 2 * count:
        return variable
    check_whole((size, size), origin)
    return in_memory(squareform(np.ravel(variable.open()((slice(None),) * len(variable.shape)))), ids=ids)


def read_grm(path: Path, scratch: Path) -> Variables:
    """GCTA's relationship matrix: the lower triangle in float32, row by row."""
    if not path.with_suffix(".id").is_file():
        raise InputError(f"{path} needs its ids beside it, in {path.with_suffix('.id')}.")
    ids, file = _plink_ids(path.with_suffix(".id")), path.resolve()
    if path.stat().st_size != 2 * len(ids) * (len(ids) + 1):
        raise InputError(f"{path} is not a triangle of float32 for the {len(ids):,} ids beside it. Copy both again.")

    def fetch(index: tuple) -> np.ndarray:
        rows, columns = np.ix_(*(np.arange(len(ids))[axis] for axis in index))
        high, low = np.maximum(rows, columns), np.minimum(rows, columns)
        return np.array(np.memmap(file, "<f4", "r")[high * (high + 1) // 2 + low])

    return {"": Variable((len(ids), len(ids)), "numbers", lambda: fetch, ids=ids)}


def _plink_ids(path: Path) -> np.ndarray:
    """The IIDs, with the family before them if they repeat."""
    rows = [row.cells[:2] for row in TextFile(path) if row.cells[0].lstrip("#") not in ("FID", "IID")]
    own = np.array([cells[-1] for cells in rows])
    return own if n_distinct(own) == len(own) else np.array(["_".join(cells) for cells in rows])
