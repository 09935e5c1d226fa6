"""What a store holds. It is written last, in the root's attributes, so a store is whole or says that it is not."""

import json
from dataclasses import dataclass, field
from typing import Any

import zarr

from dakm.digest import digest
from dakm.encoding import Encoding
from dakm.errors import DamagedError, InputError
from dakm.kernels.functions import KernelFunction
from dakm.kernels.lazy import Kernel
from dakm.limits import check_limit
from dakm.storage.chunks import REBUILD, backend, reaching
from dakm.storage.format_1 import migrated
from dakm.storage.records import check_version, from_json, to_json

FORMAT = 2


@dataclass(frozen=True)
class Ref:
    path: str
    digest: str


@dataclass(frozen=True)
class MatrixEntry:
    ref: Ref
    distance: bool
    means: dict[str, float] = field(default_factory=dict)  # by the digest of the rows that they are over
    function: KernelFunction | None = None
    standardized_on: Ref | None = None  # the rows whose mean and deviation went into the features
    standardized_split: str | None = None
    absent: tuple[int, ...] = ()  # the samples that lack it, whose entries were filled in


@dataclass(frozen=True)
class ViewEntry:
    ref: Ref
    width: int
    sparse: bool
    column_names: tuple[str, ...] | None = None
    categories: tuple[tuple[int, tuple[str, ...]], ...] = ()  # for each column of codes, its position and their words
    automatic: bool = False  # it has no matrix, since its kernels are made in training
    standardize: bool | None = None  # for those
    encoding: Encoding | None = None  # under which its matrices were made
    missing: int = 0  # samples that lack it


@dataclass(frozen=True)
class Manifest:
    shape: tuple[int, int]  # all samples × those that can be trained on
    kernels: tuple[Kernel, ...] = ()
    matrices: dict[str, MatrixEntry] = field(default_factory=dict)
    views: dict[str, ViewEntry] = field(default_factory=dict)
    samples: dict[str, Ref] = field(default_factory=dict)  # labels, labelled, ids, sample_groups
    label_names: tuple[str, ...] | None = None
    splits: dict[str, Ref] = field(default_factory=dict)
    continuous: bool = False  # whether the labels are targets for regression

    @property
    def refs(self) -> list[Ref]:
        """Every array. That of a sparse view is a group of three."""
        return [
            *(entry.ref for entry in self.matrices.values()),
            *(entry.ref for entry in self.views.values()),
            *(entry.standardized_on for entry in self.matrices.values() if entry.standardized_on),
            *self.samples.values(),
            *self.splits.values(),
        ]

    @property
    def digests(self) -> dict[str, str]:
        """Of what a model can be trained on, by name."""
        views = {name: entry.ref.digest for name, entry in self.views.items() if entry.automatic}
        return views | {name: entry.ref.digest for name, entry in self.matrices.items()}

    @property
    def missing(self) -> dict[str, int]:
        """How many samples lack each view or ready matrix, of those that any do."""
        counts = {name: len(entry.absent) for name, entry in self.matrices.items()}
        counts |= {name: entry.missing for name, entry in self.views.items()}
        return {name: count for name, count in counts.items() if count}

    @property
    def fingerprint(self) -> str:
        """Changes with any kernel, label or split, and with nothing else."""
        kernels = [(kernel.name, kernel.matrix, kernel.width, kernel.rate) for kernel in self.kernels]
        kernels += [(name, "standardised", None, None) for name, entry in self.views.items() if entry.standardize]
        kernels += [("", "targets", None, None)] * self.continuous
        return digest(kernels, [ref.digest for ref in self.refs], self.label_names, list(self.splits))


def read_mark(location: str) -> dict[str, Any] | None:
    """The root's `dakm` attribute; None if there is no zarr group, or it is someone else's."""
    with reaching(location):
        try:
            root = zarr.open_group(backend(location, read_only=True), mode="r", zarr_format=3, use_consolidated=False)
        except (FileNotFoundError, NotADirectoryError, zarr.errors.BaseZarrError):
            return None
        except InputError:
            raise
        except (KeyError, TypeError, ValueError):
            raise DamagedError(
                f"The store {location} is damaged: its zarr.json is unreadable. Delete it and build it anew."
            ) from None
    mark = root.attrs.get("dakm")
    return mark if isinstance(mark, dict) else None


def read_manifest(location: str) -> Manifest:
    mark, what = read_mark(location), f"The store {location}"
    if mark is None:
        raise InputError(f"There is no dakm store at {location}. Make one with `dakm build`.")
    check_version(mark.get("format"), FORMAT, what)
    if "manifest" not in mark:
        raise DamagedError(f"{what} is incomplete: its build did not finish. Run the same `dakm build` to resume it.")
    if digest(mark["manifest"]) != mark.get("digest"):
        raise DamagedError(f"{what} is damaged: its zarr.json does not match its checksum. {REBUILD}")
    try:
        manifest = from_json((migrated if mark["format"] == 1 else json.dumps)(mark["manifest"]), Manifest)
    except (LookupError, TypeError, ValueError) as error:
        raise DamagedError(f"{what} is damaged: its manifest is malformed ({error}). {REBUILD}") from None
    check_limit("samples", max(manifest.shape), what)
    check_limit("kernels", len(manifest.kernels), what)
    return manifest


def write_manifest(location: str, manifest: Manifest | None) -> None:
    """One atomic write. Without a manifest it marks the place as a store that is being built."""
    mark: dict[str, Any] = {"format": FORMAT}
    if manifest is not None:
        mark.update(manifest=(encoded := json.loads(to_json(manifest))), digest=digest(encoded))
    root = zarr.open_group(backend(location, read_only=False), mode="a", zarr_format=3)
    # zarr writes an array and its parents at once, so a kill can leave a resumed array without them.
    for folder in {ref.path.partition("/")[0] for ref in manifest.refs} if manifest else ():
        root.require_group(folder)
    root.attrs.put({"dakm": mark})
