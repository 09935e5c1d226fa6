"""Where tasks run: Dask's threads or a Dask cluster, with their memory and scratch disk."""

from dakm.runtime.base import Progress, Runtime
from dakm.runtime.choose import open_runtime

__all__ = ["Progress", "Runtime", "open_runtime"]
