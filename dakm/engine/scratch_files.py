"""Working kernels that do not fit memory, or that workers share, in each host's scratch folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from dakm import cancel
from dakm.arrays import Floats
from dakm.kernels.mixed import MixedKernels
from dakm.kernels.sources import TILE
from dakm.runtime.scratch import REMEDY, Scratch, writing
from dakm.solver import RowReader


@dataclass(frozen=True)
class ScratchFiles:
    """Some of the mixed kernels as raw float32 files: m rows, then the diagonal.

    Any task that needs them helps to write them, panel by panel under file locks. So a host holds one copy whatever its
    number of workers, a host that joins late makes its own, and the panel of a killed worker is simply done again.
    """

    mixed: MixedKernels
    which: tuple[int, ...]
    scratch: Scratch
    name: str
    strip: int  # tiles of each kernel that are held before they are written

    def path(self, at: int | str) -> Path:
        return self.scratch.location / f"{self.name}-{at}"

    def mapped(self, at: int) -> Floats:
        return np.memmap(self.path(at), np.float32, "r", shape=(len(self.mixed.base),) * 2)

    @contextmanager
    def reader(self, at: int) -> Iterator[RowReader]:
        m = len(self.mixed.base)
        with self.path(at).open("rb", buffering=0) as file:

            def read(row: int, out: Floats) -> None:
                file.seek(4 * m * row)
                if file.readinto(out.data) != out.nbytes:
                    raise OSError(f"The scratch file {file.name} was cut short while in use.")

            read(m, diagonal := np.empty(m, np.float32))
            yield RowReader(diagonal, read)

    def fill(self, only: int | None = None) -> None:
        """Make sure that one panel is written, or all of them."""
        if self.path("complete").exists():
            return
        self.scratch.folder()
        panels = self.mixed.base.panels(self.mixed.base.rows)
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
        m, height = len(self.mixed.base), rows.stop - rows.start
        held = np.empty((len(self.which), height, min(m, self.strip * TILE)), np.float32)
        for first in range(0, len(panels), self.strip):
            strip = panels[first : first + self.strip]
            left, right = strip[0].start, strip[-1].stop
            for columns in strip:
                for at, tile in self.mixed.read(self.which, rows, columns):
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
