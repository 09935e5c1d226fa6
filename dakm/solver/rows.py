"""The boundary between the solver and its kernels, which it reads by rows.

A kernel is a weighted sum of sources: matrices, distances or readers. One that is a single float32 matrix is used where
it lies. Other rows are made when they are first asked for, and kept within a budget. The solver sweeps over its support
vectors again and again, and under such sweeps evicting the oldest row would never hit. So a row only takes the place of
one that has been idle for longer than it was itself (Jiang and Zhang's LIRS). The others pass through a ring that is
longer than the number of rows that the solver holds at once.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dakm.arrays import Floats, Indices, Mask
from dakm.compiled.decay import decay_row
from dakm.compiled.jit import helper, subroutine
from dakm.compiled.lanes import WIDTH, aligned, padded
from dakm.compiled.machine import call, float_pointer, pointer_like
from dakm.row_sources import Decayed, RowReader, Source
from dakm.solver.callbacks import Callbacks
from dakm.solver.helpers import Helpers

RING, SPARE = 8, 4
KEPT, PASSED, ROOMY, HAND, CLOCK = range(5)
# Kept rows that are looked at, in turn, for one that has been idle long enough.
RIVALS = 8
# Rows that are worth waking a thread for.
LEAST_SHARED = 24


class RowCache(NamedTuple):
    """n kernels from s sources, over m samples. A row can be read up to its `padded` length."""

    address: Indices  # (n, m) where each row starts, or 0 if it must be made
    diagonal: Floats  # (n, m) float32
    mix: Floats  # (n, s) float32
    sources: Indices  # (s, 2) the address, or 0 for a reader, and the bytes per entry
    rates: Floats  # (s,) float32; 0 unless the source is `Decayed`
    read: int  # the address of `read(source, row, slot)`
    announce: int  # the address of `announce(kernel, count, _)`, for that many of `wanted`; or 0 if no reader asks
    wanted: Indices  # (m,)
    fleeting: Indices  # (n,) 1 for a kernel whose rows are not worth keeping
    slots: Floats  # the ring, then the rows that are kept, then the spare ones that sources are read into
    counts: Indices  # rows KEPT, rows PASSED through the ring, 1 if so ROOMY that all can be kept, a HAND and a CLOCK
    last_used: Indices  # (n, m) the CLOCK, which counts the rows asked for, when each last was; or 0
    owners: Indices  # (slots, 2) the kernel and the sample of each kept row. The HAND goes round them.


@helper
def _source_row(cache: RowCache, source: int, sample: int, slot: int) -> Any:
    """Where a source's row starts as float32: in the source if it lies there so, and else in `slot`."""
    m, row = cache.address.shape[1], cache.slots[slot]
    start, size, made = cache.sources[source, 0], cache.sources[source, 1], np.int64(row.ctypes.data)
    found = start + 4 * m * sample if start and size == 4 else made
    if start == 0 and call(cache.read, source, sample, slot):  # It failed.
        row[:] = 0
    for t in range(m if size == 8 else 0):
        row[t] = pointer_like(start + 8 * m * sample, 0.0)[t]
    if cache.rates[source]:
        decay_row(found, made, m, cache.rates[source], np.bool_(False))
    return made if cache.rates[source] else found


@subroutine
def _make_row(cache: RowCache, kernel: int, sample: int, vacated: int) -> int:
    """Make a row in the slot that was `vacated`, or if that is 0 in the next one."""
    m, spare, counts, weights = cache.address.shape[1], len(cache.slots) - SPARE, cache.counts, cache.mix[kernel]
    room = RING + counts[KEPT] < spare and not cache.fleeting[kernel]
    kept, slot = room or vacated > 0, vacated if vacated else RING + counts[KEPT] if room else counts[PASSED] % RING
    counts[KEPT if room else PASSED] += 1
    cache.owners[slot, 0], cache.owners[slot, 1] = kernel, sample
    row, zero, left = cache.slots[slot], np.float32(0), 0
    made: Any = np.int64(row.ctypes.data)
    for weight in weights:
        left += weight != 0
    # Four sources are added at a time, which memory serves faster. A lone one may be read straight into the slot.
    fresh, held, a, b, c, d, wa, wb, wc, wd = True, 0, made, made, made, made, zero, zero, zero, zero
    for source, weight in enumerate(weights):
        if weight == 0:
            continue
        lone, left = fresh and held == 0 and left == 1 and weight == 1, left - 1
        new = _source_row(cache, source, sample, slot if lone else spare + held)
        a, b, c, d, wa, wb, wc, wd = (
            (new, a, b, c, weight, wa, wb, wc) if held else (new, new, new, new, weight, zero, zero, zero)
        )
        held += 1
        if (held == SPARE or left == 0) and new != made:
            for t in range(m):
                some = wa * float_pointer(a)[t] + wb * float_pointer(b)[t] + wc * float_pointer(c)[t]
                row[t] = some + wd * float_pointer(d)[t] + (zero if fresh else row[t])
            fresh, held = False, 0
    for t in range(m, len(row)):
        row[t] = 0
    cache.address[kernel, sample] = made if kept else 0
    return made


