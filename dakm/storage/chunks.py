"""zarr arrays whose every chunk is written and checksummed, and reads that name a missing or damaged one."""

import json
import os
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import fsspec
import numpy as np
import zarr
from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper
from zarr.codecs import Crc32cCodec
from zarr.storage import FsspecStore, LocalStore, MemoryStore, WrapperStore

from dakm.errors import DakmError, DamagedError, InputError, ResourceError

REBUILD = "Restore it from a copy, or build the store again with --overwrite."
AXES = ("rows", "columns", "layers")
LAYOUT = ("shape", "data_type", "chunk_grid", "codecs")
# The names of an array's files. Any other file in its folder is someone else's.
ARRAY_FILE = re.compile(r"zarr\.json|c(/\d+)+|(zarr|c(/\d+)+)\.[0-9a-f]{32}\.partial")


def damage(location: str, what: str) -> DamagedError:
    return DamagedError(f"The store {location} is damaged: {what}. {REBUILD}")


def locate(store: str | os.PathLike[str]) -> str:
    """A URL, or an absolute path, which means the same to every worker."""
    text = os.fspath(store).removeprefix("file://")
    if is_url(text) and urlsplit(text).password:
        raise InputError(
            "The store's URL holds a password, which would be sent to workers and saved in models. "
            "Put credentials in the environment of each process."
        )
    return text.rstrip("/") if is_url(text) else str(Path(text).expanduser().absolute())


def is_url(location: str) -> bool:
    return "://" in location


def backend(location: str, read_only: bool) -> Any:
    return _url_backend(location, read_only) if is_url(location) else LocalStore(location, read_only=read_only)


@lru_cache
def _url_backend(location: str, read_only: bool) -> Any:
    """Wrapped, because the asynchronous file system that zarr would open never closes its connections."""
    disk, root = file_system(location)
    return FsspecStore(AsyncFileSystemWrapper(disk, asynchronous=True), read_only=read_only, path=root)


def file_system(location: str) -> tuple[Any, str]:
    """No credentials pass through here: each process finds its own in its environment."""
    # To download an object in parallel, s3fs first asks for its size, which doubles the requests for tiles.
    options = {"max_concurrency": 1} if location.startswith("s3://") else {}
    try:
        return fsspec.url_to_fs(location, use_listings_cache=False, **options)
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot open {location}: {error}. For s3:// URLs install dakm with its 's3' extra.") from None


@contextmanager
def reaching(location: str) -> Iterator[None]:
    """Name the store when its file system or service fails."""
    try:
        yield
    except DakmError:
        raise
    except Exception as error:
        if isinstance(error, OSError) or type(error).__module__.startswith(("botocore", "aiohttp")):
            raise ResourceError(f"Cannot use the store {location}: {error}") from None
        raise


class _EveryChunk(WrapperStore):
    """zarr would read a missing chunk as its fill value."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        found = await self._store.get(key, prototype, byte_range)
        if found is None and "/c/" in key and not key.endswith((".json", ".zarray", ".zattrs", ".zgroup")):
            raise LookupError(key)
        return found


def create_array(
    location: str, path: str, shape: tuple[int, ...], chunks: tuple[int, ...], dtype: Any, **attributes: Any
) -> None:
    """Make an empty array, in the place of any that is there.

    It records its own path, which tells it from a user's array or copy.
    """
    # The metadata goes first, so that no kill leaves it to vouch for half of the chunks.
    delete_files(location, array_files(location, path)[::-1])
    if not read_metadata(location, parent := path.rpartition("/")[0]):
        zarr.open_group(backend(location, read_only=False), path=parent, mode="a", zarr_format=3)
    metadata = _array_metadata(shape, chunks, dtype) | {"attributes": {"dakm_path": path, **attributes}}
    put_file(location, f"{path}/zarr.json", json.dumps(metadata, indent=2).encode())


@lru_cache
def _array_metadata(shape: tuple[int, ...], chunks: tuple[int, ...], dtype: Any) -> dict[str, Any]:
    """zarr's, worked out once for all arrays of a shape.

    They are uncompressed: zstd shrinks kernels by a sixth and makes reading them four times slower. Their axes are
    named for xarray, which takes one name for one size.
    """
    files: dict[str, Any] = {}
    zarr.create_array(
        MemoryStore(files),
        shape=shape,
        chunks=fitting(chunks, shape),
        dtype=dtype,
        compressors=Crc32cCodec(),
        fill_value=np.nan if np.dtype(dtype).kind == "f" else None,
        dimension_names=[f"{axis}_{size}" for axis, size in zip(AXES, shape, strict=False)],
        zarr_format=3,
    )
    return json.loads(files["zarr.json"].to_bytes())


def fitting(chunks: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(max(1, min(chunk, size)) for chunk, size in zip(chunks, shape, strict=True))


def read_metadata(location: str, path: str) -> dict[str, Any]:
    """That of an array or a group, or nothing if there is none that can be read."""
    disk, root = file_system(location)
    try:
        found = json.loads(disk.cat_file(f"{root}/{path}".rstrip("/") + "/zarr.json"))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def put_file(location: str, key: str, data: bytes | memoryview) -> None:
    """All at once: a reader sees the old file or the new one."""
    if is_url(location):
        disk, root = file_system(location)
        disk.pipe_file(f"{root}/{key}", bytes(data))
        return
    partial = Path(location, key).with_suffix(f".{uuid.uuid4().hex}.partial")
    partial.parent.mkdir(parents=True, exist_ok=True)
    partial.write_bytes(data)
    partial.replace(Path(location, key))


def array_files(location: str, path: str) -> list[str]:
    """List an array's files, relative to the store, with its metadata last."""
    disk, root = file_system(location)
    names = (file.removeprefix(f"{root}/{path}/") for file in disk.find(f"{root}/{path}"))
    return [f"{path}/{name}" for name in sorted(filter(ARRAY_FILE.fullmatch, names))]


