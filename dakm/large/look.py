"""The sample on which steps 1 to 4 run when the samples are many, and the kernel that it suggests."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from dakm.arrays import Floats, Indices
from dakm.kernels.composite import Composite
from dakm.kernels.feature_source import FeatureSource
from dakm.kernels.lazy import KernelArray
from dakm.kernels.tables import entries_per_row
from dakm.large.chunks import Chunks
from dakm.large.hold_out import first_by_rank
from dakm.large.metric import small_cells
from dakm.model.spaces import Anchored, Rows, take
from dakm.portfolio.candidates import LOOK_ROWS, ranked
from dakm.portfolio.views import Portfolio
from dakm.tasks.folds import independent_rows, sample_rows
from dakm.training.basis import Basis
from dakm.training.job import Job

# The sample's rows, unless they would have more than that many entries. Regions are cut from it, so it must grow too.
SAMPLE_ROWS, SAMPLE_ENTRIES, ROWS_PER_SAMPLED = 120_000, 2**23, 1000
ALIGNED_ROWS, ANCHORS = 2000, 48


@dataclass(frozen=True)
class Sample:
    """Training rows in random order, on which no block is validated."""

    rows: Indices
    views: Rows
    y: Floats  # centred
    column_names: Mapping[str, tuple[str, ...] | None]  # by view

    @classmethod
    def draw(cls, chunks: Chunks, ranks: Indices, names: Mapping[str, tuple[str, ...] | None], job: Job) -> "Sample":
        width = entries_per_row(chunks.all[0].views)
        count = max(min(SAMPLE_ROWS, SAMPLE_ENTRIES // width), 2 * ALIGNED_ROWS, len(job.task) // ROWS_PER_SAMPLED)
        rows = first_by_rank(job.grid.fits[0].train, ranks, count)
        return cls(rows, chunks.fetch(rows), job.task[rows].centred(), names)

    def some(self, job: Job) -> Indices:
        """The positions of a few rows for steps 1 to 4, with every class among them."""
        return sample_rows(job.task[self.rows], np.arange(len(self.rows)), ALIGNED_ROWS, job.settings.seed)


def average_of(basis: Basis, kept: Indices, functions: dict) -> Composite:
    """The average of the normalised kernels."""
    kernels = tuple(basis.kernels.base.kernels[at] for at in kept)
    own = {kernel.matrix: functions[kernel.matrix] for kernel in kernels}
    return Composite(
        own, kernels, {kernel.name: 1 / len(kept) for kernel in kernels}, scale=tuple(basis.scale[kept].tolist())
    )


def used_views(kernel: Composite, views: Rows) -> Rows:
    return {function.view: views[function.view] for function in kernel.functions.values()}


def best_kernels(portfolio: Portfolio, job: Job) -> list[Composite]:
    """Of the portfolio's kernels over all views, the best on the job's few rows, and the safest."""
    portfolio = replace(portfolio, alone=0)
    rows = sample_rows(job.task, independent_rows(job.task), LOOK_ROWS, job.settings.seed)
    look = job.on_rows(rows)
    held, safest, best = look.task[look.grid.held].for_calibration(), portfolio.trials()[0], list[Composite]()
    if blocks := ranked(portfolio.on_rows(rows), look):
        least = 0.98 * held.losses(held.without_scores(0).intercepts + np.zeros(held.y.shape)).sum()
        for block in blocks:
            if (loss := held.losses(held.calibrate(block.scores).apply(block.scores)).sum()) < least:
                best, least = [block.composite] * (block.name != safest.name), loss
    return [*best, safest.composite]


def matters(basis: Basis, functions: dict, sample: Sample, at: int) -> bool:
    """Whether the labels depend on a kernel's view, smoothly or from one small cell to the next.

    Screening sees too few rows to tell a weak view from noise, and with many samples a weak view is worth having.
    """
    kernel, y = average_of(basis, np.array([at]), functions), sample.y
    space = Anchored(kernel, take(used_views(kernel, sample.views), slice(ANCHORS)))
    coordinates = space.coordinates(space.embed(sample.views))
    values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(coordinates.T)))
    if not values[-1] > 0 or not y.any():
        return False
    whitened = vectors[:, (large := values > 1e-6 * values[-1])] / np.sqrt(values[large] * len(y))
    smooth = (whitened.T @ ((coordinates - coordinates.mean(axis=0)).T @ y)) ** 2
    by_cell = np.array([y[cell].sum(axis=0) ** 2 / len(cell) for cell in small_cells(coordinates)])
    # Under independence each row of these is a χ² with one degree of freedom or more, times the labels' variance.
    return any(part.sum() / y.var(axis=0).sum() > chdtri(len(part), 1e-4) for part in (smooth, by_cell))


def over(kernels: KernelArray, functions: Mapping, views: Rows) -> KernelArray:
    """The same kernels, between the rows of these views."""
    return KernelArray(FeatureSource(functions, views, views), kernels.kernels)
