"""Kernel ridge regression, whose held-out predictions all follow from one inverse.

With G = (K + Λ)⁻¹, made to leave a constant unpenalised, the coefficients are a = G y. Had the rows h been held out,
their predictions would have been y_h − (G_hh)⁻¹ a_h (An, Liu and Venkatesh 2007). One factor serves every column of y.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.methods.cholesky import Cholesky


@dataclass(frozen=True)
class Ridge:
    coef: Floats  # (m, columns)
    bias: Floats  # (columns,)
    factor: Cholesky
    ones: Floats  # (m,) (K + Λ)⁻¹ 1

    @classmethod
    def fit(cls, kernel: Floats, y: Floats, penalty: Floats | float) -> "Ridge":
        """`penalty` is Λ: a number, or one for each sample."""
        factor = Cholesky(kernel, penalty)
        solved = factor.solve(np.column_stack([y, np.ones(len(y), np.float32)]))
        ones = solved[:, -1]
        bias = solved[:, :-1].sum(axis=0) / ones.sum()
        return cls(solved[:, :-1] - np.outer(ones, bias), bias, factor, ones)

    def left_out(self, y: Floats) -> Floats:
        """Each sample's prediction by a fit to all others. This and `held_out` use up the factor."""
        inverse = self.factor.inverse_factor()
        return y - self.coef / (np.vecdot(inverse, inverse) - self.ones**2 / self.ones.sum())[:, None]

    def held_out(self, y: Floats, parts: Sequence[Indices]) -> Floats:
        """Each part's predictions by a fit to all rows outside it, one part after the other."""
        inverse, found = self.factor.inverse_factor(), [y[:0]]
        for part in parts:
            rows, ones = inverse[part], self.ones[part]
            own = rows @ rows.T - np.outer(ones, ones / self.ones.sum())
            found.append(y[part] - Cholesky(own, 0).solve(self.coef[part]))
        return np.vstack(found)

    def without_last(self, y: Floats, kept: int) -> Floats:
        """The other rows' predictions by a fit to the first `kept`, from the factor's last corner alone."""
        if not 0 < kept < len(y):
            return np.zeros_like(y[kept:])
        corner, ones = self.factor.upper[kept:, kept:], self.ones[kept:]
        # G_hh is (cornerᵀcorner)⁻¹ less a term of rank one for the constant, which Sherman and Morrison invert.
        times = partial(np.matmul, np.triu(corner).T @ np.triu(corner))
        plain, pulled = times(self.coef[kept:]), times(ones)
        return y[kept:] - plain - np.outer(pulled, ones @ plain) / (self.ones.sum() - ones @ pulled)
