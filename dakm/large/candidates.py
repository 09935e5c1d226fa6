"""Which blocks many samples get. Each kind wins somewhere and loses elsewhere, so step 8 weighs them.

Landmarks come first. Where labels are nearly a function of the features, cells hold SVMs, whose support vectors are
then gathered. Where they are noisy or continuous, cells hold ridge on what the landmarks leave, and a column with fine
structure, such as a date, gets cells that are cut along it.
"""

from dataclasses import replace

import numpy as np

from dakm.arrays import Floats, Indices, is_sparse
from dakm.kernels.composite import Composite
from dakm.large import metric
from dakm.large.cells import CellBlock, plan_cutting
from dakm.large.chunks import Chunks
from dakm.large.gathered import Gathered, selected_by
from dakm.large.landmarks import Landmarks, Smooth, landmark_count
from dakm.large.learners import RidgeOnResiduals, Svms
from dakm.large.look import ANCHORS, Sample, used_views
from dakm.methods.column_weights import scale_for
from dakm.model.expansion import Model
from dakm.model.spaces import Anchored, Columns, Space, take
from dakm.model.summary import Summary
from dakm.portfolio.views import Portfolio
from dakm.portfolio.weighted_blocks import WEIGHTED, joint, side_by_side
from dakm.training.candidates import Candidate, Priors
from dakm.training.job import Job
from dakm.training.ridge import nearest_positions

# Rows in a cell. Noisy labels gain less from many neighbours than those cost.
CELL, NOISY_CELL = 1000, 500
SVM_CS = 1, 100
# From this C on, labels count as clean.
CLEAN = 10
MOST_COLUMN_CUTS = 3
# Cells that are cut along one column break its ties by the others, at this share of their weight.
TIES = 1e-3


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
    some, m = slice(landmark_count(len(job.task))), len(job.task)
    smooth = [
        Landmarks(name, kernel, sample.rows[some], take(sample.views, some), chunks, job)
        for name, kernel in zip(("landmarks", "wide landmarks"), kernels, strict=False)
    ]
    kernel, landmarks = kernels[0], min(smooth, key=lambda one: one.error)
    found: list[Candidate] = [*smooth, Priors(job.grid)]
    space: Space = Anchored(kernel, take(used_views(kernel, sample.views), slice(ANCHORS)))
    dense = portfolio and not any(
        is_sparse(sample.views[view.name]) and view.distances[view.chosen].preparation.keeps_sparse
        for view in portfolio.views
    )
    shares, columns = kernel, _SideBySide(portfolio, sample) if portfolio and dense else None
    if columns:
        C = metric.best_C(columns.space(np.ones(columns.points.shape[1])), sample.views, sample.y, job.runtime)
        weights = metric.learn_weights(columns.points, sample.y, min(C, 30), job.runtime)
        space, shares = columns.space(weights), columns.shares(weights)
    C = metric.best_C(space, sample.views, sample.y, job.runtime)

    def add_cells(name: str, space: Space, smooth: Smooth | None, Cs: tuple[float, ...]) -> CellBlock:
        positions, size = nearest_positions(Cs, job.grid), cell_size or (CELL if C >= CLEAN else NOISY_CELL)
        learner = (RidgeOnResiduals if smooth else Svms)([job.grid.Cs[at] for at in positions])
        cutting = plan_cutting(space, learner, smooth, size, sample.views, m)
        found.append(block := CellBlock(name, cutting, positions, shares, chunks, job))
        return block

    if C >= CLEAN and not job.task.prefers_ridge:
        if selected := selected_by(add_cells("cells", space, None, SVM_CS), job.task, ranks):
            found.append(Gathered(kernel, selected, chunks, job))
        return found
    add_cells("cells", space, landmarks.best, (C,))
    if columns and C < CLEAN:
        residuals = landmarks.best.residuals(sample.views, job.task[sample.rows])
        for column in metric.columns_with_fine_structure(columns.points, residuals, m // NOISY_CELL, MOST_COLUMN_CUTS):
            add_cells(
                f"cells along {columns.name(column)}", columns.along(column, np.sqrt(weights)), landmarks.best, (C,)
            )
    return found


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


class _SideBySide:
    """The prepared columns of all views in the sample."""

    def __init__(self, portfolio: Portfolio, sample: Sample) -> None:
        self.views, self.parts = side_by_side(replace(portfolio, features=sample.views))
        self.points = np.hstack(self.parts)
        self.variances = self.points.var(axis=0)

    def space(self, weights: Floats) -> Columns:
        """Columns that hardly count are left out of the model."""
        used = np.flatnonzero(weights * self.variances >= 1e-3 * (weights @ self.variances) / len(weights))
        functions = tuple(view.distances[view.chosen] for view in self.views)
        return Columns(functions, used, scale_for(weights, self.variances)[used], np.ones(len(used), np.float32))

    def along(self, column: int, weights: Floats) -> Columns:
        weights = np.where(np.arange(len(weights)) == column, weights.max(), weights)
        space = self.space(weights)
        cut = np.where(space.used == column, 1, TIES).astype(np.float32)
        return replace(space, cut=cut, variances=self.variances[space.used] * space.scale**2)

    def shares(self, weights: Floats) -> Composite:
        return joint(WEIGHTED, self.views, self.parts, scale_for(weights, self.variances))

    def name(self, column: int) -> str:
        starts = np.cumsum([0, *(part.shape[1] for part in self.parts)])
        view = int(np.searchsorted(starts, column, "right")) - 1
        return f"column {column - starts[view]} of {self.views[view].name}"
