"""A Dask cluster: local processes or many hosts."""

import asyncio
import concurrent.futures
import contextlib
import importlib.metadata
import math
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
from distributed import Client, Future, KilledWorker, Worker
from distributed.comm import CommClosedError

from dakm import cancel
from dakm.errors import DakmError, ResourceError
from dakm.runtime import admission
from dakm.runtime.base import Arrived, Progress, Route, Runtime, dispatch, run_task, thread_pools
from dakm.runtime.hosts import Host
from dakm.runtime.memory import local_memory
from dakm.runtime.pickles import refers_to, size_of
from dakm.runtime.pinning import add_deliveries, pinning
from dakm.runtime.threads import Threads
from dakm.runtime.workers import Absence, summon

# Seconds between reports of progress, and between looks at who the workers are.
TICK, ROLL_CALL = 0.1, 0.5
# Bytes of data that may travel in a graph, through the scheduler.
MOST_SENT = 2**28


def _is_gone(answer: object) -> bool:
    """Whether a worker died while it was asked. Dask does without it. File systems' errors have a number."""
    return isinstance(answer, ConnectionError | CommClosedError) or (isinstance(answer, OSError) and not answer.errno)


def _in_hand(dask_worker: Worker) -> list:
    """List the tasks that this worker is running, or whose results it holds."""
    return [*(task.key for task in dask_worker.state.executing), *dask_worker.data]


