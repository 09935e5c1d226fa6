"""One flag per job and process, which long loops watch so that Ctrl-C and failures stop every task promptly."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from weakref import WeakValueDictionary

import numpy as np

from dakm.arrays import Indices

_flags: WeakValueDictionary[str, Indices] = WeakValueDictionary()
_making = threading.Lock()
_NEVER = np.zeros(1, np.int64)
_current: ContextVar[Indices] = ContextVar("flag", default=_NEVER)


def flag_of(job: str) -> Indices:
    """Return a job's flag. It lasts while someone holds it, as the job's runtime and its running tasks do."""
    with _making:
        return _flags.setdefault(job, np.zeros(1, np.int64))


@contextmanager
def working_for(job: str) -> Iterator[None]:
    token = _current.set(flag_of(job))
    try:
        check()
        yield
    finally:
        _current.reset(token)


def flag() -> Indices:
    """The current job's flag, as an array, so that compiled code can watch it."""
    return _current.get()


def check() -> None:
    if flag()[0]:
        raise CancelledError


def cancel(job: str) -> None:
    flag_of(job)[0] = 1
