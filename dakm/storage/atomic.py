"""Writing a file all at once or not at all, for no more readers than the file that it replaces had."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dakm.runtime.scratch import writing
from dakm.storage.outputs import MODEL, check_output, is_stream

ACCESS_LIST = "system.posix_acl_access"


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block ends without an error.

    A model takes the place only of another model.
    """
    if is_stream(path):
        with writing(path):
            yield Path(path)
        return
    check_output(path)
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name[:50]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with writing(path):
            partial.touch(0o600 if target.exists() else 0o666, exist_ok=False)
            yield partial
            if target.exists():
                if MODEL.recognises(partial):
                    check_output(path, MODEL)
                copy_access(target, partial)
            partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def copy_access(old: Path, new: Path) -> None:
    """Give `new` the owner, group, access list and permissions of `old`, as far as this user may."""
    status = old.stat()
    mode = stat.S_IMODE(status.st_mode)
    if hasattr(os, "chown"):
        for owner in (status.st_uid, -1):  # Only root may give a file away.
            with suppress(OSError):
                os.chown(new, owner, status.st_gid)
                break
    if new.stat().st_gid != status.st_gid:
        mode &= ~stat.S_IRWXG  # These rights were meant for another group.
    elif hasattr(os, "setxattr"):
        with suppress(OSError):
            os.removexattr(new, ACCESS_LIST)  # The folder may have handed one down.
        with suppress(OSError):
            os.setxattr(new, ACCESS_LIST, os.getxattr(old, ACCESS_LIST))
    with suppress(PermissionError):  # Some file systems, such as FAT, have no permissions.
        new.chmod(mode)
