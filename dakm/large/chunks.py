"""The training rows in runs, each of which a task reads by itself."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dakm.arrays import Features, Indices, Mask
from dakm.kernels.copies import joint_hashes
from dakm.kernels.finite import check_finite
from dakm.kernels.functions import KernelFunction
from dakm.kernels.tables import chunk_slices, part
from dakm.model.spaces import Rows, stacked, take
from dakm.runtime import Runtime
from dakm.tasks import Task
from dakm.tasks.folds import Fold

# What a row is to the fit that is validated.
TRAINED, ABSENT, HELD = range(3)


@dataclass(frozen=True)
class Chunk:
    start: int
    views: Mapping[str, Features]  # not read yet, unless they were in memory
    task: Task
    roles: Indices  # int8
    ranks: Indices  # see TrainingSet

    def read(self, wanted: Mask | slice = slice(None)) -> Rows:
        return take({name: view[:] for name, view in self.views.items()}, wanted)


class Chunks:
    def __init__(self, views: Mapping[str, Features], task: Task, fold: Fold, ranks: Indices, runtime: Runtime) -> None:
        roles, self.runtime = np.full(len(task), ABSENT, np.int8), runtime
        roles[fold.train], roles[fold.held] = TRAINED, HELD
        weights = task.with_unit_weights().weights.astype(np.float32)
        task = replace(task, weights=weights, groups=None)
        self.all = [
            Chunk(
                rows.start,
                {name: part(view, rows) for name, view in views.items()},
                task[rows],
                roles[rows],
                ranks[rows],
            )
            for rows in chunk_slices(views)
        ]

    def fetch(self, rows: Indices) -> Rows:
        """Bring a few rows, in the order given, to this process."""
        ordered = np.sort(rows)
        wanted = np.split(ordered, np.searchsorted(ordered, [chunk.start for chunk in self.all[1:]]))
        items = [(chunk.views, own - chunk.start) for chunk, own in zip(self.all, wanted, strict=True) if len(own)]
        found = self.runtime.map(_read, items or [(self.all[0].views, ordered)], "sample")
        return take(stacked(found), np.searchsorted(ordered, rows))


def _read(item: tuple[Mapping[str, Features], Indices]) -> Rows:
    return take(*item)


def checked_hashes(views: Mapping[str, Features], functions: Mapping[str, KernelFunction], runtime: Runtime) -> Indices:
    """A hash of every row. On the way, each is checked."""
    items = [(rows.start, {name: part(view, rows) for name, view in views.items()}) for rows in chunk_slices(views)]
    return np.concatenate(runtime.map(partial(_hashes, list(functions.values())), items, "check"))


def _hashes(functions: list[KernelFunction], item: tuple[int, Mapping[str, Features]]) -> Indices:
    start, views = item[0], {name: view[:] for name, view in item[1].items()}
    for name in views.keys() - {function.view for function in functions}:
        check_finite(views[name], f"View '{name}'", start)
    for function in functions:
        function.check(views[function.view], start)
    return joint_hashes(views.values())
