"""Names for array types, so that signatures say what they hold."""

from typing import Any

from numpy.typing import NDArray

Floats = NDArray[Any]
Indices = NDArray[Any]
Mask = NDArray[Any]
Features = Any
"""A (samples, features) NumPy array or SciPy CSR array."""
