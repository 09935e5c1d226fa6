"""Bytes to text, and what the text in a cell can mean."""

import re
from collections.abc import Iterator
from pathlib import Path

from dakm.errors import InputError
from dakm.limits import check_limit
from dakm.readers.faults import reading

ENCODING = "utf-8-sig"
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "null", "?"})
# A whole number with leading zeros, such as 007, is a name.
NUMBER = re.compile(r"(?!0\d+$)[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+−]?\d+)?|inf|infinity)", re.IGNORECASE)
# Also the preamble of an ARFF or KEEL file, and Excel's sep=; line. #N/A and #12 are cells.
COMMENT = re.compile(r'[#%][\s#%]|@(relation|attribute|inputs?|outputs?|data)\b|"?sep=', re.IGNORECASE)


def read_text(path: str | Path) -> str:
    """The text of a small UTF-8 file, without a byte-order mark and with plain line ends."""
    with reading(path):
        check_limit("bytes in one array that must be read whole", Path(path).stat().st_size, str(path))
        return Path(path).read_text(encoding=ENCODING)


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file of any size. A comment comes as an empty line, so that line numbers hold."""
    with path.open(encoding=ENCODING) as lines:
        for number, line in enumerate(lines, 1):
            if "\0" in line:
                raise InputError(f"{path}, line {number} holds a NUL byte; expected text. Save the file as UTF-8.")
            yield "" if COMMENT.match(line) else line


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


def is_word(cell: str) -> bool:
    return not is_number(cell) and not is_missing(cell)


def plain(cell: str) -> str:
    """A whole number in its plain spelling (+1, 1.0 and 1.000e+00 are 1), and anything else as it is."""
    if not is_number(cell):
        return cell
    number = float(cell.replace(",", ".").replace("−", "-"))
    return str(int(number)) if number.is_integer() and abs(number) < 2**53 else cell
