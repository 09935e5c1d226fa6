"""Landmarks: ridge on the kernel with a sample of rows, for what is smooth and weak and needs all rows to be seen.

Each chunk adds its share to one Gram matrix, which serves every class and penalty.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dakm import cancel
from dakm.arrays import Floats, Indices, ratio
from dakm.kernels.composite import Composite, strips, whole
from dakm.large.chunks import HELD, TRAINED, Chunk, Chunks
from dakm.methods.cholesky import Cholesky
from dakm.model.expansion import Term
from dakm.model.spaces import Rows
from dakm.tasks import Task
from dakm.training.candidates import Candidate, FinalFit
from dakm.training.job import Job
from dakm.training.ridge import nearest_positions

CS = 0.01, 0.1, 1, 100


def landmark_count(samples: int) -> int:
    return int(min(3 * samples**0.5, 1500))


def rows_for_landmarks(samples: int, landmarks: int) -> int:
    """Far more rows than landmarks add little, at a cost that is the square of the landmarks for each."""
    return min((80_000 + samples // 10) * max(500 // landmarks, 1), samples)


@dataclass(frozen=True)
class Smooth:
    """Ridge on the landmarks at one or more penalties, for the labels less their `mean`."""

    composite: Composite
    landmarks: Rows
    mean: Floats  # (columns,)
    coef: Floats  # (landmarks, penalties · columns)
    bias: Floats

    def scores(self, views: Rows) -> Floats:
        parts = [kernel @ self.coef + self.bias for kernel in strips(self.composite, views, self.landmarks)]
        return np.vstack([np.zeros((0, len(self.bias)), np.float32), *parts])

    def residuals(self, views: Rows, task: Task) -> Floats:
        return (task.y - self.mean - self.scores(views)) * task.known


class Landmarks(Candidate):
    marks_hard_samples = False  # A landmark's coefficient answers for all the samples around it.

    def __init__(
        self, name: str, composite: Composite, rows: Indices, landmarks: Rows, chunks: Chunks, job: Job
    ) -> None:
        self.composite, self.rows, self.positions = composite, rows, nearest_positions(CS, job.grid)
        self.name = name
        self.gain = job.task.ridge_gain
        own, columns = whole(composite, landmarks, landmarks), job.task.columns
        centre, limit = own.mean(axis=0), rows_for_landmarks(len(job.task), len(rows))
        sample = job.task[:: -(-len(job.task) // limit)]
        mean = ratio((sample.y * sample.known).sum(axis=0), sample.known.sum(axis=0)).astype(np.float32)
        add_up = partial(_sums, composite, landmarks, centre, mean, limit)
        gram, cross = job.runtime.reduce(add_up, chunks.all, _added, "landmarks")
        # The constant is the last feature, and has no penalty.
        penalty = np.pad(own * max(float(own.diagonal().mean() - own.mean()), 1e-3), (0, 1)).astype(float)
        floor = 1e-7 * gram.diagonal()[:-1].mean() + 1e-12  # what float32 products leave uncertain
        solved = np.hstack([Cholesky(gram + penalty / job.grid.Cs[at], floor).solve(cross) for at in self.positions])
        self.coef, self.bias = solved[:-1].astype(np.float32), (solved[-1] - centre @ solved[:-1]).astype(np.float32)
        every = Smooth(composite, landmarks, mean, self.coef, self.bias)
        held = np.vstack(job.runtime.map(partial(_held_scores, every), chunks.all, "landmarks"))
        found = held.reshape(len(held), -1, columns).transpose(1, 0, 2)
        truth = job.task[job.grid.held]
        errors = (((truth.y - mean - found) * truth.known) ** 2).sum(axis=(1, 2))
        best, self.error = self._columns(int(errors.argmin()), columns), errors.min()
        self.scores, self.best = (
            np.float32(self.gain) * found,
            Smooth(composite, landmarks, mean, self.coef[:, best], self.bias[best]),
        )

    def final_fit(self, at: int) -> FinalFit:
        own = self._columns(self.positions.index(at), len(self.best.bias))
        term = Term(self.name, np.ones((1, len(self.best.bias))), self.gain * self.coef[:, own])
        return FinalFit([term], self.rows, self.gain * self.bias[own], self.composite)

    @staticmethod
    def _columns(index: int, columns: int) -> slice:
        return slice(index * columns, (index + 1) * columns)


def _sums(
    composite: Composite, landmarks: Rows, centre: Floats, mean: Floats, limit: int, chunk: Chunk
) -> tuple[Floats, Floats]:
    """ΦᵀWΦ and ΦᵀWy, where a row of Φ is the kernel with the landmarks, centred so that little cancels, and a 1."""
    used = np.flatnonzero((chunk.roles == TRAINED) & (chunk.ranks < limit))
    task, size, done = chunk.task[used], len(centre) + 1, 0
    gram, cross = np.zeros((size, size)), np.zeros((size, task.columns))
    roots = np.sqrt(task.weights.mean(axis=1, keepdims=True))
    targets = ((task.y - mean) * task.known * roots).astype(np.float32)
    for kernel in strips(composite, chunk.read(used), landmarks):
        cancel.check()
        rows, features = slice(done, done := done + len(kernel)), np.ones((len(kernel), size), np.float32)
        np.subtract(kernel, centre, out=features[:, :-1])
        features *= roots[rows]
        gram += features.T @ features
        cross += features.T @ targets[rows]
    return gram, cross


def _added(*parts: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return sum(gram for gram, _ in parts), sum(cross for _, cross in parts)  # type: ignore[return-value]


def _held_scores(smooth: Smooth, chunk: Chunk) -> Floats:
    return smooth.scores(chunk.read(np.flatnonzero(chunk.roles == HELD)))
