"""Users' own kernel functions, whose samples may be anything: strings, graphs, or rows of numbers."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from dakm.arrays import Features, Floats
from dakm.deferred import sp
from dakm.errors import InputError
from dakm.kernels.checks import ROUNDING
from dakm.kernels.functions import KernelFunction


class Custom(KernelFunction):
    """`function(A, B)` gives the matrix between two arrays of samples. It is code, so it is never saved."""

    name, by_name = "custom", False
    function: Callable[[Any, Any], Any] | None = None

    def given(self, function: Callable[[Any, Any], Any]) -> Self:
        self.function = function
        return self

    def check(self, features: Features, first_row: int = 0) -> None:
        """Only the function knows what it can take."""

    def dense_width(self, features: Features) -> int:
        return 0

    def prepare(self, features: Features) -> Features:
        return features

    def entries(self, left: Features, right: Features, comparer: Any = None) -> Floats:
        what, shape = f"The kernel function of view '{self.view}'", (left.shape[0], right.shape[0])
        if self.function is None:
            raise InputError(
                f"{what} is the user's own, and a model file holds no code. Use dakm.load(path, kernel=...)."
            )
        found = self.function(left, right)
        with np.errstate(over="ignore"):
            out = np.array(found.toarray() if sp.issparse(found) else found, np.float32, order="C")
        if out.shape != shape:
            raise InputError(
                f"{what} gave the shape {out.shape} for {shape[0]} and {shape[1]} samples. Expected {shape}."
            )
        if not np.isfinite(out).all():
            raise InputError(f"{what} gave NaN, infinity or a value beyond float32's range.")
        if left is right and np.abs(out - out.T).max() > ROUNDING * np.abs(out).max():
            raise InputError(f"{what} is not symmetric: function(A, A) must equal its transpose.")
        return out
