"""Memory that a thread keeps from task to task, because fresh pages cost half as much as the rows put in them."""

import threading
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from dakm.runtime import Runtime


class Buffer(threading.local):
    _kept: Any = np.empty(0, np.uint8)

    def take(self, budget: int, size: int, dtype: Any) -> Any:
        """As `np.empty`, in the thread's last array if that is large enough and within the task's `budget`."""
        wanted = size * np.dtype(dtype).itemsize
        if not wanted <= len(self._kept) <= max(wanted, budget):
            self._kept = np.empty(wanted, np.uint8)
        return self._kept[:wanted].view(dtype)


_in_use: WeakValueDictionary[str, Buffer] = WeakValueDictionary()


def shared_buffer(runtime: Runtime) -> Buffer | None:
    """One for all of a job's graphs that are in flight, which goes with the last of them.

    Workers get none: one that Dask has paused for its memory must be able to free it.
    """
    return None if runtime.remote else _in_use.setdefault(runtime.job, Buffer())
