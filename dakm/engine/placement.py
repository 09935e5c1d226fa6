"""Putting the training kernels where tasks can read them, checked, with their distances' rates fixed."""

import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from dask.tokenize import tokenize

from dakm import cancel
from dakm.arrays import Floats, is_sparse
from dakm.digest import digest
from dakm.engine.working_kernels import require_room
from dakm.errors import InputError
from dakm.kernels.checks import check_role
from dakm.kernels.lazy import Kernel, KernelArray
from dakm.kernels.mixed import MixedKernels
from dakm.kernels.sources import TILE, ArraySource, JoinedSource, KernelSource, UpperTiles, tile_samples
from dakm.kernels.survey import Survey, inspect, survey
from dakm.runtime import Runtime
from dakm.runtime.scratch import REMEDY, require_disk, writing


@dataclass(frozen=True)
class Placed:
    kernels: KernelArray  # to train on
    surveys: dict[str, Survey]  # what is already known of those that are their matrices

    def survey(self, runtime: Runtime) -> Survey:
        """Of the first kernel."""
        key, known = ("survey", self.kernels.identity), self.surveys.get(self.kernels.names[0])
        return known or runtime.once(key, partial(survey, self.kernels, runtime))[0]


def place_once(kernels: KernelArray, working_kernels: int, many_reads: bool, runtime: Runtime) -> Placed:
    """For training, and once for all of a sweep's runs. `many_reads` says that the solver will want every row."""
    kernels.source.check_training_rows(kernels.rows)
    if kernels.source.stored or kernels.source.computed or runtime.remote:
        runtime.once("room", partial(require_room, len(kernels), working_kernels, runtime))
    convert = many_reads and working_kernels >= len(kernels.kernels)
    # The entry also keeps the source alive, so that its identity is not given to another.
    return runtime.once(("placed", kernels.identity), lambda: (kernels, place(kernels, runtime, convert)))[1]


def place(kernels: KernelArray, runtime: Runtime, convert: bool = False) -> Placed:
    """`convert` says that the solver will read the kernels themselves, and not only their sums, so as float32."""
    surveys: dict[str, Survey] = {}
    if kernels.source.stored:
        runtime.everywhere(kernels.source.probe)
    else:
        if not kernels.source.checked:
            with runtime.local() as local:
                kernels, surveys = _checked(kernels, local, convert and not runtime.remote)
        if kernels.source.computed:
            runtime.require_memory(kernels.source.task_memory(), "A tile of features")
        if kernels.source.computed and not runtime.remote:
            kernels = _keep(kernels, runtime)
        # Features go to the workers. Matrices are larger than the working kernels that are made from them, and stay.
        runtime.share(kernels.source, send=kernels.source.computed)
    means = {name: found.mean for name, found in surveys.items()}
    pending = [kernel for kernel in kernels.kernels if kernel.from_distance and kernel.rate is None]
    for name in {kernel.matrix for kernel in pending} - set(means):
        if (mean := kernels.source.known_mean(name, kernels.rows)) is not None:
            means[name] = mean
    unknown = [kernel for kernel in pending if kernel.matrix not in means]
    means |= {name: found.mean for name, found in _survey_matrices(kernels, unknown, runtime, check=False).items()}
    plain = {kernel.name: surveys[kernel.matrix] for kernel in kernels.kernels if surveys and not kernel.from_distance}
    return Placed(kernels.with_rates(means.__getitem__), plain)


def _checked(kernels: KernelArray, runtime: Runtime, convert: bool) -> tuple[KernelArray, dict[str, Survey]]:
    """Arrays that must be converted for the solver anyway are converted first, and not again in every pass."""
    m, every = len(kernels), list(kernels.kernels)
    ready = (kernel.from_distance or _is_float32(kernels.resident(at)) for at, kernel in enumerate(every))
    if convert and not any(ready) and runtime.reserve(4 * m * m * len(every)):
        copies = {kernel.matrix: np.empty((m, m), np.float32) for kernel in every}
        items = [(name, rows) for name in copies for rows in kernels.panels(kernels.rows)]
        runtime.map(partial(_copy_panel, kernels, copies), items, "convert", len(every) * m * m)
        converted = KernelArray(ArraySource(copies), every)
        with suppress(InputError):  # Found again below, with the user's own values and row numbers.
            return converted, _survey_matrices(converted, every, runtime, check=True)
    return kernels, _survey_matrices(kernels, every, runtime, check=True)


