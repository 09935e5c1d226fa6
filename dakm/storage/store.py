"""Reading a store."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.digest import digest
from dakm.encoding import Encoding
from dakm.errors import DamagedError, InputError
from dakm.kernels.automatic import prepared_distances
from dakm.kernels.feature_source import FeatureSource
from dakm.kernels.lazy import KernelArray
from dakm.kernels.sources import TILE, TiledSource
from dakm.kernels.tables import Table
from dakm.readers import Labels
from dakm.readers.dataset import TEST, TRAIN, VALIDATION
from dakm.storage.chunks import Reader, damage, locate
from dakm.storage.manifest import Manifest, Ref, read_manifest, read_mark
from dakm.storage.tile_files import TileFiles
from dakm.storage.views import StoredView

PREVIEW_ROWS = 2000


@dataclass(frozen=True)
class Split:
    """Sample numbers. Training and validation samples all have labels."""

    name: str | None
    train: Indices
    validation: Indices
    test: Indices

    @classmethod
    def of(cls, name: str | None, parts: Indices | None, labelled: Any) -> "Split":
        """Without `parts`, every labelled sample is for training and the others are to be predicted."""
        parts = np.where(labelled, TRAIN, TEST) if parts is None else parts
        train, validation = (np.flatnonzero((parts == part) & labelled) for part in (TRAIN, VALIDATION))
        return cls(name, train, validation, np.flatnonzero(parts == TEST))

    @property
    def fitted(self) -> Indices:
        """What the final model is fitted on."""
        return np.union1d(self.train, self.validation)


def read_vector(location: str, ref: Ref) -> Any:
    values = Reader(location, ref.path)[:]
    values = np.array(values.tolist()) if values.dtype.kind in "TO" else values
    if digest(values) != ref.digest:
        raise damage(location, f"{ref.path} was changed after the build")
    return values


class StoreSource(TiledSource):
    stored = True

    def __init__(self, location: str, manifest: Manifest) -> None:
        self.location, self.manifest = location, manifest
        self.names, self.shape = tuple(manifest.digests), manifest.shape
        self.automatic = {name for name, entry in manifest.views.items() if entry.automatic}
        self._previews: dict[str, FeatureSource] = {}
        self._tiles: dict[str, TileFiles] = {}

    @property
    def identity(self) -> Any:
        return digest(self.manifest.digests)

    @property
    def ids(self) -> Any:  # type: ignore[override]
        samples = self.manifest.samples
        return read_vector(self.location, samples["ids"]) if "ids" in samples else None

    def table(self, view: str) -> Table:
        entry = self.manifest.views[view]
        return Table(
            StoredView(self.location, entry, self.shape[0]),
            f"View '{view}' of {self.location}",
            entry.column_names,
            dict(entry.categories),
        )

    def tile(self, name: str, down: int, across: int) -> Floats:
        if name in self.automatic:
            rows, columns = (
                np.arange(at * TILE, min((at + 1) * TILE, size))
                for at, size in zip((down, across), self.shape, strict=True)
            )
            return self._preview(name).read(name, rows, columns)
        if name not in self._tiles:
            ref = self.manifest.matrices[name].ref
            array = Reader(self.location, ref.path).array
            if array.shape != self.shape or array.attrs.get("digest") != ref.digest:
                raise DamagedError(
                    f"The store {self.location} has changed since it was opened: {ref.path} is another array."
                )
            self._tiles[name] = TileFiles(self.location, ref.path, self.shape)
        return self._tiles[name].read(down, across)

    def _preview(self, view: str) -> FeatureSource:
        """What a view without a matrix shows to those who read it: the distances that "auto" would try first."""
        if view not in self._previews:
            table, rows = self.table(view), np.arange(0, self.shape[1], -(-self.shape[1] // PREVIEW_ROWS))
            views = {view: Encoding.fit(table, rows).apply(table)}
            tried = prepared_distances(view, views[view][rows], self.manifest.views[view].standardize)
            self._previews[view] = FeatureSource({view: next(iter(tried.values()))}, views, views)
        return self._previews[view]

    def known_mean(self, name: str, rows: Indices) -> float | None:
        return None if name in self.automatic else self.manifest.matrices[name].means.get(digest(rows.astype(np.int64)))

    def absent(self, name: str) -> Indices:
        return np.array(() if name in self.automatic else self.manifest.matrices[name].absent, int)

    def check_training_rows(self, rows: Indices) -> None:
        for ref, split in {
            entry.standardized_on: entry.standardized_split for entry in self.manifest.matrices.values()
        }.items():
            if ref is not None and not np.isin(read_vector(self.location, ref), rows).all():
                raise InputError(
                    f"The store {self.location} was standardised on "
                    f"{f'the training rows of the split {split!r}' if split else 'all labelled samples'}, and other "
                    "training rows would let test samples into the kernels. Build a store for this split, with "
                    "--standardize --split NAME, or one without --kernel, which serves every split."
                )

    def probe(self) -> None:
        if read_mark(self.location) is None:
            raise InputError(
                f"cannot see the store {self.location}. Put the store on a file system or at a URL that every worker "
                "reaches by the same name."
            )


class Store:
    """A store's kernels, labels and splits. Nothing is read before it is asked for."""

    def __init__(self, store: str | os.PathLike[str]) -> None:
        self.location = locate(store)
        self.manifest = read_manifest(self.location)

    @property
    def n_samples(self) -> int:
        return self.manifest.shape[0]

    @property
    def fingerprint(self) -> str:
        return self.manifest.fingerprint

    def kernels(self) -> KernelArray:
        return KernelArray(StoreSource(self.location, self.manifest), self.manifest.kernels)

    def table(self, view: str) -> Table:
        return StoreSource(self.location, self.manifest).table(view)

    def vector(self, name: str) -> Any:
        """`ids` or `sample_groups`, or None if the store has none."""
        return read_vector(self.location, self.manifest.samples[name]) if name in self.manifest.samples else None

    @cached_property
    def labels(self) -> Labels:
        manifest = self.manifest
        return Labels(self.vector("labels"), manifest.label_names, self.vector("labelled"), manifest.continuous)

    def split(self, name: str | None) -> Split:
        """The named split; without a name the only one, or all labelled samples if there is none."""
        splits = self.manifest.splits
        if name is None and len(splits) > 1:
            raise InputError(f"The store {self.location} has the splits {', '.join(splits)}. Choose one with --split.")
        name = next(iter(splits), None) if name is None else name
        if name is not None and name not in splits:
            raise InputError(
                f"The store {self.location} has no split '{name}'. Its splits: {', '.join(splits) or 'none'}."
            )
        return Split.of(name, None if name is None else read_vector(self.location, splits[name]), self.labels.known)
