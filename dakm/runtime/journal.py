"""Finished work on disk, from which a command that was killed goes on when it is run again."""

import hashlib
import os
import pickle
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from dakm.digest import digest

Result = TypeVar("Result")
# Seconds of work that are cheaper to do again than to write down.
SHORT = 30.0
SUFFIX = ".dakm-result"


class Journal:
    """Results under names that stand for all that went into them. Without a folder, it keeps nothing.

    A result is found again only by the same code within the same `scope`, and only if its file is intact.
    """

    def __init__(self, folder: Path | None = None, scope: Any = None) -> None:
        self.folder, self.scope, self._started = folder, scope, time.monotonic()
        self._unwritten: dict[str, bytes] = {}

    def get(self, name: str) -> Any:
        """Return the result of that name, or None."""
        with suppress(OSError):
            if self._is_private():
                checksum, _, payload = self._path(name).read_bytes().partition(b"\n")
                if checksum == self._checksum(name, payload):
                    return pickle.loads(payload)
        return None

    def put(self, name: str, result: Any) -> None:
        """Keep a result, once the command has proved long. A disk that refuses it only costs the resumption."""
        if self.folder is None or time.monotonic() - self._started < SHORT:
            return
        self._unwritten[name] = pickle.dumps(result)
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, exist_ok=True)
            while self._unwritten and self._is_private():
                name, payload = self._unwritten.popitem()
                partial = self._path(uuid.uuid4().hex)
                partial.write_bytes(self._checksum(name, payload) + b"\n" + payload)
                partial.replace(self._path(name))
        self._unwritten.clear()

    def once(self, name: Callable[[], str], compute: Callable[[], Result]) -> Result:
        """Return a small result on which the names of later ones depend, so that it is kept however early it comes."""
        if self.folder is None:
            return compute()
        if (result := self.get(own := name())) is None:
            self._unwritten[own] = pickle.dumps(result := compute())
            self.put(own, result)
        return result

    def remove(self) -> None:
        """Delete the results, and their folder unless someone has put other files there."""
        with suppress(OSError):
            if self.folder and self._is_private():
                for path in self.folder.glob(f"*{SUFFIX}"):
                    path.unlink()
                self.folder.rmdir()

    def _is_private(self) -> bool:
        """Results reveal the data, and reading one runs pickle, so no other user may have had access."""
        if self.folder is None:
            return False
        status = self.folder.lstat()
        return os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o077)

    def _path(self, name: str) -> Path:
        return Path(self.folder or "", digest(self.scope, name) + SUFFIX)

    def _checksum(self, name: str, payload: bytes) -> bytes:
        return digest(self._code, self.scope, name, np.frombuffer(payload, np.uint8)).encode()

    @cached_property
    def _code(self) -> str:
        sources = sorted(Path(__file__).parents[1].rglob("*.py"))
        return hashlib.sha256(b"".join([np.__version__.encode(), *map(Path.read_bytes, sources)])).hexdigest()
