"""Which files in a store's folder dakm wrote. A build deletes or replaces no others."""

import re
import shutil
from pathlib import Path
from typing import Any

from dakm.errors import InputError
from dakm.storage.build_lock import LOCK
from dakm.storage.chunks import array_files, delete_files, file_system, is_url, read_metadata
from dakm.storage.manifest import Manifest
from dakm.storage.tiles import PROGRESS
from dakm.storage.views import SPARSE_PARTS

# Progress comes first: while it is there, a build takes its word that tiles are written.
FOLDERS = (PROGRESS, "kernels", "distances", "features", "samples", "splits")
UNFINISHED_METADATA = re.compile(r"zarr\.[0-9a-f]{32}\.partial")


def is_vacant(location: str) -> bool:
    """Tell whether the place holds nothing, or only what a build leaves if it is killed at its first write."""
    disk, root = file_system(location)
    if disk.isfile(root):
        return False
    names = {name for name in _names(location, "") if name != LOCK and not UNFINISHED_METADATA.fullmatch(name)}
    root_node = read_metadata(location, "")
    return not names or (names == {"zarr.json"} and _is_group(root_node) and not root_node.get("attributes"))


def make_room(location: str, old: Manifest | None, new: Manifest) -> None:
    """Refuse to write where a user's array lies, and remove an unfinished view that was dense and is now sparse."""
    sparse = {entry.ref.path for entry in new.views.values() if entry.sparse}
    for path in sorted(_paths(new) - _paths(old)):
        for array in _arrays(location, path):
            if not _is_written_here(location, array) and not _predates_paths(location, array):
                raise InputError(
                    f"{location}/{array} was not written by dakm, so it is left alone. Move it out of the store, or "
                    "choose another name with NAME=FILE."
                )
        if (node := read_metadata(location, path)) and _is_group(node) != (path in sparse):
            _remove(location, path)


def remove_unlisted(location: str, old: Manifest | None, new: Manifest | None) -> None:
    """Delete the arrays of the old manifest and of unfinished builds, unless the new manifest lists them."""
    listed, known = _paths(new), _paths(old)
    for folder in FOLDERS:
        for path in (f"{folder}/{name}" for name in _names(location, folder)):
            if path in listed or (not is_url(location) and Path(location, path).is_symlink()):
                continue
            arrays = _arrays(location, path)
            if (
                path in known
                or re.fullmatch(f"{PROGRESS}/[0-9a-f]{{16}}", path)
                or (arrays and all(_is_written_here(location, array) for array in arrays))
            ):
                _remove(location, path)
    if not is_url(location):  # A writer that was killed leaves its temporary file.
        leftovers = Path(location).rglob(f"*.{'[0-9a-f]' * 32}.partial")
        names = (file.relative_to(location) for file in leftovers if re.fullmatch(r"zarr|\d+", file.name.split(".")[0]))
        delete_files(location, list(map(str, names)))
    _remove_if_empty(location, PROGRESS)


def remove_store(location: str) -> None:
    """Delete what a failed first build wrote. If a user's files remain, so does the mark that lets it be run again."""
    remove_unlisted(location, None, None)
    for folder in (*FOLDERS, ""):
        _remove_if_empty(location, folder)


def _remove(location: str, path: str) -> None:
    for array in (*(f"{path}/{part}" for part in SPARSE_PARTS), path):
        delete_files(location, array_files(location, array))


def _remove_if_empty(location: str, group: str) -> None:
    disk, root = file_system(location)
    metadata = f"{group}/zarr.json".lstrip("/")
    if {file.removeprefix(f"{root}/") for file in disk.find(f"{root}/{group}")} - {LOCK} == {metadata}:
        delete_files(location, [metadata])
        if group and not is_url(location):  # A kill can leave empty folders in it.
            shutil.rmtree(Path(location, group), ignore_errors=True)


def _paths(manifest: Manifest | None) -> set[str]:
    return {ref.path for ref in manifest.refs} if manifest else set()


def _arrays(location: str, path: str) -> list[str]:
    """List the array at a path, or else what the group there holds, as that of a sparse view holds three."""
    node = read_metadata(location, path)
    if _is_group(node) and not node.get("attributes"):
        return [f"{path}/{name}" for name in _names(location, path) if read_metadata(location, f"{path}/{name}")]
    return [path] if node or {".zarray", ".zgroup"} & set(_names(location, path)) else []


def _is_written_here(location: str, array: str) -> bool:
    return read_metadata(location, array).get("attributes", {}).get("dakm_path") == array


def _predates_paths(location: str, array: str) -> bool:
    """Recognise an array from before version 0.3 by its digest, as far as that can tell."""
    return set(read_metadata(location, array).get("attributes", {})) == {"digest"}


def _is_group(node: dict[str, Any]) -> bool:
    return node.get("node_type") == "group"


def _names(location: str, folder: str) -> list[str]:
    disk, root = file_system(location)
    place = f"{root}/{folder}".rstrip("/")
    found = disk.ls(place, detail=False) if disk.isdir(place) else []
    # A folder that was made in an object store's console lists itself.
    return [path.rstrip("/").rpartition("/")[2] for path in found if path.rstrip("/") != place]
