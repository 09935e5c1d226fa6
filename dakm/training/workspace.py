"""The kernels that the solver works on: weighted sums, written once, into memory or each host's scratch folder."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from dakm import cancel
from dakm.arrays import Floats
from dakm.digest import digest
from dakm.kernels.copies import transposed
from dakm.kernels.matrices import TILE
from dakm.kernels.mixed import Mixture, Stack
from dakm.runtime import Runtime
from dakm.runtime.scratch import REMEDY, Scratch, writing
from dakm.solver import CachedRows, ResidentRows, Rows

# The share of a task's memory that goes to rows of kernels. Most of the rest holds the working set's sub-block.
ROW_SHARE = 0.55


@dataclass(frozen=True)
class ScratchFiles:
    """Some of a stack's kernels as raw float32 files: m rows, then the diagonal.

    Any task that needs them helps to write them, panel by panel under file locks. So a host holds one copy whatever its
    number of workers, a host that joins late makes its own, and the panel of a killed worker is simply done again.
    """

    stack: Stack
    which: tuple[int, ...]
    scratch: Scratch
    name: str
    strip: int  # tiles of each kernel that are held before they are written

    def path(self, at: int | str) -> Path:
        return self.scratch.location / f"{self.name}-{at}"

    def fill(self, only: int | None = None) -> None:
        """Make sure that one panel is written, or all of them."""
        if self.path("complete").exists():
            return
        self.scratch.folder()
        panels = self.stack.base.panels(self.stack.base.rows)
        pending = list(range(len(panels))) if only is None else [only]
        with writing(self.scratch.location, REMEDY):
            patience = 0.0
            while pending := [panel for panel in pending if not self._try_panel(panel, panels, patience)]:
                patience = 0.1
            if only is None:
                self.path("complete").touch()

    def _try_panel(self, panel: int, panels: list[slice], patience: float) -> bool:
        cancel.check()
        done = self.path(f"done-{panel}")
        try:
            if not done.exists():
                with FileLock(self.path(f"lock-{panel}"), timeout=patience):
                    if not done.exists():
                        self._write_panel(panels[panel], panels)
                        done.touch()
        except Timeout:
            return False
        return True

    def _write_panel(self, rows: slice, panels: list[slice]) -> None:
        m, height = len(self.stack.base), rows.stop - rows.start
        held = np.empty((len(self.which), height, min(m, self.strip * TILE)), np.float32)
        for first in range(0, len(panels), self.strip):
            strip = panels[first : first + self.strip]
            left, right = strip[0].start, strip[-1].stop
            for columns in strip:
                for at, tile in self.stack.read(self.which, rows, columns):
                    held[self.which.index(at), :, columns.start - left : columns.stop - left] = tile
            for at, values in zip(self.which, held[:, :, : right - left], strict=True):
                self.path(at).touch()
                with self.path(at).open("r+b") as file:
                    pieces = [(rows.start + row, left, values[row]) for row in range(height)]
                    if right - left == m:
                        pieces = [(rows.start, 0, values)]
                    if left <= rows.start < right:
                        pieces.append((m, rows.start, values.diagonal(rows.start - left).copy()))
                    for row, column, piece in pieces:
                        file.seek(4 * (row * m + column))
                        file.write(piece)


@dataclass(frozen=True)
class Handle:
    """`factor` times a matrix, which is in memory or is one of some scratch files."""

    matrix: Any = None
    factor: float = 1.0
    files: ScratchFiles | None = None
    at: int = 0


def materialise(stack: Stack, weights: Floats, runtime: Runtime) -> list[Handle]:
    """One handle per row of `weights` (wanted, len(stack)). What the job has made before is not made again."""
    identity = stack.identity
    keys = [("matrix", identity, digest(row)) for row in weights]
    with runtime.lock("workspace"):
        missing = {}
        for key, row in zip(keys, weights, strict=True):
            handle = runtime.shared.get(key) or _in_place(stack, row)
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


def _in_place(stack: Stack, weights: Floats) -> Handle | None:
    used = np.flatnonzero(weights)
    if len(used) > 1 or used[0] >= len(stack.base.kernels) or not 1e-10 < weights[used[0]] < 1e10:
        return None
    matrix = stack.base.resident(used[0])
    return None if matrix is None else Handle(matrix, weights[used[0]])


def _write(stack: Stack, which: range, runtime: Runtime) -> list[Handle]:
    m, panels = len(stack.base), stack.base.panels(stack.base.rows)
    if runtime.reserve(4 * m * m * len(which)):
        matrices = {at: np.empty((m, m), np.float32) for at in which}
        runtime.map(partial(_write_upper, stack, matrices), [panels[at:] for at in range(len(panels))], "represent")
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
def open_rows(handles: Sequence[Handle], m: int, memory: int) -> Iterator[Rows]:
    """Scratch files are mapped if they fit in `memory`, since a mapping counts against it, and else read by rows."""
    on_disk = [(handle.files, handle.at) for handle in handles if handle.files]
    for files, _ in on_disk:
        files.fill()
    if 4 * m * m * len(on_disk) <= ROW_SHARE * memory:
        yield ResidentRows(
            [
                np.memmap(handle.files.path(handle.at), np.float32, "r", shape=(m, m))
                if handle.files
                else handle.matrix
                for handle in handles
            ]
        )
        return
    with ExitStack() as opened:
        sources: list[Any] = [
            opened.enter_context(handle.files.path(handle.at).open("rb", buffering=0))
            if handle.files
            else handle.matrix
            for handle in handles
        ]

        def read(kernel: int, row: int, out: Floats) -> None:
            source = sources[kernel]
            if isinstance(source, np.ndarray):
                out[:] = source[row] if row < m else source.diagonal()
                return
            source.seek(4 * m * row)
            if source.readinto(out) != out.nbytes:
                raise OSError(f"The scratch file {source.name} was cut short while in use.")

        diagonal = np.empty((len(handles), m), np.float32)
        for kernel, out in enumerate(diagonal):
            read(kernel, m, out)
        yield CachedRows(read, diagonal, int(ROW_SHARE * memory))
