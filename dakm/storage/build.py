"""Building a store: check everything, write beside what is there, and switch over with one write of the manifest."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dakm.errors import DamagedError, InputError
from dakm.kernels.imputation import refuse_viewless
from dakm.limits import check_limit
from dakm.readers import Dataset
from dakm.runtime import Runtime
from dakm.runtime.scratch import require_disk, writing
from dakm.storage.build_lock import building
from dakm.storage.chunks import is_url, locate, reaching
from dakm.storage.draft import BuildOptions, Draft
from dakm.storage.manifest import Manifest, Ref, read_manifest, read_mark, write_manifest
from dakm.storage.outputs import refuse_inside_store
from dakm.storage.ownership import is_vacant, make_room, remove_store, remove_unlisted
from dakm.storage.store import Store

__all__ = ["BuildOptions", "build_store", "check_destination"]


def check_destination(store: str, options: BuildOptions) -> Manifest | None:
    """The manifest of the store that is already there, if `options` allow one to be."""
    location = locate(store)
    if options.add:
        return read_manifest(location)
    mark = read_mark(location)
    if mark is None:
        with reaching(location):
            if not is_vacant(location):
                raise InputError(f"{store} exists and is not a dakm store, so it is left alone. Choose another path.")
        if not is_url(location):
            refuse_inside_store(location)
    if mark is None or "manifest" not in mark:
        return None
    if not options.overwrite:
        raise InputError(f"The store {store} exists. Pass --add to add kernels to it, or --overwrite to replace it.")
    try:
        return read_manifest(location)
    except DamagedError:
        return None


def build_store(store: str, dataset: Dataset, options: BuildOptions, runtime: Runtime) -> Store:
    location = locate(store)
    check_destination(store, options)  # Someone else's folder does not even get a lock.
    with building(location) as confirm:
        old = check_destination(store, options)
        draft = _checked_draft(location, dataset, options, old, runtime)
        with reaching(location), writing(location):
            make_room(location, old, draft.manifest())
            confirm()
            if old is None:
                write_manifest(location, None)
            try:
                manifest = draft.write(runtime)
            except InputError:
                confirm()
                if old is None:
                    remove_store(location)
                else:
                    remove_unlisted(location, old, old)
                raise
            confirm()
            write_manifest(location, manifest)
            remove_unlisted(location, old, manifest)
        return Store(location)


def _checked_draft(
    location: str, dataset: Dataset, options: BuildOptions, old: Manifest | None, runtime: Runtime
) -> Draft:
    draft = Draft(location, dataset, options, old)
    # The files were put in the order of the store's ids before the store was locked.
    ids = Store(location).vector("ids") if options.add else None
    if ids is not None and dataset.ids is not None and list(map(str, ids)) != list(map(str, dataset.ids)):
        raise InputError(f"The samples of the store {location} have changed since this build began. Run it again.")
    with runtime.local() as local:
        draft.add_files([matrix for matrix in dataset.matrices if matrix.role != "features"], local)
    draft.add_views([matrix for matrix in dataset.matrices if matrix.role == "features"])
    if not options.add:
        refuse_viewless(draft.absent, np.arange(dataset.n_samples))
    manifest = draft.manifest()
    check_limit("kernels", len(manifest.kernels), "The store")
    if not is_url(location):
        _require_space(Path(location), manifest, [entry.ref for entry in draft.matrices.values()])
    return draft


def _require_space(folder: Path, manifest: Manifest, refs: Sequence[Ref]) -> None:
    """What a killed build has written already counts as there."""
    written = sum(chunk.stat().st_size for ref in refs for chunk in (folder / ref.path).glob("c/*/*"))
    size = 4 * manifest.shape[0] * manifest.shape[1] * len(refs)
    require_disk(folder, size - written, "Free some space, or put the store elsewhere.")
