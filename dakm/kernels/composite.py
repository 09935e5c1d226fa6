"""One kernel over several views' features: what the portfolio's blocks, and those for many samples, are made of."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dakm.arrays import Features, Floats
from dakm.kernels.feature_source import FeatureSource
from dakm.kernels.functions import KernelFunction
from dakm.kernels.lazy import Kernel, KernelArray
from dakm.kernels.mixed import MixedKernels, Mixture

# Entries of a strip, which with its parts stays in cache.
STRIP = 2**19


@dataclass(frozen=True)
class Composite:
    """The mean of some kernels or, if `joint`, exp(−√(the sum of their distances))."""

    functions: dict[str, KernelFunction]  # by matrix
    kernels: tuple[Kernel, ...]
    shares: dict[str, float]  # how much of it each of the user's kernels is
    joint: bool = False
    preparation: str | None = None  # of the views, for the summary
    scale: tuple[float, ...] | None = None  # by which the kernels are multiplied first


def laid_out(composites: Sequence[Composite]) -> tuple[tuple[Kernel, ...], Mixture, Floats]:
    """The kernels that the composites need, a mixture of the joint ones, and each composite as weights over both."""
    place = {kernel: at for at, kernel in enumerate(dict.fromkeys(one for each in composites for one in each.kernels))}
    members = np.zeros((len(composites), len(place)))
    for row, composite in zip(members, composites, strict=True):
        row[[place[kernel] for kernel in composite.kernels]] = composite.scale or 1
    joint = np.array([composite.joint for composite in composites], bool)
    means = members / np.count_nonzero(members, axis=1, keepdims=True) * ~joint[:, None]
    return tuple(place), Mixture(members[joint], decay=True), np.hstack([means, np.eye(len(composites))[:, joint]])


def between(
    composites: Sequence[Composite], left: Mapping[str, Features], right: Mapping[str, Features]
) -> MixedKernels:
    """Mixed kernels whose last ones are the composites. Those that have distances in common compute them once."""
    kernels, joint, weights = laid_out(composites)
    functions = {name: function for composite in composites for name, function in composite.functions.items()}
    return MixedKernels(KernelArray(FeatureSource(functions, left, right), kernels), (joint, Mixture(weights)))


def whole(composite: Composite, left: Mapping[str, Features], right: Mapping[str, Features]) -> Floats:
    mixed = between([composite], left, right)
    return next(mixed.read([len(mixed) - 1], slice(None), slice(None)))[1]


def strips(composite: Composite, left: Mapping[str, Features], right: Mapping[str, Features]) -> Iterator[Floats]:
    """The kernel, some of its rows at a time."""
    mixed = between([composite], left, right)
    source: Any = mixed.base.source
    source.kept = 2 * len(source.functions) + 1  # so that the right side is prepared once
    rows, columns, _ = mixed.base.shape
    height = max(256, STRIP // max(columns, 1))
    for top in range(0, rows, height):
        yield next(mixed.read([len(mixed) - 1], slice(top, top + height), slice(None)))[1]
