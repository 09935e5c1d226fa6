"""A process that imports what local workers need while the command does its own imports. The workers are its forks."""

import os
import sys
from contextlib import suppress

from dakm.signals import shielded

# What Dask sets for a worker before it starts, which must here be set before NumPy is imported.
ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1") | {
    "MALLOC_TRIM_THRESHOLD_": "65536"
}


def start() -> None:
    """Start the fork server and have Dask use it. Where that cannot be done, each worker starts afresh."""
    # Elsewhere forks are unsafe, and Python 3.11.0 lets other users of the host reach the server.
    if sys.platform != "linux" or sys.version_info < (3, 11, 1):
        return
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload(["dakm.cli.preloaded"])
    added = {name: value for name, value in ENVIRONMENT.items() if name not in os.environ}
    os.environ.update(added)
    with suppress(OSError), shielded():  # The temporary folder's path may be too long for a socket.
        forkserver.ensure_running()
        os.environ.setdefault("DASK_DISTRIBUTED__WORKER__MULTIPROCESSING_METHOD", "forkserver")
    for name in added:
        del os.environ[name]
