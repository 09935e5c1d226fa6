"""Prediction intervals from held-out errors (Lei et al. 2018).

Of n held-out errors and a new one, each is as likely to have any rank. So the new one is at most the ⌈(n + 1)·p⌉-th
smallest of them, with a chance of at least p.
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.errors import InputError

# Samples that are kept, however many were held out.
KEPT = 1000


@dataclass(frozen=True)
class Residuals:
    """What a model keeps of its held-out predictions."""

    ranks: Indices  # (kept,) evenly spaced, from 1 to the number of held-out samples
    sizes: Floats  # (kept, columns) the absolute errors that have those ranks
    observed: Floats  # (kept, columns) some of the samples, for a picture
    predicted: Floats

    @classmethod
    def of(cls, observed: Floats, predicted: Floats) -> Self:
        kept = np.linspace(0, len(observed) - 1, min(KEPT, len(observed))).round().astype(np.int64)
        sizes = np.sort(np.abs(observed - predicted), axis=0)
        return cls(kept + 1, *(part[kept].astype(np.float32) for part in (sizes, observed, predicted)))

    def half_width(self, coverage: float) -> Floats:
        """For each column, the error that this share of new samples stays within."""
        if not isinstance(coverage, Real) or not 0 < coverage < 1:
            raise InputError(f"coverage is {coverage!r}, but must lie between 0 and 1, as in 0.9.")
        count = int(self.ranks[-1])
        if (rank := math.ceil(round((count + 1) * coverage, 9))) > count:
            raise InputError(
                f"A coverage of {coverage:g} needs {math.ceil(round(coverage / (1 - coverage), 6)):,} held-out "
                f"samples, and training had {count:,}. Ask for less coverage."
            )
        return self.sizes[np.searchsorted(self.ranks, rank)]
