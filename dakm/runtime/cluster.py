"""A Dask cluster: local processes or many hosts."""

import contextlib
import importlib.metadata
from collections.abc import Callable, Sequence
from typing import Any

from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, as_completed

from dakm import cancel
from dakm.errors import DakmError, ResourceError
from dakm.runtime.base import Progress, Runtime, thread_pools
from dakm.runtime.scratch import Scratch
from dakm.runtime.threads import BASELINE, Threads, local_memory

# Dask pauses a worker at 80% of its limit.
USABLE = 0.72


def _prepare_worker() -> None:
    """Import what tasks need before the first one runs, and give each task one BLAS thread."""
    importlib.import_module("scipy.linalg")
    thread_pools().limit(limits=1, user_api="blas")


def _release(scratch: Scratch) -> None:
    cancel.cancel(scratch.job)
    scratch.remove()


class Cluster(Runtime):
    remote = True

    def __init__(self, client: Client, progress: Progress | None) -> None:
        super().__init__(progress)
        self.client = client
        client.wait_for_workers(1)
        self._check_versions()
        self.everywhere(_prepare_worker)
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        self.client_memory = local_memory(0)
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
            # A worker that dies meanwhile gives a connection error, and Dask does without it.
            if isinstance(answer, DakmError | PermissionError):
                raise ResourceError(f"Worker {worker}: {answer}")

    def _check_versions(self) -> None:
        # A function of the standard library, which a worker without this dakm can run.
        own = importlib.metadata.version("dakm")
        for worker, found in self.client.run(importlib.metadata.version, "dakm", on_error="return").items():
            if found != own and not isinstance(found, OSError):
                found = f"dakm {found}" if isinstance(found, str) else "no dakm"
                raise ResourceError(f"Worker {worker} has {found}, and this is dakm {own}. Install the same on all.")

    def _compute(self, graph: dict, keys: list, label: str) -> Sequence[Any]:
        futures = self._running[id(graph)] = self.client.get(graph, keys, sync=False)
        self.progress(label, 0, len(keys))
        try:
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
        finally:
            self.client.cancel(self._running.pop(id(graph)))

    def _close(self) -> None:
        cancel.cancel(self.job)
        with contextlib.suppress(OSError, RuntimeError):  # The cluster may be what failed.
            self.client.cancel([future for futures in list(self._running.values()) for future in futures])
            self.client.run(_release, self.scratch, on_error="ignore")
