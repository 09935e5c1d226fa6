"""Learned column weights: the diagonal form of the recursive feature machine (Radhakrishnan et al. 2024).

Ridge is fitted with the kernel exp(−√D / 2), where the squared distances D have a mean of 1. A column then gets the
mean squared gradient of the fitted function along it as its weight in D, and the fit is repeated.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dakm.arrays import Floats
from dakm.methods.exponential import exponential_kernel
from dakm.methods.ridge import Ridge

# The gradient is averaged over this many rows, and over this many random mixtures of the columns of y.
GRADIENT_ROWS, GRADIENT_COLUMNS = 400, 4


@dataclass(frozen=True)
class WeightedFit:
    """Ridge on features · scale, whose kernel is exp(−distance)."""

    scale: Floats  # (features,)
    points: Floats  # the training rows, scaled
    kernel: Floats
    ridge: Ridge

    @classmethod
    def of(cls, features: Floats, y: Floats, weights: Floats, penalty: Floats | float) -> Self:
        """`features` are centred float32; `penalty` is for a kernel of spread 1."""
        scale = scale_for(weights, features.var(axis=0))
        kernel = exponential_kernel(points := features * scale, points)
        return cls(scale, points, kernel, Ridge.fit(kernel, y, penalty * max(1 - kernel[::8].mean(), 1e-3)))

    def predict(self, features: Floats) -> Floats:
        return exponential_kernel(features * self.scale, self.points) @ self.ridge.coef + self.ridge.bias

    def squared_gradients(self, seed: int) -> Floats:
        """Along each of the unscaled features, to a mean of 1."""
        some = slice(None, None, -(-len(self.points) // GRADIENT_ROWS))
        total = squared_gradients(self.points, self.kernel, self.ridge.coef, some, seed)
        total *= self.scale**2
        return total / total.mean() if total.any() else np.ones(len(total))


def scale_for(weights: Floats, variances: Floats) -> Floats:
    """The factors for the columns under which D has these weights, and a mean of 1/4."""
    return np.sqrt(weights / max(8 * float(weights @ variances), 1e-20)).astype(np.float32)


def squared_gradients(points: Floats, kernel: Floats, coef: Floats, some: slice, seed: int) -> Floats:
    """Of Σ coef · exp(−distance), along each coordinate, summed over `some` of the points."""
    coef = coef[:, np.abs(coef).max(axis=0) > 1e-4]
    if coef.shape[1] > GRADIENT_COLUMNS:
        signs = np.random.default_rng(seed).choice(np.array([-1, 1], np.float32), (coef.shape[1], GRADIENT_COLUMNS))
        coef = coef @ signs / np.float32(GRADIENT_COLUMNS**0.5)
    # The kernel's slope is K / distance, times the difference. Equal rows, at its cusp, count for nothing.
    distances = -np.log(kernel[some])
    slopes = kernel[some] * (distances > 2e-3) / np.maximum(distances, np.float32(2e-3))
    total = np.zeros(points.shape[1])
    for column in coef.T:
        pulls = slopes * column
        gradients = pulls @ points - pulls.sum(axis=1)[:, None] * points[some]
        total += np.einsum("ij,ij->j", gradients, gradients)
    return total


def within_a_cell(points: Floats, variances: Floats | None = None) -> Floats:
    """Factors that give a cell's D a mean of 1/4, after its columns are stretched towards any `variances`."""
    own = (points - points[0]).var(axis=0)
    return scale_for(np.ones(len(own)) if variances is None else variances / (own + 1e-3 * variances + 1e-30), own)
