"""Step 3: drop kernels that are unrelated to the labels, unless validation shows that they help."""

from dataclasses import dataclass, replace

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.errors import listing
from dakm.kernels.mixed import Stack
from dakm.methods.alignment import Sums, centred_labels
from dakm.methods.calibration import calibrate, losses
from dakm.methods.folds import stratified_folds
from dakm.methods.screening import CUT, MIN_SAMPLES, Relevance, clearly_better, relevance
from dakm.training.measuring import measure
from dakm.training.plans import Block, Job, Plan, Study
from dakm.training.profiles import Profile
from dakm.training.solving import solve

ALL_CONSTANT = "Every kernel is constant."


@dataclass(frozen=True)
class Screened:
    kept: Indices
    dropped: dict[str, str]  # name → why
    z: Floats | None = None
    note: str | None = None  # why screening dropped less than it might have


def screen(measured: Profile, job: Job) -> Screened:
    names, varying = measured.atoms.stack.base.names, np.flatnonzero(~measured.constant)
    if not len(varying):
        return Screened(np.arange(len(names)), {}, note=ALL_CONSTANT)
    dropped = {names[at]: "constant" for at in np.flatnonzero(measured.constant)}
    if not job.settings.screen or measured.sums is None or len(varying) == 1:
        return Screened(varying, dropped)
    units = job.targets.units
    independent = np.arange(len(job.targets)) if units is None else np.sort(np.unique(units, return_index=True)[1])
    if len(independent) < MIN_SAMPLES:
        return Screened(varying, dropped, note=f"Not screened: that needs {MIN_SAMPLES} independent samples.")
    found = _relevance(measured.atoms.stack, measured.sums, independent, job)
    passed = varying[found.passes[varying]]
    if not len(passed):
        return Screened(varying, dropped, found.z, "No kernel passed screening, so all are kept.")
    if len(passed) < len(varying) and _help_jointly(measured, varying, passed, job):
        failed = listing(names[at] for at in np.setdiff1d(varying, passed))
        return Screened(
            varying, dropped, found.z, f"Kept though unrelated to the labels alone, as they help jointly: {failed}."
        )
    for at in np.setdiff1d(varying, passed):
        dropped[names[at]] = f"unrelated to the labels (z = {found.z[at]:.1f}, below {CUT:g})"
    return Screened(passed, dropped, found.z)


def _relevance(stack: Stack, sums: Sums, rows: Indices, job: Job) -> Relevance:
    labels = centred_labels(job.targets.signs[rows])
    if len(rows) < len(job.targets):
        sums = measure(Stack(stack.base[np.ix_(rows, rows)]), range(len(stack)), labels, job.runtime)
    return relevance(sums, sums.forms[:, : labels.shape[1]], labels)


def _help_jointly(measured: Profile, everything: Indices, passed: Indices, job: Job) -> bool:
    """Whether the average of all kernels has a clearly lower held-out loss than that of those that passed."""
    settings = job.settings
    folds = job.study.fits[:-1] or tuple(stratified_folds(job.targets, 3, settings.seed))
    if not folds:
        return False
    study = Study.whole(job.targets, folds, replace(settings, Cs=(settings.Cs[settings.by_closeness_to_one[0]],)))
    plans = [Plan((Block.average("", members, len(folds)),)) for members in (everything, passed)]
    held = job.targets[study.held]
    loss = [
        losses(held, calibrate(outcome.scores, held).apply(outcome.scores))
        for outcome in solve(measured.atoms, study, plans, job.runtime, "screen")
    ]
    _, unit = np.unique(study.held if held.units is None else held.units, return_inverse=True)
    return clearly_better(np.bincount(unit, loss[1] - loss[0]))
