"""Which blocks many samples get. Each kind wins somewhere and loses elsewhere, so step 8 weighs them.

Landmarks come first. Where labels are nearly a function of the features, cells hold SVMs, whose support vectors are
then gathered. Where they are noisy or continuous, cells hold ridge on what the landmarks leave, and a column with fine
structure, such as a date, gets cells that are cut along it.
"""

from dataclasses import replace

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.kernels.automatic import MANY_COLUMNS
from dakm.kernels.composite import Composite
from dakm.kernels.functions import KernelFunction, Linear
from dakm.kernels.lazy import Kernel
from dakm.large import metric
from dakm.large.cells import CellBlock, plan_cutting
from dakm.large.chunks import Chunks
from dakm.large.gathered import Gathered, selected_by
from dakm.large.landmarks import Landmarks, landmark_count
from dakm.large.learners import Learner, RidgeOnResiduals, Svms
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
MOST_COLUMN_CUTS = 3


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
    m, kernel = len(job.task), kernels[0]
    columns = _SideBySide(portfolio, sample) if portfolio and _is_dense(portfolio, sample) else None

    def noise(space: Space, y: Floats) -> metric.Noise:
        return metric.noise(space, sample.views, y, job.runtime)

    space: Space = Anchored(kernel, take(used_views(kernel, sample.views), slice(ANCHORS)))
    shares = kernel
    if columns:
        C = noise(columns.space(np.ones(len(columns.variances))), sample.y).C
        weights = metric.learn_weights(columns.points, sample.y, min(C, 30), job.runtime)
        space, shares = columns.space(weights), columns.shares(weights)
    clean = noise(space, sample.y).is_low
    svms = clean and not job.task.prefers_ridge

    def landmarks_of(name: str, composite: Composite, count: int) -> Landmarks:
        return Landmarks(name, composite, sample.rows[:count], take(sample.views, slice(count)), chunks, job)

    # Beside SVMs, which do not build on them, landmarks add little.
    count = landmark_count(m) // (3 if svms else 1)
    smooth = [landmarks_of("landmarks", kernel, count)]
    if len(kernels) > 1 and not svms:
        smooth.append(landmarks_of("wide landmarks", kernels[1], count))
    # On noisy labels a narrow kernel blurs the fine structure that cells would find, so they build on the wide one.
    landmarks = min(smooth, key=lambda one: one.error) if clean else smooth[-1]
    if columns and not clean and (spanning := len(columns.variances) + 20) < count:
        smooth.append(landmarks_of("linear", columns.linear(), spanning))
    found: list[Candidate] = [*smooth, Priors(job.grid)]

    def add_cells(name: str, space: Space, learner: type[Learner], Cs: tuple[float, ...]) -> CellBlock:
        positions, size = nearest_positions(Cs, job.grid), cell_size or (CELL if clean else NOISY_CELL)
        base = landmarks.best if learner is RidgeOnResiduals else None
        cutting = plan_cutting(space, learner([job.grid.Cs[at] for at in positions]), base, size, sample.views, m)
        found.append(block := CellBlock(name, cutting, positions, shares, chunks, job))
        return block

    if svms:
        if selected := selected_by(add_cells("cells", space, Svms, SVM_CS), job.task, ranks):
            found.append(Gathered(kernel, selected, chunks, job))
        return found
    residuals = landmarks.best.residuals(sample.views, job.task[sample.rows]).astype(np.float32)
    add_cells("cells", space, RidgeOnResiduals, (noise(space, residuals).C,))
    if columns and not clean:
        for column in metric.columns_with_fine_structure(columns.points, residuals, m // NOISY_CELL, MOST_COLUMN_CUTS):
            space = columns.space(weights, column)
            add_cells(f"cells along {columns.name(column)}", space, RidgeOnResiduals, (noise(space, residuals).C,))
    return found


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


class _SideBySide:
    """The prepared columns of all views in the sample."""

    def __init__(self, portfolio: Portfolio, sample: Sample) -> None:
        # Weights can shrink one of a few columns, but not find one that its unit has hidden.
        views = tuple(
            view if sample.views[view.name].shape[1] > MANY_COLUMNS else replace(view, chosen=view.closest("z-scores"))
            for view in portfolio.views
        )
        self.views, self.parts = side_by_side(replace(portfolio, views=views, features=sample.views))
        self.points = np.hstack(self.parts)
        self.variances = self.points.var(axis=0)

    def space(self, weights: Floats, along: int | None = None) -> Columns:
        """Columns that hardly count are left out of the model."""
        is_cut = np.arange(len(weights)) == along
        least = 1e-3 * (weights @ self.variances) / len(weights)
        weights = np.where(is_cut, np.maximum(weights, least / (self.variances + 1e-30)), weights)
        used = np.flatnonzero((weights * self.variances >= least) | is_cut)
        functions, scale = (
            tuple(view.distances[view.chosen] for view in self.views),
            scale_for(weights, self.variances)[used],
        )
        if along is None:
            return Columns(functions, used, scale, np.ones(len(used), np.float32))
        return Columns(functions, used, scale, metric.cut_along(is_cut[used]) / scale, self.variances[used] * scale**2)

    def linear(self) -> Composite:
        functions: dict[str, KernelFunction] = {
            view.matrix("linear"): Linear(view.name, view.distances[view.chosen].preparation, {}) for view in self.views
        }
        shares = {view.name: 1 / len(self.views) for view in self.views}
        return Composite(functions, tuple(Kernel(name, name) for name in functions), shares, preparation="linear")

    def shares(self, weights: Floats) -> Composite:
        return joint(WEIGHTED, self.views, self.parts, scale_for(weights, self.variances))

    def name(self, column: int) -> str:
        starts = np.cumsum([0, *(part.shape[1] for part in self.parts)])
        view = int(np.searchsorted(starts, column, "right")) - 1
        return f"column {column - starts[view]} of {self.views[view].name}"