def _is_float32(matrix: Floats | None) -> bool:
    return matrix is not None and matrix.dtype == np.float32


def _copy_panel(kernels: KernelArray, copies: dict[str, Floats], item: tuple[str, slice]) -> None:
    name, rows = item
    entries = kernels.source.original(name, kernels.rows[rows], kernels.columns)
    with np.errstate(over="ignore"):
        copies[name][rows] = entries.toarray() if is_sparse(entries) else entries


def _survey_matrices(kernels: KernelArray, wanted: list[Kernel], runtime: Runtime, check: bool) -> dict[str, Survey]:
    raw = {kernel.matrix: Kernel(kernel.matrix, kernel.matrix, kernel.width) for kernel in wanted}
    look = inspect if check else survey
    found = dict(zip(raw, look(kernels.replace(kernels=tuple(raw.values())), runtime), strict=True))
    for name, seen in found.items():
        check_role(name, raw[name].from_distance, seen.diagonal, seen.mean)
    return found


def _keep(kernels: KernelArray, runtime: Runtime) -> KernelArray:
    """Compute the matrices once: into memory if they fit, else into a store in scratch."""
    rows = kernels.rows
    chosen = JoinedSource({name: (kernels.source, name, rows, rows) for name in kernels.matrices})
    m = len(kernels)
    if runtime.reserve(2 * m * (m + TILE) * len(chosen.names)):
        matrices: KernelSource = upper_tiles(chosen, runtime)
    else:
        with writing(runtime.scratch.location, REMEDY):
            matrices = _temporary_store(chosen, runtime)
    runtime.shared["origin", matrices.identity] = matrices, chosen
    return KernelArray(matrices, kernels.kernels)


def lasting_name(mixed: MixedKernels, runtime: Runtime) -> str:
    """Name the kernels by their contents. Unlike their identity, this holds from one process to the next."""
    source = mixed.base.source
    origin = runtime.shared.get(("origin", source.identity), (source, source))[1]
    own = origin.identity if origin.stored else tokenize(origin)
    return digest(own, str(mixed.base.identity[1:]), mixed.identity[1:])


def upper_tiles(matrices: KernelSource, runtime: Runtime) -> UpperTiles:
    items = [(name, down) for name in matrices.names for down in range(len(tile_samples(matrices.shape[0])))]
    parts = runtime.map(partial(_upper_panel, matrices), items, "kernels")
    return UpperTiles(matrices.names, matrices.shape[0], {key: tile for part in parts for key, tile in part.items()})


def _upper_panel(matrices: KernelSource, item: tuple[str, int]) -> dict[tuple[str, int, int], Floats]:
    name, down = item
    panels, tiles = tile_samples(matrices.shape[0]), {}
    for across in range(down, len(panels)):
        cancel.check()
        tiles[name, down, across] = matrices.read(name, panels[down], panels[across])
    return tiles


def _temporary_store(chosen: KernelSource, runtime: Runtime) -> KernelSource:
    from dakm.storage.manifest import Manifest, MatrixEntry, Ref, write_manifest
    from dakm.storage.store import StoreSource
    from dakm.storage.tiles import write_matrices

    m, folder = chosen.shape[0], runtime.scratch.folder()
    require_disk(folder, 4 * m * m * len(chosen.names), REMEDY)
    location = str(folder / f"input-{uuid.uuid4().hex[:8]}.zarr")
    write_manifest(location, None)
    refs = {name: Ref(f"kernels/{at}", f"{location}:{at}") for at, name in enumerate(chosen.names)}
    means = write_matrices(location, chosen, refs, [np.arange(m, dtype=np.int64)], runtime)
    entries = {name: MatrixEntry(ref, distance=False, means=means[name]) for name, ref in refs.items()}
    return StoreSource(location, Manifest((m, m), matrices=entries))
