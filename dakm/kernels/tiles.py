"""Moving float32 tiles about faster than NumPy does. They go by address, so every layout is one compiled signature."""

import numpy as np

from dakm.arrays import Floats
from dakm.jit import jit
from dakm.lanes import WIDTH, load, prefetch, store
from dakm.machine import float_pointer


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
    """In squares of one cache line a side. NumPy walks whole columns, which at a stride of 2 KiB share a cache set."""
    for left in range(0, width, 16):
        for top in range(0, height, 16):
            for j in range(left, min(left + 16, width)):
                row = float_pointer(target + j * target_stride)
                for i in range(top, min(top + 16, height)):
                    row[i] = float_pointer(source + i * source_stride)[j]
