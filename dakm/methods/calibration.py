"""One calibrated score from several: non-negative weights, shared by the classes, under a logistic loss.

The objective is the summed loss plus ‖w‖²: softmax for multi-class targets, and otherwise a sigmoid with one intercept
per label. It is convex, and Newton's method needs about ten steps.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from dakm import cancel
from dakm.arrays import Floats, Indices
from dakm.methods.targets import Targets
from dakm.solver.quadratic import nonnegative_minimum

# Just enough to keep the intercept of a label without positives finite.
INTERCEPT_PENALTY = 1e-2
# Entries of the scores that are worked on at a time.
CHUNK = 2**17


@dataclass(frozen=True)
class Calibration:
    weights: Floats  # (scores,)
    intercepts: Floats  # (columns,)

    def apply(self, scores: Floats) -> Floats:
        """(scores, m, columns) to logits (m, columns)."""
        return np.tensordot(self.weights.astype(scores.dtype), scores, 1) + self.intercepts


def probabilities(kind: str, logits: Floats) -> Floats:
    """(m, classes); a binary task gets both of its columns."""
    if kind == "multiclass":
        return softmax(logits, axis=1)
    return expit(logits if kind == "multilabel" else np.hstack([-logits, logits]))


def losses(targets: Targets, logits: Floats) -> Floats:
    """Each sample's weighted logistic loss, (m,)."""
    if targets.kind == "multiclass":
        shifted = logits - logits.max(axis=1, keepdims=True)
        return targets.weights[:, 0] * (np.log(np.exp(shifted).sum(axis=1)) - shifted[targets.signs > 0])
    margins = targets.signs * logits
    each = np.log1p(np.exp(-np.abs(margins))) - np.minimum(margins, 0)
    return (targets.weights * (targets.signs != 0) * each).sum(axis=1)


def priors(targets: Targets, count: int) -> Calibration:
    """The calibration that ignores all `count` scores."""
    known = targets.weights * (targets.signs != 0)
    share = np.clip((known * (targets.signs > 0)).sum(axis=0) / np.maximum(known.sum(axis=0), 1e-300), 1e-9, 1 - 1e-9)
    return Calibration(np.zeros(count), np.log(share) if targets.kind == "multiclass" else logit(share))


def calibrate(scores: Floats, targets: Targets, start: Calibration | None = None) -> Calibration:
    """Fit to held-out scores (scores, m, columns). A single score is penalised as if it had unit deviation."""
    count, _, columns = scores.shape
    penalty = float(scores.var(dtype=np.float64)) if count == 1 else 1.0
    point = start or Calibration(np.zeros(count), np.zeros(columns))
    if penalty < 1e-20:
        return Calibration(np.zeros(count), point.intercepts)

    def objective(candidate: Calibration, logits: Floats) -> float:
        ridge = penalty * candidate.weights @ candidate.weights
        return losses(targets, logits).sum() + ridge + INTERCEPT_PENALTY * candidate.intercepts @ candidate.intercepts

    logits = point.apply(scores)
    value = objective(point, logits)
    for _ in range(100):
        cancel.check()
        step, decrease = _newton_step(scores, targets, logits, point, penalty)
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
    scores: Floats, targets: Targets, logits: Floats, point: Calibration, penalty: float
) -> tuple[Calibration, float]:
    """The step to the minimum of the quadratic model with weights ≥ 0, and the decrease that it promises."""
    count, m, columns = scores.shape
    joint = targets.kind == "multiclass"
    chance = softmax(logits, axis=1) if joint else expit(logits)
    known = targets.weights * (targets.signs != 0)
    residual = known * (chance - (targets.signs > 0))
    curvature = known * (chance if joint else chance * (1 - chance))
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


def cross_fitted(scores: Floats, targets: Targets, parts: list[Indices], whole: Calibration) -> Floats:
    """Logits for each part from a calibration that never saw it."""
    logits = np.zeros(scores.shape[1:])
    for part in parts:
        rest = np.delete(np.arange(len(targets)), part)
        logits[part] = calibrate(scores.take(rest, axis=1), targets[rest], whole).apply(scores.take(part, axis=1))
    return logits
