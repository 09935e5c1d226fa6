"""Starting local worker processes, and connecting to a scheduler, for the command line."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dask
from distributed import Client, LocalCluster, Security
from distributed.system import MEMORY_LIMIT

from dakm.errors import InputError, ResourceError
from dakm.runtime.memory import container_limit
from dakm.runtime.scratch import Scratch
from dakm.signals import shielded

LOOPBACK = "127.0.0.1"


@contextmanager
def local_workers(workers: int, memory_limit: str | None) -> Iterator[Client]:
    """Single-threaded worker processes that listen on loopback alone and talk mutual TLS with a throwaway key."""
    with (
        # Workers read ahead from disk and hold little that Dask could spill, so its own throttles only add delay.
        dask.config.set({"distributed.worker.memory.target": False, "distributed.worker.memory.spill": False}),
        # The pages that Dask serves over plain HTTP would show other users of this host what is running.
        dask.config.set({f"distributed.{part}.http.routes": [] for part in ("scheduler", "worker")}),
        # Dask would give up for good on a dead worker whose replacement is not there 15 seconds later.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1d"}),
        # A worker that has run out of tasks would wait a second before it is given another's.
        dask.config.set({"distributed.scheduler.work-stealing-interval": "100ms"}),
        ExitStack() as stack,
    ):
        scratch = Scratch.new()
        stack.callback(scratch.remove)
        folder = str(scratch.folder())
        with shielded():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=memory_limit or min(MEMORY_LIMIT, container_limit()) // workers,
                host=LOOPBACK,
                protocol="tls://",
                security=Security.temporary(),
                dashboard_address=f"{LOOPBACK}:0",
                worker_dashboard_address=f"{LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False, "local_directory": folder},
                local_directory=folder,
                silence_logs=logging.CRITICAL,
            )
            client = stack.enter_context(Client(stack.enter_context(cluster)))
        yield client


@contextmanager
def connect(address: str | None, scheduler_file: Path | None) -> Iterator[Client]:
    """A client of a running scheduler. Certificates come from Dask's `distributed.comm.tls` settings."""
    if scheduler_file is not None and not scheduler_file.is_file():
        raise InputError(f"There is no scheduler file {scheduler_file}. Start the scheduler first.")
    try:
        client = Client(address, scheduler_file=scheduler_file and str(scheduler_file))
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise ResourceError(
            f"Cannot connect to the scheduler {address or scheduler_file}: {error}. A tls:// address needs the "
            "cluster's certificates in Dask's distributed.comm.tls settings: set DASK_CONFIG to the dask.yaml that "
            "deploy/make-certificates wrote."
        ) from None
    with client:
        yield client
