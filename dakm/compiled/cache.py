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
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

from dakm.digest import digest

PACKAGE = Path(__file__).parents[1]
COMPILES = re.compile(rb"^(?:from|import) (?:numba|llvmlite|dakm\.compiled\.jit)\b", re.MULTILINE)
IMPORTS = re.compile(rb"^from dakm((?:\.\w+)*) import (\([^)]*\)|.*)", re.MULTILINE)


def _source_stamp() -> bytes:
    """Hash the modules that hold compiled code, and all that they import from dakm, where their constants lie."""
    sources = {path: path.read_bytes() for path in PACKAGE.rglob("*.py") if path.is_file()}
    reached = [path for path, text in sources.items() if COMPILES.search(text)]
    for path in reached:
        for module, names in IMPORTS.findall(sources[path]):
            base = PACKAGE.joinpath(*module.decode().split("."))
            submodules = (base / f"{name}.py" for name in re.findall(r"\w+", names.decode()))
            found = {base.with_suffix(".py"), base / "__init__.py", *submodules}
            reached += (found & sources.keys()) - {PACKAGE / "__init__.py", *reached}
    return hashlib.sha256(b"".join([numba.__version__.encode(), *(sources[path] for path in sorted(reached))])).digest()


# Taken on import, so that it is of the code that this process runs, even if dakm is upgraded meanwhile.
_STAMP = _source_stamp()


class _Entries:
    """One function's compiled versions, a file each, under a checksum of their contents and of dakm's sources."""

    def __init__(self, folder: str, function: str) -> None:
        self.folder, self.function = Path(folder), function

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            checksum, _, payload = self._path(key).read_bytes().partition(b"\n")
            if checksum == _checksum(payload):
                return pickle.loads(payload)
        return None

    def save(self, key: Any, compiled: Any) -> None:
        path, payload = self._path(key), serialize.dumps(compiled)
        partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
        try:
            partial.write_bytes(_checksum(payload) + b"\n" + payload)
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


def _checksum(payload: bytes) -> bytes:
    return hashlib.sha256(_STAMP + payload).hexdigest().encode()


class Cache(caching.FunctionCache):
    """Numba's cache, in the folder that Numba chooses, with dakm's files in it."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        name = f"{function.__module__}.{function.__qualname__}.{sys.implementation.cache_tag}"
        self._cache_file = _Entries(self.cache_path, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first builds the tables that only compiling needs, which takes a quarter of a second."""
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # The next process compiles again.
            super().save_overload(signature, compiled)
