"""Bytes to text, and what the text in a cell can mean."""

import io
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dakm.arrays import Indices
from dakm.errors import InputError
from dakm.limits import check_limit
from dakm.readers.faults import reading

COMPRESSIONS = {".gz": "gzip", ".bgz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}
LONGEST_LINE = 2**26
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "null", "?"})
# A whole number with leading zeros, such as 007, is a name.
NUMBER = re.compile(r"(?!0\d+$)[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+−]?\d+)?|inf|infinity)", re.IGNORECASE)
# With dots the day comes first everywhere. With slashes it may or may not.
DOTTED_DATE = re.compile(r"^(\d\d)\.(\d\d)\.(\d{4})")
DATE = re.compile(rf"(\d{{4}}[-/]\d\d[-/]\d\d|{DOTTED_DATE.pattern})([ T]\d\d:.*)?")


def read_blocks(path: Path, size: int = 2**20) -> Iterator[bytes]:
    """The bytes of a text file, decompressed, in blocks of whole lines."""
    compression, total = COMPRESSIONS.get(path.suffix.lower()), 0
    with path.open("rb") as file, fsspec.compression.compr[compression](file, mode="rb") as stream:
        while block := stream.read(size):
            if len(rest := stream.readline(LONGEST_LINE)) == LONGEST_LINE:
                raise InputError(f"{path} has a line of more than {LONGEST_LINE:,} bytes, which is dakm's limit.")
            total += len(block) + len(rest)
            if compression:
                check_limit("bytes in one array that must be read whole", total, f"{path}, unpacked,")
            yield block + rest


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file of any size, without a byte-order mark and with plain line ends."""
    for number, block in enumerate(read_blocks(path)):
        text = block.decode("utf-8" if number else "utf-8-sig")
        if "\0" in text:
            raise UnicodeError
        yield from io.StringIO(text, newline=None)


def read_text(path: str | Path) -> str:
    """The text of a UTF-8 file that is read whole."""
    with reading(path):
        check_limit("bytes in one array that must be read whole", Path(path).stat().st_size, str(path))
        return "".join(read_lines(Path(path)))


def stem(path: Path) -> str:
    """A file's name without its extensions: x.csv.gz and x.grm.bin are x."""
    return Path(path.stem).stem if path.suffix.lower() in (*COMPRESSIONS, ".bin") else path.stem


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


def is_word(cell: str) -> bool:
    return not is_number(cell) and not is_missing(cell)


def is_fraction(cell: str) -> bool:
    return is_number(cell) and not plain(cell).lstrip("-").isdigit()


def plain(cell: str) -> str:
    """A whole number in its plain spelling (+1, 1.0 and 1.000e+00 are 1), and anything else as it is."""
    if not is_number(cell) or cell.isdigit():
        return cell
    number = float(cell.replace(",", ".").replace("−", "-"))
    return str(int(number)) if number.is_integer() and abs(number) < 2**53 else cell


def as_word(value: object) -> str:
    """One value as text. MATLAB's 3.0 is "3", and a missing value is empty."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    text = value.decode() if isinstance(value, bytes) else "" if pd.isna(value) else str(value)
    return unicodedata.normalize("NFC", text).strip()


def distinct(values: Any) -> tuple[list[str], Indices]:
    """The distinct entries of a vector or Series as text, and each entry's position among them."""
    column = pd.arrays.ArrowExtensionArray(pa.array(values)) if values.dtype.kind == "U" else values
    codes, found = pd.factorize(column, use_na_sentinel=False)
    return [as_word(value) for value in found.tolist()], codes


def as_text(values: Any) -> np.ndarray:
    """A vector or Series of labels or ids as an array of text."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iu" and len(values):
        return np.asarray(values).astype(f"U{max(len(str(values.min())), len(str(values.max())))}")
    if isinstance(values.dtype, pd.ArrowDtype) and pc.all(pc.string_is_ascii(text := pa.array(values))).as_py():
        return pc.ascii_trim_whitespace(text).fill_null("").to_numpy(zero_copy_only=False).astype(str)
    words, codes = distinct(values)
    return np.array(words, dtype=str)[codes]
