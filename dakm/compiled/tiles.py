"""Moving float32 tiles about faster than NumPy does. They go by address, so every layout is one compiled signature."""

from typing import Any

import numpy as np

from dakm.arrays import Floats
from dakm.compiled.jit import helper, jit
from dakm.compiled.lanes import WIDTH, load, prefetch, store, transpose_square
from dakm.compiled.machine import float_pointer, pointer_like, size_of


def add(total: Floats, weight: float, tile: Floats, fresh: bool) -> None:
    """total += weight · tile, or with `fresh` total = weight · tile, without a temporary."""
    _add(total, fresh, np.float32(weight), tile.ctypes.data, tile.strides[0])


def transposed(tile: Floats, out: Floats | None = None) -> Floats:
    out = np.empty(tile.shape[::-1], np.float32) if out is None else out
    _transpose(*tile.shape, tile.ctypes.data, tile.strides[0], out.ctypes.data, out.strides[0])
    return out


@jit
def _add(total: Floats, fresh: bool, weight: float, start: int, stride: int) -> None:
    for i in range(len(total)):
        source, target = float_pointer(start + i * stride), total[i]
        ahead, width = float_pointer(start + (i + 2) * stride), len(target)
        for j in range(0, width - WIDTH + 1, WIDTH):
            prefetch(ahead, j)
            store(target, j, load(source, j) * weight if fresh else load(source, j) * weight + load(target, j))
        for j in range(width & -WIDTH, width):
            target[j] = weight * source[j] if fresh else weight * source[j] + target[j]


@jit
def _transpose(height: int, width: int, source: int, source_stride: int, target: int, target_stride: int) -> None:
    transpose(height, width, source, source_stride, target, target_stride, np.float32(0))


@helper
def transpose(
    height: int, width: int, source: int, source_stride: int, target: int, target_stride: int, like: Any
) -> None:
    """Entries of the type of `like`, in squares. NumPy walks whole columns, which can all fall in one cache set."""
    given, out = pointer_like(source, like), pointer_like(target, like)
    size = size_of(like)
    down, across = source_stride // size, target_stride // size
    for left in range(0, width, WIDTH):
        for top in range(0, height, WIDTH):
            if top + WIDTH <= height and left + WIDTH <= width:
                here, there = source + size * (top * down + left), target + size * (left * across + top)
                transpose_square(pointer_like(here, like), down, pointer_like(there, like), across)
                continue
            for j in range(left, min(left + WIDTH, width)):
                for i in range(top, min(top + WIDTH, height)):
                    out[j * across + i] = given[i * down + j]
