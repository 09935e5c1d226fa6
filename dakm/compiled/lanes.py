"""Sixteen numbers at a time, in compiled code.

Numba's own vectoriser gives up on an argmax or a prefetch, and its checks and remainders cost as much as a short loop.
`Lanes` are LLVM vectors, which every processor runs at the width that it has. They take + − * / < > & | >> and `max`,
with other lanes or a number on the right, and `abs`. Loops over them run to a `padded` length.
"""

import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils

from dakm.compiled.machine import intrinsic

WIDTH = 16
# An eighth of the vector registers: four of AVX-512's, or two of AVX's, or four of NEON's.
WIDE_BYTES = 256 if binding.get_host_cpu_features().get("avx512f") else 64
_WORD = ir.IntType(32)


@extending.register_jitable
def padded(count: int) -> int:
    return (count + WIDTH - 1) & -WIDTH


def aligned(shape: tuple[int, ...], dtype: Any, make: Callable[..., Any] = np.zeros) -> Any:
    """An array that starts on a cache line, so that no load straddles two."""
    memory = make(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % 64)


class Lanes(types.Type):
    def __init__(self, dtype: Any, width: int = WIDTH) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@extending.register_model(Lanes)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.width))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    """Lanes of the wanted precision, from other lanes or from one number."""
    vector = context.get_value_type(wanted)
    if not isinstance(given, Lanes):
        first = builder.insert_element(vector(None), context.cast(builder, value, given, wanted.dtype), _WORD(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_WORD, wanted.width)(None))
    if given == wanted:
        return value
    return (builder.fpext if wanted.dtype == types.float64 else builder.fptrunc)(value, vector)


def _address(context: Any, builder: Any, signature: Any, args: Any, width: int = WIDTH) -> Any:
    """Of the lanes at an index (the second argument) of a contiguous array or a pointer (the first)."""
    holder, start = signature.args[0], args[0]
    if isinstance(holder, types.Array):
        start = context.make_array(holder)(context, builder, start).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(start, [index]), context.get_value_type(Lanes(holder.dtype, width)).as_pointer())


@intrinsic
def load(typing: Any, holder: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=1)

    return Lanes(holder.dtype)(holder, at), generate


