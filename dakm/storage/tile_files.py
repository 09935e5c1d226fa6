"""A matrix's chunks, read and written as the files that they are: raw little-endian float32, then a CRC-32C.

Going through zarr's event loop and codec pipeline takes six times as long per tile, and at scale I/O is the job.
"""

import math
from functools import cached_property

import google_crc32c
import numpy as np

from dakm.arrays import Floats
from dakm.kernels.sources import TILE
from dakm.storage.chunks import damage, file_system, put_file, reaching

# The CRC-32C of any bytes followed by their own CRC-32C.
RESIDUE = 0x48674BC7


class TileFiles:
    def __init__(self, location: str, path: str, shape: tuple[int, int]) -> None:
        self.location, self.path, self.shape = location, path, shape
        self.chunk = min(TILE, shape[0]), min(TILE, shape[1])

    def __reduce__(self) -> tuple[type, tuple]:
        return TileFiles, (self.location, self.path, self.shape)  # A file system may hold credentials.

    @cached_property
    def _disk(self) -> tuple:
        return file_system(self.location)

    def read(self, down: int, across: int) -> Floats:
        (disk, root), key = self._disk, f"{self.path}/c/{down}/{across}"
        with reaching(self.location):
            try:
                data = disk.cat_file(f"{root}/{key}")
            except FileNotFoundError:
                raise damage(self.location, f"the chunk {key} is missing") from None
        if len(data) != 4 * self.chunk[0] * self.chunk[1] + 4 or google_crc32c.value(data) != RESIDUE:
            raise damage(self.location, f"the chunk {key} fails its checksum")
        whole = np.frombuffer(data, "<f4")[:-1].reshape(self.chunk)
        return whole[: self.shape[0] - down * TILE, : self.shape[1] - across * TILE]

    def write(self, down: int, across: int, tile: Floats) -> None:
        write_chunk(self.location, f"{self.path}/c/{down}/{across}", tile.astype(np.float32, copy=False), self.chunk)


def write_chunk(location: str, key: str, values: Floats, shape: tuple[int, ...]) -> None:
    dtype = values.dtype.newbyteorder("<")
    data = (np.empty if values.shape == shape else np.zeros)(math.prod(shape) * dtype.itemsize + 4, np.uint8)
    data[:-4].view(dtype).reshape(shape)[tuple(map(slice, values.shape))] = values
    data[-4:].view("<u4")[0] = google_crc32c.value(data[:-4])
    put_file(location, key, data.data)
