"""Refusing entries that float32 cannot hold."""

import numpy as np

from dakm.arrays import Features
from dakm.deferred import sp
from dakm.errors import InputError

FLOAT32_MAX = float(np.finfo(np.float32).max)


def check_finite(values: Features, what: str, first_row: int = 0, first_column: int = 0) -> None:
    """Name the first entry that is NaN, infinite or too large for float32."""
    stored = values.data if sp.issparse(values) else values
    if not stored.size or -FLOAT32_MAX <= float(stored.min()) <= float(stored.max()) <= FLOAT32_MAX:
        return
    bad = ~(np.abs(stored) <= FLOAT32_MAX)
    at = int(bad.argmax())
    row, column = (
        (axis[at] for axis in values.tocoo().coords) if sp.issparse(values) else np.unravel_index(at, bad.shape)
    )
    value = float(values[row, column])
    found = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}, beyond float32's range,"
    raise InputError(
        f"{what} has {found} at row {first_row + row}, column {first_column + column} (counting from 0). "
        "Every entry must be a finite number."
    )