@helper
def row_start(cache: RowCache, kernel: int, sample: int) -> int:
    start = cache.address[kernel, sample]
    return start if start else _make_row(cache, kernel, sample, np.int64(0))


@subroutine
def expect(cache: RowCache, kernel: int, samples: Indices) -> None:
    """Say which rows are about to be read, so that a reader can make or fetch them together."""
    count = 0
    for sample in samples[: len(samples) if cache.announce else 0]:
        cache.wanted[count] = sample
        count += cache.address[kernel, sample] == 0
    if count:
        call(cache.announce, kernel, count, 0)


@subroutine
def keep_all(cache: RowCache, kernel: int, samples: Indices) -> bool:
    """Have the rows in memory at once, if they fit."""
    for sample in samples:
        if cache.address[kernel, sample] == 0:
            if RING + cache.counts[KEPT] + SPARE == len(cache.slots) or cache.fleeting[kernel]:
                return False
            row_start(cache, kernel, np.int64(sample))
    return True


@subroutine
def _vacate(cache: RowCache, idle: int, held: Indices) -> int:
    """Drop a kept row that has been `idle` for longer, and is of no sample that is `held`. Returns its slot, or 0."""
    counts = cache.counts
    for _ in range(min(RIVALS, counts[KEPT]) if RING + counts[KEPT] + SPARE == len(cache.slots) else 0):
        counts[HAND] = (counts[HAND] + 1) % counts[KEPT]
        kernel, sample = cache.owners[RING + counts[HAND], 0], cache.owners[RING + counts[HAND], 1]
        spared = counts[CLOCK] - cache.last_used[kernel, sample] <= min(idle, 2 * counts[KEPT])
        for other in held:
            spared |= other == sample
        if not spared:
            cache.address[kernel, sample] = 0
            return RING + counts[HAND]
    return 0


