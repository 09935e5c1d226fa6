"""A job's folder for temporary files. Each host has its own, shared by the workers there."""

import errno
import os
import shutil
import socket
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import dask
import psutil
from dask.utils import format_bytes

from dakm import cancel
from dakm.digest import digest
from dakm.errors import ResourceError
from dakm.runtime.hosts import Host

REMEDY = "Free some space, or choose another folder with --scratch DIR (in Python, Dask's temporary-directory setting)."
JOB_FOLDERS = f"dakm-{'[0-9a-f]' * 32}"
# Each process that uses a folder leaves a file there whose name gives its host and its process id.
USER = ".used-by"

worker_roots: dict[str, Path] = {}
"""For each job that this process works for, the folder that the Dask worker was given for its files."""


@dataclass(frozen=True)
class Scratch:
    job: str
    root: str | None  # None: a worker's local directory, or each process's own temporary directory

    @classmethod
    def new(cls) -> "Scratch":
        root = dask.config.get("temporary-directory", None)
        return cls(f"dakm-{uuid.uuid4().hex}", str(Path(root).absolute()) if root else None)

    @property
    def location(self) -> Path:
        return Path(self.root or worker_roots.get(self.job) or tempfile.gettempdir()) / self.job

    def folder(self) -> Path:
        """The folder, made on first use and private, because kernels reveal the data."""
        cancel.check()
        if not self._mark.exists():
            for other in self.location.parent.glob(JOB_FOLDERS):
                if other != self.location:
                    _remove_if_abandoned(other)
            self.location.mkdir(mode=0o700, parents=True, exist_ok=True)
            with writing(self.location, REMEDY):
                self._mark.touch()
        return self.location

    @property
    def _mark(self) -> Path:
        return self.location / f"{USER}-{_host()}-{os.getpid()}"

    @property
    def host(self) -> str:
        """Name this host and its folder. Hosts that share a folder, as over NFS, still have different names."""
        return digest(_host(), str(self.location))

    def own(self, name: str) -> Path:
        """Return the path of one of this host's files. No other host may write it, as NFS can lose the bytes of one."""
        return self.folder() / f"{self.host}-{name}"

    def inventory(self) -> Host:
        files = {}
        for path in self.folder().glob(f"{self.host}-*"):
            with suppress(FileNotFoundError):  # It has just been renamed.
                files[path.name.partition("-")[2]] = path.stat().st_size
        return Host(self.host, self.location.parent, files, shutil.disk_usage(self.location).free)

    def remove(self) -> None:
        shutil.rmtree(self.location, ignore_errors=True)

    def leave(self) -> None:
        """Remove the folder if this process, which is about to end, is the last to use it."""
        _remove_if_abandoned(self.location, leaving=os.getpid())
        self._mark.unlink(missing_ok=True)


@cache
def _host() -> str:
    """Name the place in which process ids have a meaning: a host, and on Linux one boot and one container of it."""
    try:
        where = Path("/proc/sys/kernel/random/boot_id").read_text(), str(Path("/proc/self/ns/pid").readlink())
    except OSError:
        where = "", ""
    return digest(socket.gethostname(), *where)


def _remove_if_abandoned(folder: Path, leaving: int | None = None) -> None:
    """Remove the folder of a job that was killed: all who used it ran on this host, and have ended."""
    with suppress(OSError, ValueError):
        users = [mark.name.split("-")[-2:] for mark in folder.glob(f"{USER}-*")]
        others = [(host, int(pid)) for host, pid in users if (host, int(pid)) != (_host(), leaving)]
        if users and all(host == _host() and not psutil.pid_exists(pid) for host, pid in others):
            # Moved first, so that a worker that rejoins the job never finds half of its files.
            shutil.rmtree(folder.rename(folder.with_name(f"dakm-{uuid.uuid4().hex}")))


def require_disk(folder: Path, size: int, remedy: str, free: int | None = None) -> None:
    """Refuse to write `size` bytes. `free` is given for the folder of another host."""
    free = shutil.disk_usage(folder).free if free is None else free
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
