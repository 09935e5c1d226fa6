"""Step 8: one calibrated score, from the held-out scores of every candidate at every C.

Non-negative weights minimise the task's loss. A method that chooses one C gives all the weight to that.
"""

from dataclasses import dataclass, replace

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.methods.calibration import Calibration
from dakm.steps.method import Method
from dakm.tasks import Task
from dakm.tasks.folds import stratified_folds
from dakm.training.candidates import Candidate
from dakm.training.job import Job

CROSS_FIT_PARTS = 5


@dataclass(frozen=True)
class Combined:
    weights: Floats  # (candidates, Cs)
    intercepts: Floats  # (columns,)
    chosen: int | None  # the position of C, where one is chosen
    curves: Floats | None = None  # (candidates, Cs) each one's own validation score; NaN at a C that it lacks
    calibrated: Floats | None = None  # (held rows, columns), each from a calibration that never saw it


def combine(candidates: list[Candidate], method: Method, job: Job, only_biases: bool) -> Combined:
    """`only_biases` says that every kernel is constant, so that the scores cannot tell new samples apart."""
    weights, held = np.zeros((len(candidates), len(job.grid.Cs))), job.task[job.grid.held]
    if not len(held):
        return Combined(weights + 1, np.zeros(job.task.columns), 0)
    held, scores = held.for_calibration(), np.concatenate([candidate.scores for candidate in candidates])
    used = np.concatenate([at * len(job.grid.Cs) + np.array(one.positions) for at, one in enumerate(candidates)])
    curves, chosen = np.full(weights.shape, np.nan), None
    curves.flat[used] = job.validation_curve(scores, held)
    if method.between.chooses_C:
        chosen = max(
            job.settings.by_closeness_to_one, key=lambda at: np.nan_to_num(curves[0, at], nan=-np.inf).round(12)
        )
        used, scores = used[[chosen]], scores[[chosen]]
    whole = held.calibrate(scores)
    calibrated = cross_fitted(scores, held, _parts(held, job), whole)
    if only_biases or not whole.weights.any():
        whole = job.task.without_scores(len(scores))
    weights.flat[used] = whole.weights
    return Combined(weights, whole.intercepts, chosen, curves, calibrated)


def cross_fitted(scores: Floats, held: Task, parts: list[Indices], whole: Calibration) -> Floats:
    """Each part's scores under a calibration that never saw it."""
    calibrated = np.zeros(scores.shape[1:])
    for part in parts:
        rest = np.delete(np.arange(len(held)), part)
        calibrated[part] = held[rest].calibrate(scores.take(rest, axis=1), whole).apply(scores.take(part, axis=1))
    return calibrated


def _parts(held: Task, job: Job) -> list[Indices]:
    """Positions among the held-out rows. A sample that several folds hold out stays in one part, as does a group."""
    grouped = replace(held, groups=job.grid.held if held.groups is None else held.groups)
    folds = stratified_folds(grouped, CROSS_FIT_PARTS, job.settings.seed)
    return [fold.held for fold in folds] or np.array_split(np.arange(len(held)), min(len(held), CROSS_FIT_PARTS))
