"""What the fork server of `prefork` does once for all workers. Nothing else may import this."""

import atexit
import gc
import os

import pandas  # noqa: F401  (Each worker reports its version to the scheduler.)
import scipy.linalg  # noqa: F401
from numba.core.registry import cpu_target

import dakm.pipeline
import dakm.runtime.admission
import dakm.storage.store  # noqa: F401

# Numba would build these tables on each worker's first call of compiled code.
cpu_target.target_context.refresh()
gc.freeze()
# The server holds the command's output open until it ends, and has nothing to clear up.
atexit.register(os._exit, 0)
