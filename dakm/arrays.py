"""Names for array types, so that signatures say what they hold, and the divisions that every layer needs."""

from typing import Any

import numpy as np

Floats = np.ndarray
Indices = np.ndarray
Mask = np.ndarray
Features = Any
"""A (samples, features) NumPy array or SciPy CSR array."""


def ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, with 0 / 0 = 0."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def to_unit_sum(weights: Floats) -> Floats:
    """Scale weights along the last axis so that they sum to 1. Weights that are all zero become uniform."""
    weights = np.where(weights.sum(axis=-1, keepdims=True) > 0, weights, 1.0)
    return weights / weights.sum(axis=-1, keepdims=True)


def is_sparse(features: Features) -> bool:
    """Whether features are a SciPy sparse array, or give one when they are indexed by rows."""
    return hasattr(features, "toarray") or getattr(features, "sparse", None) is True
