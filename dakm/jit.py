"""How dakm calls Numba: without the GIL, cached on disk, and with NumPy's arithmetic so that loops vectorise."""

from collections.abc import Callable
from typing import Any

import numba

# Fused multiply-adds are allowed, but sums keep their order and NaN keeps its meaning.
FAST_MATH = {"contract", "nsz"}
_njit: Any = numba.njit


def jit(function: Callable[..., Any], fastmath: set[str] = FAST_MATH) -> Any:
    """Compile a function that Python calls."""
    compiled = _njit(function, nogil=True, fastmath=fastmath, error_model="numpy", no_cfunc_wrapper=True)
    try:  # noqa: SIM105
        compiled.enable_caching()
    except RuntimeError:
        pass  # Neither the install nor the home folder is writable: compile once per process.
    return compiled


def jit_sums(function: Callable[..., Any]) -> Any:
    """The same for a function whose sums may be taken in any order, which lets them vectorise."""
    return jit(function, FAST_MATH | {"reassoc"})


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls, and that allocates nothing.

    It gets no Python wrapper, which is most of the compile time, and counts no references, which would cost more than
    a short loop.
    """
    options: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "forceinline": True}
    return _njit(function, nogil=True, fastmath=FAST_MATH, error_model="numpy", **options)
