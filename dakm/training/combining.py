"""Step 8: weights for every expert and C, from their held-out scores."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.methods.calibration import Calibration, calibrate, cross_fitted, priors
from dakm.methods.folds import stratified_folds
from dakm.methods.targets import Targets
from dakm.training.plans import Expert, Job

CROSS_FIT_PARTS = 5


@dataclass(frozen=True)
class Combined:
    weights: Floats  # (experts, Cs)
    intercepts: Floats  # (classes,)
    chosen: int | None  # the position of C, where one is chosen
    curves: Floats | None = None  # (experts, Cs) each one's own validation score
    logits: Floats | None = None  # (held rows, classes), each from a calibration that never saw it


def combine(experts: list[Expert], job: Job, blind: Any) -> Combined:
    """`blind` says that every kernel is constant, so that the scores are only biases."""
    study, settings = job.study, job.settings
    shape, held = (len(experts), len(study.Cs)), study.targets[study.held]
    if not len(held):
        return Combined(np.ones(shape), np.zeros(study.targets.signs.shape[1]), 0)
    # A label that the held-out rows show from one side only says nothing about its threshold, which stays the SVMs'.
    signs = held.signs if held.kind == "multiclass" else held.signs * held.two_sided
    held = replace(held, signs=signs, weights=held.weights / held.weights.mean())
    scores = np.concatenate([expert.outcome.scores for expert in experts])
    curves, used, chosen = validation_curve(scores, held, job), np.arange(len(scores)), None
    if settings.between != "learned":
        chosen = max(settings.by_closeness_to_one, key=lambda at: np.nan_to_num(curves[at], nan=-np.inf).round(12))
        used, scores = used[[chosen]], scores[[chosen]]
    whole = calibrate(scores, held)
    logits = cross_fitted(scores, held, _parts(job, held), whole)
    if blind or not whole.weights.any():
        whole = priors(study.targets, len(scores))
    weights = np.zeros(shape)
    weights.flat[used] = whole.weights
    return Combined(weights, whole.intercepts, chosen, curves.reshape(shape), logits)


def validation_curve(scores: Floats, held: Targets, job: Job) -> Floats:
    """The score of each of (count, held rows, classes) on its own."""
    scoring = job.settings.scoring
    curve: list[float] = []
    for at, one in enumerate(scores):
        if at and np.array_equal(one, scores[at - 1]):  # Past the last C with an active bound, nothing changes.
            curve.append(curve[-1])
            continue
        single = calibrate(one[None], held) if scoring.needs_calibration else Calibration(np.ones(1), np.zeros(1))
        curve.append(scoring.function(held, single.apply(one[None])))
    return np.array(curve)


def _parts(job: Job, held: Targets) -> list[Indices]:
    """Positions among the held-out rows. A sample that several folds hold out stays in one part, as does a unit."""
    units = job.study.held if held.units is None else held.units
    folds = stratified_folds(Targets(held.kind, held.signs, held.weights, units), CROSS_FIT_PARTS, job.settings.seed)
    return [fold.held for fold in folds] or np.array_split(np.arange(len(held)), min(len(held), CROSS_FIT_PARTS))
