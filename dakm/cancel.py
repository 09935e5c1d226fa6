"""One flag per job and process, which long loops watch so that Ctrl-C and failures stop every task promptly."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from dakm.arrays import Indices

_flags: dict[str, Indices] = defaultdict(lambda: np.zeros(1, np.int64))
_job: ContextVar[str] = ContextVar("job", default="")


@contextmanager
def working_for(job: str) -> Iterator[None]:
    token = _job.set(job)
    try:
        check()
        yield
    finally:
        _job.reset(token)


def flag() -> Indices:
    """The current job's flag, as an array, so that compiled code can watch it."""
    return _flags[_job.get()]


def check() -> None:
    if flag()[0]:
        raise CancelledError


def cancel(job: str) -> None:
    _flags[job][0] = 1
