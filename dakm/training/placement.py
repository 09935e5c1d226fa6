"""Putting the training kernels where tasks can read them, checked, with their distances' rates fixed."""

import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from dakm import cancel
from dakm.arrays import Floats
from dakm.errors import InputError
from dakm.kernels.checks import check_role
from dakm.kernels.kinds import Kernel
from dakm.kernels.lazy import Kernels
from dakm.kernels.matrices import TILE, Arrays, Computed, Matrices, Triangles, is_sparse, tile_samples
from dakm.kernels.survey import Survey, inspect, survey
from dakm.runtime import Runtime
from dakm.runtime.scratch import REMEDY, require_disk, writing


@dataclass(frozen=True)
class Placed:
    kernels: Kernels  # to train on
    surveys: dict[str, Survey]  # what is already known of those that are their matrices


def place(kernels: Kernels, runtime: Runtime, singly: bool = False) -> Placed:
    """`singly` says that the solver will want all rows of the kernels one by one, and not only sums of them."""
    surveys: dict[str, Survey] = {}
    if kernels.matrices.stored:
        runtime.everywhere(kernels.matrices.probe)
    else:
        if not kernels.matrices.checked:
            with runtime.local() as local:
                kernels, surveys = _checked(kernels, local, convert=singly and not runtime.remote)
        if runtime.remote or isinstance(kernels.matrices, Computed):
            kernels = _keep(kernels, runtime)
    means = {name: found.mean for name, found in surveys.items()}
    pending = [kernel for kernel in kernels.kernels if kernel.from_distance and kernel.rate is None]
    for name in {kernel.matrix for kernel in pending} - set(means):
        if (mean := kernels.matrices.known_mean(name, kernels.rows)) is not None:
            means[name] = mean
    unknown = [kernel for kernel in pending if kernel.matrix not in means]
    means |= {name: found.mean for name, found in _survey_matrices(kernels, unknown, runtime, check=False).items()}
    plain = {kernel.name: surveys[kernel.matrix] for kernel in kernels.kernels if surveys and not kernel.from_distance}
    return Placed(kernels.with_rates(means.__getitem__), plain)


def _checked(kernels: Kernels, runtime: Runtime, convert: bool) -> tuple[Kernels, dict[str, Survey]]:
    """Arrays that must be converted for the solver anyway are converted first, and not again in every pass."""
    m, every = len(kernels), list(kernels.kernels)
    ready = (kernel.from_distance or _is_float32(kernels.resident(at)) for at, kernel in enumerate(every))
    if convert and not any(ready) and runtime.reserve(4 * m * m * len(every)):
        copies = {kernel.matrix: np.empty((m, m), np.float32) for kernel in every}
        items = [(name, rows) for name in copies for rows in kernels.panels(kernels.rows)]
        runtime.map(partial(_copy_panel, kernels, copies), items, "convert", len(every) * m * m)
        converted = Kernels.over(Arrays(copies), every)
        with suppress(InputError):  # Found again below, with the user's own values and row numbers.
            return converted, _survey_matrices(converted, every, runtime, check=True)
    return kernels, _survey_matrices(kernels, every, runtime, check=True)


def _is_float32(matrix: Floats | None) -> bool:
    return matrix is not None and matrix.dtype == np.float32


def _copy_panel(kernels: Kernels, copies: dict[str, Floats], item: tuple[str, slice]) -> None:
    name, rows = item
    block = kernels.matrices.original(name, kernels.rows[rows], kernels.columns)
    with np.errstate(over="ignore"):
        copies[name][rows] = block.toarray() if is_sparse(block) else block


def _survey_matrices(kernels: Kernels, wanted: list[Kernel], runtime: Runtime, check: bool) -> dict[str, Survey]:
    raw = {kernel.matrix: Kernel(kernel.matrix, kernel.matrix, kernel.width) for kernel in wanted}
    look = inspect if check else survey
    found = dict(zip(raw, look(kernels.replace(kernels=tuple(raw.values())), runtime), strict=True))
    for name, seen in found.items():
        check_role(name, raw[name].from_distance, seen.diagonal, seen.mean)
    return found


