"""A working kernel as a file in a host's scratch folder: m rows of float32, the diagonal, and the rows' checksums.

It is written in patches that do not overlap, by the workers of that host alone, and gets its name when it is whole.
"""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.errors import ResourceError
from dakm.runtime.scratch import REMEDY, Scratch, writing
from dakm.solver import RowReader

# Rows that the disk is asked for before they are read, which about doubles its speed.
AHEAD = 6


class Patch(NamedTuple):
    """Rows of 32-bit words that go into a file, the first at word `start` and the others `stride` words apart."""

    file: str
    start: int
    stride: int
    values: Floats


def patches_of(file: str, m: int, top: int, left: int, strip: int, values: Floats) -> list[Patch]:
    """Lay out a part of a kernel. A row's checksum is a sum of words, of which each strip of columns has a share."""
    patches, sums = [Patch(file, top * m + left, m, values)], _sums(values)
    if left <= top < left + values.shape[1]:
        diagonal = values.diagonal(top - left).copy()
        patches.append(Patch(file, m * m + top, m, diagonal[None]))
        sums += _marks(diagonal, top)
    return [*patches, Patch(file, (m + 1 + strip) * m + top, m, sums[None])]


def write(scratch: Scratch, patches: list[Patch]) -> None:
    with writing(scratch.location, REMEDY):
        for patch in patches:
            (path := scratch.own(patch.file)).touch()
            whole = patch.values.shape[1] == patch.stride
            with path.open("r+b") as file:
                for row, words in enumerate([patch.values] if whole else patch.values):
                    file.seek(4 * (patch.start + row * patch.stride))
                    file.write(words.data)


def finish(scratch: Scratch, names: dict[str, str]) -> None:
    """Rename whole files. A task that was given up may have done so already, and later patches began a new file."""
    for partial, name in names.items():
        if not scratch.own(name).exists():
            scratch.own(partial).replace(scratch.own(name))


def mapped(path: Path, m: int) -> Floats:
    _check_whole(path, m)
    return np.memmap(path, np.float32, "r", shape=(m, m))


@contextmanager
def reader(path: Path, m: int) -> Iterator[RowReader]:
    """Serve the rows, each of which is checked when it is first read."""
    (diagonal, expected), checked = _tail(path, m), np.zeros(m, bool)
    coming = deque[int]()
    with path.open("rb", buffering=0) as file:

        def expect(rows: Indices) -> None:
            coming.clear()
            coming.extend(rows.tolist())
            for _ in range(AHEAD):
                fetch_next()

        def fetch_next() -> None:
            if coming:
                os.posix_fadvise(file.fileno(), 4 * m * coming.popleft(), 4 * m, os.POSIX_FADV_WILLNEED)

        def read(row: int, out: Floats) -> None:
            fetch_next()
            file.seek(4 * m * row)
            if file.readinto(out.data) != out.nbytes or not (checked[row] or _sums(out) == expected[row]):
                raise _damage(path)
            checked[row] = True

        yield RowReader(diagonal, read, expect if hasattr(os, "posix_fadvise") else None)


@lru_cache(1024)
def _check_whole(path: Path, m: int) -> None:
    """Check a file once in each process."""
    if (_tail(path, m)[1] != _sums(np.memmap(path, np.float32, "r", shape=(m, m)))).any():
        raise _damage(path)


def _tail(path: Path, m: int) -> tuple[Floats, Indices]:
    """Return the diagonal, and what the words of each row must add up to."""
    if (size := path.stat().st_size) % (4 * m) or size < 4 * m * (m + 2):
        raise _damage(path)
    tail = np.fromfile(path, np.float32, offset=4 * m * m).reshape(-1, m)
    return tail[0].copy(), _sums(tail[1:].T) - _marks(tail[0], 0)


def _sums(values: Floats) -> Indices:
    return values.view(np.uint32).sum(axis=-1, dtype=np.uint32)


def _marks(diagonal: Floats, top: int) -> Indices:
    """The checksum also covers the diagonal, and the row's number, so that a row of zeros never passes for another."""
    return diagonal.view(np.uint32) + np.arange(top + 1, top + 1 + len(diagonal), dtype=np.uint32)


def _damage(path: Path) -> ResourceError:
    return ResourceError(f"The scratch file {path} fails its checksum. Check that disk, or choose another --scratch.")
