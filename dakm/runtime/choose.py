"""What `n_jobs` means."""

import sys
from typing import Any

from dask.system import CPU_COUNT

from dakm.runtime.base import Progress, Runtime
from dakm.runtime.threads import Threads


def open_runtime(n_jobs: int | None = None, progress: Progress | None = None) -> Runtime:
    """None is the active Dask client or else all cores, k is k threads, −1 all cores, −2 all but one."""
    if n_jobs is not None:
        return Threads(n_jobs if n_jobs > 0 else max(1, CPU_COUNT + 1 + n_jobs), progress)
    distributed: Any = sys.modules.get("distributed")  # Whoever has a client has imported it.
    if distributed is None:
        return Threads(CPU_COUNT, progress)
    if hasattr(distributed.worker.thread_state, "execution_state"):
        return Threads(1, progress)  # Inside someone's task, waiting for other tasks could deadlock.
    try:
        client = distributed.Client.current()
    except ValueError:
        return Threads(CPU_COUNT, progress)
    from dakm.runtime.cluster import Cluster

    return Cluster(client, progress)
