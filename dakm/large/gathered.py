"""Gathered support vectors: for each class, one exact SVM over the rows that the cells selected.

In many dimensions a cell's border is close to all of its rows, and this mends what the cuts lose.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.kernels.composite import Composite, strips
from dakm.large.cells import CellBlock
from dakm.large.chunks import Chunks
from dakm.large.learners import ONE_SIDED, Svms
from dakm.model.expansion import Term
from dakm.model.spaces import Rows, stacked, take
from dakm.tasks import Multilabel, Task
from dakm.training.candidates import Candidate, FinalFit
from dakm.training.job import Job
from dakm.training.ridge import nearest_positions

# Rows of one class's problem. Up to twice as many may be selected, and those with the smallest coefficients then go.
MOST_ROWS = 8000
# Kernel entries for each training sample, over all classes, which keeps the cost linear.
ENTRIES_PER_SAMPLE = 8000
CS = (10,)


@dataclass(frozen=True)
class _Problem:
    rows: Rows
    task: Task  # with one column
    held: Task


class Gathered(Candidate):
    name = "gathered"

    def __init__(self, composite: Composite, selected: list[Indices], chunks: Chunks, job: Job) -> None:
        self.composite, self.positions, held = composite, nearest_positions(CS, job.grid), job.grid.held
        self.rows = np.union1d(np.concatenate(selected), held)
        features, task = chunks.fetch(self.rows), job.task.with_unit_weights()

        def one_column(rows: Indices, column: int) -> Task:
            return Multilabel(task.y[rows, column, None], task.weights[rows, column % task.weights.shape[1], None])

        places = [np.searchsorted(self.rows, rows) for rows in (*selected, held)]
        problems = [
            _Problem(take(features, places[column]), one_column(rows, column), one_column(held, column))
            for column, rows in enumerate(selected)
        ]
        job.runtime.require_memory(5 * (max(map(len, selected)) + 1000) ** 2, "A class's gathered support vectors")
        learner = Svms([job.grid.Cs[at] for at in self.positions])
        found = job.runtime.map(
            partial(_solve, composite, learner, take(features, places[-1])), problems, "gather", None, True
        )
        self.scores = np.stack([scores for scores, *_ in found], axis=2)
        self.bias = np.stack([bias for *_, bias in found], axis=1)
        self.coef = np.zeros((len(self.positions), len(self.rows), len(selected)))
        for column, (_, added, coef, _) in enumerate(found):
            self.coef[:, np.r_[places[column], places[-1][added]], column] = coef

    def final_fit(self, at: int) -> FinalFit:
        index = self.positions.index(at)
        term = Term(self.name, np.ones((1, self.coef.shape[2])), self.coef[index])
        return FinalFit([term], self.rows, self.bias[index], self.composite)


def selected_by(cells: CellBlock, task: Task, ranks: Indices) -> list[Indices] | None:
    """For each column, the cells' support vectors; None if they are too many to gather."""
    parts = [one.selected for one in cells.solved_regions if one.selected]
    rows, columns, sizes = map(np.concatenate, zip(*parts, strict=True))
    counts = np.bincount(columns, minlength=task.columns)
    if counts.max() > 2 * MOST_ROWS or (np.minimum(counts, MOST_ROWS) ** 2).sum() > ENTRIES_PER_SAMPLE * len(task):
        return None
    order = np.lexsort((ranks[rows], -sizes, columns))
    return [own[:MOST_ROWS].astype(int) for own in np.split(rows[order], np.cumsum(counts)[:-1])]


def _solve(
    composite: Composite, learner: Svms, held: Rows, problem: _Problem
) -> tuple[Floats, Indices, Floats, Floats]:
    """The held-out scores (Cs, held), and a final fit that adds the held-out rows within the margin."""
    task, truth, count = problem.task, problem.held, len(learner.Cs)
    if not task.varies.all():  # The cells saw this class from one side only.
        side = np.full(count, ONE_SIDED * np.sign(truth.y.sum()), np.float32)
        return np.repeat(side[:, None], len(truth), 1), np.zeros(0, int), np.zeros((count, len(task))), side
    first = learner.fit(_kernel(composite, problem.rows, len(task)), task, task.y[:, :0], len(task))
    support = np.flatnonzero(first.coef.any(axis=(1, 2)))
    parts = [kernel @ first.coef[support, :, 0] for kernel in strips(composite, held, take(problem.rows, support))]
    scores = (np.vstack(parts) + first.bias[:, 0]).T
    margins = np.where(truth.known[:, 0], truth.y[:, 0] * scores[-1], np.inf)
    added = np.argsort(margins, kind="stable")[: min((margins < 1).sum(), MOST_ROWS + 1000 - len(support))]
    both = Multilabel(np.r_[task.y[support], truth.y[added]], np.r_[task.weights[support], truth.weights[added]])
    rows = stacked([take(problem.rows, support), take(held, added)])
    final = learner.fit(_kernel(composite, rows, len(both)), both, both.y[:, :0], len(both))
    coef = np.zeros((count, len(task) + len(added)))
    coef[:, np.r_[support, len(task) + np.arange(len(added))]] = final.coef[:, :, 0].T
    return scores, added, coef, final.bias[:, 0]


def _kernel(composite: Composite, rows: Rows, size: int) -> Floats:
    kernel, done = np.empty((size, size), np.float32), 0
    for strip in strips(composite, rows, rows):
        kernel[done : (done := done + len(strip))] = strip
    return kernel
