"""Dask's threaded scheduler: no ports, no start-up, and matrices shared in memory."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import dask
import dask.threaded
import psutil
from dask.utils import parse_bytes

from dakm import cancel
from dakm.runtime.base import Progress, Runtime, thread_pools

# What Python and the libraries take before any work.
BASELINE = 350 * 2**20
# Asking for a container's limit means importing `distributed`, which small jobs can do without.
SURELY_AVAILABLE = 2**28


def local_memory(need: int) -> int:
    """Bytes that this process may still use, as far as a job of size `need` can tell."""
    limit = dask.config.get("dakm.memory-limit", None)
    if limit is not None:
        return int(0.9 * parse_bytes(limit)) - BASELINE
    available = psutil.virtual_memory().available
    if need > SURELY_AVAILABLE:
        from distributed.system import MEMORY_LIMIT

        available = min(available, MEMORY_LIMIT - psutil.Process().memory_info().rss)
    return int(0.8 * available)


class Threads(Runtime):
    remote = False

    def __init__(self, threads: int, progress: Progress | None) -> None:
        super().__init__(progress)
        self.slots = threads
        self._held, self._asked = 0, False
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="dakm")
        self._blas = thread_pools().limit(limits=1, user_api="blas")

    @cached_property
    def _memory(self) -> int:
        return local_memory(self._held)

    @property
    def client_memory(self) -> int:  # type: ignore[override]
        return self._memory - self._held

    @property
    def task_memory(self) -> int:  # type: ignore[override]
        return self.client_memory // self.slots

    def fits(self, size: int) -> bool:
        with self.lock("memory"):
            if not self._asked and self._held + size > SURELY_AVAILABLE:
                self._memory, self._asked = local_memory(self._held + size), True
            return self._held + size <= 0.75 * self._memory

    def reserve(self, size: int) -> bool:
        with self.lock("memory"):
            self._held += size if (fits := self.fits(size)) else 0
            return fits

    def _compute(self, graph: dict, keys: list, label: str) -> Sequence[Any]:
        done, total = itertools.count(1), len(graph) - 1
        self.progress(label, 0, total)
        callbacks = [(None, None, None, lambda *_: self.progress(label, next(done), total), None)]
        return dask.threaded.get(graph, keys, pool=self._pool, callbacks=callbacks)

    def _close(self) -> None:
        cancel.cancel(self.job)
        self._pool.shutdown(cancel_futures=True)
        self._blas.restore_original_limits()
