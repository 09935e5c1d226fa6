"""Dask's threaded scheduler: no ports, no start-up, and matrices shared in memory."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import dask.threaded

from dakm import cancel
from dakm.runtime.base import Arrived, Progress, Runtime, thread_pools
from dakm.runtime.memory import local_memory


class Threads(Runtime):
    remote = False

    def __init__(self, threads: int, progress: Progress | None) -> None:
        super().__init__(progress)
        self.slots = threads
        self._held = 0
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="dakm")
        self._blas = thread_pools().limit(limits=1, user_api="blas")

    @cached_property
    def _memory(self) -> int:
        return local_memory(self.slots)

    @property
    def client_memory(self) -> int:  # type: ignore[override]
        return self._memory - self._held

    @property
    def task_memory(self) -> int:  # type: ignore[override]
        return self.client_memory // self.slots

    def fits(self, size: int) -> bool:
        return self._held + size <= 0.75 * self._memory

    def reserve(self, size: int) -> bool:
        with self.lock("memory"):
            self._held += size if (fits := self.fits(size)) else 0
            return fits

    def _compute(
        self, graph: dict, keys: list, label: str, arrived: Arrived | None, pins: dict, patient: bool = False
    ) -> dict[int, Any]:
        done, total, positions = itertools.count(1), len(graph) - 1, {key: at for at, key in enumerate(keys)}

        def finished(key: Any, result: Any, *_: Any) -> None:
            if arrived and key in positions:
                arrived(positions[key], result)
            self.progress(label, next(done), total)

        self.progress(label, 0, total)
        callbacks = [(None, None, None, finished, None)]
        return dict(enumerate(dask.threaded.get(graph, keys, pool=self._pool, callbacks=callbacks)))

    def _close(self) -> None:
        cancel.cancel(self.job)
        self._pool.shutdown(cancel_futures=True)
        self._blas.restore_original_limits()
