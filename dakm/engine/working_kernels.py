"""The kernels that the solver works on: weighted sums, computed once, into memory or the hosts' scratch folders."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dakm.arrays import Floats
from dakm.compiled.tiles import transposed
from dakm.digest import digest
from dakm.engine import scratch_files
from dakm.engine.buffers import Buffer
from dakm.engine.supply import supply
from dakm.errors import ResourceError
from dakm.kernels.mixed import MixedKernels, Mixture
from dakm.row_sources import RowReader, Source
from dakm.runtime import Runtime
from dakm.runtime.base import Arrived
from dakm.runtime.hosts import deal
from dakm.runtime.scratch import REMEDY, require_disk
from dakm.solver import Rows

# Rounds in a row that may bring no result, because hosts were lost.
ATTEMPTS = 4
# The share of a task's memory that goes to rows of kernels. Most of the rest holds the working set's submatrix.
ROW_SHARE = 0.55


@dataclass(frozen=True)
class WorkingKernel:
    """`factor` times a source in memory, or a file that `run_beside` brings to the hosts that need it."""

    matrix: Any = None
    factor: float = 1.0
    file: str = ""
    scratch: Any = None
    weights: Any = None  # of a file's kernel, over the mixed kernels


def materialise(mixed: MixedKernels, weights: Floats, runtime: Runtime, by_rows: bool) -> list[WorkingKernel]:
    """One for each row of `weights` (wanted, len(mixed)). What the job has made before is not made again.

    With `by_rows`, float64 matrices and distances are left for the solver to convert row by row.
    """
    identity = mixed.identity
    keys = [("matrix", identity, digest(row)) for row in weights]
    with runtime.lock("workspace"):
        missing = {}
        for key, row in zip(keys, weights, strict=True):
            one = runtime.shared.get(key) or (None if runtime.remote else _in_place(mixed, row, by_rows))
            if one:
                runtime.shared[key] = one
            else:
                missing[key] = row
        if missing:
            runtime.shared.update(zip(missing, _make(mixed, np.array(list(missing.values())), runtime), strict=True))
        return [runtime.shared[key] for key in keys]


def run_beside(
    mixed: MixedKernels,
    needs: Sequence[Sequence[WorkingKernel]],
    function: Callable[[Any], Any],
    items: Sequence[Any],
    label: str,
    arrived: Arrived,
    runtime: Runtime,
    entries: int | None = None,
) -> None:
    """Run each item on a host that holds the working kernels that it needs, and hand the results to `arrived`.

    `entries` is as for `Runtime.map`.
    """
    weights = {one.file: one.weights for own in needs for one in own if one.file}
    if not weights:
        runtime.map_on(None, function, items, label, arrived, entries=entries)
        return
    left, fruitless = list(range(len(items))), 0
    while left:
        files = [frozenset(one.file for one in needs[at] if one.file) for at in left]
        with runtime.lock("workspace"):
            chosen = deal(files, hosts := runtime.hosts())
            lacking = {
                (name, host) for own, host in zip(files, chosen, strict=True) for name in own - host.files.keys()
            }
            takers = {name: own for name in weights if (own := [host for host in hosts if (name, host) in lacking])}
            ready = not takers or supply(mixed, weights, takers, hosts, runtime)
        note = lambda at, result, left=left: arrived(left[at], result)  # noqa: E731
        done = runtime.map_on(chosen, function, [items[at] for at in left], label, note) if ready else {}
        left, fruitless = [item for at, item in enumerate(left) if at not in done], 0 if done else fruitless + 1
        if fruitless == ATTEMPTS:
            raise ResourceError(
                f"Workers died {ATTEMPTS} times in a row in the step '{label}'. If they ran out of memory, raise "
                "--memory-limit; their logs give the cause."
            )


def require_room(m: int, count: int, runtime: Runtime) -> None:
    """Refuse, before any pass over the kernels, `count` working kernels that fit neither memory nor scratch."""
    if not runtime.fits(4 * m * m * count):
        for host in (hosts := runtime.hosts()):
            require_disk(host.folder, 4 * m * (m + 2) * -(-count // len(hosts)), REMEDY, host.free)


def lies_in_memory(mixed: MixedKernels, runtime: Runtime) -> bool:
    """Whether tasks can read the kernels where they lie."""
    resident = (mixed.base.resident(at) is not None for at in range(len(mixed)))
    return not runtime.remote and not mixed.mixtures and all(resident)


def _in_place(mixed: MixedKernels, weights: Floats, by_rows: bool) -> WorkingKernel | None:
    used = np.flatnonzero(weights)
    if len(used) > 1 or used[0] >= len(mixed.base.kernels) or not 1e-10 < weights[used[0]] < 1e10:
        return None
    source = mixed.base.resident(used[0])
    return WorkingKernel(source, weights[used[0]]) if is_shared(source) or (by_rows and source is not None) else None


def is_shared(source: Source | None) -> bool:
    """Whether tasks read its rows where they lie, and need not each make their own."""
    return isinstance(source, RowReader) or (isinstance(source, np.ndarray) and source.dtype == np.float32)


def _make(mixed: MixedKernels, weights: Floats, runtime: Runtime) -> list[WorkingKernel]:
    m = len(mixed.base)
    if not runtime.reserve(4 * m * m * len(weights)):
        return [WorkingKernel(None, 1, digest(str(mixed.identity), row), runtime.scratch, row) for row in weights]
    sums = mixed.extended(Mixture(weights))
    return list(map(WorkingKernel, in_memory(sums, range(len(mixed), len(sums)), "represent", runtime)))


def in_memory(mixed: MixedKernels, which: range, label: str, runtime: Runtime) -> list[Floats]:
    """Some of the kernels as whole matrices, from one pass over the tiles on and above the diagonal."""
    m, panels = len(mixed.base), mixed.base.panels(mixed.base.rows)
    matrices = {at: np.empty((m, m), np.float32) for at in which}
    entries = None if mixed.base.source.computed else mixed.base.entries
    runtime.map(partial(_write_upper, mixed, matrices), [panels[at:] for at in range(len(panels))], label, entries)
    return list(matrices.values())


def _write_upper(mixed: MixedKernels, matrices: dict[int, Floats], panels: list[slice]) -> None:
    rows = panels[0]
    for columns in panels:
        for at, tile in mixed.read(matrices, rows, columns):
            matrices[at][rows, columns] = tile
            if columns != rows:
                transposed(tile, matrices[at][columns, rows])


@contextmanager
def open_rows(
    working: Sequence[WorkingKernel], count: int, m: int, memory: int, buffer: Buffer | None, threads: int = 1
) -> Iterator[Rows]:
    """Rows of `count` kernels. Scratch files are mapped only if they fit `memory`, as a mapping counts against it."""
    budget, on_disk = int(ROW_SHARE * memory), 4 * m * m * sum(bool(one.file) for one in working)
    with ExitStack() as opened:

        def source(one: WorkingKernel) -> Any:
            if not one.file:
                return one.matrix
            if on_disk <= budget:
                return scratch_files.mapped(one.scratch.own(one.file), m)
            return opened.enter_context(scratch_files.reader(one.scratch.own(one.file), m))

        left = budget - on_disk if on_disk <= budget else budget
        yield Rows(list(map(source, working)), count, left, partial(buffer.take, left) if buffer else np.empty, threads)
