"""95% intervals for scores on samples that come in groups, such as one patient's, which alone are independent."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from dakm.arrays import Floats, Indices

DRAWS = 1000
MOST_BLOCKS = 500

Interval = tuple[float, float]


@dataclass(frozen=True)
class Resamples:
    """Versions of m samples in which each block of samples counts some number of times.

    A score that is a function of sums over the samples is worked out for all versions at once, from `sums`.
    """

    blocks: Indices  # (m,) each sample's block
    counts: Floats  # (versions, blocks)

    @classmethod
    def whole(cls, samples: int) -> Self:
        """The samples as they are."""
        return cls(np.zeros(samples, np.int64), np.ones((1, 1)))

    @classmethod
    def bootstrap(cls, groups: Indices, seed: int = 0) -> Self:
        """A cluster bootstrap. Very many groups are dealt into blocks at random, which leaves the variance as it is."""
        rng, groups = np.random.default_rng(seed), np.unique(groups, return_inverse=True)[1]
        count = min(groups.max() + 1, MOST_BLOCKS)
        blocks = (rng.permutation(groups.max() + 1) % count)[groups]
        return cls(blocks, rng.multinomial(count, np.full(count, 1 / count), DRAWS).astype(float))

    @property
    def exact(self) -> bool:
        return len(self.counts) == 1

    def sums(self, values: Floats, cells: Indices | int = 0, count: int = 1) -> Floats:
        """For each version, the sum of `values` (m,) in each of `count` cells: (versions, count)."""
        blocks = self.counts.shape[1]
        return self.counts @ np.bincount(self.blocks * count + cells, values, blocks * count).reshape(blocks, count)

    def mean(self, values: Floats, counted: Floats | None = None) -> Floats:
        """For each version, the sum of `values` over that of `counted`, which by default counts the samples."""
        return share(self.sums(values), self.sums(np.ones(len(values)) if counted is None else counted))[:, 0]

    def interval(self, estimate: float, versions: Floats, trials: float | None) -> Interval:
        """The interval around a score, from its values in the versions. See `interval` for `trials`."""
        blocks, defined = self.counts.shape[1], versions[np.isfinite(versions)]
        if blocks < 2 or len(defined) < 2:
            return np.nan, np.nan
        return interval(estimate, defined.var() * blocks / (blocks - 1), blocks - 1, trials)


def share(part: Floats, whole: Floats) -> Floats:
    """part / whole, and NaN where the whole is 0."""
    return np.divide(part, whole, out=np.full(np.broadcast(part, whole).shape, np.nan), where=whole > 0)


@cache
def student(freedom: int) -> float:
    """The 97.5% point of Student's t, without the tenth of a second that importing SciPy's takes.

    With t = √ν · tan θ, the density of θ is proportional to cos θ to the power ν − 1.
    """
    angles = np.linspace(0, min(np.pi / 2, 10 / freedom**0.5), 20_001)
    mass = np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1))
    return float(freedom**0.5 * np.tan(np.interp(0.95 * mass[-1], mass, angles[1:])))


def interval(estimate: float, variance: float, freedom: int, trials: float | None) -> Interval:
    """Student's interval, or Wilson's for a score between 0 and 1, which is one that has `trials`.

    Wilson's is taken at the number of independent trials that has this variance (Korn and Graubard's effective sample
    size). A score that never varies, such as a perfect one, is still uncertain, and has the given number of trials.
    """
    t = student(freedom)
    if trials is None or np.isnan(estimate):
        return estimate - t * variance**0.5, estimate + t * variance**0.5
    spread = max(0, estimate * (1 - estimate))
    pull = t**2 * (variance / spread if min(variance, spread) > 1e-14 else 1 / trials)
    centre, half = (estimate + pull / 2) / (1 + pull), (pull * spread + pull**2 / 4) ** 0.5 / (1 + pull)
    return max(0.0, min(estimate, centre - half)), min(1.0, max(estimate, centre + half))


def over_folds(scores: Floats, folds: int, trials: float | None) -> Interval:
    """The interval around the mean score of repeated cross-validation.

    Folds share training samples, so the variance is Nadeau and Bengio's (2003), which no number of repeats takes to 0.
    """
    if len(scores) < 2:
        return np.nan, np.nan
    variance = (1 / len(scores) + 1 / (folds - 1)) * scores.var(ddof=1)
    return interval(float(scores.mean()), float(variance), len(scores) - 1, trials)


def mean_and_error(values: Floats, groups: Indices) -> tuple[float, float]:
    """The mean, and half the width of its interval, from the cluster-robust variance."""
    mean = float(values.mean())
    totals = np.bincount(np.unique(groups, return_inverse=True)[1], values - mean)
    if (count := len(totals)) < 2:
        return mean, np.nan
    return mean, float(student(count - 1) * np.sqrt(totals @ totals * count / (count - 1)) / len(values))
