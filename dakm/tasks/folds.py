"""Cross-validation folds, and samples of the rows."""

from dataclasses import dataclass

import numpy as np

from dakm.arrays import Indices
from dakm.tasks.base import Task

LEAST_OF_A_CLASS = 5


@dataclass(frozen=True)
class Fold:
    """The rows that one fit trains on, and those that it holds out."""

    train: Indices
    held: Indices


def stratified_folds(task: Task, count: int, seed: int) -> list[Fold]:
    """Shuffled, stratified folds that keep each group whole: as many as the task allows, up to `count`, or none."""
    groups = np.arange(len(task)) if task.groups is None else np.unique(task.groups, return_inverse=True)[1]
    count = min(count, task.most_folds(groups))
    if count < 2:
        return []
    # A group is dealt out with the rarest class that it holds. Nothing here depends on what the classes are called.
    _, first, codes, sizes = np.unique(task.strata, return_index=True, return_inverse=True, return_counts=True)
    rank = np.argsort(np.lexsort((first, sizes)))
    strata = np.full(groups.max() + 1, len(rank))
    np.minimum.at(strata, groups, rank[codes])
    order = np.lexsort((np.random.default_rng(seed).permutation(len(strata)), strata))
    fold_of = (np.argsort(order) % count)[groups]
    return [Fold(np.flatnonzero(fold_of != at), np.flatnonzero(fold_of == at)) for at in range(count)]


def inner_fold(task: Task, rows: Indices, seed: int) -> Fold:
    """A third of `rows` held out from the rest; nothing held out if they are too few."""
    folds = stratified_folds(task[rows], 3, seed)
    return Fold(rows[folds[0].train], rows[folds[0].held]) if folds else Fold(rows, rows[:0])


def independent_rows(task: Task) -> Indices:
    """The first sample of each group."""
    return np.arange(len(task)) if task.groups is None else np.sort(np.unique(task.groups, return_index=True)[1])


def sample_rows(task: Task, rows: Indices, count: int, seed: int) -> Indices:
    """Up to `count` of `rows`, in their order: the first few of every class, and then the classes in proportion."""
    if len(rows) <= count:
        return rows
    rows = np.random.default_rng(seed).permutation(rows)
    strata = task.strata[rows]
    order, sizes = np.argsort(strata, kind="stable"), np.bincount(strata)
    place = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes) - LEAST_OF_A_CLASS
    turn = np.where(place < 0, place, place / sizes[strata[order]])
    return np.sort(rows[order[np.argpartition(turn, count)[:count]]])