@subroutine
def four_rows(cache: RowCache, kernel: int, samples: Indices, first: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Pointers to the rows of samples[first:][:4], which memory serves faster together. The last sample is repeated."""
    a = b = c = d = 0
    for at in range(first, first + 4):
        a, b, c = b, c, d
        if at < len(samples):
            sample = np.int64(samples[at])
            cache.counts[CLOCK] += 1
            idle = cache.counts[CLOCK] - cache.last_used[kernel, sample]
            cache.last_used[kernel, sample] += idle
            d = cache.address[kernel, sample]
            if d == 0:
                d = _make_row(cache, kernel, sample, _vacate(cache, idle, samples[first:at]))
    return float_pointer(a), float_pointer(b), float_pointer(c), float_pointer(d)


@helper
def _next_row(cache: RowCache, kernel: int, samples: Indices, at: int) -> Floats:
    return float_pointer(cache.address[kernel, samples[min(at, len(samples) - 1)]] or np.int64(cache.slots.ctypes.data))


@helper
def next_rows(cache: RowCache, kernel: int, samples: Indices, first: int) -> tuple[Floats, Floats, Floats, Floats]:
    """What to prefetch for a later `four_rows`. The processor would begin each row too late."""
    return (
        _next_row(cache, kernel, samples, first),
        _next_row(cache, kernel, samples, first + 1),
        _next_row(cache, kernel, samples, first + 2),
        _next_row(cache, kernel, samples, first + 3),
    )


class Rows:
    """`count` kernels that `blend` makes from symmetric (m, m) sources. Without a count, they are the sources.

    The rows that it makes take up to `budget` bytes, which come from `empty`.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        count: int | None = None,
        budget: int = 2**30,
        empty: Callable[..., Any] = np.empty,
        threads: int = 1,
    ) -> None:
        self.sources, self._matrices = sources, list(map(_matrix, sources))
        self._diagonals = np.array(list(map(_diagonal, sources)), np.float32)
        self.helpers, self._callbacks = Helpers(threads), Callbacks()
        n, m = count or len(sources), self._diagonals.shape[1]
        readers = {at: one for at, one in enumerate(sources) if isinstance(one, RowReader)}
        # Untouched slots take no memory.
        slots = aligned((RING + min(n * m, max(budget, 0) // (4 * padded(m))) + SPARE, padded(m)), np.float32, empty)
        self.cache = RowCache(
            address=np.zeros((n, m), np.int64),
            diagonal=np.zeros((n, m), np.float32),
            mix=np.zeros((n, len(sources)), np.float32),
            sources=np.array([(0, 4) if one is None else (one.ctypes.data, one.itemsize) for one in self._matrices]),
            rates=np.array([one.rate if isinstance(one, Decayed) else 0 for one in sources], np.float32),
            read=self._callbacks.address(lambda at, row, slot: readers[at].read(row, slots[slot, :m]))
            if readers
            else 0,
            announce=0,
            wanted=np.zeros(m, np.int64),
            fleeting=np.zeros(n, np.int64),
            slots=slots,
            counts=np.zeros(5, np.int64),
            last_used=np.zeros((n, m), np.int64),
            owners=np.zeros((len(slots), 2), np.int32),
        )
        self._keeps = any(one.keep for one in readers.values())
        if self._keeps or any(one.expect for one in readers.values()):
            announce = partial(_announce, self.cache, readers, self.helpers)
            self.cache = self.cache._replace(announce=self._callbacks.address(announce))
        if count is None:
            self.blend(np.eye(n))

    def blend(self, mix: Floats) -> bool:
        """Make each kernel the sum of the sources under a row of `mix`. Returns whether that changed any."""
        mix = mix.astype(np.float32)
        if changed := not np.array_equal(mix, self.cache.mix):
            self.cache.mix[:], self.cache.diagonal[:] = mix, mix @ self._diagonals
            self._empty()
        return changed

    def forget(self) -> None:
        """A new problem starts, which will want other rows."""
        if self.cache.counts[PASSED] and not self.cache.counts[ROOMY]:
            self._empty()

    def check(self) -> None:
        """Raise what went wrong while the solver was reading."""
        self._callbacks.check()

    def _empty(self) -> None:
        cache = self.cache
        address, lone, source = cache.address, _is_lone(cache.mix), cache.mix.argmax(axis=1)
        m, (start, size), decays = address.shape[1], cache.sources[source].T, cache.rates[source] != 0
        in_place = lone & (start != 0) & (size == 4) & ~decays
        np.add.outer(start, 4 * m * np.arange(m), out=address)
        # Past the end of a row lies the next one. The last rows have none, so they are copied.
        address[~in_place] = address[:, -math.ceil(WIDTH / m) :] = 0
        # Making such a row again is as quick as reading a kept one, and several widths share their distances.
        cache.fleeting[:] = lone & decays & (len(lone) > 1)
        made = m * np.count_nonzero(~in_place & (cache.fleeting == 0))
        cache.counts[:] = 0, 0, RING + made + SPARE <= len(cache.slots) and not self._keeps, 0, 0
        cache.last_used.fill(0)


def _is_lone(mix: Floats) -> Mask:
    """Whether each kernel is one source as it is."""
    return (np.count_nonzero(mix, axis=-1) == 1) & (mix.max(axis=-1) == 1)


def _announce(
    cache: RowCache, readers: dict[int, RowReader], helpers: Helpers, kernel: int, count: int, _: int
) -> None:
    rows = cache.wanted[:count]
    for reader in (readers[at] for at in np.flatnonzero(cache.mix[kernel]).tolist() if at in readers):
        if reader.expect:
            reader.expect(rows)
        if reader.keep and _is_lone(cache.mix[kernel]):
            parts = np.array_split(rows, min(helpers.threads, 1 + count // LEAST_SHARED))
            cache.address[kernel, rows] = np.concatenate(helpers.map(reader.keep, parts))


def _matrix(source: Source) -> Floats | None:
    if isinstance(source, RowReader):
        return None
    matrix = source.distances if isinstance(source, Decayed) else source
    return np.ascontiguousarray(matrix, np.float64 if matrix.dtype == np.float64 else np.float32)


def _diagonal(source: Source) -> Floats:
    if isinstance(source, Decayed):
        return np.exp(-source.rate * source.distances.diagonal())
    return source.diagonal if isinstance(source, RowReader) else source.diagonal()
