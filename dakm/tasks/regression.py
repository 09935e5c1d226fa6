"""Continuous targets. Each column of `y` has a mean of 0 and a variance of 1, so that no result depends on a unit."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from dakm.arrays import Floats, Indices, Mask, ratio
from dakm.methods.calibration import Calibration
from dakm.methods.conformal import Residuals
from dakm.methods.stacking import stack
from dakm.tasks.base import Scoring, Task

# Folds spread this many ranges of the targets evenly, if each then has ten samples.
MOST_STRATA = 10


def _r2(task: "Regression", predicted: Floats) -> float:
    """The mean over the targets that vary."""
    weights = task.weights[:, 0]
    total = weights @ (task.y - np.average(task.y, axis=0, weights=weights)) ** 2
    explained = 1 - ratio(weights @ (task.y - predicted) ** 2, total)
    return float(explained[task.varies].mean()) if task.varies.any() else np.nan


@dataclass(frozen=True)
class Regression(Task):
    """The user's targets are `centre + unit · y`."""

    centre: Floats = field(default_factory=lambda: np.zeros(1))  # (columns,)
    unit: Floats = field(default_factory=lambda: np.ones(1))

    name, noun, scorings = "regression", "targets", (Scoring("r2", _r2),)
    column_noun, prefers_ridge, ridge_gain = "target", True, 1.0

    @classmethod
    def of(cls, targets: Floats, weights: Floats) -> Self:
        """Standardise targets (m, columns) under the samples' weights (m,). A constant one gets the unit 0."""
        low, span = targets.min(axis=0), np.ptp(targets, axis=0)
        y = ratio(targets - low, span)  # between 0 and 1, whose squares cannot overflow
        mean = np.average(y, axis=0, weights=weights)
        deviation = np.sqrt(np.average((y - mean) ** 2, axis=0, weights=weights))
        standard = ratio(y - mean, deviation).astype(np.float32)
        return cls(standard, weights[:, None], centre=low + span * mean, unit=span * deviation)

    def bounds(self, column: int) -> tuple[Floats, Floats]:
        """Support vector regression without a tube, which minimises the absolute error."""
        return -self.weights[:, 0], self.weights[:, 0]

    @property
    def strata(self) -> Indices:
        """Equally full ranges of the first target."""
        count = min(MOST_STRATA, max(1, len(self) // 10))
        edges = np.sort(self.y[:, 0])[np.arange(1, count) * len(self) // count]
        return np.searchsorted(edges, self.y[:, 0], side="right")

    @property
    def varies(self) -> Mask:
        return (self.y != self.y[:1]).any(axis=0)

    def calibrate(self, scores: Floats, start: Calibration | None = None) -> Calibration:
        return stack(scores, self.y, self.weights[:, 0])

    def without_scores(self, count: int) -> Calibration:
        return Calibration(np.zeros(count), np.average(self.y, axis=0, weights=self.weights[:, 0]))

    def losses(self, calibrated: Floats) -> Floats:
        return self.weights[:, 0] * ((self.y - calibrated) ** 2).sum(axis=1)

    def residuals(self, calibrated: Floats) -> Residuals:
        return Residuals.of(self.y, calibrated)

    @staticmethod
    def decide(calibrated: Floats) -> Floats:
        return calibrated
