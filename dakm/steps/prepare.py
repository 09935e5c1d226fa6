"""Before step 1: give each view whose kernel is "auto" the Gaussian that stands for it in steps 1 to 7."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from dakm.arrays import Features, Indices
from dakm.digest import digest
from dakm.kernels.feature_source import FeatureSource
from dakm.kernels.functions import KernelFunction
from dakm.kernels.lazy import Kernel, KernelArray
from dakm.kernels.sources import JoinedSource, KernelSource
from dakm.portfolio.views import Portfolio
from dakm.training.job import Job


@dataclass(frozen=True)
class TrainingSet:
    """What a model is trained on."""

    kernels: KernelArray  # square, with its samples in ascending order. Those of `automatic` views are only names.
    views: Mapping[str, Features] = field(default_factory=dict)  # of the same samples; read when indexed by rows
    functions: Mapping[str, KernelFunction] = field(default_factory=dict)  # of the kernels that were asked for by name
    automatic: Mapping[str, bool | None] = field(default_factory=dict)  # by view, its `standardize`
    column_names: Mapping[str, tuple[str, ...] | None] = field(default_factory=dict)  # of `views`
    # If the samples are many: their places in a random order that follows from their features.
    ranks: Indices | None = None

    @property
    def has_stored_matrices(self) -> bool:
        return self.kernels.source.stored and bool(self.functions)

    @property
    def only_features(self) -> bool:
        return all(name in self.functions or name in self.automatic for name in self.kernels.matrices)


@dataclass(frozen=True)
class Prepared:
    kernels: KernelArray
    functions: dict[str, KernelFunction]
    portfolio: Portfolio


def prepare(given: TrainingSet, job: Job) -> Prepared:
    if not given.automatic:
        return Prepared(given.kernels, dict(given.functions), Portfolio((), {}))
    key = "prepared", given.kernels.identity, digest(job.task.y, job.task.groups, job.settings.seed, given.automatic)
    return job.runtime.once(key, lambda: (given, _prepare(given, job)))[1]


def _prepare(given: TrainingSet, job: Job) -> Prepared:
    features, kernels = {name: given.views[name][:] for name in given.automatic}, given.kernels
    portfolio = Portfolio.fit(features, given.automatic, job.task, job.settings.seed, job.runtime)
    own = {view.name: Kernel(view.name, view.matrix(view.chosen), 1.0, 1.0) for view in portfolio.views}
    functions = {view.matrix(view.chosen): view.distances[view.chosen] for view in portfolio.views}
    source: KernelSource = FeatureSource(functions, features, features)
    if others := [name for name in kernels.matrices if name not in own]:
        everyone = np.arange(len(kernels))
        parts: dict[str, tuple[KernelSource, str, Indices, Indices]] = {
            name: (kernels.source, name, kernels.rows, kernels.rows) for name in others
        }
        source = JoinedSource(parts | {name: (source, name, everyone, everyone) for name in functions})
    chosen = KernelArray(source, (own.get(kernel.matrix, kernel) for kernel in kernels.kernels))
    return Prepared(chosen, {**given.functions, **functions}, portfolio)
