"""One kernel from features, of which only the rows that the solver asks for are computed."""

import threading
from concurrent.futures import Future

import numpy as np

from dakm import cancel
from dakm.arrays import Floats, Indices
from dakm.compiled.decay import decayed
from dakm.compiled.lanes import aligned, padded
from dakm.kernels.sources import KernelSource
from dakm.solver import RowReader

# Rows that are computed at a time: enough to pay for a pass over all samples' features.
BATCH = 96


class ComputedRows(KernelSource):
    """exp(−rate · D) of a source with one matrix of distances. The first `capacity` rows are kept for all tasks."""

    def __init__(self, distances: KernelSource, rate: float, capacity: int) -> None:
        self.distances, self.rate, self.names, self.shape = distances, rate, distances.names, distances.shape
        m = self.shape[0]
        self._against_all = distances.against(self.names[0], np.arange(m))
        self._kept = aligned((capacity, padded(m)), np.float32, np.empty)  # Untouched rows take no memory.
        self._places, self._count = np.full(m, -1), 0
        self._lock, self._unfinished = threading.Lock(), list[tuple[range, Future]]()

    def original(self, name: str, rows: Indices, columns: Indices) -> Floats:
        return self.distances.original(name, rows, columns)

    def resident(self, name: str, rate: float | None) -> RowReader:
        return RowReader(np.ones(self.shape[0], np.float32), self._read, keep=self._keep)

    def _read(self, row: int, out: Floats) -> None:
        self._compute(np.array([row]), out[None])

    def _compute(self, rows: Indices, out: Floats) -> None:
        cancel.check()
        decayed(self._against_all(rows), self.rate, out=out[:, : self.shape[0]])
        out[np.arange(len(rows)), rows], out[:, self.shape[0] :] = 1, 0

    def _keep(self, rows: Indices) -> Indices:
        """Compute the rows that no task has begun, and wait for those that another has. Returns their addresses."""
        done: Future = Future()
        with self._lock:
            new = rows[self._places[rows] < 0][: len(self._kept) - self._count]
            own = range(self._count, self._count + len(new))
            self._places[new], self._count = own, own.stop
            others = [(span, one) for span, one in self._unfinished if not one.done() or one.exception()]
            self._unfinished, places = [*others, (own, done)], self._places[rows]
        try:
            for start in range(0, len(new), BATCH):
                some = new[start : start + BATCH]
                self._compute(some, self._kept[own.start + start :][: len(some)])
        except BaseException as error:
            done.set_exception(error)
            raise
        done.set_result(None)
        for span, other in others:
            if ((span.start <= places) & (places < span.stop)).any():
                other.result()
        return (self._kept.ctypes.data + self._kept.strides[0] * places) * (places >= 0)
