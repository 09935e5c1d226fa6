"""A matrix's chunks, read and written as the files that they are: raw little-endian floats, then a CRC-32C.

Going through zarr's event loop and codec pipeline takes six times as long per tile, and at scale I/O is the job.
"""

import math
from functools import cached_property
from typing import Any, Self

import google_crc32c
import numpy as np
from numpy.typing import DTypeLike

from dakm.arrays import Floats
from dakm.kernels.sources import TILE
from dakm.storage.chunks import damage, file_system, fitting, put_file, reaching, read_metadata

# The CRC-32C of any bytes followed by their own CRC-32C.
RESIDUE = 0x48674BC7


class TileFiles:
    def __init__(
        self,
        location: str,
        path: str,
        shape: tuple[int, int],
        chunk: tuple[int, ...] = (TILE, TILE),
        dtype: DTypeLike = np.float32,
    ) -> None:
        self.location, self.path, self.shape = location, path, shape
        self.chunk, self.dtype = fitting(chunk, shape), np.dtype(dtype).newbyteorder("<")

    @classmethod
    def open(cls, location: str, path: str, shape: tuple[int, int]) -> Self:
        """With the chunks and the type that the array's metadata gives."""
        with reaching(location):
            found = read_metadata(location, path)
        try:
            return cls(location, path, shape, found["chunk_grid"]["configuration"]["chunk_shape"], found["data_type"])
        except (KeyError, TypeError, ValueError):
            raise damage(location, f"{path}/zarr.json is missing or unreadable") from None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_disk"}  # It may hold credentials.

    @cached_property
    def _disk(self) -> tuple:
        return file_system(self.location)

    def read(self, down: int, across: int) -> Floats:
        (disk, root), key, (height, width) = self._disk, f"{self.path}/c/{down}/{across}", self.chunk
        with reaching(self.location):
            try:
                data = disk.cat_file(f"{root}/{key}")
            except FileNotFoundError:
                raise damage(self.location, f"the chunk {key} is missing") from None
        if len(data) != self.dtype.itemsize * height * width + 4 or google_crc32c.value(data) != RESIDUE:
            raise damage(self.location, f"the chunk {key} fails its checksum")
        whole = np.frombuffer(data, self.dtype, height * width).reshape(self.chunk)
        return whole[: self.shape[0] - down * height, : self.shape[1] - across * width]

    def rows(self, rows: slice) -> Floats:
        """Consecutive rows of an array that is one chunk wide."""
        out, height = np.empty((max(rows.stop - rows.start, 0), self.shape[1]), self.dtype), self.chunk[0]
        for top in range(rows.start - rows.start % height, rows.stop, height):
            first, last = max(top, rows.start), min(top + height, rows.stop)
            out[first - rows.start : last - rows.start] = self.read(top // height, 0)[first - top : last - top]
        return out

    def write(self, down: int, across: int, tile: Floats) -> None:
        write_chunk(self.location, f"{self.path}/c/{down}/{across}", tile.astype(self.dtype, copy=False), self.chunk)


def write_chunk(location: str, key: str, values: Floats, shape: tuple[int, ...]) -> None:
    dtype = values.dtype.newbyteorder("<")
    data = (np.empty if values.shape == shape else np.zeros)(math.prod(shape) * dtype.itemsize + 4, np.uint8)
    data[:-4].view(dtype).reshape(shape)[tuple(map(slice, values.shape))] = values
    data[-4:].view("<u4")[0] = google_crc32c.value(data[:-4])
    put_file(location, key, data.data)
