"""Small dense quadratic programs."""

import numpy as np

from dakm.arrays import Floats
from dakm.deferred import optimize


def nonnegative_minimum(matrix: Floats, vector: Floats) -> Floats:
    """argmin ½ xᵀAx − bᵀx over x ≥ 0, for positive semi-definite A, as non-negative least squares."""
    values, vectors = np.linalg.eigh(matrix)
    roots = np.sqrt(np.maximum(values, 1e-12 * values[-1]))
    return optimize.nnls(roots[:, None] * vectors.T, vectors.T @ vector / roots, maxiter=100 * len(vector))[0]
