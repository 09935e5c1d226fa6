"""From distances to kernel values, exp(−rate · D), in one compiled pass."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from dakm.arrays import Floats
from dakm.compiled.jit import helper, jit, subroutine
from dakm.compiled.lanes import WIDE_BYTES, load_wide, store
from dakm.compiled.machine import float_pointer, intrinsic

# exp(−40) is still a normal float32 after being weighted and squared; smaller values would slow every later loop.
FARTHEST = 40
# A float32 of this size has no fraction, so adding it rounds a number into the lowest bits.
ROUNDER = 1.5 * 2**23
STEP = WIDE_BYTES // 4


@intrinsic
def _power_of_two(typing: Any, rounded: Any) -> Any:
    """2ⁿ from ROUNDER + n, for a float32 or for lanes: n is moved into the exponent's bits."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, word = args[0].type, ir.IntType(32)
        words = ir.VectorType(word, kind.count) if isinstance(kind, ir.VectorType) else word
        return builder.bitcast(builder.shl(builder.add(builder.bitcast(args[0], words), words(127)), words(23)), kind)

    return rounded(rounded), generate


@intrinsic
def _root(typing: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = args[0].type
        name = f"llvm.sqrt.v{kind.count}f32" if isinstance(kind, ir.VectorType) else "llvm.sqrt.f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name), args)

    return values(values), generate


@helper
def _exp(distances: Any, rate: np.float32, root: bool) -> Any:
    """exp(x) = 2ⁿ · exp(r), with n the nearest whole number, and exp(r) from a polynomial, to 2 parts in 10⁷."""
    f = np.float32
    x = max((_root(distances) if root else distances) * -rate, f(-FARTHEST))
    rounded = x * f(1.442695) + f(ROUNDER)
    r = x - (rounded - f(ROUNDER)) * f(0.6931472)
    series = (((r * f(0.0013950479) + f(0.008368883)) * r + f(0.04166621)) * r + f(0.16666518)) * r + f(0.5)
    return ((series * r + f(1)) * r + f(1)) * _power_of_two(rounded)


@subroutine
def decay_row(source: int, target: int, width: int, rate: np.float32, root: bool) -> None:
    """The rows go by address, so every layout is one compiled signature."""
    given, row = float_pointer(source), float_pointer(target)
    # The last step overlaps the one before, and is read first in case the two rows are one.
    if width >= STEP:
        last = _exp(load_wide(given, width - STEP, None), rate, root)
        for t in range(0, width - STEP, STEP):
            store(row, t, _exp(load_wide(given, t, None), rate, root))
        store(row, width - STEP, last)
    for t in range(width if width < STEP else 0):
        row[t] = _exp(given[t], rate, root)


def decayed(distances: Floats, rate: float, root: bool = False, out: Floats | None = None) -> Floats:
    """exp(−rate · D), or with `root` exp(−rate · √D). Both matrices are float32, with contiguous rows."""
    out = np.empty(distances.shape, np.float32) if out is None else out
    _decay(*out.shape, distances.ctypes.data, distances.strides[0], out.ctypes.data, out.strides[0], float(rate), root)
    return out


@jit
def _decay(
    height: int, width: int, source: int, source_stride: int, target: int, target_stride: int, rate: float, root: bool
) -> None:
    for i in range(height):
        decay_row(source + i * source_stride, target + i * target_stride, width, np.float32(rate), root)