class Cluster(Runtime):
    remote = True

    def __init__(self, client: Client, progress: Progress | None) -> None:
        super().__init__(progress)
        self.client, self.client_memory = client, local_memory(1)
        self._terms = admission.Terms(self.scratch, importlib.metadata.version("dakm"), client.id, os.getpid())
        self._blas = thread_pools().limit(limits=1, user_api="blas")  # Its threads spin, on cores that workers need.
        self._absence = Absence(client)
        self._task_memories: dict[str, int] = {}  # of each worker that has passed the checks
        self._size = 0, 0  # slots and task memory, when there last were workers
        self._present: dict[str, int] = {}  # the threads of each admitted worker, at the last roll call
        self._counted: set[str] = set()  # the workers of the last list of hosts
        self._running: dict[int, list] = {}
        self._staying: list[Any] = []  # data that tasks may not take to the workers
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

    def share(self, data: Any, send: bool) -> None:
        if not send or size_of(data) > min(MOST_SENT, self.task_memory // 8):
            self._staying.append(data)

    def map(self, function: Callable[[Any], Any], *args: Any, **options: Any) -> list[Any]:  # type: ignore[override]
        if not refers_to(function, self._staying):
            return super().map(function, *args, **options)
        with self.local() as local:
            return local.map(function, *args, **options)

    def reduce(self, function: Callable[[Any], Any], *args: Any, **options: Any) -> Any:  # type: ignore[override]
        if not refers_to(function, self._staying):
            return super().reduce(function, *args, **options)
        with self.local() as local:
            return local.reduce(function, *args, **options)

    def hosts(self) -> list[Host]:
        hosts: dict[str, Host] = {}
        while not hosts:
            self._roll_call()
            if not (present := self._present):
                time.sleep(TICK)
                continue
            self._counted = set(present)
            for worker, seen in sorted(self._ask(self.scratch.inventory, workers=list(present)).items()):
                host = hosts.get(seen.name, seen)
                hosts[seen.name] = replace(host, slots=host.slots + present[worker], workers=(*host.workers, worker))
        return list(hosts.values())

    def threads_for(self, tasks: int) -> int:
        if 2 * tasks > (slots := self.slots):
            return 1
        return max(1, min(host.slots // math.ceil(tasks * host.slots / slots) for host in self.hosts()))

    def relay(
        self, pack: Callable[[Any], dict], unpack: Callable[[Any], None], routes: Sequence[Route], label: str
    ) -> bool:
        send = partial(dispatch, self.scratch, pack, unpack)
        if refers_to(pack, self._staying):
            return self._relay_from_here(send, unpack, routes, label)
        graph, sends = self._graph(send, [item for _, item, _ in routes], label)
        keys, pins = add_deliveries(graph, sends, routes, partial(run_task, self.job, unpack), 2 * self.slots)
        return not keys or len(self._compute(graph, keys, label, None, pins, patient=True)) == len(keys)

    def _relay_from_here(self, send: Callable, unpack: Callable, routes: Sequence[Route], label: str) -> bool:
        """Pack data that only this process has, two items at a time, as the parcels pass through the scheduler."""
        with self.local() as local:
            for start in range(0, len(routes), 2):
                some = routes[start : start + 2]
                packed = zip(some, local.map(send, [item for _, item, _ in some], label), strict=True)
                left = [(host, made[host.name]) for (*_, to), made in packed for host in to if host.name in made]
                hosts, parcels = [host for host, _ in left], [parcel for _, parcel in left]
                if left and len(self.map_on(hosts, unpack, parcels, label, patient=True)) < len(left):
                    return False
        return True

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
            self._present = {worker: count for worker, count in threads.items() if worker in self._task_memories}
            if present := self._present:
                self._size = sum(present.values()), min(self._task_memories[worker] for worker in present)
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

    def _compute(
        self, graph: dict, keys: list, label: str, arrived: Arrived | None, pins: dict[Any, Host], patient: bool = False
    ) -> dict[int, Any]:
        def is_outdated(done: set) -> bool:
            present = self._present.keys()
            lost = any(present.isdisjoint(host.workers) for host in {pins[key] for key in pins.keys() - done})
            return lost or (bool(pins) and not patient and not present <= self._counted)

        with (
            self._explaining(label),
            # Coefficients and features can pass the size at which Dask suspects a mistake.
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}),
            pinning(graph, pins) if pins else _pieces_first(graph),
        ):
            futures = self._running[id(graph)] = self.client.get(graph, keys, sync=False)
        try:
            with self._explaining(label):
                return self._gather(futures, label, arrived, is_outdated)
        except Exception as error:
            if not isinstance(error, DakmError | CancelledError):
                self._roll_call()  # A new worker without this dakm fails before it can say so.
            raise
        finally:
            self._cancel(self._running.pop(id(graph)))

    def _gather(
        self, futures: list, label: str, arrived: Arrived | None, is_outdated: Callable[[set], bool]
    ) -> dict[int, Any]:
        """Wait for the results in the client's event loop, while this thread watches the progress and the workers."""

        async def result(future: Future) -> Any:
            return await self.client.gather(future, asynchronous=True)

        self.progress(label, 0, len(futures))
        loop: Any = self.client.loop
        pending = {
            asyncio.run_coroutine_threadsafe(result(one), loop.asyncio_loop): at for at, one in enumerate(futures)
        }
        found, looked, giving_up = {}, time.monotonic(), False
        while pending:
            for one in concurrent.futures.wait(pending, TICK, concurrent.futures.FIRST_EXCEPTION).done:
                found[at := pending.pop(one)] = one.result()
                if arrived:
                    arrived(at, found[at])
            self.progress(label, len(found), len(futures))
            if pending and time.monotonic() - looked > ROLL_CALL:
                self._roll_call()
                if giving_up := giving_up or is_outdated({futures[at].key for at in found}):
                    # What is running cannot be stopped, so its results are waited for.
                    live = {key for keys in self._ask(_in_hand).values() for key in keys}
                    self._cancel([futures[at] for at in pending.values() if futures[at].key not in live])
                    pending = {one: at for one, at in pending.items() if futures[at].key in live}
                looked = time.monotonic()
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
        self._blas.restore_original_limits()
        with contextlib.suppress(OSError, RuntimeError):  # The cluster may be what failed.
            self._cancel([future for futures in list(self._running.values()) for future in futures])
            if self.client.status == "running":
                self.client.run(admission.release, self.scratch, on_error="ignore")


def _pieces_first(graph: dict) -> contextlib.AbstractContextManager:
    """A shuffle's pieces are taken out as soon as they are made. Later, their list may be read from disk for each."""
    first = {key: int(key[0].startswith("piece-")) for key in graph}
    return dask.annotate(priority=first.get) if any(first.values()) else contextlib.nullcontext()
