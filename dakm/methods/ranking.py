"""How well scores rank the positive samples above the negative ones. A sign of 0 counts as neither."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dakm.arrays import Floats, ratio
from dakm.methods.intervals import Resamples, share

# A bootstrap only has to give the variance, for which this many thresholds are as good as all.
MOST_THRESHOLDS = 200


@dataclass(frozen=True)
class Ranking:
    """The positives and negatives at each level of the score, from the highest down: each (versions, levels)."""

    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, signs: Floats, scores: Floats, resamples: Resamples) -> Self:
        """The levels are the scores of the positives, and the gaps around them. No finer ones would change a result."""
        thresholds = np.unique(-scores[signs > 0])
        if not resamples.exact:
            thresholds = thresholds[:: len(thresholds) // MOST_THRESHOLDS + 1]
        above = np.searchsorted(thresholds, -scores)
        levels = 2 * above + (np.append(thresholds, np.nan)[above] == -scores)
        return cls(*(resamples.sums(side, levels, 2 * len(thresholds) + 1) for side in (signs > 0, signs < 0)))

    def roc_auc(self) -> Floats:
        """The chance that a positive outranks a negative, with ties counting half."""
        pairs = np.vecdot(self.negatives, self.positives.cumsum(axis=1) - self.positives / 2)
        return share(pairs, self.positives.sum(axis=1) * self.negatives.sum(axis=1))

    def average_precisions(self) -> tuple[Floats, Floats]:
        """The area under the precision-recall steps, and PASCAL VOC 2007's mean at 11 levels of recall."""
        hits = self.positives.cumsum(axis=1)
        precision, total = ratio(hits, hits + self.negatives.cumsum(axis=1)), hits[:, -1]
        best = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        reached = np.transpose([(10 * hits >= tenths * total[:, None]).argmax(axis=1) for tenths in range(11)])
        voc = np.take_along_axis(best, reached, axis=1).mean(axis=1)
        return share(np.vecdot(precision, self.positives), total), np.where(total > 0, voc, np.nan)

    def roc_curve(self) -> tuple[Floats, Floats]:
        """The false and the true positive rates of the first version, at a few hundred points at most."""
        counts = np.pad([self.negatives[0], self.positives[0]], ((0, 0), (1, 0))).cumsum(axis=1)
        rates = share(counts, counts[:, -1:])
        along = rates.sum(axis=0)
        kept = np.searchsorted(along, np.linspace(0, 2, 2 * MOST_THRESHOLDS + 1))
        kept = np.unique(kept if len(along) > len(kept) else np.searchsorted(along, along))
        return rates[0, kept], rates[1, kept]
