"""A job as a worker sees it. Its terms travel with its tasks, so a worker that joins late is checked like the rest."""

import asyncio
import contextlib
import importlib.metadata
import os
import pickle
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dask.system import CPU_COUNT
from dask.utils import format_bytes
from distributed import Worker, WorkerPlugin, get_worker

from dakm import cancel
from dakm.arrays import Indices
from dakm.errors import DakmError, ResourceError
from dakm.runtime.base import running, thread_pools
from dakm.runtime.memory import BASELINE, address_room, local_memory, reuse_freed_memory
from dakm.runtime.scratch import Scratch, worker_roots

# Dask pauses a worker at 80% of its limit.
USABLE = 0.72
# Seconds that a cancelled task gets to stop before its files are removed all the same.
PATIENCE = 10


@dataclass(frozen=True)
class Terms:
    """What a worker must meet before it runs a job's tasks."""

    scratch: Scratch
    version: str
    client: str  # Dask's id of the job's client
    client_pid: int
    memory: int = 0  # bytes that a task needs at least
    checks: tuple[bytes, ...] = ()  # pickled calls, which raise if the worker cannot reach the job's data


@dataclass
class _Job:
    terms: Terms
    flag: Indices
    task_memory: int
    passed: set[bytes] = field(default_factory=set)


_jobs: dict[tuple[str, str], _Job] = {}  # by the job and the worker's address, as workers may share a process
_joining = threading.Lock()
# A task may start just after its job has ended, and must find the job's flag still set.
_ended: deque[Indices] = deque(maxlen=16)


def require_version(who: str, found: object, own: str) -> None:
    """Refuse a process whose version of dakm, or the error that asking for it gave, is not the client's."""
    if found != own:
        found = f"dakm {found}" if isinstance(found, str) else "no dakm"
        raise ResourceError(f"{who} has {found}, and this is dakm {own}. Install the same on all.")


def failure(worker: str, error: Exception) -> ResourceError:
    return ResourceError(f"Worker {worker}: {error if isinstance(error, DakmError | OSError) else repr(error)}")


def join(terms: Terms, dask_worker: Worker) -> int:
    """Make this worker ready for a job, once, and return the bytes that it has for each task."""
    scratch, key = terms.scratch, (terms.scratch.job, dask_worker.address)
    with _joining:
        if key not in _jobs:
            require_version(f"Worker {dask_worker.address}", importlib.metadata.version("dakm"), terms.version)
            importlib.import_module("scipy.linalg")  # Only a BLAS that is loaded can be limited.
            thread_pools().limit(limits=1, user_api="blas")
            worker_roots.setdefault(scratch.job, _given_folder(dask_worker))
            with contextlib.suppress(OSError):  # A job that needs scratch says so when it does.
                scratch.folder()
            if terms.client_pid != os.getpid():
                reuse_freed_memory()
                dask_worker.loop.add_callback(_watch_closing, dask_worker)
            _jobs[key] = _Job(terms, cancel.flag_of(scratch.job), _task_memory(dask_worker))
        return _jobs[key].task_memory


def check(terms: Terms, call: bytes, dask_worker: Worker) -> None:
    """Make a pickled call for a job, and remember that it passed."""
    join(terms, dask_worker)
    pickle.loads(call)()
    _jobs[terms.scratch.job, dask_worker.address].passed.add(call)


def run_admitted(terms: Terms, function: Callable[[Any], Any], item: Any) -> Any:
    """Run a task, after the checks that this worker has missed."""
    worker = get_worker()
    if (memory := join(terms, worker)) < terms.memory:
        raise ResourceError(
            f"Worker {worker.address} has {format_bytes(max(memory, 0))} for each task, and the job needs "
            f"{format_bytes(terms.memory)}. Raise its --memory-limit, or give it fewer threads."
        )
    for call in set(terms.checks) - _jobs[terms.scratch.job, worker.address].passed:
        try:
            check(terms, call, worker)
        except Exception as error:
            raise failure(worker.address, error) from None
    return function(item)


async def release(scratch: Scratch) -> None:
    """End a job on this worker. Its tasks stop first: one that is still writing would make the folder again."""
    _ended.append(cancel.flag_of(scratch.job))
    cancel.cancel(scratch.job)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE):
            while scratch.job in running:
                await asyncio.sleep(0.01)
    await asyncio.to_thread(scratch.remove)
    for key in [key for key in list(_jobs) if key[0] == scratch.job]:
        _jobs.pop(key, None)
    worker_roots.pop(scratch.job, None)


def open_jobs() -> dict[Scratch, str]:
    """Return the scratch and the client of each job that this worker has joined and not yet ended."""
    return {job.terms.scratch: job.terms.client for job in list(_jobs.values())}


def _given_folder(worker: Worker) -> Path:
    """Return the `local_directory` that the worker was given, above the folders that Dask makes in it."""
    shared = Path(worker.local_directory).parent
    return shared.parent if shared.name.startswith("dask-scratch-space") else shared


def _task_memory(worker: Worker) -> int:
    """Share out the worker's limit among its threads. Without a limit, each gets a core's share of the host."""
    threads, limit = worker.state.nthreads, worker.memory_manager.memory_limit
    if not limit:
        return local_memory(threads) // max(threads, CPU_COUNT)
    return min(int(USABLE * limit) - BASELINE, int(0.8 * address_room(threads))) // threads


class _LeaveScratch(WorkerPlugin):
    """The last worker to leave a host takes the scratch with it, as the job's end can no longer reach that host."""

    def teardown(self, worker: Worker) -> None:
        for scratch in open_jobs():
            scratch.leave()


async def _watch_closing(worker: Worker) -> None:
    if "dakm-scratch" not in worker.plugins:
        await worker.plugin_add(_LeaveScratch(), name="dakm-scratch")
