"""Writing matrices into a store, a panel of tiles per task, so that a killed build can go on where it stopped."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from dakm import cancel
from dakm.arrays import Floats, Indices
from dakm.compiled.tiles import transposed
from dakm.digest import digest
from dakm.kernels.sources import TILE, KernelSource, tile_samples
from dakm.runtime import Runtime
from dakm.runtime.scratch import writing
from dakm.storage.chunks import create_array, holds, open_for_writing, require_array
from dakm.storage.manifest import Ref
from dakm.storage.tile_files import TileFiles, write_chunk

PROGRESS = "progress"
# Writing this many rows again takes about as long as noting that they are written.
QUICK_ROWS = 2 * TILE


@dataclass(frozen=True)
class _Job:
    location: str
    source: KernelSource
    refs: Mapping[str, Ref]
    row_sets: Sequence[Indices]

    @property
    def notes_progress(self) -> bool:
        return self.source.shape[0] > QUICK_ROWS

    def progress_path(self, name: str) -> str:
        return f"{PROGRESS}/{digest(self.refs[name].path, self.refs[name].digest, *self.row_sets)}"


def write_matrices(
    location: str, source: KernelSource, refs: Mapping[str, Ref], row_sets: Sequence[Indices], runtime: Runtime
) -> dict[str, dict[str, float]]:
    """Write symmetric matrices, which may have extra rows. Returns each one's mean over each set of rows."""
    job = _Job(location, source, refs, row_sets)
    sums = {name: _finished_panels(job, name) for name in refs}
    items = [(name, int(panel)) for name in refs for panel in np.flatnonzero(np.isnan(sums[name][:, 0]))]
    for (name, panel), found in zip(items, runtime.map(partial(_write_panel, job), items, "build"), strict=True):
        sums[name][panel] = found
    return {
        name: {
            digest(rows): float(total / len(rows) ** 2)
            for rows, total in zip(row_sets, sums[name].sum(axis=0)[1:], strict=True)
        }
        for name in refs
    }


def _finished_panels(job: _Job, name: str) -> Floats:
    """Per panel, a mark and its sums; NaN where it is still to be written. Makes the arrays if they are not there."""
    ref, shape = job.refs[name], (len(tile_samples(job.source.shape[0])), 1 + len(job.row_sets))
    array = ref.digest, job.location, ref.path, job.source.shape, (TILE, TILE), np.float32
    if job.notes_progress:
        if holds(*array):
            with suppress(FileNotFoundError, ValueError):
                # Read by plain zarr, a panel without a mark is NaN.
                return open_for_writing(job.location, job.progress_path(name))[...]
        # First, so that old marks are never taken to be about a new array.
        create_array(job.location, job.progress_path(name), shape, (1, shape[1]), np.float64)
    require_array(*array)
    return np.full(shape, np.nan)


def _write_panel(job: _Job, item: tuple[str, int]) -> Floats:
    """Write the panel's tiles up to the diagonal, and their mirror images. No other task writes these chunks."""
    name, down = item
    samples, trainable = job.source.shape
    rows, columns = tile_samples(samples)[down], tile_samples(trainable)
    members = np.zeros((samples, len(job.row_sets)), np.float32)
    for at, chosen in enumerate(job.row_sets):
        members[chosen, at] = 1
    sums = np.zeros(len(job.row_sets))
    with writing(job.location, "Free some space and run the same build to resume it."):
        files = TileFiles(job.location, job.refs[name].path, job.source.shape)
        for across, others in enumerate(columns[: down + 1]):
            cancel.check()
            tile = job.source.read(name, rows, others)
            files.write(down, across, tile)
            mirrored = across < down < len(columns)
            if mirrored:
                files.write(across, down, transposed(tile[: len(columns[down])]))
            sums += (1 + mirrored) * ((tile @ members[others]) * members[rows]).sum(axis=0, dtype=np.float64)
        mark = np.r_[1, sums]
        if job.notes_progress:
            write_chunk(job.location, f"{job.progress_path(name)}/c/{down}/0", mark[None], (1, len(mark)))
    return mark
