"""Three machine operations that Numba has no spelling for."""

from typing import Any

from llvmlite import ir
from numba import extending, types

intrinsic: Any = extending.intrinsic  # It drops the first argument, which a type checker cannot follow.


@intrinsic
def float_pointer(typing: Any, address: Any) -> Any:
    """An integer address as a pointer to float32."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], ir.FloatType().as_pointer())

    return types.CPointer(types.float32)(types.int64), generate


@intrinsic
def call(typing: Any, address: Any, first: Any, second: Any) -> Any:
    """Call the C function `int64 f(int64, int64)` at an address. Unlike a ctypes argument, this can be cached."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        return builder.call(builder.inttoptr(args[0], ir.FunctionType(word, [word, word]).as_pointer()), args[1:])

    return types.int64(types.int64, types.int64, types.int64), generate


@intrinsic
def larger_key(typing: Any, best: Any, value: Any, index: Any, index_mask: Any) -> Any:
    """max(best, key), where key is the bits of a float32 with the lowest ones replaced by an index.

    Non-negative floats order as their bits do, so an argmax becomes an integer max, which vectorises. The price is that
    values within about 1% may tie. Numba would widen the arithmetic to 64 bits, which halves the lanes.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        best, value, index, index_mask = args
        key = builder.or_(builder.and_(builder.bitcast(value, ir.IntType(32)), builder.not_(index_mask)), index)
        return builder.select(builder.icmp_signed(">", key, best), key, best)

    return types.int32(types.int32, types.float32, types.int32, types.int32), generate
