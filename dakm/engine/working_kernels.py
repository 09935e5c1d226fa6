"""The kernels that the solver works on: weighted sums, written once, into memory or each host's scratch folder."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dakm.arrays import Floats
from dakm.digest import digest
from dakm.engine.buffers import Buffer
from dakm.engine.scratch_files import ScratchFiles
from dakm.kernels.mixed import MixedKernels, Mixture
from dakm.kernels.sources import TILE
from dakm.kernels.tiles import transposed
from dakm.runtime import Runtime
from dakm.solver import Rows

# The share of a task's memory that goes to rows of kernels. Most of the rest holds the working set's submatrix.
ROW_SHARE = 0.55


@dataclass(frozen=True)
class WorkingKernel:
    """`factor` times a matrix, which is in memory or is one of some scratch files."""

    matrix: Any = None
    factor: float = 1.0
    files: ScratchFiles | None = None
    at: int = 0


def materialise(mixed: MixedKernels, weights: Floats, runtime: Runtime, by_rows: bool) -> list[WorkingKernel]:
    """One for each row of `weights` (wanted, len(mixed)). What the job has made before is not made again.

    With `by_rows`, float64 matrices are left for the solver to convert row by row.
    """
    identity = mixed.identity
    keys = [("matrix", identity, digest(row)) for row in weights]
    with runtime.lock("workspace"):
        missing = {}
        for key, row in zip(keys, weights, strict=True):
            one = runtime.shared.get(key) or _in_place(mixed, row, by_rows)
            if one:
                runtime.shared[key] = one
            else:
                missing[key] = row
        if missing:
            sums = mixed.extended(Mixture(np.array(list(missing.values()))))
            runtime.shared.update(zip(missing, _write(sums, range(len(mixed), len(sums)), runtime), strict=True))
        return [runtime.shared[key] for key in keys]


def require_room(m: int, count: int, runtime: Runtime) -> None:
    """Refuse, before any pass over the kernels, `count` working kernels that fit neither memory nor scratch."""
    if not runtime.fits(4 * m * m * count):
        runtime.require_scratch(4 * m * (m + 1) * count)


def lies_in_memory(mixed: MixedKernels) -> bool:
    return not mixed.mixtures and all(mixed.base.resident(at) is not None for at in range(len(mixed)))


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


def _write(mixed: MixedKernels, which: range, runtime: Runtime) -> list[WorkingKernel]:
    m, panels = len(mixed.base), mixed.base.panels(mixed.base.rows)
    if runtime.reserve(4 * m * m * len(which)):
        matrices = {at: np.empty((m, m), np.float32) for at in which}
        triangle = [panels[at:] for at in range(len(panels))]
        runtime.map(partial(_write_upper, mixed, matrices), triangle, "represent", mixed.base.entries)
        return [WorkingKernel(matrix) for matrix in matrices.values()]
    tiles = 4 * min(m, TILE) ** 2 * len(which)
    runtime.require_memory(3 * tiles, f"Writing {len(which)} working kernels")
    runtime.require_scratch(4 * m * (m + 1) * len(which))
    strip = max(1, min(runtime.task_memory // 4, 2**27) // tiles)
    files = ScratchFiles(mixed, tuple(which), runtime.scratch, uuid.uuid4().hex[:8], strip)
    runtime.map(files.fill, range(len(panels)), "represent")
    return [WorkingKernel(files=files, at=at) for at in which]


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
    budget, on_disk = int(ROW_SHARE * memory), 4 * m * m * sum(one.files is not None for one in working)
    with ExitStack() as opened:

        def source(one: WorkingKernel) -> Any:
            if one.files is None:
                return one.matrix
            one.files.fill()
            return one.files.mapped(one.at) if on_disk <= budget else opened.enter_context(one.files.reader(one.at))

        left = budget - on_disk if on_disk <= budget else budget
        yield Rows(list(map(source, working)), count, left, partial(buffer.take, left) if buffer else np.empty)
