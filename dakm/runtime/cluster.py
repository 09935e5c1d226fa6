"""A Dask cluster: local processes or many hosts."""

import asyncio
import concurrent.futures
import contextlib
import importlib.metadata
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import partial
from typing import Any

import cloudpickle
import dask
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError

from dakm import cancel
from dakm.errors import DakmError, ResourceError
from dakm.runtime import admission
from dakm.runtime.base import Progress, Runtime
from dakm.runtime.memory import local_memory
from dakm.runtime.threads import Threads
from dakm.runtime.workers import Absence, summon

# Seconds between reports of progress, and between looks at who the workers are.
TICK, ROLL_CALL = 0.1, 0.5


def _is_gone(answer: object) -> bool:
    """Whether a worker died while it was asked. Dask does without it. File systems' errors have a number."""
    return isinstance(answer, ConnectionError | CommClosedError) or (isinstance(answer, OSError) and not answer.errno)


class Cluster(Runtime):
    remote = True

    def __init__(self, client: Client, progress: Progress | None) -> None:
        super().__init__(progress)
        self.client, self.client_memory = client, local_memory(1)
        self._terms = admission.Terms(self.scratch, importlib.metadata.version("dakm"), client.id, os.getpid())
        self._absence = Absence(client)
        self._task_memories: dict[str, int] = {}  # of each worker that has passed the checks
        self._size = 0, 0  # slots and task memory, when there last were workers
        self._running: dict[int, list] = {}
        try:
            with self._explaining("start"):
                self._check_scheduler()
                self._demand: Future | None = summon(client)
                while not self._roll_call()[0]:
                    time.sleep(TICK)
                self._release_orphans()
        except BaseException:
            self._close()
            raise

    @property
    def slots(self) -> int:  # type: ignore[override]
        return self._roll_call()[0]

    @property
    def task_memory(self) -> int:  # type: ignore[override]
        return self._roll_call()[1]

    def local(self) -> Runtime:
        return Threads(min(CPU_COUNT, 4), self.progress)

    def require_memory(self, size: int, what: str) -> None:
        super().require_memory(size, what)
        with self.lock("terms"):
            self._terms = replace(self._terms, memory=max(size, self._terms.memory))

    def require_scratch(self, size: int) -> None:
        """Ask only the present workers: a later one may find the space taken by this very job."""
        self._ask(admission.check, self._terms, cloudpickle.dumps(partial(self.scratch.require, size)))

    def everywhere(self, function: Callable[..., Any], *args: Any) -> None:
        """Call a check on every worker now, and on each that joins later before its first task."""
        self._ask(admission.check, self._terms, call := cloudpickle.dumps(partial(function, *args)))
        with self.lock("terms"):
            self._terms = replace(self._terms, checks=tuple({*self._terms.checks, call}))

    def _ask(self, function: Callable[..., Any], *args: Any, workers: list[str] | None = None) -> dict[str, Any]:
        """Call a function on workers, and return the answers of those that are still there."""
        with self._explaining("check"):
            answers = self.client.run(function, *args, workers=workers, on_error="return")
        answers = {worker: answer for worker, answer in answers.items() if not _is_gone(answer)}
        for worker, answer in answers.items():
            if isinstance(answer, Exception):
                self._check_versions([worker])
                raise admission.failure(worker, answer)
        return answers

    def _roll_call(self) -> tuple[int, int]:
        """Admit new workers, and return the cluster's slots and its least memory for a task."""
        with self.lock("workers"), self._explaining("check"):
            threads = self.client.nthreads()
            self._absence.observe(threads)
            if new := [worker for worker in threads if worker not in self._task_memories]:
                self._check_versions(new)
                self._task_memories |= self._ask(admission.join, self._terms, workers=new)
            if present := threads.keys() & self._task_memories.keys():
                self._size = sum(map(threads.get, present)), min(self._task_memories[worker] for worker in present)
            return self._size

    def _check_versions(self, workers: list[str]) -> None:
        # A function of the standard library, which a worker without this dakm can run.
        for worker, found in self.client.run(
            importlib.metadata.version, "dakm", workers=workers, on_error="return"
        ).items():
            if not _is_gone(found):
                admission.require_version(f"Worker {worker}", found, self._terms.version)

    def _check_scheduler(self) -> None:
        """The scheduler needs dakm too, as it unpickles the graph."""
        try:
            found = self.client.run_on_scheduler(importlib.metadata.version, "dakm")
        except ImportError as error:
            found = error
        admission.require_version("The scheduler", found, self._terms.version)

    def _release_orphans(self) -> None:
        """End the jobs of clients that were killed. Jobs are listed first, so that a new one is never taken for one."""
        answers = self.client.run(admission.open_jobs, on_error="ignore")
        jobs = {scratch: client for found in answers.values() for scratch, client in found.items()}
        connected = self.client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.clients))
        for scratch in (scratch for scratch, client in jobs.items() if client not in connected):
            self.client.run(admission.release, scratch, on_error="ignore")

    def _graph(self, function: Callable[[Any], Any], items: Sequence[Any], label: str) -> tuple[dict, list]:
        return super()._graph(partial(admission.run_admitted, self._terms, function), items, label)

    def _compute(self, graph: dict, keys: list, label: str) -> Sequence[Any]:
        # Coefficients and row numbers can pass the size at which Dask suspects that data is being sent. No matrix is.
        with self._explaining(label), dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
            futures = self._running[id(graph)] = self.client.get(graph, keys, sync=False)
        try:
            with self._explaining(label):
                return self._gather(futures, label)
        except Exception as error:
            if not isinstance(error, DakmError | CancelledError):
                self._roll_call()  # A new worker without this dakm fails before it can say so.
            raise
        finally:
            self._cancel(self._running.pop(id(graph)))

    def _gather(self, futures: list, label: str) -> Sequence[Any]:
        """Wait for the results in the client's event loop, while this thread watches the progress and the workers."""

        async def results() -> Sequence[Any]:
            return await self.client.gather(futures, asynchronous=True)

        self.progress(label, 0, len(futures))
        loop: Any = self.client.loop
        gathering, looked = asyncio.run_coroutine_threadsafe(results(), loop.asyncio_loop), time.monotonic()
        while not concurrent.futures.wait([gathering], TICK).done:
            self.progress(label, sum(future.status == "finished" for future in futures), len(futures))
            if time.monotonic() - looked > ROLL_CALL:
                self._roll_call()
                looked = time.monotonic()
        found = gathering.result()
        self.progress(label, len(futures), len(futures))
        return found

    @contextlib.contextmanager
    def _explaining(self, label: str) -> Iterator[None]:
        """Turn Dask's errors about the cluster into ones that name the cause."""
        try:
            yield
        except KilledWorker as error:
            raise ResourceError(
                f"Workers died {error.allowed_failures + 1} times on one task of the step '{label}'. If they ran out "
                "of memory, raise --memory-limit; their logs give the cause."
            ) from None
        except DakmError:
            raise
        except Exception as error:
            if self.client.status != "running" or isinstance(error, CommClosedError):
                raise ResourceError("The connection to the scheduler was lost. Its log gives the cause.") from None
            if isinstance(error, CancelledError) and not self._cancelled[0]:
                raise ResourceError(
                    f"The cluster was restarted, or its tasks were cancelled, in the step '{label}'. Run the job again."
                ) from None
            raise

    def _cancel(self, futures: list) -> None:
        if self.client.status == "running":
            self.client.cancel(futures)

    def _close(self) -> None:
        cancel.cancel(self.job)
        self._demand = None
        with contextlib.suppress(OSError, RuntimeError):  # The cluster may be what failed.
            self._cancel([future for futures in list(self._running.values()) for future in futures])
            if self.client.status == "running":
                self.client.run(admission.release, self.scratch, on_error="ignore")
