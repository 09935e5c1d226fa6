"""The model file: a zip of one JSON header and raw little-endian arrays, each under the zip's CRC."""

import io
import json
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from dakm.digest import digest
from dakm.errors import DamagedError, InputError
from dakm.limits import check_limit
from dakm.storage.format_1 import migrated
from dakm.storage.records import check_version, from_json, to_json

FORMAT = 2
HEADER = "dakm.json"
# Deflate cannot do better than this.
BEST_RATIO = 1100
UNREADABLE = zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError
MALFORMED = AttributeError, LookupError, TypeError, ValueError


def write_model(file: Path | BinaryIO, contents: Any) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:

        def put_array(array: Any) -> dict[str, Any]:
            array = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
            name = f"arrays/{len(archive.namelist())}"
            archive.writestr(name, array.tobytes())
            return {"file": name, "dtype": array.dtype.str, "shape": array.shape}

        tree = json.loads(to_json(contents, put_array))
        archive.writestr(HEADER, json.dumps({"format": FORMAT, "digest": _seal(tree, archive), "contents": tree}))


def as_bytes(contents: Any) -> bytes:
    write_model(file := io.BytesIO(), contents)
    return file.getvalue()


def _seal(tree: Any, archive: zipfile.ZipFile) -> str:
    """The zip's CRCs show damage to the file. This shows any edit after which it was zipped again."""
    return digest(
        tree,
        sorted(
            (one.filename, one.CRC)
            for one in archive.infolist()
            if one.filename.startswith("arrays/") and not one.is_dir()
        ),
    )


def _get_array(archive: zipfile.ZipFile, found: dict[str, Any]) -> Any:
    if "values" in found:
        return np.array(found["values"], found["dtype"])
    return np.frombuffer(archive.read(found["file"]), found["dtype"]).reshape(found["shape"]).copy()


def read_model(path: str | os.PathLike[str], kind: type, restore: Callable[[Any], Any]) -> Any:
    """`restore` turns the contents into what is returned. Where it fails, the file counts as damaged."""
    what = f"The model file {path}"
    if not Path(path).is_file():
        raise InputError(
            f"{path} is a folder, not a model file. The model comes before the store."
            if Path(path).is_dir()
            else f"{what} does not exist."
        )
    try:
        with zipfile.ZipFile(path) as archive:
            check_limit("bytes of model header", archive.getinfo(HEADER).file_size, what)
            claimed = sum(entry.file_size for entry in archive.infolist())
            check_limit("bytes in one array that must be read whole", claimed, what)
            if claimed > BEST_RATIO * Path(path).stat().st_size:
                raise ValueError("it claims more data than it can hold")
            header = json.loads(archive.read(HEADER))
            check_version(header["format"], FORMAT, what)
            tree, first_format = header["contents"], header["format"] == 1
            if not first_format and header["digest"] != _seal(tree, archive):
                raise ValueError("its contents do not match their checksum")
            contents: Any = from_json(
                migrated(tree) if first_format else json.dumps(tree), kind, partial(_get_array, archive)
            )
        return restore(contents)
    except (InputError, PermissionError):
        raise
    except (*UNREADABLE, *MALFORMED) as error:
        raise DamagedError(
            f"{what} is damaged, cut short, or not a dakm model ({error}). Copy or train it again."
        ) from None
