"""The errors that dakm raises on purpose. The command line prints them without a traceback."""

from collections.abc import Iterable


class DakmError(Exception):
    """A problem that the user can mend."""


class InputError(DakmError, ValueError):
    """Data, a file or a parameter is not what it should be."""


class DamagedError(InputError):
    """A store or a model file is incomplete or corrupt."""


class ResourceError(DakmError, RuntimeError):
    """Memory, disk or workers cannot carry the job."""


class OutlierWarning(UserWarning):
    """New samples lie far outside the training data."""


def listing(items: Iterable[object], most: int = 12) -> str:
    """The first few items, for a message."""
    words = [str(item) for item in items]
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")
