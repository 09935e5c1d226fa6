"""One build at a time on a store."""

import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dakm.errors import InputError
from dakm.storage.chunks import file_system, is_url, reaching

LOCK = ".build.lock"
# Seconds between renewals of a lease, and without one after which its build counts as killed.
RENEWAL, EXPIRY = 2.0, 15.0


def building(location: str) -> AbstractContextManager[Callable[[], None]]:
    """Keep other builds off the store. The context gives a function that raises if another has taken it over."""
    return _Lease(location).held() if is_url(location) else _locked(location)


def _busy(location: str) -> InputError:
    return InputError(f"Another build is writing to the store {location}. Run this one again when that has ended.")


@contextmanager
def _locked(location: str) -> Iterator[Callable[[], None]]:
    """Hold a file lock, which the system drops however the process ends, and leave no file or folder for it."""
    path = Path(location, LOCK)
    made = [folder for folder in path.parents if not folder.exists()]
    try:
        with ExitStack() as stack:
            with reaching(location):
                path.parent.mkdir(parents=True, exist_ok=True)
                witness = stack.enter_context(path.open("ab"))
                try:
                    stack.enter_context(FileLock(path).acquire(blocking=False))
                    # A build that has just ended may have deleted the file that is now locked.
                    if not os.path.samestat(os.fstat(witness.fileno()), path.stat()):
                        raise _busy(location)
                except (Timeout, FileNotFoundError):
                    raise _busy(location) from None
            try:
                yield lambda: None
            finally:
                with suppress(OSError):
                    path.unlink()
    finally:
        for folder in made:
            with suppress(OSError):
                folder.rmdir()


class _Lease:
    """An object store has no locks, so a build keeps rewriting an object that names it. No clocks are compared."""

    def __init__(self, location: str) -> None:
        self.location, self.holder = location, uuid.uuid4().hex
        self.disk, root = file_system(location)
        self.path, self.ended = f"{root}/{LOCK}", threading.Event()

    @contextmanager
    def held(self) -> Iterator[Callable[[], None]]:
        with reaching(self.location):
            self._await_expiry()
            self._write()
        (renewer := threading.Thread(target=self._keep_renewing, daemon=True)).start()
        try:
            yield self._confirm
        finally:
            self.ended.set()
            renewer.join()
            with suppress(Exception):  # Otherwise it expires.
                self._confirm()
                self.disk.rm_file(self.path)

    def _await_expiry(self) -> None:
        found, deadline = self._read(), time.monotonic() + EXPIRY
        while found and time.monotonic() < deadline:
            time.sleep(RENEWAL / 2)
            found, earlier = self._read(), found
            if found and found != earlier:
                raise _busy(self.location)

    def _keep_renewing(self) -> None:
        while not self.ended.wait(RENEWAL):
            with suppress(Exception):  # The build itself reports a lost lease, or a service that stays down.
                self._confirm()
                self._write()

    def _confirm(self) -> None:
        if not self._read().startswith(self.holder):
            raise _busy(self.location)

    def _read(self) -> str:
        try:
            return self.disk.cat_file(self.path).decode()
        except FileNotFoundError:
            return ""

    def _write(self) -> None:
        self.disk.pipe_file(self.path, f"{self.holder} {time.monotonic_ns()}".encode())
