"""What a build is to write, and where: checked in full before the first byte."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dakm.arrays import Indices, Mask
from dakm.digest import digest
from dakm.encoding import Encoding
from dakm.errors import InputError
from dakm.kernels.automatic import AUTO
from dakm.kernels.choice import KernelChoice
from dakm.kernels.feature_source import FeatureSource
from dakm.kernels.gaps import absent_samples, filled
from dakm.kernels.lazy import Kernel
from dakm.kernels.sources import KernelSource
from dakm.readers import Dataset, Matrix
from dakm.runtime import Runtime
from dakm.storage.inspection import (
    FileSource,
    file_table,
    inspect_groups,
    inspect_labels,
    inspect_matrices,
    inspect_view,
    read_features,
)
from dakm.storage.manifest import Manifest, MatrixEntry, Ref, ViewEntry
from dakm.storage.records import to_json
from dakm.storage.store import Split, Store, StoreSource
from dakm.storage.tiles import write_matrices
from dakm.storage.views import write_vector, write_view


@dataclass(frozen=True)
class BuildOptions:
    kernel: Any = AUTO  # the estimators' `kernel`, `kernel_params` and `standardize`, for the features
    kernel_params: Any = None
    standardize: bool = False
    split: str | None = None  # whose training rows to standardise on
    add: bool = False
    overwrite: bool = False


class Draft:
    """What is to be written, and where."""

    def __init__(self, location: str, dataset: Dataset, options: BuildOptions, old: Manifest | None) -> None:
        self.location, self.options = location, options
        self.taken = {ref.path.lower(): ref.digest for ref in (old.refs if old else [])}
        self.vectors: dict[str, Any] = {}
        self.matrices: dict[str, MatrixEntry] = {}
        self.views: dict[str, tuple[ViewEntry, Matrix]] = {}
        self.kernels: list[Kernel] = []
        self.files: KernelSource | None = None
        self.absent: dict[str, Mask] = {}  # by view or ready matrix, the samples that lack it
        # New features can be cut to the columns of the store that they join; ready matrices must have them.
        only_views = all(matrix.role == "features" for matrix in dataset.matrices)
        columns = old.shape[1] if old and options.add and only_views else dataset.n_train or dataset.n_samples
        shape = dataset.n_samples, columns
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
            raise InputError("A store needs labels: pass --labels FILE, or --targets FILE for regression.")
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
            continuous=labels.continuous,
            splits={name: self._vector("splits", name, parts) for name, parts in dataset.splits.items()},
        )
        named: dict[Any, Any] = {**dataset.splits} if dataset.splits else {None: None}
        splits = {name: Split.of(name, parts, labels.known) for name, parts in named.items()}
        if dataset.splits and dataset.sample_groups is not None:
            for split in splits.values():
                inspect_groups(split, dataset.sample_groups, dataset.ids)
        return manifest, splits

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
        if name in self.matrices or any(name == view and one.automatic for view, one in self.manifest().views.items()):
            raise InputError(f"Two kernels are called '{name}'. Name them with NAME=FILE.")
        if name in self.base.matrices and not self.options.overwrite:
            raise InputError(f"The store already has '{name}'. Name the new one with NAME=FILE, or pass --overwrite.")
        ref = self._ref("distances" if distance else "kernels", name, digest(content, name))
        self.matrices[name] = MatrixEntry(ref, distance, **more)

    def add_files(self, matrices: Sequence[Matrix], runtime: Runtime) -> None:
        if matrices:
            files = FileSource(matrices)
            kernels = filled(files.kernels(), self._reference_split(False).fitted)
            self.files = kernels.source
            self.kernels += kernels.kernels
            self.absent |= absent_samples(kernels)
            for name, content in inspect_matrices(kernels, runtime).items():
                absent = tuple(self.files.absent(name).tolist())
                self._matrix(name, content, files.files[name].role == "distance", absent=absent)

    def add_views(self, views: Sequence[Matrix]) -> None:
        if not views:
            return
        options = self.options
        choice = KernelChoice.of(
            [view.name for view in views], options.kernel, options.kernel_params, options.standardize or None
        )
        standardize = options.standardize and len(choice.automatic) < len(views)  # Others are standardised in training.
        split = self._reference_split(standardize)
        rows: Indices = split.fitted.astype(np.int64)
        origin: dict[str, Any] = {}
        if standardize:
            origin = {
                "standardized_on": self._vector("samples", "standardized_on", rows),
                "standardized_split": split.name,
            }
        for view in views:
            if view.name in self.base.views and not options.overwrite:
                raise InputError(f"The store already has the view '{view.name}'. Name the new one with NAME=FILE.")
            table, automatic = file_table(view), view.name in choice.automatic
            encoding, functions, kernels = Encoding.fit(table, rows), {}, [Kernel(view.name, view.name, 1.0)]  # type: ignore[var-annotated]
            if not automatic:
                with np.errstate(invalid="ignore", over="ignore"):  # Bad values are named below.
                    functions, kernels = choice.fit(view.name, encoding.apply(table)[rows])
            elif view.name in self.matrices or (view.name in self.base.matrices and view.name not in self.base.views):
                raise InputError(f"A kernel and a view are both called '{view.name}'. Name them with NAME=FILE.")
            content, self.absent[view.name] = inspect_view(view, encoding, list(functions.values()))
            entry = ViewEntry(
                self._ref("features", view.name, content),
                view.shape[1],
                table.features.sparse,
                view.column_names,
                tuple(view.categories.items()),
                automatic,
                choice.automatic.get(view.name),
                None if automatic else encoding,
                int(self.absent[view.name].sum()),
            )
            self.views[view.name] = entry, view
            self.kernels += kernels
            for name, function in functions.items():
                distance = any(kernel.matrix == name and kernel.from_distance for kernel in kernels)
                used = origin if function.preparation.scale is not None else {}
                self._matrix(
                    name,
                    digest(content, to_json((function, encoding)), self.base.shape),
                    distance,
                    function=function,
                    **used,
                )

    def _reference_split(self, standardize: bool) -> Split:
        name = self.options.split
        if name is not None and name not in self.splits:
            raise InputError(
                f"There is no split '{name}'. The splits: {', '.join(filter(None, self.splits)) or 'none'}."
            )
        if name is None and standardize and len(self.splits) > 1:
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
            if name not in self.matrices and not (entry.function and entry.function.view in self.views)
        }
        automatic = {name: entry for name, entry in base.views.items() if entry.automatic and name not in self.views}
        return replace(
            base,
            kernels=(*(kernel for kernel in base.kernels if kernel.matrix in kept | automatic), *self.kernels),
            matrices=kept | self.matrices,
            views=base.views | {name: entry for name, (entry, _) in self.views.items()},
        )

    def write(self, runtime: Runtime) -> Manifest:
        location, samples = self.location, self.base.shape[0]
        means: dict[str, dict[str, float]] = {}
        runtime.everywhere(StoreSource(location, self.base).probe)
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
        stored = StoreSource(location, self.manifest())
        if views := {
            name: entry.encoding.apply(stored.table(name)) for name, (entry, _) in self.views.items() if entry.encoding
        }:
            source = FeatureSource(
                {name: entry.function for name, entry in self.matrices.items() if entry.function}, views, views
            )
            source.shape = self.base.shape
            runtime.require_memory(source.task_memory(), "A tile of features")
            means |= write_matrices(
                location, source, {name: refs[name] for name in source.names}, self.row_sets, runtime
            )
        self.matrices = {name: replace(entry, means=means[name]) for name, entry in self.matrices.items()}
        return self.manifest()
