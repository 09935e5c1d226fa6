"""Cross-validation folds."""

from dataclasses import dataclass

import numpy as np

from dakm.arrays import Indices
from dakm.methods.targets import Targets


@dataclass(frozen=True)
class Fold:
    train: Indices
    held: Indices


def stratified_folds(targets: Targets, count: int, seed: int) -> list[Fold]:
    """Shuffled, stratified folds that keep each unit whole: as many as the classes allow, up to `count`, or none."""
    codes = targets.codes
    units = np.arange(len(codes)) if targets.units is None else np.unique(targets.units, return_inverse=True)[1]
    # A unit is dealt out with the rarest class that it holds. Nothing here depends on what the classes are called.
    _, first, codes, sizes = np.unique(codes, return_index=True, return_inverse=True, return_counts=True)
    rank = np.argsort(np.lexsort((first, sizes)))
    strata = np.full(units.max() + 1, len(rank))
    np.minimum.at(strata, units, rank[codes])
    if targets.kind == "multilabel":
        allowed = len(strata)
    else:
        # Each training part needs two classes, so the class in the second most units sets the limit.
        present = np.bincount(np.unique(units * len(rank) + codes) % len(rank))
        allowed = np.sort(present)[-2] if len(present) > 1 else 0
    count = min(count, allowed)
    if count < 2:
        return []
    order = np.lexsort((np.random.default_rng(seed).permutation(len(strata)), strata))
    fold_of = (np.argsort(order) % count)[units]
    return [Fold(np.flatnonzero(fold_of != at), np.flatnonzero(fold_of == at)) for at in range(count)]


def inner_fold(targets: Targets, rows: Indices, seed: int) -> Fold:
    """A third of `rows` held out from the rest; nothing held out if they are too few."""
    folds = stratified_folds(targets[rows], 3, seed)
    return Fold(rows[folds[0].train], rows[folds[0].held]) if folds else Fold(rows, rows[:0])
