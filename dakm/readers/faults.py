"""Turns whatever a library raises on a bad file into a message."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from dakm.errors import DakmError, InputError, ResourceError

KNOWN_FORMATS = "CSV and other delimited text, LIBSVM, .npy, .npz, .mat, .h5, .parquet and zarr"


@contextmanager
def reading(origin: object) -> Iterator[None]:
    """Report any failure inside the block as a fault of `origin`, a file or a part of one."""
    try:
        yield
    except DakmError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(
            f"{origin} is not UTF-8 text. If it is text, save it as UTF-8 ('CSV UTF-8' in a spreadsheet). "
            f"dakm reads {KNOWN_FORMATS}, and goes by the file's extension."
        ) from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{origin} cannot be opened: {error.strerror or error}. Check the path.") from error
    except Exception as error:  # the libraries raise a dozen unrelated types for damaged files
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise ResourceError(f"The scratch disk filled up while {origin} was read. Give --scratch DIR.") from error
        raise InputError(
            f"{origin} cannot be read ({str(error)[:200] or type(error).__name__}). It is damaged, cut short, or "
            "not the kind of file that its extension says. Save or copy it again."
        ) from error


def dimensions(shape: tuple[int, ...]) -> str:
    """A shape as it is written in messages."""
    return " × ".join(map(str, shape)) or "1"
