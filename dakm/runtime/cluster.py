"""A Dask cluster: local processes or many hosts."""

import asyncio
import contextlib
import importlib.metadata
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, as_completed
from distributed.comm import CommClosedError

from dakm import cancel
from dakm.errors import DakmError, ResourceError
from dakm.runtime.base import Progress, Runtime, running, thread_pools
from dakm.runtime.memory import BASELINE, local_memory
from dakm.runtime.scratch import Scratch
from dakm.runtime.threads import Threads

# Dask pauses a worker at 80% of its limit.
USABLE = 0.72
# Seconds that a cancelled task gets to stop before its files are removed all the same.
PATIENCE = 10


def _prepare_worker() -> None:
    """Import what tasks need before the first one runs, and give each task one BLAS thread."""
    importlib.import_module("scipy.linalg")
    thread_pools().limit(limits=1, user_api="blas")


async def _release(scratch: Scratch) -> None:
    """Stop the job's tasks first: one that is still writing would make the folder again."""
    cancel.cancel(scratch.job)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE):
            while scratch.job in running:
                await asyncio.sleep(0.01)
    await asyncio.to_thread(scratch.remove)


def _is_gone(answer: object) -> bool:
    """Whether a worker died while it was asked. Dask does without it. File systems' errors have a number."""
    return isinstance(answer, ConnectionError | CommClosedError) or (isinstance(answer, OSError) and not answer.errno)


class Cluster(Runtime):
    remote = True

    def __init__(self, client: Client, progress: Progress | None) -> None:
        super().__init__(progress)
        self.client = client
        client.wait_for_workers(1)
        self._check_versions()
        self.everywhere(_prepare_worker)
        while not (workers := client.scheduler_info(n_workers=-1)["workers"].values()):
            client.wait_for_workers(1)  # The only one has just died.
        self.client_memory = local_memory(1)
        self.slots = sum(worker["nthreads"] for worker in workers)
        self.task_memory = min(
            int(USABLE * (worker["memory_limit"] or self.client_memory / len(workers)) - BASELINE) // worker["nthreads"]
            for worker in workers
        )
        self._running: dict[int, list] = {}

    def local(self) -> Runtime:
        return Threads(min(CPU_COUNT, 4), self.progress)

    def everywhere(self, function: Callable[..., Any], *args: Any) -> None:
        for worker, answer in self.client.run(function, *args, on_error="return").items():
            if isinstance(answer, Exception) and not _is_gone(answer):
                reason = answer if isinstance(answer, DakmError | OSError) else repr(answer)
                raise ResourceError(f"Worker {worker}: {reason}")

    def _check_versions(self) -> None:
        # A function of the standard library, which a worker without this dakm can run.
        own = importlib.metadata.version("dakm")
        answers = self.client.run(importlib.metadata.version, "dakm", on_error="return")
        versions = {f"Worker {worker}": found for worker, found in answers.items()}
        try:  # The scheduler unpickles the graph.
            versions["The scheduler"] = self.client.run_on_scheduler(importlib.metadata.version, "dakm")
        except ImportError as error:
            versions["The scheduler"] = error
        for who, found in versions.items():
            if found != own and not _is_gone(found):
                found = f"dakm {found}" if isinstance(found, str) else "no dakm"
                raise ResourceError(f"{who} has {found}, and this is dakm {own}. Install the same on all.")

    def _compute(self, graph: dict, keys: list, label: str) -> Sequence[Any]:
        # Coefficients and row numbers can pass the size at which Dask suspects that data is being sent. No matrix is.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
            futures = self._running[id(graph)] = self.client.get(graph, keys, sync=False)
        try:
            self.progress(label, 0, len(keys))
            for done, future in enumerate(as_completed(futures), 1):
                if future.status != "finished":
                    future.result()
                self.progress(label, done, len(keys))
            return self.client.gather(futures)
        except KilledWorker as error:
            raise ResourceError(
                f"Workers died {error.allowed_failures + 1} times on one task of the step '{label}'. If they ran out "
                "of memory, raise --memory-limit; their logs give the cause."
            ) from None
        except (CancelledError, CommClosedError):
            if self.client.status == "running":
                raise
            raise ResourceError(f"The connection to the scheduler was lost in the step '{label}'.") from None
        finally:
            self._cancel(self._running.pop(id(graph)))

    def _cancel(self, futures: list) -> None:
        if self.client.status == "running":
            self.client.cancel(futures)

    def _close(self) -> None:
        cancel.cancel(self.job)
        with contextlib.suppress(OSError, RuntimeError):  # The cluster may be what failed.
            self._cancel([future for futures in list(self._running.values()) for future in futures])
            if self.client.status == "running":
                self.client.run(_release, self.scratch, on_error="ignore")
