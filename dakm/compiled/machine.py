"""Addresses and bits in compiled code, which Numba has no spelling for."""

from typing import Any

from llvmlite import ir
from numba import extending, types

intrinsic: Any = extending.intrinsic  # It drops the first argument, which a type checker cannot follow.


def _as_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.inttoptr(args[0], context.get_value_type(signature.return_type))


@intrinsic
def float_pointer(typing: Any, address: Any) -> Any:
    """An integer address as a pointer to float32."""
    return types.CPointer(types.float32)(types.int64), _as_pointer


@intrinsic
def pointer_like(typing: Any, address: Any, number: Any) -> Any:
    """An integer address as a pointer to the type that `number` has."""
    return types.CPointer(number)(types.int64, number), _as_pointer


@intrinsic
def size_of(typing: Any, number: Any) -> Any:
    """The bytes that a number of this type takes."""
    return types.int64(number), lambda context, *_: context.get_constant(types.int64, number.bitwidth // 8)


@intrinsic
def call(typing: Any, address: Any, first: Any, second: Any, third: Any) -> Any:
    """Call the C function of three int64 at an address. Unlike a ctypes argument, this can be cached."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        return builder.call(builder.inttoptr(args[0], ir.FunctionType(word, [word] * 3).as_pointer()), args[1:])

    return types.int64(*[types.int64] * 4), generate
