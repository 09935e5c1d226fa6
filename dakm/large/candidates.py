"""Which blocks many samples get. Each kind wins somewhere and loses elsewhere, so step 8 weighs them.

Landmarks come first. Where labels are nearly a function of the features, cells hold SVMs, whose support vectors are
then gathered. Where they are noisy or continuous, cells hold ridge on what the landmarks leave, and a column with fine
structure, such as a date, gets cells that are cut along it.
"""

from dataclasses import dataclass, replace

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.kernels.composite import Composite
from dakm.large import metric
from dakm.large.cells import CellBlock, plan_cutting
from dakm.large.chunks import Chunks
from dakm.large.columns import SideBySide
from dakm.large.gathered import Gathered, selected_by
from dakm.large.landmarks import Landmarks, Smooth, landmark_count
from dakm.large.learners import Learner, RidgeOnResiduals, Svms
from dakm.large.look import ANCHORS, Sample, used_views
from dakm.model.expansion import Model
from dakm.model.spaces import Anchored, Space, take
from dakm.model.summary import Summary
from dakm.portfolio.views import Portfolio
from dakm.training.candidates import Candidate, Priors
from dakm.training.job import Job
from dakm.training.ridge import nearest_positions

# Rows in a cell. Noisy labels gain less from many neighbours than those cost.
CELL, NOISY_CELL = 1000, 500
SVM_CS = 1, 100


def large_candidates(
    kernels: list[Composite],
    portfolio: Portfolio | None,
    sample: Sample,
    cell_size: int | None,
    chunks: Chunks,
    ranks: Indices,
    job: Job,
) -> list[Candidate]:
    """`kernels` are over all views, the most promising first. `portfolio` is given if their columns can be weighted."""
    blocks, kernel = _Blocks(sample, cell_size, chunks, job), kernels[0]
    columns = SideBySide(portfolio, sample) if portfolio and _is_dense(portfolio, sample) else None
    space: Space = Anchored(kernel, take(used_views(kernel, sample.views), slice(ANCHORS)))
    shares = kernel
    if columns:
        C = blocks.noise(columns.space(np.ones(len(columns.variances))), sample.y).C
        weights = metric.learn_weights(columns.points, sample.y, np.clip(C, 1, 30), job.runtime)
        space, shares = columns.space(weights), columns.shares(weights)
    clean, count = blocks.noise(space, sample.y).is_low, landmark_count(len(job.task))

    if clean and not job.task.prefers_ridge:
        # Beside SVMs, which do not build on them, landmarks add little.
        found: list[Candidate] = [blocks.landmarks("landmarks", kernel, count // 3), Priors(job.grid)]
        cells = blocks.cells("cells", space, shares, Svms(blocks.on_grid(*SVM_CS)), None, CELL)
        selected = selected_by(cells, job.task, ranks)
        return [*found, cells, *([Gathered(kernel, selected, chunks, job)] if selected else [])]

    own = {"landmarks": kernel if clean else shares}
    own |= {"wide landmarks": kernels[-1]} if own["landmarks"] is not kernels[-1] else {}
    smooth = [blocks.landmarks(name, composite, count) for name, composite in own.items()]
    base, spaces = min(smooth, key=lambda one: one.error), {"cells": space}
    if columns and not clean:
        # A narrower kernel would blur the fine structure, so cells that are cut along it build on the wide one.
        most = len(job.task) // NOISY_CELL
        if cuts := columns.cut_along_fine_structure(blocks.residuals(smooth[-1]), sample.y, most, job.runtime):
            base, spaces = smooth[-1], spaces | cuts
        if (spanning := len(columns.variances) + 20) < count:
            smooth.append(blocks.landmarks("linear", columns.linear(), spanning))
    residuals, found = blocks.residuals(base), [*smooth, Priors(job.grid)]
    for name, one in spaces.items():
        ridge = RidgeOnResiduals(blocks.on_grid(blocks.noise(one, residuals).C))
        found.append(blocks.cells(name, one, shares, ridge, base.best, CELL if clean else NOISY_CELL))
    return found


@dataclass(frozen=True)
class _Blocks:
    """Makes the blocks of one fit."""

    sample: Sample
    cell_size: int | None  # if the user gave one
    chunks: Chunks
    job: Job

    def on_grid(self, *Cs: float) -> list[float]:
        return [self.job.grid.Cs[at] for at in nearest_positions(Cs, self.job.grid)]

    def noise(self, space: Space, y: Floats) -> metric.Noise:
        return metric.noise(space, self.sample.views, y, self.job.runtime)

    def landmarks(self, name: str, kernel: Composite, count: int) -> Landmarks:
        rows = take(self.sample.views, slice(count))
        return Landmarks(name, kernel, self.sample.rows[:count], rows, self.chunks, self.job)

    def residuals(self, landmarks: Landmarks) -> Floats:
        return landmarks.best.residuals(self.sample.views, self.job.task[self.sample.rows]).astype(np.float32)

    def cells(
        self, name: str, space: Space, shares: Composite, learner: Learner, base: Smooth | None, size: int
    ) -> CellBlock:
        cutting = plan_cutting(space, learner, base, self.cell_size or size, self.sample.views, len(self.job.task))
        return CellBlock(name, cutting, [self.job.grid.Cs.index(C) for C in learner.Cs], shares, self.chunks, self.job)


def _is_dense(portfolio: Portfolio, sample: Sample) -> bool:
    return all(view.distances[view.chosen].dense_width(sample.views[view.name]) for view in portfolio.views)


def with_cells(
    model: Model, summary: Summary, candidates: list[Candidate], weights: Floats, job: Job
) -> tuple[Model, Summary]:
    """Add the cells that step 8 gave weight, and say how the model was made."""
    blocks = [(one, own) for one, own in zip(candidates, weights, strict=True) if isinstance(one, CellBlock)]
    cells = {block.name: block.finished(own) for block, own in blocks if own.any()}
    described = tuple(
        replace(one, support=cells[one.name].support_counts(job.task.columns)) if one.name in cells else one
        for one in summary.blocks
    )
    count = sum(one.count for one in cells.values())
    names = ", ".join(one.name for one in candidates if one.block_names)
    note = (
        f"Not exact: the {len(job.task):,} samples went into {names}, "
        f"weighed on {len(job.grid.held):,} held-out samples. The model has {count:,} cells."
    )
    return replace(model, cells=tuple(cells.values())), replace(summary, blocks=described, cells=count, notes=(note,))
