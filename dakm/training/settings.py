"""What training is given, checked and in one form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dakm.arrays import Floats
from dakm.methods.targets import Targets
from dakm.methods.weightings import Weighting


@dataclass(frozen=True)
class Scoring:
    name: str
    function: Callable[[Targets, Floats], float]  # of logits (m, columns); higher is better
    needs_calibration: bool = True  # False if scaling the scores cannot change it


@dataclass(frozen=True)
class Settings:
    between: Weighting  # how groups are combined: "learned" or "equal" blocks, or a weighting
    within: Weighting
    kernel_groups: int | dict[str, Any] | None
    similarity: str
    screen: bool
    normalize: bool
    Cs: tuple[float, ...]  # ascending
    scoring: Scoring
    tol: float
    max_iter: int
    seed: int

    @property
    def by_closeness_to_one(self) -> list[int]:
        """Positions in the grid, the C nearest 1 first: the order in which ties are won."""
        return np.argsort(np.abs(np.log(self.Cs)), kind="stable").tolist()

    @property
    def learns_weights(self) -> bool:
        """Whether any weights come from MKL's solver."""
        return self.within == "best" or not isinstance(self.within, str) or not isinstance(self.between, str)

    def working_kernels(self, n: int) -> int:
        """How many m × m matrices the solver will want of n kernels, if screening keeps them all."""
        wanted = self.kernel_groups
        groups = n if wanted is None else min(n, wanted if isinstance(wanted, int) else len(wanted))
        if self.within == "best" or not isinstance(self.within, str):
            return n + groups if n > groups else n
        if self.between == "equal":
            return groups
        return groups + (n > 1) if self.between == "learned" or not isinstance(self.between, str) else 1
