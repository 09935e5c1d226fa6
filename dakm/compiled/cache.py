"""The disk cache of compiled code. It never serves code of other sources, and never makes a call fail.

Numba's own cache stamps only the file of the function that Python calls, though the machine code also holds helpers
and constants from other files. It also raises on a full disk or a damaged file.
"""

import hashlib
import pickle
import re
import sys
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

from dakm.digest import digest

PACKAGE = Path(__file__).parents[1]
IMPORTS = re.compile(rb"^from dakm((?:\.\w+)*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _source(path: Path) -> tuple[bytes, list[Path]]:
    """A module's text, and the modules of dakm that it imports. It is read once, while the process imports it."""
    text, imported = path.read_bytes(), list[Path]()
    for module, names in IMPORTS.findall(text):
        base = PACKAGE.joinpath(*module.decode().split("."))
        inside = ["__init__", *re.findall(r"\w+", names.decode())] if base.is_dir() else []
        imported += [base / f"{name}.py" for name in inside] or [base.with_suffix(".py")]
    return text, [one for one in imported if one != PACKAGE / "__init__.py" and one.is_file()]


@cache
def _stamp(file: str) -> bytes:
    """Hash a module and all that it imports from dakm, where its helpers and constants lie."""
    reached = [Path(file)]
    for path in reached:
        reached += sorted(set(_source(path)[1]) - set(reached))
    return hashlib.sha256(b"".join([numba.__version__.encode(), *(_source(path)[0] for path in reached)])).digest()


class _Entries:
    """One function's compiled versions, a file each, under a checksum of their contents and of their sources."""

    def __init__(self, folder: str, function: str, stamp: bytes) -> None:
        self.folder, self.function, self.stamp = Path(folder), function, stamp

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            checksum, _, payload = self._path(key).read_bytes().partition(b"\n")
            if checksum == self._checksum(payload):
                return pickle.loads(payload)
        return None

    def save(self, key: Any, compiled: Any) -> None:
        path, payload = self._path(key), serialize.dumps(compiled)
        partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
        try:
            partial.write_bytes(self._checksum(payload) + b"\n" + payload)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def flush(self) -> None:
        for path in self.folder.glob(f"{self.function}.*.nbc"):
            path.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        """Name the file after the argument types and the processor, so that newer code takes the place of older."""
        signature, processor, (_, closure) = key
        return self.folder / f"{self.function}.{digest(str(signature), str(processor), closure)}.nbc"

    def _checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(self.stamp + payload).hexdigest().encode()


class Cache(caching.FunctionCache):
    """Numba's cache, in the folder that Numba chooses, with dakm's files in it."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        name = f"{function.__module__}.{function.__qualname__}.{sys.implementation.cache_tag}"
        self._cache_file = _Entries(self.cache_path, name, _stamp(function.__code__.co_filename))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first builds the tables that only compiling needs, which takes a quarter of a second."""
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # The next process compiles again.
            super().save_overload(signature, compiled)
