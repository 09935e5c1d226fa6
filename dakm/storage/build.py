"""Building a store: check everything, write beside what is there, and switch over with one write of the manifest."""

from collections.abc import Sequence
from pathlib import Path

from dakm.errors import DamagedError, InputError
from dakm.limits import check_limit
from dakm.readers import Dataset
from dakm.runtime import Runtime
from dakm.runtime.scratch import require_disk, writing
from dakm.storage.chunks import file_system, is_url, locate, reaching
from dakm.storage.draft import BuildOptions, Draft
from dakm.storage.manifest import Manifest, Ref, read_manifest, read_mark, write_manifest
from dakm.storage.store import Store
from dakm.storage.tiles import PROGRESS

__all__ = ["BuildOptions", "build_store", "check_destination"]

FOLDERS = ("kernels", "distances", "features", "samples", "splits", PROGRESS)


def check_destination(store: str, options: BuildOptions) -> Manifest | None:
    """The manifest of the store that is already there, if `options` allow one to be."""
    location = locate(store)
    if options.add:
        return read_manifest(location)
    mark = read_mark(location)
    if mark is None:
        with reaching(location):
            disk, root = file_system(location)
            # A first write that was killed leaves zarr's temporary file.
            if disk.isfile(root) or (
                disk.exists(root) and any(not name.endswith(".partial") for name in disk.ls(root, detail=False))
            ):
                raise InputError(f"{store} exists and is not a dakm store, so it is left alone. Choose another path.")
    if mark is None or "manifest" not in mark:
        return None
    if not options.overwrite:
        raise InputError(f"The store {store} exists. Pass --add to add kernels to it, or --overwrite to replace it.")
    try:
        return read_manifest(location)
    except DamagedError:
        return None


def build_store(store: str, dataset: Dataset, options: BuildOptions, runtime: Runtime) -> Store:
    location, old = locate(store), check_destination(store, options)
    draft = Draft(location, dataset, options, old)
    with runtime.local() as local:
        draft.add_files([matrix for matrix in dataset.matrices if matrix.role != "features"], local)
    draft.add_views([matrix for matrix in dataset.matrices if matrix.role == "features"])
    manifest = draft.manifest()
    check_limit("kernels", len(manifest.kernels), "The store")
    if not is_url(location):
        _require_space(Path(location), manifest, [entry.ref for entry in draft.matrices.values()])
    with reaching(location), writing(location):
        if old is None:
            write_manifest(location, None)
        try:
            write_manifest(location, manifest := draft.write(runtime))
        except InputError:
            _remove_unlisted(location, old)
            raise
        _remove_unlisted(location, manifest)
    return Store(location)


def _require_space(folder: Path, manifest: Manifest, refs: Sequence[Ref]) -> None:
    """What a killed build has written already counts as there."""
    written = sum(chunk.stat().st_size for ref in refs for chunk in (folder / ref.path).glob("c/*/*"))
    existing = next(parent for parent in (folder, *folder.parents) if parent.exists())
    size = 4 * manifest.shape[0] * manifest.shape[1] * len(refs)
    require_disk(existing, size - written, "Free some space, or put the store elsewhere.")


def _remove_unlisted(location: str, manifest: Manifest | None) -> None:
    """Delete dakm's arrays that the manifest does not list; without one, the store."""
    disk, root = file_system(location)
    if manifest is None:
        disk.rm(root, recursive=True)
        return
    listed = {ref.path for ref in manifest.refs}
    for folder in FOLDERS:
        found = disk.ls(f"{root}/{folder}", detail=False) if disk.exists(f"{root}/{folder}") else []
        for path in found:
            name = f"{folder}/{path.rstrip('/').rpartition('/')[2]}"
            if name not in listed and name != f"{folder}/zarr.json":
                disk.rm(path, recursive=True)
    if not is_url(location):  # A writer that was killed leaves zarr's temporary file.
        for leftover in Path(location).rglob(f"*.{'[0-9a-f]' * 32}.partial"):
            leftover.unlink(missing_ok=True)
    if disk.exists(f"{root}/{PROGRESS}"):
        disk.rm(f"{root}/{PROGRESS}", recursive=True)
