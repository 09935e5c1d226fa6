"""NumPy's .npy and .npz files, and SciPy's sparse matrices."""

import io
import math
import shutil
import zipfile
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from dakm.deferred import sp
from dakm.errors import InputError
from dakm.limits import check_limit
from dakm.readers.faults import dimensions
from dakm.readers.text import read_text
from dakm.readers.variables import Fetch, Variable, Variables, check_whole, in_memory, kind_of, scratch_file


def read_npy(path: Path, scratch: Path) -> Variables:
    with path.open("rb") as stream:
        shape, kind = _header(stream, path.stat().st_size, str(path))
    return {"": Variable(shape, kind, partial(_fetch_npy, path.resolve()))}


def read_npz(path: Path, scratch: Path) -> Variables:
    variables = {}
    # It stays open while its variables live: opening reads the list of all members.
    archive = zipfile.ZipFile(path)
    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    for member in members:
        name = member.filename.removesuffix(".npy")
        with archive.open(member) as stream:
            shape, kind = _header(stream, member.file_size, f"{path}:{name}")
        variables[name] = Variable(shape, kind, partial(_unpack, archive, member.filename, scratch))
    if {"format", "shape", "data"} <= variables.keys():  # written by scipy.sparse.save_npz
        check_limit("bytes in one array that must be read whole", sum(m.file_size for m in members), str(path))
        return {"": in_memory(sp.load_npz(path))}
    return {"": variables["arr_0"]} if list(variables) == ["arr_0"] else variables


def read_matrix_market(path: Path, scratch: Path) -> Variables:
    import scipy.io

    text = read_text(path).rstrip().encode() + b"\n"
    rows, columns, entries, *_ = scipy.io.mminfo(io.BytesIO(text))
    check_limit("samples", rows, str(path))
    check_limit("features", columns, str(path))
    check_whole((entries,), path)
    return {"": in_memory(scipy.io.mmread(io.BytesIO(text)))}


def _header(stream: IO[bytes], size: int, origin: str) -> tuple[tuple[int, ...], str]:
    """The shape and kind of a .npy stream of `size` bytes."""
    major, _ = np.lib.format.read_magic(stream)
    read_header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    claimed, held = math.prod(shape) * dtype.itemsize, size - stream.tell()
    if claimed > held and not dtype.hasobject:
        raise InputError(
            f"{origin} is cut short: its header says {dimensions(shape)}, which takes {claimed:,} bytes, "
            f"but it holds {held:,}. Save or copy it again."
        )
    return shape, kind_of(dtype)


def _fetch_npy(path: Path) -> Fetch:
    whole = np.load(path, mmap_mode="r", allow_pickle=False)
    layout: Any = whole.dtype, "r", whole.offset, whole.shape, "F" if np.isfortran(whole) else "C"
    # A new map for each piece: the pages of a map count as the process's memory for as long as it lives.
    return lambda index: np.array(np.memmap(str(path), *layout)[index])


def _unpack(archive: zipfile.ZipFile, member: str, scratch: Path) -> Fetch:
    with archive.open(member) as packed, scratch_file(scratch) as stream:
        shutil.copyfileobj(packed, stream)
    return _fetch_npy(Path(stream.name))
