"""Finding the few columns of many that move a model, with far fewer trials than there are columns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dakm.arrays import Floats, Indices

# A set is cut into this many at a time.
PARTS = 4


@dataclass(frozen=True)
class Trial:
    columns: Indices
    movement: float  # the mean squared change of the scores when these columns are shuffled together

    @property
    def promise(self) -> float:
        """What its strongest column may do: between all of the movement and an equal share of it."""
        return self.movement / len(self.columns) ** 0.5


def search(order: Indices, move: Callable[[list[Indices]], Floats], alone: int) -> list[Trial]:
    """Cut the columns into sets, of which those that move the model most hold one column each.

    `order` has the likeliest columns first, and `move` gives the movement of each of some sets. The first `alone`
    columns are tried singly and the others in ever larger sets. Then the sets with the most promise are cut up, so that
    a column is found even if it matters only beside another. That takes about 6 × `alone` trials in all.
    """

    def tried(sets: list[Indices]) -> list[Trial]:
        return [Trial(columns, float(movement)) for columns, movement in zip(sets, move(sets), strict=True)]

    if len(order) <= 6 * alone:
        return tried(list(order[:, None]))
    edges = np.unique(np.geomspace(alone, len(order), alone + 1).round().astype(int))[:-1]
    trials = tried([*order[:alone, None], *np.split(order, edges)[1:]])
    rounds = int(np.ceil(np.log(len(order)) / np.log(PARTS))) + 1
    for _ in range(rounds):
        wide = sorted((one for one in trials if len(one.columns) > 1 and one.movement), key=lambda one: -one.promise)
        if not (chosen := wide[: max(2, 4 * alone // (PARTS * rounds))]):
            break
        trials = [one for one in trials if not any(one is other for other in chosen)]
        trials += tried([part for one in chosen for part in np.array_split(one.columns, min(PARTS, len(one.columns)))])
    return trials
