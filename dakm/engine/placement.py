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
from dakm.engine.computed_rows import ComputedRows
from dakm.engine.working_kernels import in_memory, is_shared, require_room
from dakm.errors import InputError
from dakm.kernels.checks import check_role
from dakm.kernels.lazy import Kernel, KernelArray
from dakm.kernels.mixed import MixedKernels
from dakm.kernels.sources import TILE, ArraySource, JoinedSource, KernelSource, UpperTiles, tile_samples
from dakm.kernels.survey import Survey, inspect, survey
from dakm.runtime import Runtime
from dakm.runtime.scratch import REMEDY, require_disk, writing

# With fewer samples, the solver is faster on whole rows.
FEWEST_ON_DEMAND = 2000


@dataclass(frozen=True)
class Placed:
    kernels: KernelArray  # to train on
    surveys: dict[str, Survey]  # what is already known of those that are their matrices

    def survey(self, runtime: Runtime) -> Survey:
        """Of the first kernel."""
        key, known = ("survey", self.kernels.identity), self.surveys.get(self.kernels.names[0])
        return known or runtime.once(key, partial(survey, self.kernels, runtime))[0]


@dataclass(frozen=True)
class Demand:
    """What training will ask of the kernels."""

    working_kernels: int = 0  # m × m matrices that the solver works on
    fits: int = 1
    columns: int = 1
    normalize: bool = True

    @property
    def is_one_problem(self) -> bool:
        return self.fits == self.columns == 1

    @property
    def few_rows(self) -> bool:
        """One fit reads little more than its support vectors' rows. Many classes together read most, though.

        So if normalising computes every entry anyway, only a lone problem gains by not keeping them.
        """
        return self.working_kernels == 1 and (self.is_one_problem or (self.fits == 1 and not self.normalize))


def place_once(kernels: KernelArray, demand: Demand, runtime: Runtime) -> Placed:
    """For training, and once for all of a sweep's runs."""
    kernels.source.check_training_rows(kernels.rows)

    def placed() -> Placed:
        if demand.few_rows and (found := _on_demand(kernels, demand.normalize, runtime)):
            return found
        if kernels.source.stored or kernels.source.computed or runtime.remote:
            runtime.once("room", partial(require_room, len(kernels), demand.working_kernels, runtime))
        return place(kernels, runtime, demand)

    # The entry also keeps the source alive, so that its identity is not given to another.
    key = "placed", kernels.identity, demand.few_rows and demand.normalize
    return runtime.once(key, lambda: (kernels, placed()))[1]


def _on_demand(kernels: KernelArray, normalize: bool, runtime: Runtime) -> Placed | None:
    """For one kernel of distances from features, whose rate is known without computing them."""
    m, source, kernel = len(kernels), kernels.source, kernels.kernels[0]
    if (
        runtime.remote
        or not source.computed
        or len(kernels.kernels) > 1
        or not kernel.from_distance
        or m < FEWEST_ON_DEMAND
    ):
        return None
    features = source.task_memory() * m // (4 * TILE)  # all of them, prepared and laid out
    if not runtime.fits(2 * features):
        return None
    if kernel.rate is None:
        if (mean := source.known_mean(kernel.matrix, kernels.rows)) is None:
            return None
        kernels = kernels.with_rates(lambda _: mean)
    capacity = min(m, (runtime.client_memory // 2 - features) // (4 * m))
    runtime.reserve(features + 4 * m * capacity)
    # Without normalising, the mean only has to show that the kernel is not constant.
    [seen] = survey(kernels if normalize else kernels.square(np.arange(0, m, m // 100)), runtime)
    if not normalize and seen.mean > 0.99:
        [seen] = survey(kernels, runtime)
    [kernel], chosen = kernels.kernels, _training_part(kernels)
    rows = ComputedRows(chosen, kernel.rate or 0, capacity)
    runtime.shared["origin", rows.identity] = rows, chosen
    return Placed(KernelArray(rows, [kernel]), {kernel.name: Survey(seen.mean, np.ones(m, np.float32))})


def place(kernels: KernelArray, runtime: Runtime, demand: Demand = Demand()) -> Placed:
    surveys: dict[str, Survey] = {}
    by_rows = demand.working_kernels > 0 and demand.is_one_problem
    if kernels.source.stored:
        runtime.everywhere(kernels.source.probe)
    else:
        if not kernels.source.checked:
            # Where many problems read the kernels themselves, and not only their sums, they must be float32.
            convert = not by_rows and demand.working_kernels >= len(kernels.kernels) and not runtime.remote
            with runtime.local() as local:
                kernels, surveys = _checked(kernels, local, convert)
        if kernels.source.computed:
            runtime.require_memory(kernels.source.task_memory(), "A tile of features")
        if kernels.source.computed and not runtime.remote:
            kernels = _keep(kernels, by_rows, runtime)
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
    ready = (kernel.from_distance or is_shared(kernels.resident(at)) for at, kernel in enumerate(every))
    if convert and not any(ready) and runtime.reserve(4 * m * m * len(every)):
        copies = {kernel.matrix: np.empty((m, m), np.float32) for kernel in every}
        items = [(name, rows) for name in copies for rows in kernels.panels(kernels.rows)]
        runtime.map(partial(_copy_panel, kernels, copies), items, "convert", len(every) * m * m)
        converted = KernelArray(ArraySource(copies), every)
        with suppress(InputError):  # Found again below, with the user's own values and row numbers.
            return converted, _survey_matrices(converted, every, runtime, check=True)
    return kernels, _survey_matrices(kernels, every, runtime, check=True)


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


def _training_part(kernels: KernelArray) -> KernelSource:
    return JoinedSource({name: (kernels.source, name, kernels.rows, kernels.rows) for name in kernels.matrices})


def _keep(kernels: KernelArray, by_rows: bool, runtime: Runtime) -> KernelArray:
    """Compute the matrices once: into memory if they fit, whole for reading `by_rows`, or else into a store."""
    m, chosen = len(kernels), _training_part(kernels)
    if by_rows and runtime.reserve(4 * m * m * len(chosen.names)):
        plain = MixedKernels(KernelArray(chosen, [Kernel(name, name) for name in chosen.names]))
        whole = in_memory(plain, range(len(plain)), "kernels", runtime)
        matrices: KernelSource = ArraySource(dict(zip(chosen.names, whole, strict=True)))
    elif runtime.reserve(2 * m * (m + TILE) * len(chosen.names)):
        matrices = upper_tiles(chosen, runtime)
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
