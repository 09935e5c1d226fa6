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
from dakm.kernels.copies import transposed
from dakm.kernels.matrices import TILE
from dakm.kernels.mixed import Mixture, Stack
from dakm.runtime import Runtime
from dakm.solver import Rows
from dakm.training.buffers import Buffer
from dakm.training.scratch_files import ScratchFiles

# The share of a task's memory that goes to rows of kernels. Most of the rest holds the working set's sub-block.
ROW_SHARE = 0.55


@dataclass(frozen=True)
class Handle:
    """`factor` times a matrix, which is in memory or is one of some scratch files."""

    matrix: Any = None
    factor: float = 1.0
    files: ScratchFiles | None = None
    at: int = 0


def materialise(stack: Stack, weights: Floats, runtime: Runtime, lazy: bool) -> list[Handle]:
    """One handle per row of `weights` (wanted, len(stack)). What the job has made before is not made again.

    With `lazy`, float64 matrices are left for the solver to convert row by row.
    """
    identity = stack.identity
    keys = [("matrix", identity, digest(row)) for row in weights]
    with runtime.lock("workspace"):
        missing = {}
        for key, row in zip(keys, weights, strict=True):
            handle = runtime.shared.get(key) or _in_place(stack, row, lazy)
            if handle:
                runtime.shared[key] = handle
            else:
                missing[key] = row
        if missing:
            mixed = stack.extended(Mixture(np.array(list(missing.values()))))
            runtime.shared.update(zip(missing, _write(mixed, range(len(stack), len(mixed)), runtime), strict=True))
        return [runtime.shared[key] for key in keys]


def require_room(m: int, count: int, runtime: Runtime) -> None:
    """Refuse, before any pass over the kernels, `count` working kernels that fit neither memory nor scratch."""
    if not runtime.fits(4 * m * m * count):
        runtime.require_scratch(4 * m * (m + 1) * count)


def lies_in_memory(stack: Stack) -> bool:
    return not stack.mixtures and all(stack.base.resident(at) is not None for at in range(len(stack)))


def _in_place(stack: Stack, weights: Floats, lazy: bool) -> Handle | None:
    used = np.flatnonzero(weights)
    if len(used) > 1 or used[0] >= len(stack.base.kernels) or not 1e-10 < weights[used[0]] < 1e10:
        return None
    matrix = stack.base.resident(used[0])
    return None if matrix is None or (matrix.dtype != np.float32 and not lazy) else Handle(matrix, weights[used[0]])


def _write(stack: Stack, which: range, runtime: Runtime) -> list[Handle]:
    m, panels = len(stack.base), stack.base.panels(stack.base.rows)
    if runtime.reserve(4 * m * m * len(which)):
        matrices = {at: np.empty((m, m), np.float32) for at in which}
        triangle = [panels[at:] for at in range(len(panels))]
        runtime.map(partial(_write_upper, stack, matrices), triangle, "represent", stack.base.entries)
        return [Handle(matrix) for matrix in matrices.values()]
    tiles = 4 * min(m, TILE) ** 2 * len(which)
    runtime.require_memory(3 * tiles, f"Writing {len(which)} working kernels")
    runtime.require_scratch(4 * m * (m + 1) * len(which))
    strip = max(1, min(runtime.task_memory // 4, 2**27) // tiles)
    files = ScratchFiles(stack, tuple(which), runtime.scratch, uuid.uuid4().hex[:8], strip)
    runtime.map(files.fill, range(len(panels)), "represent")
    return [Handle(files=files, at=at) for at in which]


def _write_upper(stack: Stack, matrices: dict[int, Floats], panels: list[slice]) -> None:
    rows = panels[0]
    for columns in panels:
        for at, tile in stack.read(matrices, rows, columns):
            matrices[at][rows, columns] = tile
            if columns != rows:
                transposed(tile, matrices[at][columns, rows])


@contextmanager
def open_rows(handles: Sequence[Handle], count: int, m: int, memory: int, buffer: Buffer | None) -> Iterator[Rows]:
    """Rows of `count` kernels. Scratch files are mapped only if they fit `memory`, as a mapping counts against it."""
    budget, on_disk = int(ROW_SHARE * memory), 4 * m * m * sum(handle.files is not None for handle in handles)
    with ExitStack() as opened:

        def source(handle: Handle) -> Any:
            if handle.files is None:
                return handle.matrix
            handle.files.fill()
            return (
                handle.files.mapped(handle.at)
                if on_disk <= budget
                else opened.enter_context(handle.files.reader(handle.at))
            )

        left = budget - on_disk if on_disk <= budget else budget
        yield Rows(list(map(source, handles)), count, left, partial(buffer.take, left) if buffer else np.empty)
