"""What the fork server of `prefork` does once for all workers. Nothing else may import this."""

import atexit
import gc
import os

import pandas  # noqa: F401  (Each worker reports its version to the scheduler.)

import dakm.pipeline
import dakm.runtime.admission
import dakm.storage.store  # noqa: F401

gc.freeze()
# The server holds the command's output open until it ends, and has nothing to clear up.
atexit.register(os._exit, 0)
