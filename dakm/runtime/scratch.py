"""A job's folder for temporary files. Each host has its own, shared by the workers there."""

import errno
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import dask
from dask.utils import format_bytes

from dakm import cancel
from dakm.errors import ResourceError

REMEDY = "Free some space, or choose another folder with --scratch DIR (in Python, Dask's temporary-directory setting)."


@dataclass(frozen=True)
class Scratch:
    job: str
    root: str | None  # None: each process's own temporary directory

    @property
    def location(self) -> Path:
        return Path(self.root or dask.config.get("temporary-directory", None) or tempfile.gettempdir()) / self.job

    def folder(self) -> Path:
        """The folder, made on first use and private, because kernels reveal the data."""
        cancel.check()
        self.location.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.location

    def require(self, size: int) -> None:
        require_disk(self.folder().parent, size, REMEDY)

    def remove(self) -> None:
        shutil.rmtree(self.location, ignore_errors=True)


def require_disk(folder: Path, size: int, remedy: str) -> None:
    free = shutil.disk_usage(folder).free
    if size > free:
        raise ResourceError(
            f"The job needs {format_bytes(size)} in {folder}, which has {format_bytes(free)} free. {remedy}"
        )


@contextmanager
def writing(where: object, remedy: str = "Free some space and run the command again.") -> Iterator[None]:
    """Name the place when a disk fills up."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise ResourceError(f"The disk is full while writing {where} ({error.strerror}). {remedy}") from None
