"""From `cv`, `groups` and the copies among the samples to folds."""

import warnings
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from dakm.arrays import Indices
from dakm.deferred import sp
from dakm.errors import InputError
from dakm.kernels import copies
from dakm.large.chunks import checked_hashes
from dakm.large.hold_out import hold_out, ranks_of
from dakm.pipeline import make_job
from dakm.runtime import Runtime
from dakm.steps.method import Method
from dakm.steps.prepare import TrainingSet
from dakm.tasks import Task
from dakm.tasks.folds import Fold, stratified_folds
from dakm.training.job import Job, Settings


@dataclass(frozen=True)
class Folding:
    """What the user gave that bears on the folds."""

    cv: Any
    rows: Indices  # where the training samples are in `y` and `groups`
    y: Any
    groups: Any


def plan(
    training: TrainingSet, task: Task, folding: Folding, method: Method, settings: Settings, runtime: Runtime
) -> tuple[TrainingSet, Method, Job]:
    """All that the pipeline is given."""
    if method.uses_cells(len(task)) and training.only_features and not training.has_stored_matrices:
        return _plan_for_many(training, task, folding, method, settings, runtime)
    # Screening and the choice of a group's weighting hold samples out, even without folds.
    holds_out = len(training.kernels.kernels) > 1 and (method.screen or method.within.learns_weights)
    copies = find_copies(training) if folding.cv is not None or holds_out else None
    folds = make_folds(folding.cv, task, copies, folding.rows, folding.y, folding.groups, settings.seed)
    return training, *make_job(with_copies(task, copies), folds, method, settings, runtime)


def _plan_for_many(
    training: TrainingSet, task: Task, folding: Folding, method: Method, settings: Settings, runtime: Runtime
) -> tuple[TrainingSet, Method, Job]:
    """One held-out part stands in for the folds."""
    hashes = checked_hashes(training.views, training.functions, runtime)
    ranks, copies = ranks_of(hashes, settings.seed), find_copies(training, hashes)
    own = not isinstance(folding.cv, Integral)
    given = (
        make_folds(folding.cv, task, copies, folding.rows, folding.y, folding.groups, settings.seed) if own else None
    )
    task = with_copies(task, copies)
    method, job = make_job(task, [hold_out(task, ranks, given)], method, settings, runtime)
    if not job.grid.final:
        raise InputError(
            f"The held-out part of the {len(task):,} samples shows only one outcome, so cells cannot be weighed. Give "
            "`cv` a validation set, or use cell_size=None for an exact fit."
        )
    return replace(training, ranks=ranks), method, job


def find_copies(training: TrainingSet, hashes: Indices | None = None) -> Indices | None:
    """A number for each sample that its copies share, or None."""
    kernels, views = training.kernels, list(training.views.values()) if training.only_features else []
    keys = hashes if hashes is not None else copies.joint_hashes(views) if views else copies.equal_entries(kernels)
    if np.diff(np.sort(keys)).all():
        return None
    _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
    first.sort()
    are_data = len(first) < 2 or len(first) < min(copies.FEW_ROWS, len(numbers) // copies.OFTEN + 1)
    if not are_data and len(first) <= copies.MOST_LEVELS:
        if views:
            distances = copies.feature_distances(view[first] for view in views)
        else:
            distances = copies.kernel_distances(kernels.square(first))
        are_data = copies.on_a_grid(distances)
    if are_data:  # One row of a source that was selected twice, as in a bootstrap, is a copy all the same.
        return kernels.rows if not np.diff(kernels.rows).all() else None
    return numbers


def with_copies(task: Task, numbers: Indices | None) -> Task:
    """The task with each sample's copies in its group."""
    if numbers is None or task.groups is None:
        return task if numbers is None else replace(task, groups=numbers)
    size = task.groups.max() + numbers.max() + 2
    links = sp.coo_array((np.ones(len(task), bool), (task.groups, size - 1 - numbers)), (size, size))
    return replace(task, groups=connected_components(links, directed=False)[1][task.groups])


def make_folds(
    cv: Any, task: Task, numbers: Indices | None, rows: Indices, y: Any, groups: Any, seed: int
) -> list[Fold]:
    """Folds by position in `task`, whose samples are the `rows` of the user's `y` and `groups`."""
    if cv is None:
        return []
    if isinstance(cv, Integral):
        return stratified_folds(with_copies(task, numbers), int(cv), seed)
    position, folds = np.full(len(y), -1), []
    position[rows] = np.arange(len(rows))
    for parts in _split(cv, y, groups):
        train, held = (np.sort(found[found >= 0]) for found in (position[np.asarray(part, int)] for part in parts))
        if np.isin(held, train).any():
            raise InputError("cv has a fold that validates on samples that it trains on.")
        if task.groups is not None and np.isin(task.groups[held], task.groups[train]).any():
            raise InputError(
                "cv puts samples of one group both in training and in validation, which would flatter the scores. Use "
                "an integer cv, a group-aware splitter, or a validation set of whole groups."
            )
        if numbers is not None:
            train = train[~np.isin(numbers[train], numbers[held])]
        if len(train) and len(held):
            folds.append(Fold(train, held))
    return folds


def _split(cv: Any, y: Any, groups: Any) -> Any:
    from sklearn.model_selection import check_cv  # A third of a second, which the default does without.

    splitter = check_cv(cv)
    if len(getattr(splitter, "test_fold", y)) != len(y):
        raise InputError(f"cv is a PredefinedSplit of {len(splitter.test_fold)} samples, but X has {len(y)}.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        return list(splitter.split(np.zeros((len(y), 1)), np.ma.getdata(y), groups))