@intrinsic
def load_first(typing: Any, holder: Any, at: Any, count: Any) -> Any:
    """The first `count` lanes, and zeros for the others, which are not read. It is quick for a constant `count`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start, vector = _address(context, builder, signature, args), context.get_value_type(signature.return_type)
        limit = _as_lanes(context, builder, args[2], types.int64, Lanes(types.int32))
        mask = builder.icmp_signed("<", limit.type(list(range(WIDTH))), limit)
        kind = ir.FunctionType(vector, [start.type, _WORD, mask.type, vector])
        name = f"llvm.masked.load.v{WIDTH}f{holder.dtype.bitwidth}.p0"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, name), [start, _WORD(1), mask, vector(None)]
        )

    return Lanes(holder.dtype)(holder, at, types.int64), generate


@intrinsic
def load_wide(typing: Any, holder: Any, at: Any, like: Any) -> Any:
    """As many lanes as `like` has, or if that is None, WIDE_BYTES of them."""
    width = like.width if isinstance(like, Lanes) else 8 * WIDE_BYTES // holder.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, width), align=1)

    return Lanes(holder.dtype, width)(holder, at, like), generate


@intrinsic
def store(typing: Any, holder: Any, at: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes = Lanes(holder.dtype, getattr(values, "width", WIDTH))
        stored = _as_lanes(context, builder, args[2], values, lanes)
        builder.store(stored, _address(context, builder, signature, args, lanes.width), align=1)

    return types.void(holder, at, values), generate


@intrinsic
def transpose_square(typing: Any, source: Any, source_stride: Any, target: Any, target_stride: Any) -> Any:
    """WIDTH × WIDTH entries from one pointer to another, by four rounds of riffling. The strides count entries."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def row(start: Any, stride: Any, at: int) -> Any:
            lanes = context.get_value_type(Lanes(source.dtype))
            return builder.bitcast(builder.gep(start, [builder.mul(stride, stride.type(at))]), lanes.as_pointer())

        half, rows = WIDTH // 2, [builder.load(row(args[0], args[1], at), align=1) for at in range(WIDTH)]
        riffles = [[first + at // 2 + WIDTH * (at % 2) for at in range(WIDTH)] for first in (0, half)]
        for _ in range(half.bit_length()):
            pairs = itertools.product(zip(rows[:half], rows[half:], strict=True), riffles)
            rows = [builder.shuffle_vector(*pair, ir.VectorType(_WORD, WIDTH)(riffle)) for pair, riffle in pairs]
        for at, values in enumerate(rows):
            builder.store(values, row(args[2], args[3], at), align=1)

    return types.void(source, types.int64, target, types.int64), generate


@intrinsic
def prefetch(typing: Any, holder: Any, at: Any) -> Any:
    """Ask for the lanes at an index to be brought into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _WORD, _WORD, _WORD])
        start = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        reading, keep, data = _WORD(0), _WORD(3), _WORD(1)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [start, reading, keep, data])

    return types.void(holder, at), generate


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """One number in every lane."""
    lanes = Lanes(types.unliteral(value))
    return lanes(value), lambda context, builder, signature, args: _as_lanes(context, builder, args[0], value, lanes)


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], args[1], _as_lanes(context, builder, args[2], otherwise, chosen))

    return chosen(mask, chosen, otherwise), generate


@intrinsic
def bits(typing: Any, values: Any) -> Any:
    """The bits of float32 lanes, as int32. Floats that are not negative order as their bits do."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.VectorType(_WORD, WIDTH))

    return Lanes(types.int32)(values), generate


def _is_whole(values: Any) -> bool:
    return isinstance(values.type.element, ir.IntType)


def _larger(builder: Any, first: Any, second: Any) -> Any:
    compare = builder.icmp_signed if _is_whole(first) else builder.fcmp_ordered
    return builder.select(compare(">", first, second), first, second)


def _binary(operation: Any, emit: Callable[..., Any], gives: Any = None) -> None:
    """Let Numba apply `operation` to lanes and to lanes or a number. The result has the type of the left side."""

    @extending.type_callable(operation)
    def _(context: Any) -> Any:
        return lambda left, right: (gives or left) if isinstance(left, Lanes) else None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, args[0], _as_lanes(context, builder, args[1], signature.args[1], signature.args[0]))

    for right in (Lanes, types.Number):
        extending.lower_builtin(operation, Lanes, right)(generate)


@extending.type_callable(abs)
def _(context: Any) -> Any:
    return lambda values: values if values == Lanes(types.float32) else None


@extending.lower_builtin(abs, Lanes)
def _magnitude(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    words = ir.VectorType(_WORD, WIDTH)
    return builder.bitcast(builder.and_(builder.bitcast(args[0], words), words([2**31 - 1] * WIDTH)), args[0].type)


def _reduction(emit: Callable[..., Any]) -> Any:
    """An intrinsic that folds lanes into one number, by halves."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values, count = args[0], WIDTH
        while count := count // 2:
            halves = (ir.VectorType(_WORD, count)(list(range(start, start + count))) for start in (0, count))
            values = emit(builder, *(builder.shuffle_vector(values, values, half) for half in halves))
        return builder.extract_element(values, _WORD(0))

    return intrinsic(lambda typing, lanes: (lanes.dtype(lanes), generate))


for _operation, _emit in {
    operator.add: ir.IRBuilder.fadd,
    operator.sub: lambda builder, left, right: (builder.sub if _is_whole(left) else builder.fsub)(left, right),
    operator.mul: ir.IRBuilder.fmul,
    operator.truediv: ir.IRBuilder.fdiv,
    operator.and_: ir.IRBuilder.and_,
    operator.or_: ir.IRBuilder.or_,
    operator.rshift: ir.IRBuilder.ashr,
    max: _larger,
}.items():
    _binary(_operation, _emit)
_binary(operator.lt, lambda builder, left, right: builder.fcmp_ordered("<", left, right), Lanes(types.boolean))
_binary(operator.gt, lambda builder, left, right: builder.fcmp_ordered(">", left, right), Lanes(types.boolean))
largest, total = _reduction(_larger), _reduction(ir.IRBuilder.fadd)
