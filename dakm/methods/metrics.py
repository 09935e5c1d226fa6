"""Accuracy and average precision, where a label of 0 counts as neither positive nor negative."""

import numpy as np

from dakm.arrays import Floats, Indices, ratio
from dakm.methods.targets import Targets


def precision_recall(signs: Floats, scores: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """Precision and recall at each distinct score, from the highest down."""
    order = np.flatnonzero(signs)
    order = order[np.argsort(-scores[order])]
    weights = np.ones(len(order)) if weights is None else weights[order]
    last = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits = np.cumsum(weights * (signs[order] > 0))[last]
    return ratio(hits, np.cumsum(weights)[last]), ratio(hits, hits[-1:])


def average_precision(signs: Floats, scores: Floats, weights: Floats | None = None) -> float:
    """The area under the precision-recall steps; NaN without a positive."""
    precision, recall = precision_recall(signs, scores, weights)
    return float(precision @ np.diff(recall, prepend=0)) if recall.any() else np.nan


def interpolated_precision(signs: Floats, scores: Floats, levels: Floats) -> Floats:
    """The best precision at each level of recall or beyond; NaN without a positive."""
    precision, recall = precision_recall(signs, scores)
    if not recall.any():
        return np.full(len(levels), np.nan)
    return np.maximum.accumulate(precision[::-1])[::-1][np.searchsorted(recall, levels - 1e-12)]


def voc_average_precision(signs: Floats, scores: Floats) -> float:
    """PASCAL VOC 2007's mean of the interpolated precision at recall 0, 0.1, ..., 1."""
    return float(interpolated_precision(signs, scores, np.linspace(0, 1, 11)).mean())


def mean_defined(values: Floats | list[float]) -> float:
    """The mean of those that are not NaN."""
    defined = np.asarray(values)[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan


def decide(kind: str, scores: Floats) -> Indices:
    """Class numbers, or for multi-label targets 0 and 1, from scores (m, columns)."""
    if kind == "multiclass":
        return scores.argmax(axis=1)
    return (scores > 0).astype(np.int64) if kind == "multilabel" else (scores[:, 0] > 0).astype(np.int64)


def accuracy(targets: Targets, scores: Floats) -> float:
    """For multi-label targets, the share of samples with every label right."""
    if targets.kind == "multiclass":
        right = targets.signs[np.arange(len(scores)), scores.argmax(axis=1)] > 0
    else:
        right = (((scores > 0) == (targets.signs > 0)) | (targets.signs == 0)).all(axis=1)
    return float(np.average(right, weights=targets.weights.mean(axis=1)))


def mean_average_precision(targets: Targets, scores: Floats) -> float:
    return mean_defined(
        [
            average_precision(targets.signs[:, at], scores[:, at], targets.column_weights(at))
            for at in range(scores.shape[1])
        ]
    )
