"""How dakm calls Numba: without the GIL, cached on disk, and with NumPy's arithmetic so that loops vectorise."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered only where a function asks for it.
EXACT = {"contract", "nsz"}
REORDER = {"contract", "nsz", "reassoc"}


def jit(function: Callable[..., Any], fastmath: set[str] = EXACT) -> Any:
    """Compile a function that Python calls."""
    compiled = numba.njit(function, nogil=True, fastmath=fastmath, error_model="numpy", no_cfunc_wrapper=True)
    try:  # noqa: SIM105
        compiled.enable_caching()
    except RuntimeError:
        pass  # Neither the install nor the home folder is writable: compile once per process.
    return compiled


def jit_sums(function: Callable[..., Any]) -> Any:
    """Compile a function whose sums may be taken in any order."""
    return jit(function, REORDER)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls, and that allocates nothing.

    It gets no Python wrapper, which is most of the compile time, and counts no references, which would cost more than
    a short loop.
    """
    options: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "forceinline": True}
    return numba.njit(function, nogil=True, fastmath=EXACT, error_model="numpy", **options)
