"""Precision and recall of weighted samples, for validation. A label of 0 counts as neither positive nor negative."""

import numpy as np

from dakm.arrays import Floats, ratio

RECALL_LEVELS = np.linspace(0, 1, 51)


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


def mean_defined(values: Floats | list[float]) -> float:
    """The mean of those that are not NaN."""
    defined = np.asarray(values)[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan
