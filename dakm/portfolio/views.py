"""The views whose kernels are left to dakm, and the kernels that it tries on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from dakm.arrays import Features, Floats, Indices
from dakm.compiled.decay import decayed
from dakm.kernels.automatic import prepared_distances
from dakm.kernels.composite import Composite
from dakm.kernels.functions import KernelFunction
from dakm.kernels.lazy import Kernel
from dakm.kernels.sources import as_slice
from dakm.methods.ridge import Ridge
from dakm.runtime import Runtime
from dakm.tasks import Task
from dakm.tasks.folds import independent_rows, sample_rows

# Training rows that the preparations take their constants from, and that they are compared on.
FITTING_ROWS, COMPARING_ROWS = 2000, 400
# Views that get blocks of their own.
MOST_ALONE = 12


@dataclass(frozen=True)
class Shape:
    """A kernel of distances whose mean is 1, and the values of C at which it is tried."""

    name: str
    rate: float
    root: bool
    Cs: tuple[float, ...]


GAUSSIAN = Shape("Gaussian", 1.0, False, (1, 10))
SHAPES = (
    Shape("wide", 0.25, False, (1, 10, 100)),
    Shape("narrow", 4.0, False, (10, 100)),
    Shape("exponential", 0.5, True, (10,)),
)


@dataclass(frozen=True)
class Trial:
    """A kernel that the portfolio tries."""

    name: str
    composite: Composite
    Cs: tuple[float, ...]


@dataclass(frozen=True)
class AutoView:
    name: str
    distances: dict[str, KernelFunction]  # by preparation
    chosen: str  # the preparation that stands for the view in steps 1 to 7

    def matrix(self, preparation: str) -> str:
        return f"{self.name}:{preparation}"

    def closest(self, preparation: str) -> str:
        return preparation if preparation in self.distances else self.chosen


@dataclass(frozen=True)
class Portfolio:
    views: tuple[AutoView, ...]
    features: Mapping[str, Features]  # of the training rows, in memory
    alone: int = MOST_ALONE  # how many of the first views get blocks of their own

    @classmethod
    def fit(
        cls,
        features: Mapping[str, Features],
        standardize: Mapping[str, bool | None],
        task: Task,
        seed: int,
        runtime: Runtime,
    ) -> Self:
        rows = sample_rows(task, np.arange(len(task)), FITTING_ROWS, seed)
        compared = sample_rows(task[rows], independent_rows(task[rows]), COMPARING_ROWS, seed)
        items = [(name, view[as_slice(rows)], standardize[name]) for name, view in features.items()]
        entries = sum(40 * np.prod(view.shape) + 20 * len(compared) ** 2 for _, view, _ in items)
        views = runtime.map(partial(_fit_view, compared, task[rows[compared]].centred()), items, "prepare", entries)
        return cls(tuple(views), features)

    def only(self, names: Sequence[str], related: bool) -> Self:
        """The named views, in that order. If none is `related` to the labels, one alone could only win by chance."""
        by_name = {view.name: view for view in self.views}
        views = tuple(by_name[name] for name in names if name in by_name)
        return replace(
            self,
            views=views,
            alone=MOST_ALONE * related,
            features={view.name: self.features[view.name] for view in views},
        )

    def on_rows(self, rows: Indices) -> Self:
        return replace(self, features={name: view[as_slice(rows)] for name, view in self.features.items()})

    def trials(self, alone_as_chosen: bool = False) -> list[Trial]:
        """Under each preparation, the views' average kernel in each shape, and each of the first few views alone.

        With `alone_as_chosen`, a view alone is tried under its chosen preparation only.
        """
        found = []
        for preparation in dict.fromkeys(name for view in self.views for name in view.distances):
            found += [_trial(f"{preparation}, {shape.name}", self.views, preparation, shape) for shape in SHAPES]
            alone = [view for view in self.views[: self.alone] if preparation in view.distances and len(self.views) > 1]
            alone = [view for view in alone if view.chosen == preparation or not alone_as_chosen]
            found += [_trial(f"{view.name}: {preparation}", [view], preparation, GAUSSIAN) for view in alone]
        return found


def _trial(name: str, views: Sequence[AutoView], preparation: str, shape: Shape) -> Trial:
    functions = {view.matrix(own := view.closest(preparation)): view.distances[own] for view in views}
    kernels = tuple(
        Kernel(f"{matrix}:{shape.name}", matrix, shape.rate, shape.rate, shape.root) for matrix in functions
    )
    shares = {view.name: 1 / len(views) for view in views}
    return Trial(name, Composite(functions, kernels, shares, preparation=preparation), shape.Cs)


def _fit_view(compared: Indices, labels: Floats, item: tuple[str, Features, bool | None]) -> AutoView:
    """The safest preparation stands for the view, unless ridge predicts left-out rows clearly better with another."""
    name, training, standardize = item
    distances: dict[str, KernelFunction] = dict(prepared_distances(name, training, standardize))
    if len(compared) < 10:
        return AutoView(name, distances, next(iter(distances)))
    errors = []
    for function in distances.values():
        prepared = function.prepare(training[compared])
        predicted = Ridge.fit(decayed(function.entries(prepared, prepared), 1), labels, 0.3).left_out(labels)
        errors.append(((predicted - labels) ** 2).sum(axis=1))
    gains = errors[0] - np.array(errors)
    surely_gained = gains.mean(axis=1) - 1.5 * gains.std(axis=1) / np.sqrt(len(compared))
    return AutoView(name, distances, list(distances)[np.nan_to_num(surely_gained).argmax()])
