"""Starting local worker processes, and connecting to a scheduler, for the command line."""

import logging
import multiprocessing.resource_tracker
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dask
from distributed import Client, LocalCluster, Security

from dakm.errors import InputError, ResourceError

LOOPBACK = "127.0.0.1"


@contextmanager
def _shielded() -> Iterator[None]:
    """Hold back Ctrl-C until the block ends, and for good from the threads and processes that it starts.

    A terminal sends it to every process of a command, and workers that got it would die noisily and be restarted.
    """
    multiprocessing.resource_tracker.ensure_running()  # Starting this helper later would lift the mask.
    caught: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


@contextmanager
def local_workers(workers: int, memory_limit: str | None) -> Iterator[Client]:
    """Single-threaded worker processes that listen on loopback alone and talk mutual TLS with a throwaway key."""
    with (
        tempfile.TemporaryDirectory(prefix="dakm-workers-", dir=dask.config.get("temporary-directory", None)) as folder,
        # Workers read ahead from disk and hold little that Dask could spill, so its own throttles only add delay.
        dask.config.set({"distributed.worker.memory.target": False, "distributed.worker.memory.spill": False}),
        # The pages that Dask serves over plain HTTP would show other users of this host what is running.
        dask.config.set({f"distributed.{part}.http.routes": [] for part in ("scheduler", "worker")}),
        # Dask would give up for good on a dead worker whose replacement is not there 15 seconds later.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1d"}),
        ExitStack() as stack,
    ):
        with _shielded():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=memory_limit or "auto",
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
