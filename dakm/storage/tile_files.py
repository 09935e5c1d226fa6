"""A matrix's chunks, read and written as the files that they are: raw little-endian float32, then a CRC-32C.

Going through zarr's event loop and codec pipeline takes six times as long per tile, and at scale I/O is the job.
"""

import uuid
from functools import cached_property
from pathlib import Path

import google_crc32c
import numpy as np

from dakm.arrays import Floats
from dakm.kernels.sources import TILE
from dakm.storage.chunks import damage, file_system, is_url, reaching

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
        """All at once: a reader sees the old chunk or the new one."""
        if tile.shape != self.chunk:
            tile = np.pad(tile, [(0, full - own) for full, own in zip(self.chunk, tile.shape, strict=True)])
        data = tile.astype("<f4", copy=False).tobytes()
        data += google_crc32c.value(data).to_bytes(4, "little")
        disk, root = self._disk
        folder = f"{root}/{self.path}/c/{down}"
        if is_url(self.location):
            disk.pipe_file(f"{folder}/{across}", data)
            return
        partial = Path(folder, f"{across}.{uuid.uuid4().hex}.partial")
        partial.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data)
        partial.replace(Path(folder, str(across)))
