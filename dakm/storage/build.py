"""Building a store: check everything, write beside what is there, and switch over with one write of the manifest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from dakm.arrays import Indices
from dakm.digest import digest
from dakm.errors import DamagedError, InputError
from dakm.kernels.kinds import Kernel, KernelChoice
from dakm.kernels.matrices import Computed
from dakm.limits import check_limit
from dakm.runtime import Runtime
from dakm.runtime.scratch import require_disk, writing
from dakm.storage.chunks import file_system, is_url, locate, reaching
from dakm.storage.codec import encode
from dakm.storage.formats import Dataset, Matrix
from dakm.storage.inspection import Files, inspect_labels, inspect_matrices, inspect_view, read_features
from dakm.storage.manifest import Manifest, MatrixEntry, Ref, ViewEntry, read_manifest, read_mark, write_manifest
from dakm.storage.store import Split, Store, StoredMatrices
from dakm.storage.tiles import PROGRESS, write_matrices
from dakm.storage.views import StoredView, gather_rows, write_vector, write_view

FOLDERS = ("kernels", "distances", "features", "samples", "splits", PROGRESS)


@dataclass(frozen=True)
class BuildOptions:
    kernel: Any = "rbf"  # the estimators' `kernel`, `kernel_params` and `standardize`, for the features
    kernel_params: Any = None
    standardize: bool = False
    split: str | None = None  # whose training rows to standardise on
    add: bool = False
    overwrite: bool = False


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
    draft = _Draft(location, dataset, options, old)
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


class _Draft:
    """What is to be written, and where."""

    def __init__(self, location: str, dataset: Dataset, options: BuildOptions, old: Manifest | None) -> None:
        self.location, self.options = location, options
        self.taken = {ref.path.lower(): ref.digest for ref in (old.refs if old else [])}
        self.vectors: dict[str, Any] = {}
        self.matrices: dict[str, MatrixEntry] = {}
        self.views: dict[str, tuple[ViewEntry, Matrix]] = {}
        self.kernels: list[Kernel] = []
        self.files: Files | None = None
        widths = [matrix.shape[1] for matrix in dataset.matrices if matrix.role != "features"]
        shape = dataset.n_samples, min(widths, default=old.shape[1] if old and options.add else dataset.n_samples)
        if old and options.add:
            self.base, self.splits = self._extend(old, dataset, shape)
        else:
            self.base, self.splits = self._begin(dataset, shape)
        self.row_sets = [split.fitted.astype(np.int64) for split in self.splits.values() if len(split.fitted)]
        if not self.row_sets:
            raise InputError("No split has a labelled training sample.")

    def _begin(self, dataset: Dataset, shape: tuple[int, int]) -> tuple[Manifest, dict[str | None, Split]]:
        labels = dataset.labels
        if labels is None:
            raise InputError("A store needs labels: pass --labels FILE.")
        inspect_labels(labels)
        samples = {
            "labels": labels.values,
            "labelled": labels.known,
            "ids": dataset.ids,
            "sample_groups": dataset.sample_groups,
        }
        manifest = Manifest(
            shape,
            samples={
                name: self._vector("samples", name, values) for name, values in samples.items() if values is not None
            },
            label_names=labels.names,
            splits={name: self._vector("splits", name, parts) for name, parts in dataset.splits.items()},
        )
        named: dict[Any, Any] = {**dataset.splits} if dataset.splits else {None: None}
        return manifest, {name: Split.of(name, parts, labels.known) for name, parts in named.items()}

    def _extend(
        self, old: Manifest, dataset: Dataset, shape: tuple[int, int]
    ) -> tuple[Manifest, dict[str | None, Split]]:
        if shape != old.shape:
            raise InputError(f"The new matrices have shape {shape}, but those in the store have {old.shape}.")
        store = Store(self.location)
        return old, {name: store.split(name) for name in [*old.splits] or [None]}  # type: ignore[list-item]

    def _ref(self, folder: str, name: str, content: str) -> Ref:
        """A path that reads like the name, and is not that of anything else in the old store or the new."""
        path = f"{folder}/{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:100].lstrip('_') or 'unnamed'}"
        if self.taken.setdefault(path.lower(), content) != content:
            path = f"{path}-{content}"
        return Ref(path, content)

    def _vector(self, folder: str, name: str, values: Any) -> Ref:
        values = np.array(values.tolist()) if values.dtype.kind in "UTO" else values
        ref = self._ref(folder, name, digest(values))
        self.vectors[ref.path] = values
        return ref

    def _matrix(self, name: str, content: str, distance: bool, **more: Any) -> None:
        if name in self.matrices:
            raise InputError(f"Two kernels are called '{name}'. Name them with NAME=FILE.")
        if name in self.base.matrices and not self.options.overwrite:
            raise InputError(f"The store already has '{name}'. Name the new one with NAME=FILE, or pass --overwrite.")
        ref = self._ref("distances" if distance else "kernels", name, digest(content, name))
        self.matrices[name] = MatrixEntry(ref, distance, **more)

    def add_files(self, matrices: Sequence[Matrix], runtime: Runtime) -> None:
        if matrices:
            self.files = Files(matrices)
            self.kernels += self.files.kernels().kernels
            for name, content in inspect_matrices(self.files, runtime).items():
                self._matrix(name, content, self.files.files[name].role == "distance")

    def add_views(self, views: Sequence[Matrix]) -> None:
        if not views:
            return
        options = self.options
        choice = KernelChoice.of(
            [view.name for view in views], options.kernel, options.kernel_params, options.standardize
        )
        split = self._reference_split()
        rows: Indices = split.fitted.astype(np.int64)
        origin: dict[str, Any] = {}
        if options.standardize:
            origin = {
                "standardized_on": self._vector("samples", "standardized_on", rows),
                "standardized_split": split.name,
            }
        for view in views:
            if view.name in self.base.views and not options.overwrite:
                raise InputError(f"The store already has the view '{view.name}'. Name the new one with NAME=FILE.")
            training = gather_rows(partial(read_features, view), view.shape[0], rows)
            with np.errstate(invalid="ignore", over="ignore"):  # Bad values are named on the next line.
                measures, kernels = choice.fit(view.name, training)
            content = inspect_view(view, list(measures.values()))
            entry = ViewEntry(
                self._ref("features", view.name, content), view.shape[1], sp.issparse(training), view.column_names
            )
            self.views[view.name] = entry, view
            self.kernels += kernels
            for name, measure in measures.items():
                distance = any(kernel.matrix == name and kernel.from_distance for kernel in kernels)
                used = origin if measure.scale is not None else {}
                self._matrix(name, digest(content, encode(measure), self.base.shape), distance, measure=measure, **used)

    def _reference_split(self) -> Split:
        name = self.options.split
        if name is not None and name not in self.splits:
            raise InputError(
                f"There is no split '{name}'. The splits: {', '.join(filter(None, self.splits)) or 'none'}."
            )
        if name is None and self.options.standardize and len(self.splits) > 1:
            raise InputError(
                f"--standardize uses one split's training rows, and there are {', '.join(filter(None, self.splits))}. "
                "Choose one with --split."
            )
        return self.splits[name] if name else next(split for split in self.splits.values() if len(split.fitted))

    def manifest(self) -> Manifest:
        base = self.base
        # A view that is replaced takes its matrices with it.
        kept = {
            name: entry
            for name, entry in base.matrices.items()
            if name not in self.matrices and not (entry.measure and entry.measure.view in self.views)
        }
        return replace(
            base,
            kernels=(*(kernel for kernel in base.kernels if kernel.matrix in kept), *self.kernels),
            matrices=kept | self.matrices,
            views=base.views | {name: entry for name, (entry, _) in self.views.items()},
        )

    def write(self, runtime: Runtime) -> Manifest:
        location, samples = self.location, self.base.shape[0]
        means: dict[str, dict[str, float]] = {}
        runtime.everywhere(StoredMatrices(location, self.base).probe)
        for path, values in self.vectors.items():
            write_vector(location, path, values)
        for entry, view in self.views.values():
            write_view(location, entry, samples, partial(read_features, view))
        refs = {name: entry.ref for name, entry in self.matrices.items()}
        if self.files:
            with runtime.local() as local:  # The user's files are this process's to read.
                means |= write_matrices(
                    location, self.files, {name: refs[name] for name in self.files.names}, self.row_sets, local
                )
        if self.views:
            views = {name: StoredView(location, entry, samples) for name, (entry, _) in self.views.items()}
            source = Computed(
                {name: entry.measure for name, entry in self.matrices.items() if entry.measure}, views, views
            )
            source.shape = self.base.shape
            runtime.require_memory(source.task_memory(), "A tile of features")
            means |= write_matrices(
                location, source, {name: refs[name] for name in source.names}, self.row_sets, runtime
            )
        self.matrices = {name: replace(entry, means=means[name]) for name, entry in self.matrices.items()}
        return self.manifest()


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
