"""LAPACK's Cholesky factor, called so that other threads can run meanwhile, which SciPy's wrappers do not allow."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from dakm.arrays import Floats


@cache
def _routine(name: str, arguments: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def _lapack(name: str, like: Floats, *given: Any) -> int:
    """Call the routine for `like`'s precision, with every argument by reference, and return its status."""
    status = ctypes.c_int()
    pointers = [
        one.ctypes.data if isinstance(one, np.ndarray) else one if isinstance(one, bytes) else _by_reference(one)
        for one in given
    ]
    _routine("ds"[like.dtype == np.float32] + name, len(given) + 1)(*pointers, ctypes.byref(status))
    return status.value


def _by_reference(number: int) -> Any:
    return ctypes.byref(ctypes.c_int(number))


class Cholesky:
    """UᵀU = A + diag(ridge), in A's precision. If A is indefinite, the ridge grows until there is a factor."""

    def __init__(self, matrix: Floats, ridge: Floats | float) -> None:
        m, extra = len(matrix), 0.0
        for _ in range(64):
            self.upper = np.array(matrix, order="C")  # To LAPACK, which goes by columns, it is the lower factor.
            self.upper.flat[:: m + 1] += ridge + extra
            if not _lapack("potrf", self.upper, b"L", m, self.upper, m):
                return
            extra = max(4 * extra, 1e-4 * float(np.abs(matrix.diagonal()).mean()), float(np.min(ridge)), 1e-30)
        raise np.linalg.LinAlgError("The matrix has no Cholesky factor.")

    def solve(self, right: Floats) -> Floats:
        """(UᵀU)⁻¹ right, for (m, columns)."""
        out, m = np.array(right, self.upper.dtype, order="F"), len(self.upper)
        _lapack("potrs", out, b"L", m, out.shape[1], self.upper, m, out, m)
        return out

    def inverse_factor(self) -> Floats:
        """U⁻¹, whose rows' inner products are (UᵀU)⁻¹. It is computed in the place of U."""
        m = len(self.upper)
        _lapack("trtri", self.upper, b"L", b"N", m, self.upper, m)
        return np.triu(self.upper)
