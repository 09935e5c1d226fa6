"""The boundary between the solver and its kernels, which it reads by rows.

A kernel is a weighted sum of sources: matrices in memory, or readers. One that is a single float32 matrix is used where
it lies. Other rows are made when they are first asked for, and kept within a budget. The first to be made stay: the
solver sweeps over its support vectors again and again, and under such sweeps evicting the oldest row would never hit.
Later rows pass through a ring that is longer than the number of rows that the solver holds at once.
"""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.jit import helper, subroutine
from dakm.lanes import WIDTH, aligned, padded
from dakm.machine import call, float_pointer, pointer_like

RING = 8
KEPT, PASSED, ROOMY = range(3)


@dataclass(frozen=True)
class Reader:
    """A source that is not in memory."""

    diagonal: Floats
    read: Callable[[int, Floats], None]  # fills float32 (m,) with a row


class Supply(NamedTuple):
    """n kernels from s sources, over m samples. A row can be read up to its `padded` length."""

    address: Indices  # (n, m) where each row starts, or 0 if it must be made
    diagonal: Floats  # (n, m) float32
    mix: Floats  # (n, s) float32
    sources: Indices  # (s, 2) the address, or 0 for a reader, and the bytes per entry
    read: int  # the address of `int64 read(source, row, slot)`
    slots: Floats  # the ring, then the rows that are kept, then one to read into
    counts: Indices  # (3,) rows KEPT, rows PASSED through the ring, and 1 if it is so ROOMY that all can be kept


@subroutine
def _make_row(supply: Supply, kernel: int, sample: int) -> int:
    m, spare, counts = supply.address.shape[1], len(supply.slots) - 1, supply.counts
    kept = RING + counts[KEPT] < spare
    slot = RING + counts[KEPT] if kept else counts[PASSED] % RING
    counts[KEPT if kept else PASSED] += 1
    row, fresh = supply.slots[slot], True
    for source in range(len(supply.sources)):
        weight, start = supply.mix[kernel, source], supply.sources[source, 0]
        if weight == 0:
            continue
        if start:
            start += supply.sources[source, 1] * m * sample
        else:
            call(supply.read, source, sample, slot if fresh and weight == 1 else spare)
            if fresh and weight == 1:
                fresh = False
                continue
            start = supply.slots[spare].ctypes.data
        if supply.sources[source, 1] == 8:
            for t in range(m):
                row[t] = weight * np.float32(pointer_like(start, 0.0)[t]) + (np.float32(0) if fresh else row[t])
        else:
            for t in range(m):
                row[t] = weight * float_pointer(start)[t] + (np.float32(0) if fresh else row[t])
        fresh = False
    for t in range(m, len(row)):
        row[t] = 0
    made: Any = np.int64(row.ctypes.data)
    supply.address[kernel, sample] = made if kept else 0
    return made


@helper
def row_start(supply: Supply, kernel: int, sample: int) -> int:
    start = supply.address[kernel, sample]
    return start if start else _make_row(supply, kernel, sample)


@subroutine
def four_rows(supply: Supply, kernel: int, samples: Indices, first: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Pointers to the rows of samples[first:][:4], which memory serves faster together. The last sample is repeated."""
    a = b = c = d = 0
    for at in range(first, first + 4):
        a, b, c, d = b, c, d, row_start(supply, kernel, np.int64(samples[at])) if at < len(samples) else d
    return float_pointer(a), float_pointer(b), float_pointer(c), float_pointer(d)


class Rows:
    """`count` kernels that `blend` makes from symmetric (m, m) sources. Without a count, they are the sources."""

    def __init__(self, sources: Sequence[Floats | Reader], count: int | None = None, budget: int = 2**30) -> None:
        self._sources = sources = [_usable(source) for source in sources]
        self._diagonals = np.array(
            [source.diagonal if isinstance(source, Reader) else source.diagonal() for source in sources], np.float32
        )
        n, m = count or len(sources), self._diagonals.shape[1]
        table = [(0, 4) if isinstance(one, Reader) else (one.ctypes.data, one.itemsize) for one in sources]
        # Untouched slots take no memory.
        slots = aligned((RING + min(n * m, max(budget, 0) // (4 * padded(m))) + 1, padded(m)), np.float32, np.empty)
        self._errors = errors = list[Exception]()

        # A closure and not a method: a cycle through self would keep the slots alive after their task.
        def read(source: int, row: int, slot: int) -> int:
            try:
                sources[source].read(row, slots[slot, :m])  # type: ignore[union-attr]
            except Exception as error:  # It cannot travel through compiled code.
                slots[slot], errors[:] = 0, [error]
            return 0

        self._callback = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)(read)
        self.supply = Supply(
            address=np.zeros((n, m), np.int64),
            diagonal=np.zeros((n, m), np.float32),
            mix=np.zeros((n, len(sources)), np.float32),
            sources=np.array(table, np.int64),
            read=ctypes.c_void_p.from_buffer(self._callback).value or 0,
            slots=slots,
            counts=np.zeros(3, np.int64),
        )
        if count is None:
            self.blend(np.eye(n))

    def blend(self, mix: Floats) -> bool:
        """Make each kernel the sum of the sources under a row of `mix`. Returns whether that changed any."""
        mix = mix.astype(np.float32)
        if changed := not np.array_equal(mix, self.supply.mix):
            self.supply.mix[:], self.supply.diagonal[:] = mix, mix @ self._diagonals
            self._empty()
        return changed

    def forget(self) -> None:
        """A new problem starts, which will want other rows."""
        if self.supply.counts[PASSED] and not self.supply.counts[ROOMY]:
            self._empty()

    def check(self) -> None:
        """Raise what went wrong while the solver was reading."""
        if self._errors:
            raise self._errors[0]

    def _empty(self) -> None:
        address, mix, sources = self.supply.address, self.supply.mix, self.supply.sources
        m, (start, size) = address.shape[1], sources[mix.argmax(axis=1)].T
        in_place = (np.count_nonzero(mix, axis=1) == 1) & (mix.max(axis=1) == 1) & (start != 0) & (size == 4)
        np.add.outer(start, 4 * m * np.arange(m), out=address)
        # Past the end of a row lies the next one. The last rows have none, so they are copied.
        address[~in_place] = address[:, -WIDTH // m :] = 0
        self.supply.counts[:] = 0, 0, RING + m * np.count_nonzero(~in_place) < len(self.supply.slots)


def _usable(source: Floats | Reader) -> Floats | Reader:
    if isinstance(source, Reader):
        return source
    return np.ascontiguousarray(source, np.float64 if source.dtype == np.float64 else np.float32)
