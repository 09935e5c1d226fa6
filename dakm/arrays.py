"""Names for array types, so that signatures say what they hold, and the division that every layer needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
Indices = NDArray[Any]
Mask = NDArray[Any]
Features = Any
"""A (samples, features) NumPy array or SciPy CSR array."""


def ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, with 0 / 0 = 0."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)
