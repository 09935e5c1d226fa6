"""The boundary between the solver and its kernels.

The solver needs a diagonal, sub-blocks, and products with a few rows. It makes the last two from single rows, which it
finds in a table of addresses; for a row that is not in the table it calls back.
"""

import ctypes
from collections.abc import Callable, Sequence

import numpy as np

from dakm.arrays import Floats, Indices


class Rows:
    """n symmetric (m, m) float32 kernels."""

    diagonal: Floats  # (n, m)
    address: Indices  # (n, m): where each row starts in memory, or 0
    fetch = 0  # address of `int64 fetch(kernel, row)`; 0 if every row is in the table

    def forget(self) -> None:
        """A new problem starts, which will want other rows."""

    def check(self) -> None:
        """Raise what went wrong while the solver was fetching."""


class ResidentRows(Rows):
    """Kernels in memory, used where they lie."""

    def __init__(self, kernels: Sequence[Floats]) -> None:
        self._kernels = [np.ascontiguousarray(kernel, dtype=np.float32) for kernel in kernels]
        self.diagonal = np.array([kernel.diagonal() for kernel in self._kernels])
        steps = np.arange(self.diagonal.shape[1], dtype=np.int64)
        self.address = np.array([kernel.ctypes.data + kernel.strides[0] * steps for kernel in self._kernels])


class CachedRows(Rows):
    """Kernels read by `read(kernel, row, out)`, with at most `budget` bytes of them kept.

    The first rows to be asked for stay until `forget`: the solver sweeps over its support vectors again and again, and
    under such sweeps evicting the oldest row would never hit. Later rows pass through a ring that is longer than the
    number of rows that the solver holds at once, so none is overwritten while in use.
    """

    RING = 8

    def __init__(self, read: Callable[[int, int, Floats], None], diagonal: Floats, budget: int) -> None:
        n, m = diagonal.shape
        self.diagonal = np.ascontiguousarray(diagonal, dtype=np.float32)
        self.address = np.zeros((n, m), np.int64)
        slots = np.empty((self.RING + min(n * m, budget // (4 * m)), m), np.float32)
        errors: list[Exception] = []
        counts = {"kept": 0, "passed": 0}
        address, ring, start = self.address, self.RING, slots.ctypes.data

        # A closure and not a method: a cycle through self would keep the cache alive after its task.
        def fetch(kernel: int, row: int) -> int:
            if ring + counts["kept"] < len(slots):
                slot = ring + counts["kept"]
                counts["kept"] += 1
                address[kernel, row] = start + 4 * m * slot
            else:
                slot = counts["passed"] % ring
                counts["passed"] += 1
            try:
                read(kernel, row, slots[slot])
            except Exception as error:  # It cannot travel through compiled code.
                slots[slot] = 0
                errors[:] = [error]
            return start + 4 * m * slot

        self._errors, self._counts = errors, counts
        self._callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)(fetch)
        self.fetch = ctypes.c_void_p.from_buffer(self._callback).value or 0

    def forget(self) -> None:
        if self._counts["passed"]:
            self.address[:] = 0
            self._counts.update(kept=0, passed=0)

    def check(self) -> None:
        if self._errors:
            raise self._errors[0]
