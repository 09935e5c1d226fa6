"""Turns whatever a library raises on a bad file into a message."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dakm.errors import DakmError, InputError, ResourceError

AS_UTF8 = "Save it as UTF-8 ('CSV UTF-8' in a spreadsheet)."
EXTRAS = {"anndata": "anndata", "mudata": "anndata", "python_calamine": "excel", "rdata": "r"}
SIGNATURES = {
    (b"\xff\xfe\0\0", b"\0\0\xfe\xff"): f"UTF-32 text, not UTF-8. {AS_UTF8}",
    (b"\xff\xfe", b"\xfe\xff"): f"UTF-16 text, not UTF-8. {AS_UTF8}",
    (b"\x1f\x8b",): "compressed with gzip. dakm reads that as UTF-8 text, under a name that ends in .gz.",
    (b"\x89HDF",): "an HDF5 file. End its name in .h5.",
    (b"PAR1",): "a Parquet file. End its name in .parquet.",
    (b"\x93NUMPY",): "a NumPy array. End its name in .npy.",
}
"""How files begin. These only name a file in the message when it is not the text that it was taken for."""


@contextmanager
def reading(origin: object) -> Iterator[None]:
    """Report any failure inside the block as a fault of `origin`, a file or a part of one."""
    try:
        yield
    except DakmError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{origin} cannot be opened: {error.strerror or error}. Check the path.") from error
    except Exception as error:  # the libraries raise a dozen unrelated types for damaged files
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise ResourceError(f"The scratch disk filled up while {origin} was read. Give --scratch DIR.") from error
        if isinstance(error, ModuleNotFoundError) and error.name in EXTRAS:
            raise InputError(f"{origin} needs an extra: pip install 'dakm[{EXTRAS[error.name]}]'") from error
        if isinstance(error, UnicodeError) and Path(str(origin)).is_file():
            raise InputError(f"{origin} is {_other_than_text(Path(str(origin)))}") from error
        raise InputError(
            f"{origin} cannot be read ({str(error)[:200] or type(error).__name__}). It is damaged, cut short, or "
            "not the kind of file that its extension says. Save or copy it again."
        ) from error


def _other_than_text(path: Path) -> str:
    with path.open("rb") as stream:
        start = stream.read(4096)
    is_binary = b"\0" in start and path.suffix.lower() not in (".gz", ".bz2", ".xz", ".zip")
    other = "a binary file (it holds NUL bytes), or UTF-16 text" if is_binary else "not UTF-8 text"
    named = (words for signatures, words in SIGNATURES.items() if start.startswith(signatures))
    return next(named, f"{other}. dakm goes by a file's extension. Is it a table? {AS_UTF8}")


def dimensions(shape: tuple[int, ...]) -> str:
    """A shape as it is written in messages."""
    return " × ".join(map(str, shape)) or "1"
