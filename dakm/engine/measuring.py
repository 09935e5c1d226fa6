"""The one pass over the tiles that normalisation, alignment, screening and the weightings all draw on."""

import itertools
from collections.abc import Sequence
from functools import partial

import numpy as np

from dakm.arrays import Floats
from dakm.digest import digest
from dakm.engine.placement import lasting_name
from dakm.kernels.mixed import MixedKernels
from dakm.kernels.sources import TILE
from dakm.methods.alignment import Sums
from dakm.runtime import Runtime
from dakm.runtime.base import TASK_ENTRIES


def measure(mixed: MixedKernels, which: Sequence[int], vectors: Floats, runtime: Runtime) -> Sums:
    """The sums of some of the mixed kernels. Each tile on or above the diagonal is read once, and no other."""
    key = "sums", mixed.identity, tuple(which), digest(vectors)
    name = lambda: digest(lasting_name(mixed, runtime), str(key[2:]))  # noqa: E731
    return runtime.once(
        key, partial(runtime.journal.once, name, partial(_measure, mixed, list(which), vectors, runtime))
    )


def _measure(mixed: MixedKernels, which: list[int], vectors: Floats, runtime: Runtime) -> Sums:
    n, m = len(which), len(mixed.base)
    runtime.require_memory(n * (6 * min(m, TILE) ** 2 + 64 * m + 32 * n), f"Aligning {n} kernels")
    pairs = list(itertools.combinations_with_replacement(mixed.base.panels(mixed.base.rows), 2))
    entries = n * m * m * (1 + vectors.shape[1] // 32)  # Many vectors cost more than reading does.
    count = min(len(pairs), max(4 * runtime.slots, len(pairs) // 32), -(-entries // TASK_ENTRIES))
    batches = [pairs[start::count] for start in range(count)]
    return runtime.reduce(partial(_sum_tiles, mixed, which, vectors), batches, Sums.merged, "align", entries)


def _sum_tiles(mixed: MixedKernels, which: list[int], vectors: Floats, pairs: list[tuple[slice, slice]]) -> Sums:
    sums = None
    for rows, columns in pairs:
        found = dict(mixed.read(which, rows, columns))
        tiles = [found.pop(at) for at in which]
        if sums is None:
            # Any float32 near the mean will do.
            shift = np.array([tile[:: max(1, len(tile) // 8)].mean(dtype=np.float64) for tile in tiles], np.float32)
            sums = Sums.zeros(shift.astype(np.float64), *vectors.shape)
        sums.add_tile(tiles, rows, columns, vectors)
        del tiles  # before the next ones are read
    assert sums is not None
    return sums
