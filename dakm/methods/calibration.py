"""One calibrated score from several: non-negative weights, shared by the classes, under a logistic loss.

The objective is the summed loss plus ‖w‖²: softmax for multi-class targets, and otherwise a sigmoid with one intercept
per label. It is convex, and Newton's method needs about ten steps.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from dakm import cancel
from dakm.arrays import Floats, ratio
from dakm.deferred import special
from dakm.quadratic import nonnegative_minimum

# Just enough to keep the intercept of a label without positives finite.
INTERCEPT_PENALTY = 1e-2
# Entries of the scores that are worked on at a time.
CHUNK = 2**17


def softmax(logits: Floats) -> Floats:
    """By rows."""
    chances = np.exp(logits - logits.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)


def sigmoid(logits: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -logits))


@dataclass(frozen=True)
class Calibration:
    weights: Floats  # (scores,)
    intercepts: Floats  # (columns,)

    def apply(self, scores: Floats) -> Floats:
        """(scores, m, columns) to logits (m, columns)."""
        return np.tensordot(self.weights.astype(scores.dtype), scores, 1) + self.intercepts


@dataclass(frozen=True)
class Logistic:
    """A logistic loss on m samples."""

    signs: Floats  # (m, columns) 1, −1, or 0 for neither
    weights: Floats  # (m, 1) or (m, columns)

    exclusive: ClassVar[bool] = False  # whether a sample belongs to just one column

    @cached_property
    def counted(self) -> Floats:
        return self.weights * (self.signs != 0)

    def each(self, logits: Floats) -> Floats:
        """Each sample's weighted loss, (m,)."""
        raise NotImplementedError

    def priors(self) -> Floats:
        """The logits of each column's share of the weight."""
        raise NotImplementedError

    def derivatives(self, logits: Floats) -> tuple[Floats, Floats]:
        """The probabilities, and the loss's curvature in each logit."""
        raise NotImplementedError

    def _shares(self) -> Floats:
        return np.clip(ratio((self.counted * (self.signs > 0)).sum(axis=0), self.counted.sum(axis=0)), 1e-9, 1 - 1e-9)


class Sigmoid(Logistic):
    """Each column is a yes or a no of its own, with an intercept."""

    def each(self, logits: Floats) -> Floats:
        margins = self.signs * logits
        return (self.counted * (np.log1p(np.exp(-np.abs(margins))) - np.minimum(margins, 0))).sum(axis=1)

    def priors(self) -> Floats:
        return special.logit(self._shares())

    def derivatives(self, logits: Floats) -> tuple[Floats, Floats]:
        chance = special.expit(logits)
        return chance, self.counted * chance * (1 - chance)


class Softmax(Logistic):
    """The columns are classes that exclude each other. They get no intercepts."""

    exclusive = True

    def each(self, logits: Floats) -> Floats:
        shifted = logits - logits.max(axis=1, keepdims=True)
        return self.weights[:, 0] * (np.log(np.exp(shifted).sum(axis=1)) - shifted[self.signs > 0])

    def priors(self) -> Floats:
        return np.log(self._shares())

    def derivatives(self, logits: Floats) -> tuple[Floats, Floats]:
        chance = softmax(logits)
        return chance, self.counted * chance


def calibrate(scores: Floats, loss: Logistic, start: Calibration | None = None) -> Calibration:
    """Fit to held-out scores (scores, m, columns). A single score is penalised as if it had unit deviation."""
    count, _, columns = scores.shape
    penalty = float(scores.var(dtype=np.float64)) if count == 1 else 1.0
    point = start or Calibration(np.zeros(count), np.zeros(columns))
    if penalty < 1e-20:
        return Calibration(np.zeros(count), point.intercepts)

    def objective(candidate: Calibration, logits: Floats) -> float:
        ridge = penalty * candidate.weights @ candidate.weights
        return loss.each(logits).sum() + ridge + INTERCEPT_PENALTY * candidate.intercepts @ candidate.intercepts

    logits = point.apply(scores)
    value = objective(point, logits)
    for _ in range(100):
        cancel.check()
        step, decrease = _newton_step(scores, loss, logits, point, penalty)
        change = step.apply(scores)
        for length in 0.5 ** np.arange(30):
            trial = Calibration(point.weights + length * step.weights, point.intercepts + length * step.intercepts)
            trial_value = objective(trial, logits + length * change)
            if trial_value <= value:
                point, value, logits = trial, trial_value, logits + length * change
                break
        if decrease < 1e-3 or point is not trial:
            break
    return Calibration(np.maximum(point.weights, 0), point.intercepts)


def _newton_step(
    scores: Floats, loss: Logistic, logits: Floats, point: Calibration, penalty: float
) -> tuple[Calibration, float]:
    """The step to the minimum of the quadratic model with weights ≥ 0, and the decrease that it promises."""
    count, m, columns = scores.shape
    joint, (chance, curvature) = loss.exclusive, loss.derivatives(logits)
    residual = loss.counted * (chance - (loss.signs > 0))
    # Flushed to zero where negligible, because subnormal float32 is slow.
    residual32, roots, chance32 = (
        (part * (np.abs(part) > 1e-9)).astype(np.float32) for part in (residual, np.sqrt(curvature), chance)
    )
    gradient, hessian, cross = 2 * penalty * point.weights, 2 * penalty * np.eye(count), np.zeros((count, columns))
    height = max(1, CHUNK // (count * columns))
    for start in range(0, m, height):
        rows = slice(start, start + height)
        part = scores[:, rows]
        gradient += part.reshape(count, -1) @ residual32[rows].ravel()
        if joint:
            # Softmax's Hessian is a covariance over the classes; centring first keeps it positive in float32.
            part = part - np.einsum("smc,mc->sm", part, chance32[rows])[:, :, None]
        scaled = part * roots[rows]
        hessian += scaled.reshape(count, -1) @ scaled.reshape(count, -1).T
        if not joint:
            cross += np.einsum("smc,mc->sc", scaled, roots[rows])
    own = curvature.sum(axis=0) + 2 * INTERCEPT_PENALTY
    slope = np.zeros(columns) if joint else residual.sum(axis=0) + 2 * INTERCEPT_PENALTY * point.intercepts
    # The intercepts are unconstrained, so they are eliminated.
    reduced = hessian - (cross / own) @ cross.T
    move = nonnegative_minimum(reduced, reduced @ point.weights - gradient + cross @ (slope / own)) - point.weights
    shift = -(slope + cross.T @ move) / own
    return Calibration(move, shift), -(gradient @ move + slope @ shift)
