"""The forms in which the solver takes a symmetric matrix."""

from collections.abc import Callable
from dataclasses import dataclass

from dakm.arrays import Floats, Indices


@dataclass(frozen=True)
class RowReader:
    """A source that is not in memory."""

    diagonal: Floats
    read: Callable[[int, Floats], None]  # fills float32 (m,) with a row
    expect: Callable[[Indices], None] | None = None  # is told which rows will be read next, in their order
    # The same, for a reader that keeps rows in memory. It returns where each lies, padded, or else 0.
    keep: Callable[[Indices], Indices] | None = None


@dataclass(frozen=True)
class Decayed:
    """The source exp(−rate · D), of distances in memory."""

    distances: Floats
    rate: float


Source = Floats | Decayed | RowReader
