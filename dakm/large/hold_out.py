"""With many samples, one held-out part stands in for the folds.

Every choice of rows goes by their ranks, a random order that follows from their contents. So it does not matter how the
input was sorted.
"""

import numpy as np

from dakm.arrays import Indices
from dakm.tasks import Task
from dakm.tasks.folds import Fold

MOST_HELD, SHARE_HELD = 30_000, 0.2


def ranks_of(hashes: Indices, seed: int) -> Indices:
    """Equal rows are spread over the order at random."""
    rng = np.random.default_rng(seed)
    keys = hashes * (rng.integers(2**63, dtype=np.uint64) | np.uint64(1))
    order = np.argsort(keys)
    repeats = order[1:][np.diff(keys[order]) == 0]
    if len(repeats):
        keys[repeats] = rng.integers(2**64, size=len(repeats), dtype=np.uint64)
        order = np.argsort(keys)
    ranks = np.empty(len(keys), np.uint32)
    ranks[order] = np.arange(len(keys), dtype=np.uint32)
    return ranks


def first_by_rank(rows: Indices, ranks: Indices, count: int) -> Indices:
    """Up to `count` of the rows, in the order of their ranks."""
    if len(rows) > count:
        rows = rows[np.argpartition(ranks[rows], count)[:count]]
    return rows[np.argsort(ranks[rows])]


def hold_out(task: Task, ranks: Indices, given: list[Fold] | None) -> Fold:
    """A fifth of the rows in whole groups, or the first of the user's folds; at most MOST_HELD of them are scored."""
    if given:
        fold = given[0]
    else:
        count, keys = min(int(SHARE_HELD * len(task)), MOST_HELD), ranks
        if task.groups is not None:  # A group goes by the rank of one of its rows, so its size does not matter.
            of_group = np.zeros(task.groups.max() + 1, ranks.dtype)
            of_group[task.groups] = ranks
            keys = of_group[task.groups]
        limit = np.partition(keys, count)[count]
        held = keys < limit if 2 * (keys < limit).sum() > count or limit == keys.max() else keys <= limit
        fold = Fold(np.flatnonzero(~held), np.flatnonzero(held))
    return Fold(fold.train, np.sort(first_by_rank(fold.held, ranks, MOST_HELD)))
