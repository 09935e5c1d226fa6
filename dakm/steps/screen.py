"""Step 3: drop the kernels that are unrelated to the labels, unless held-out samples show that they help.

A test on each kernel's alignment finds most that matter. Those that fail it get two more chances: one by one, to
predict what the others leave unexplained, and all together, to lower the held-out loss of the kernels' average.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.engine.measuring import measure
from dakm.errors import listing
from dakm.kernels.lazy import KernelArray
from dakm.kernels.mixed import MixedKernels
from dakm.methods.alignment import Sums, spreads
from dakm.methods.screening import CUT, MIN_SAMPLES, Relevance, clearly_better, explains, relevance, unexplained
from dakm.steps.align import Aligned
from dakm.steps.method import Method
from dakm.tasks.folds import independent_rows, sample_rows, stratified_folds
from dakm.training.basis import Basis
from dakm.training.formulations import Block, Svm
from dakm.training.job import Grid, Job
from dakm.training.solving import solve

CONSTANT = "constant"
ALL_CONSTANT = "Every kernel is constant."
NONE_PASSED = "No kernel passed screening, so all are kept."
# Rows on which a kernel is tried alone. Each try factorises the kernel.
TRIAL_ROWS = 800
# More kernels than this are first tried on half of those rows, with a cut that most noise still fails.
MANY_TRIALS, FIRST_CUT = 32, 1.0


@dataclass(frozen=True)
class Screened:
    kept: Indices
    dropped: dict[str, str]  # name → why
    z: Floats | None = None
    note: str | None = None  # why screening dropped less than it might have

    def keeping(self, names: list[str], matters: Callable[[int], bool]) -> "Screened":
        """With those of the dropped kernels that matter after all."""
        saved = [at for at, name in enumerate(names) if self.dropped.get(name, CONSTANT) != CONSTANT and matters(at)]
        dropped = {name: why for name, why in self.dropped.items() if names.index(name) not in saved}
        return replace(self, kept=np.union1d(self.kept, saved).astype(int), dropped=dropped)

    def best_first(self, names: list[str]) -> list[str]:
        """The names of the kernels that were kept, the most relevant first."""
        order = self.kept if self.z is None else self.kept[np.argsort(-self.z[self.kept], kind="stable")]
        return [names[at] for at in order]


def screen(aligned: Aligned, basis: Basis, method: Method, job: Job) -> Screened:
    names, spread = basis.kernels.base.names, spreads(aligned.diagonals, aligned.means)
    if not len(varying := np.flatnonzero(spread)):
        return Screened(np.arange(len(names)), {}, note=ALL_CONSTANT)
    dropped = {names[at]: CONSTANT for at in np.flatnonzero(spread == 0)}
    if not method.screen or aligned.sums is None or len(varying) == 1:
        return Screened(varying, dropped)
    if len(rows := independent_rows(job.task)) < MIN_SAMPLES:
        return Screened(varying, dropped, note=f"Not screened: that needs {MIN_SAMPLES} independent samples.")
    found = _relevance(basis.kernels, aligned.sums, rows, job)
    kept = passed = varying[found.passes[varying]]
    if len(failed := np.setdiff1d(varying, passed)):
        explain = partial(_explain_the_rest, basis.kernels.base, spread, passed, job)
        if len(failed) > MANY_TRIALS and len(rows) >= TRIAL_ROWS:
            failed = explain(sample_rows(job.task, rows, TRIAL_ROWS // 2, job.settings.seed), failed, FIRST_CUT)
        kept = np.union1d(passed, explain(sample_rows(job.task, rows, TRIAL_ROWS, job.settings.seed), failed, CUT))
    if not len(kept):
        return Screened(varying, dropped, found.z, NONE_PASSED)
    if len(kept) < len(varying) and _help_jointly(basis, varying, kept, job):
        kept = varying
    for at in np.setdiff1d(varying, kept):
        dropped[names[at]] = f"unrelated to the labels (z = {found.z[at]:.1f}, below {CUT:g})"
    saved = listing(names[at] for at in np.setdiff1d(kept, passed))
    note = f"Kept though z is low, as they help on held-out samples: {saved}." if saved else None
    return Screened(kept, dropped, found.z, note)


def _relevance(kernels: MixedKernels, sums: Sums, rows: Indices, job: Job) -> Relevance:
    labels = job.task[rows].centred()
    if len(rows) < len(job.task):
        sums = measure(MixedKernels(kernels.base.square(rows)), range(len(kernels)), labels, job.runtime)
    return relevance(sums, sums.forms[:, : labels.shape[1]], labels)


def _explain_the_rest(
    kernels: KernelArray, spread: Floats, passed: Indices, job: Job, rows: Indices, failed: Indices, cut: float
) -> Indices:
    """Those of the failed kernels that predict the leave-one-out residuals of the ones that passed."""
    sample, runtime = kernels.square(rows), job.runtime
    [residuals] = runtime.map(partial(_residuals, sample, spread, job.task[rows].centred()), [passed], "screen")
    return failed[runtime.map(partial(_explains, sample, spread, residuals, cut), failed.tolist(), "screen")]


def _residuals(sample: KernelArray, spread: Floats, labels: Floats, passed: Indices) -> Floats:
    if not len(passed):
        return labels
    whole = slice(None)
    parts = (kernel * np.float32(1 / spread[at] / len(passed)) for at, kernel in sample.read(passed, whole, whole))
    return unexplained(sum(parts, np.zeros((len(sample),) * 2, np.float32)), labels)


def _explains(sample: KernelArray, spread: Floats, residuals: Floats, cut: float, at: int) -> bool:
    return explains(sample.whole(at) * np.float32(1 / spread[at]), residuals, cut)


def _help_jointly(basis: Basis, everything: Indices, kept: Indices, job: Job) -> bool:
    """Whether the average of all kernels has a clearly lower held-out loss than that of those that were kept."""
    settings, task = job.settings, job.task.with_unit_weights()
    if not (folds := job.grid.fits[:-1] or tuple(stratified_folds(task, 3, settings.seed))):
        return False
    grid = Grid.whole(task, folds, replace(settings, Cs=(settings.Cs[settings.by_closeness_to_one[0]],)))
    averages = [Svm((Block.average("", members, len(folds)),)) for members in (everything, kept)]
    held = task[grid.held]
    with_all, without = (
        held.losses(held.calibrate(paths.scores).apply(paths.scores))
        for paths in solve(basis, averages, replace(job, grid=grid), "screen")
    )
    _, group = np.unique(grid.held if held.groups is None else held.groups, return_inverse=True)
    return clearly_better(np.bincount(group, without - with_all))
