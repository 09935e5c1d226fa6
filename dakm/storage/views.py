"""Features in a store: a dense array, or the three arrays of a CSR matrix."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from dakm.arrays import Features, Indices
from dakm.deferred import sp
from dakm.digest import digest
from dakm.kernels.sources import TILE
from dakm.storage.chunks import Reader, fitting, open_for_writing, require_array
from dakm.storage.manifest import ViewEntry
from dakm.storage.tile_files import TileFiles, write_chunk

SPARSE_PARTS = ("data", "indices", "indptr")
VECTOR_CHUNK = 2**18


def rows_at_a_time(width: int) -> int:
    """Whole panels that come to about a megabyte or two, and at most 65,536 rows."""
    return TILE << min(max(1024 // width, 1).bit_length() - 1, 7)


def write_vector(location: str, path: str, values: Any) -> None:
    """An array that is read whole."""
    dtype = str if values.dtype.kind == "U" else values.dtype
    require_array(digest(values), location, path, values.shape, (VECTOR_CHUNK, *values.shape[1:]), dtype)
    open_for_writing(location, path)[...] = values


def write_view(location: str, entry: ViewEntry, samples: int, read: Callable[[slice], Features]) -> None:
    if entry.sparse:
        whole = sp.csr_array(read(slice(0, samples)))
        for part in SPARSE_PARTS:
            write_vector(location, f"{entry.ref.path}/{part}", getattr(whole, part))
        return
    ref, shape = entry.ref, (samples, entry.width)
    chunk = height, _ = fitting((rows_at_a_time(entry.width) if entry.automatic else TILE, entry.width), shape)
    for number, start in enumerate(range(0, samples, height)):
        values = read(slice(start, min(start + height, samples)))
        if not number:
            require_array(ref.digest, location, ref.path, shape, chunk, values.dtype)
        write_chunk(location, f"{ref.path}/c/{number}/0", values, chunk)


class StoredView:
    """Indexed by rows, like the features that it stands for."""

    def __init__(self, location: str, entry: ViewEntry, samples: int) -> None:
        self.shape, self.sparse = (samples, entry.width), entry.sparse
        paths = [f"{entry.ref.path}/{part}" for part in SPARSE_PARTS] if entry.sparse else [entry.ref.path]
        self.readers = [Reader(location, path) for path in paths]

    @cached_property
    def _dense(self) -> TileFiles:
        return TileFiles.open(self.readers[0].location, self.readers[0].path, self.shape)

    def __getitem__(self, rows: slice | Indices) -> Features:
        if not isinstance(rows, slice):
            return gather_rows(self.__getitem__, self.shape, rows)
        rows = slice(*rows.indices(self.shape[0]))
        if not self.sparse:
            return self._dense.rows(rows)
        data, indices, indptr = self.readers
        starts = indptr[rows.start : rows.stop + 1]
        entries = slice(int(starts[0]), int(starts[-1]))
        return sp.csr_array((data[entries], indices[entries], starts - starts[0]), (len(starts) - 1, self.shape[1]))


def gather_rows(read: Callable[[slice], Features], shape: tuple[int, int], rows: Indices) -> Features:
    """Any rows, from a source that is read a panel at a time."""
    order = np.argsort(rows, kind="stable")
    ordered, pieces = rows[order], []
    for wanted in np.split(ordered, np.flatnonzero(np.diff(ordered // rows_at_a_time(shape[1]))) + 1):
        pieces.append(
            read(slice(int(wanted[0]), int(wanted[-1]) + 1))[wanted - wanted[0]]
            if len(wanted)
            else read(slice(0, 1))[:0]
        )
    stacked = sp.vstack(pieces, format="csr") if sp.issparse(pieces[0]) else np.vstack(pieces)
    return stacked if (np.diff(rows) >= 0).all() else stacked[np.argsort(order)]