def delete_files(location: str, files: Sequence[str]) -> None:
    """Delete files of the store in their order, and then the folders that this leaves empty."""
    if is_url(location):
        disk, root = file_system(location)
        for _, batch in groupby(files, lambda file: file.endswith("zarr.json")):
            disk.rm([f"{root}/{file}" for file in batch])
        return
    for file in files:
        Path(location, file).unlink(missing_ok=True)
    for folder in sorted({folder for file in files for folder in Path(file).parents[:-1]}, reverse=True):
        with suppress(OSError):
            Path(location, folder).rmdir()


def holds(content: str, location: str, path: str, shape: tuple[int, ...], chunks: tuple[int, ...], dtype: Any) -> bool:
    """Whether there is such an array that was made for `content`, a digest."""
    found, wanted = read_metadata(location, path), _array_metadata(shape, chunks, dtype)
    return found.get("attributes", {}).get("digest") == content and all(found.get(key) == wanted[key] for key in LAYOUT)


def require_array(
    content: str, location: str, path: str, shape: tuple[int, ...], chunks: tuple[int, ...], dtype: Any
) -> None:
    """An array to write `content` into. One that holds it already may be in use, and is never emptied."""
    if not holds(content, location, path, shape, chunks, dtype):
        create_array(location, path, shape, chunks, dtype, digest=content)


def open_for_writing(location: str, path: str) -> Any:
    return zarr.open_array(backend(location, read_only=False), path=path, mode="r+", zarr_format=3).with_config(
        {"write_empty_chunks": True}
    )


class Reader:
    """One array of a store. It pickles as its location and path."""

    def __init__(self, location: str, path: str) -> None:
        self.location, self.path = location, path
        self._array: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, (self.location, self.path)

    @property
    def array(self) -> Any:
        if self._array is None:
            with reaching(self.location):
                try:
                    store = _EveryChunk(backend(self.location, read_only=True))
                    self._array = zarr.open_array(store, path=self.path, mode="r", zarr_format=3)
                except (FileNotFoundError, KeyError, TypeError, ValueError):
                    raise damage(self.location, f"{self.path}/zarr.json is missing or unreadable") from None
        return self._array

    def __getitem__(self, selection: slice | tuple[slice, ...]) -> Any:
        array = self.array
        with reaching(self.location):
            try:
                return array[selection]
            except LookupError as error:
                raise damage(self.location, f"the chunk {error.args[0]} is missing") from None
            except ValueError:
                raise damage(self.location, f"the chunk {self._first_bad(selection)} fails its checksum") from None

    def chunk(self, *index: int) -> Any:
        return self[self._span(index)]

    def _span(self, index: tuple[int, ...]) -> tuple[slice, ...]:
        return tuple(slice(at * size, (at + 1) * size) for at, size in zip(index, self.array.chunks, strict=True))

    def _first_bad(self, selection: slice | tuple[slice, ...]) -> str:
        parts = (*(selection if isinstance(selection, tuple) else (selection,)), slice(None))
        spans = [part.indices(size) for part, size in zip(parts, self.array.shape, strict=False)]
        first = [start // size for (start, _, _), size in zip(spans, self.array.chunks, strict=True)]
        counts = [
            (stop - 1) // size + 1 - at for (_, stop, _), size, at in zip(spans, self.array.chunks, first, strict=True)
        ]
        for offset in np.ndindex(*counts):
            index = tuple(map(int, np.add(first, offset)))
            try:
                self.array[self._span(index)]
            except (LookupError, ValueError):
                break
        return "/".join([self.path, "c", *map(str, index)])
