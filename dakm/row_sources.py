"""The forms in which the solver takes a symmetric matrix."""

from collections.abc import Callable
from dataclasses import dataclass

from dakm.arrays import Floats, Indices


@dataclass(frozen=True)
class RowReader:
    """A source that is not in memory."""

    diagonal: Floats
    read: Callable[[int, Floats], None]  # fills float32 (m,) with a row
    # If given, it is told of rows before they are read, and returns where it keeps each in memory, padded, or else 0.
    keep: Callable[[Indices], Indices] | None = None


@dataclass(frozen=True)
class Decayed:
    """The source exp(−rate · D), of distances in memory."""

    distances: Floats
    rate: float


Source = Floats | Decayed | RowReader
