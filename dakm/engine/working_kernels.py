"""The kernels that the solver works on: weighted sums, computed once, into memory or the hosts' scratch folders."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dakm.arrays import Floats
from dakm.digest import digest
from dakm.engine import scratch_files
from dakm.engine.buffers import Buffer
from dakm.engine.supply import supply
from dakm.errors import ResourceError
from dakm.kernels.mixed import MixedKernels, Mixture
from dakm.kernels.tiles import transposed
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
    """`factor` times a matrix in memory, or a file that `run_beside` brings to the hosts that need it."""

    matrix: Any = None
    factor: float = 1.0
    file: str = ""
    scratch: Any = None
    weights: Any = None  # of a file's kernel, over the mixed kernels


def materialise(mixed: MixedKernels, weights: Floats, runtime: Runtime, by_rows: bool) -> list[WorkingKernel]:
    """One for each row of `weights` (wanted, len(mixed)). What the job has made before is not made again.

    With `by_rows`, float64 matrices are left for the solver to convert row by row.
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
) -> None:
    """Run each item on a host that holds the working kernels that it needs, and hand the results to `arrived`."""
    weights = {one.file: one.weights for own in needs for one in own if one.file}
    if not weights:
        runtime.map_on(None, function, items, label, arrived)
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
    matrix = mixed.base.resident(used[0])
    return (
        None
        if matrix is None or (matrix.dtype != np.float32 and not by_rows)
        else WorkingKernel(matrix, weights[used[0]])
    )


def _make(mixed: MixedKernels, weights: Floats, runtime: Runtime) -> list[WorkingKernel]:
    m, panels = len(mixed.base), mixed.base.panels(mixed.base.rows)
    if not runtime.reserve(4 * m * m * len(weights)):
        return [WorkingKernel(None, 1, digest(str(mixed.identity), row), runtime.scratch, row) for row in weights]
    matrices = {len(mixed) + at: np.empty((m, m), np.float32) for at in range(len(weights))}
    write, triangle = partial(_write_upper, mixed.extended(Mixture(weights)), matrices), range(len(panels))
    runtime.map(write, [panels[at:] for at in triangle], "represent", mixed.base.entries)
    return [WorkingKernel(matrix) for matrix in matrices.values()]


def _write_upper(mixed: MixedKernels, matrices: dict[int, Floats], panels: list[slice]) -> None:
    rows = panels[0]
    for columns in panels:
        for at, tile in mixed.read(matrices, rows, columns):
            matrices[at][rows, columns] = tile
            if columns != rows:
                transposed(tile, matrices[at][columns, rows])


@contextmanager
def open_rows(
    working: Sequence[WorkingKernel], count: int, m: int, memory: int, buffer: Buffer | None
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
        yield Rows(list(map(source, working)), count, left, partial(buffer.take, left) if buffer else np.empty)
