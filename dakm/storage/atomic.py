"""Writing a file all at once or not at all."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dakm.errors import InputError
from dakm.runtime.scratch import writing


def check_writable(path: str | os.PathLike[str]) -> None:
    """Fail before the work, not after it."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: the folder {target.parent} is read-only.")


def refuse_other(path: str | os.PathLike[str], is_like: Callable[[Path], bool], unlike: str) -> None:
    """A mistyped command must not put its output in the place of someone's data: only of its own like."""
    if Path(path).is_file() and Path(path).stat().st_size and not is_like(Path(path)):
        raise InputError(f"{path} exists and {unlike}, so it is left alone. Choose another name.")


def first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline(2**16).strip()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block ends without an error."""
    target = Path(path)
    if target.is_char_device() or target.is_fifo():  # /dev/stdout and pipes are written, never replaced.
        with writing(path):
            yield target
        return
    check_writable(path)
    target = target.resolve()
    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with writing(path):
            yield partial
            partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