class _Selection(Matrices):
    """The chosen samples of other matrices, numbered from 0."""

    def __init__(self, kernels: Kernels) -> None:
        self.source, self.samples = kernels.matrices, kernels.rows
        self.names = tuple(dict.fromkeys(kernel.matrix for kernel in kernels.kernels))
        self.shape = len(kernels), len(kernels)

    def original(self, name: str, rows: Floats, columns: Floats) -> Floats:
        return self.source.read(name, self.samples[rows], self.samples[columns])


def _keep(kernels: Kernels, runtime: Runtime) -> Kernels:
    """Compute the matrices once: into memory if they fit and tasks share it, else into a store in scratch."""
    chosen = _Selection(kernels)
    m = len(kernels)
    if isinstance(kernels.matrices, Computed):
        runtime.require_memory(kernels.matrices.task_memory(), "A tile of features")
    if runtime.reserve(2 * m * (m + TILE) * len(chosen.names)):
        matrices: Matrices = upper_tiles(chosen, runtime)
    else:
        with writing(runtime.scratch.location, REMEDY):
            matrices = _temporary_store(chosen, runtime)
    return Kernels.over(matrices, kernels.kernels)


def upper_tiles(matrices: Matrices, runtime: Runtime) -> Triangles:
    items = [(name, down) for name in matrices.names for down in range(len(tile_samples(matrices.shape[0])))]
    parts = runtime.map(partial(_upper_panel, matrices), items, "kernels")
    return Triangles(matrices.names, matrices.shape[0], {key: tile for part in parts for key, tile in part.items()})


def _upper_panel(matrices: Matrices, item: tuple[str, int]) -> dict[tuple[str, int, int], Floats]:
    name, down = item
    panels, tiles = tile_samples(matrices.shape[0]), {}
    for across in range(down, len(panels)):
        cancel.check()
        tiles[name, down, across] = matrices.read(name, panels[down], panels[across])
    return tiles


def _temporary_store(chosen: _Selection, runtime: Runtime) -> Matrices:
    from dakm.storage.manifest import Manifest, MatrixEntry, Ref, ViewEntry, write_manifest
    from dakm.storage.store import StoredMatrices
    from dakm.storage.tiles import write_matrices
    from dakm.storage.views import StoredView, write_view

    m, folder = chosen.shape[0], runtime.scratch.folder()
    require_disk(folder, 4 * m * m * len(chosen.names), REMEDY)
    location = str(folder / f"input-{uuid.uuid4().hex[:8]}.zarr")
    write_manifest(location, None)
    runtime.everywhere(_check_shared, Path(location))
    refs = {name: Ref(f"kernels/{at}", f"{location}:{at}") for at, name in enumerate(chosen.names)}
    source, everyone = chosen.source, [np.arange(m, dtype=np.int64)]
    if isinstance(source, Computed) and runtime.remote:
        views = {}
        for at, (name, features) in enumerate(source.left.items()):
            entry = ViewEntry(Ref(f"features/{at}", f"{location}:{at}"), features.shape[1], is_sparse(features))
            write_view(location, entry, m, lambda rows, features=features: features[chosen.samples[rows]])  # type: ignore[misc]
            views[name] = StoredView(location, entry, m)
        means = write_matrices(location, Computed(source.measures, views, views), refs, everyone, runtime)
    else:
        with runtime.local() as local:
            means = write_matrices(location, chosen, refs, everyone, local)
    entries = {name: MatrixEntry(ref, distance=False, means=means[name]) for name, ref in refs.items()}
    return StoredMatrices(location, Manifest((m, m), matrices=entries))


def _check_shared(location: Path) -> None:
    if not location.exists():
        raise InputError(
            f"cannot see {location.parent.parent}, where arrays in memory are put for the workers. Set Dask's "
            "temporary-directory to a folder that all hosts share, or train from a store."
        )
