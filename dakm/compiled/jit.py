"""How dakm calls Numba: without the GIL, cached on disk, and with NumPy's arithmetic so that loops vectorise.

Compiled code allocates nothing, so it counts no references, which would cost more than a short loop.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba

from dakm.compiled.cache import Cache

# Fused multiply-adds are allowed, but sums keep their order and NaN keeps its meaning.
FAST_MATH = {"contract", "nsz"}
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_njit: Any = numba.njit


def jit(function: Callable[..., Any], fastmath: set[str] = FAST_MATH) -> Any:
    """Compile a function that Python calls."""
    compiled = _njit(function, fastmath=fastmath, **_OPTIONS)
    with suppress(OSError, RuntimeError):  # If no folder for the cache is writable, each process compiles.
        compiled._cache = Cache(function)
    return compiled


def jit_sums(function: Callable[..., Any]) -> Any:
    """The same for a function whose sums may be taken in any order, which lets them vectorise."""
    return jit(function, FAST_MATH | {"reassoc"})


def jit_fixed(function: Callable[..., Any]) -> Any:
    """The same for a function that is always given the same types, which are checked on the first call alone.

    Telling the types of fifty arrays takes Numba longer than many a solve.
    """
    compiled = jit(function)
    entry = cache(lambda: compiled.get_overload(compiled.signatures[0]))
    return lambda *args: entry()(*args) if compiled.overloads else compiled(*args)


def helper(function: Callable[..., Any], inline: bool = True) -> Any:
    """Compile a function that only compiled code calls. It gets no Python wrapper, which is slow to compile."""
    return _njit(function, fastmath=FAST_MATH, no_cpython_wrapper=True, forceinline=inline, **_OPTIONS)


def subroutine(function: Callable[..., Any]) -> Any:
    """A helper that is too long to be worth copying into its callers."""
    return helper(function, inline=False)


def section(function: Callable[..., Any]) -> Any:
    """A helper that becomes part of its one caller. Other helpers are optimised again in each function above them."""
    return _njit(function, inline="always")
