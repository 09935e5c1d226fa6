"""A model made of cells, in which a sample is scored by its own cell alone.

One tree cuts space into regions, which are what a task trains, and each region's own tree cuts it into cells.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dakm import cancel
from dakm.arrays import Features, Floats, Indices
from dakm.methods.partition import Tree
from dakm.model.spaces import Anchored, Columns, Rows, Space, take

# Rows that one cell scores at a time.
AT_A_TIME = 2048


def runs(numbers: Indices) -> Iterator[tuple[int, Indices]]:
    """Each number that occurs, with its positions."""
    order = np.argsort(numbers, kind="stable")
    for positions in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1) if len(order) else ():
        yield int(numbers[positions[0]]), positions


@dataclass(frozen=True)
class Region:
    """Its arrays have an axis for the values of C, which the finished model has folded into one."""

    tree: Tree
    rows: dict[str, Features]  # the support vectors of its cells
    starts: Indices  # (cells + 1,) where each cell's entries lie in the next two
    members: Indices  # among `rows`
    coef: Floats  # (entries, Cs, own columns) float32
    columns: Indices  # those in which any cell has coefficients
    biases: Floats  # (cells, Cs, columns)
    scales: Floats  # (cells, dimensions), as the space gave them

    def folded(self, weights: Floats) -> Self:
        mix = weights.astype(np.float32)[None]
        return replace(self, coef=mix @ self.coef, biases=mix @ self.biases)

    def scores(self, space: Space, new: Rows, coordinates: Floats) -> Floats:
        out = np.empty((len(coordinates), self.biases.shape[2]))
        for cell, samples in runs(self.tree.route(coordinates)[0][:, 0]):
            entries, out[samples] = slice(*self.starts[cell : cell + 2]), self.biases[cell, 0]
            for start in range(0, len(samples) if entries.stop > entries.start else 0, AT_A_TIME):
                some, support = samples[start : start + AT_A_TIME], take(self.rows, self.members[entries])
                kernel = space.kernel(take(new, some), support, self.scales[cell])
                out[some[:, None], self.columns] += kernel @ self.coef[entries, 0]
        return out


@dataclass(frozen=True)
class Cells:
    block: str
    tree: Tree
    regions: tuple[Region | None, ...]  # None adds nothing to the scores
    columns: Columns | None = None  # The space is one of these two.
    anchored: Anchored | None = None

    @property
    def space(self) -> Space:
        space = self.columns or self.anchored
        assert space is not None
        return space

    @property
    def count(self) -> int:
        return sum(region.tree.leaves for region in self.regions if region)

    def support_counts(self, columns: int) -> Indices:
        counts = np.zeros(columns, int)
        for region in filter(None, self.regions):
            counts[region.columns] += np.count_nonzero(region.coef[:, 0], axis=0)
        return counts

    def add_scores(self, views: Mapping[str, Features], out: Floats) -> None:
        coordinates = self.space.coordinates(rows := self.space.embed(views))
        for number, samples in runs(self.tree.route(coordinates)[0][:, 0]):
            cancel.check()
            if region := self.regions[number]:
                out[samples] += region.scores(self.space, take(rows, samples), coordinates[samples])
