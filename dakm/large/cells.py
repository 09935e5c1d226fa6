"""Cells: space is cut into parts of about a thousand rows, and each is solved exactly.

Rows are shuffled into regions, which tasks cut into cells. Regions and cells are padded with the rows just across their
borders, so that a sample near a border still has neighbours on all sides.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from dask.sizeof import sizeof

from dakm import cancel
from dakm.arrays import Floats, Indices
from dakm.kernels.composite import Composite
from dakm.large.chunks import HELD, TRAINED, Chunk, Chunks
from dakm.large.landmarks import Smooth
from dakm.large.learners import CellFit, Learner
from dakm.methods.partition import Tree
from dakm.model.cells import Cells, Region, runs
from dakm.model.spaces import Anchored, Columns, Rows, Space, stacked, take
from dakm.training.candidates import Candidate, FinalFit
from dakm.training.job import Job

# A region's own rows, and the entries of their features.
REGION_ROWS, REGION_ENTRIES = 50_000, 2**23
# A region is padded with this many rows for each of its own; a cell, up to this multiple of its size.
REGION_PADDING, CELL_PADDING = 0.6, 2
# Regions share tasks beyond this number, since the shuffle has a piece for every chunk and task.
MOST_TASKS = 512
TRIAL_CELLS = 12


@dataclass(frozen=True)
class Cutting:
    """All that tasks need to make cells."""

    space: Space
    learner: Learner
    smooth: Smooth | None  # whose residuals are learned
    cell_size: int
    tree: Tree  # into regions
    reach: float  # a row also pads the regions that are this near
    last_ranks: Indices  # by region, the rank beyond which rows are left out: equal rows cannot be cut apart
    tasks: int


@dataclass(frozen=True)
class Members:
    """Rows on their way to a region."""

    rows: Rows
    facts: Rows  # the same rows' numbers, ranks, roles, outcomes and so on

    def __sizeof__(self) -> int:
        """By this Dask knows what to spill."""
        return sizeof([*self.rows.values(), *self.facts.values()])


@dataclass(frozen=True)
class Solved:
    number: int
    region: Region | None
    held: Indices  # its own held-out rows
    scores: Floats  # (held, Cs, columns)
    selected: tuple[Indices, Indices, Floats] | None  # its own support vectors: row, column and size of the coefficient

    def __sizeof__(self) -> int:
        region = self.region
        return sizeof([*region.rows.values(), region.members, region.coef]) if region else 0


class CellBlock(Candidate):
    def __init__(self, name: str, cutting: Cutting, positions: list[int], shares: Composite, chunks: Chunks, job: Job):
        self.name, self.positions, self.cutting, self.shares = name, positions, cutting, shares
        like = job.task[:0]
        job.runtime.require_memory(12 * (CELL_PADDING * cutting.cell_size) ** 2, "A cell")
        found = job.runtime.shuffle(
            partial(_deal, cutting),
            chunks.all,
            partial(_solve_regions, cutting, like),
            range(cutting.tasks),
            name,
            True,
        )
        self.solved_regions = [one for task in found for one in task]
        self.scores = np.zeros((len(positions), len(job.grid.held), job.task.columns), np.float32)
        for one in self.solved_regions:
            self.scores[:, np.searchsorted(job.grid.held, one.held)] = one.scores.transpose(1, 0, 2)

    def final_fit(self, at: int) -> FinalFit:
        """Only its kernels' shares. The cells are no terms, and join the model by `finished`."""
        return FinalFit([], slice(0), np.zeros(self.scores.shape[2]), self.shares)

    def finished(self, weights: Floats) -> Cells:
        """Under step 8's weights for the grid of C."""
        regions: list[Region | None] = [None] * self.cutting.tree.leaves
        for one in self.solved_regions:
            regions[one.number] = one.region and one.region.folded(weights[self.positions])
        space = self.cutting.space
        own = (space if isinstance(space, Columns) else None), (space if isinstance(space, Anchored) else None)
        return Cells(self.name, self.cutting.tree, tuple(regions), *own)


def plan_cutting(
    space: Space, learner: Learner, smooth: Smooth | None, cell_size: int, sample: Rows, m: int
) -> Cutting:
    """From a random sample of the m rows. Nothing depends on the number of workers."""
    coordinates = space.coordinates(space.embed(sample))
    size = max(min(m // 16, REGION_ROWS, REGION_ENTRIES // coordinates.shape[1]), 4 * cell_size)
    tree = Tree.grow(coordinates, max(size * len(coordinates) / m, 8))
    leaves, gaps = tree.route(coordinates, others=2)
    reach = float(np.sort(gaps[:, 1:], axis=None)[int(REGION_PADDING * len(gaps))]) if tree.leaves > 1 else 0
    expected = np.bincount(leaves[(gaps < reach) | (gaps == 0)], minlength=tree.leaves) * m / len(coordinates)
    last_ranks = m * np.minimum(5 * size / np.maximum(expected, 1), 1)
    return Cutting(space, learner, smooth, cell_size, tree, reach, last_ranks, min(tree.leaves, MOST_TASKS))


def _deal(cutting: Cutting, chunk: Chunk) -> list[Members | None]:
    views, task = chunk.read(), chunk.task
    rows = cutting.space.embed(views)
    regions, gaps = cutting.tree.route(cutting.space.coordinates(rows), others=2)
    wanted = (gaps < cutting.reach) & (chunk.ranks[:, None] < cutting.last_ranks[regions])
    wanted[:, 0] = (chunk.ranks < cutting.last_ranks[regions[:, 0]]) | (chunk.roles == HELD)
    facts = {
        "number": np.arange(chunk.start, chunk.start + len(task), dtype=np.uint32),
        "rank": chunk.ranks,
        "role": chunk.roles,
        "y": task.y,
        "weights": task.weights,
        "residuals": np.float32(cutting.smooth.residuals(views, task) if cutting.smooth else np.zeros((len(task), 0))),
    }
    which, choice = np.nonzero(wanted)
    region, pieces = regions[which, choice].astype(np.int32), list[Members | None]([None] * cutting.tasks)
    for number, own in runs(region % cutting.tasks):
        more = {"region": region[own], "pads": choice[own] > 0}
        pieces[number] = Members(take(rows, which[own]), take(facts, which[own]) | more)
    return pieces


def _solve_regions(cutting: Cutting, like: Any, given: list[Any]) -> list[Solved]:
    if not (pieces := [piece for piece in given[1] if piece]):
        return []
    rows, facts, found = stacked([one.rows for one in pieces]), stacked([one.facts for one in pieces]), []
    for number, own in runs(facts["region"]):
        own = own[np.argsort(facts["rank"][own])]
        found.append(_RegionSolver(cutting, like, take(rows, own), take(facts, own)).solve(number))
    return found


class _RegionSolver:
    """Its rows come in the order of their ranks."""

    def __init__(self, cutting: Cutting, like: Any, rows: Rows, facts: Rows) -> None:
        self.space, self.learner, self.rows, self.facts = cutting.space, cutting.learner, rows, facts
        self.task = replace(like, y=facts["y"], weights=facts["weights"], groups=None)
        coordinates, own = self.space.coordinates(rows), ~facts["pads"]
        self.tree = Tree.grow(coordinates[own], cutting.cell_size)
        cells, gaps = self.tree.route(coordinates, others=3)
        self.home = np.where(own, cells[:, 0], -1)
        # Each cell takes its own rows, and then the nearest. Held-out rows are never left out of their own.
        gaps[~own] += np.float32(1e-20)
        gaps[own & (facts["role"] == HELD), 0] = -1
        order = np.argsort(gaps, axis=None, kind="stable")
        self.members: list[Indices] = [order[:0]] * self.tree.leaves
        self.unsolved: dict[int, Indices] = {}
        most = CELL_PADDING * cutting.cell_size
        for cell, places in runs(cells.ravel()[order]):
            if cell >= 0:
                candidates = order[places] // cells.shape[1]
                held = int((gaps.ravel()[order[places]] < 0).sum())
                # Among thousands of equal rows, held-out ones must not crowd out the others.
                self.unsolved[cell] = candidates[min(held, most // 3) : held]
                chosen = np.r_[candidates[: min(held, most // 3)], candidates[held:]][:most]
                self.members[cell] = chosen[np.argsort(facts["role"][chosen] != TRAINED, kind="stable")]

    def solve(self, number: int) -> Solved:
        facts, shape = self.facts, (len(self.learner.Cs), self.task.columns)
        is_held = (facts["role"] == HELD) & (self.home >= 0)
        if not self._helps():
            return Solved(number, None, facts["number"][is_held], np.zeros((is_held.sum(), *shape), np.float32), None)
        scores, sizes = np.zeros((is_held.sum(), *shape), np.float32), np.zeros(self.task.y.shape, np.float32)
        place, fits, scales = np.cumsum(is_held) - 1, list[CellFit](), []
        for cell, members in enumerate(self.members):
            cancel.check()
            trained = int((facts["role"][members] == TRAINED).sum())
            kernel, scale = self._kernel(members)
            fits.append(fit := self.learner.fit(kernel, self.task[members], facts["residuals"][members], trained))
            scales.append(scale)
            mine = self.home[members] == cell
            scored = mine[trained:] & is_held[members[trained:]]
            scores[place[members[trained:][scored]]] = fit.absent_scores[scored]
            if len(self.unsolved[cell]):
                scores[place[self.unsolved[cell]]] = fit.absent_scores[scored].mean(axis=0)
            if fit.selected is not None:
                sizes[members[:trained][mine[:trained]]] = fit.selected[mine[:trained]]
        which, columns = np.nonzero(sizes)
        selected = facts["number"][which], columns.astype(np.int32), sizes[which, columns]
        return Solved(number, self._region(fits, scales), facts["number"][is_held], scores, selected)

    def _kernel(self, members: Indices) -> tuple[Floats, Floats]:
        scale = self.space.cell_scale(rows := take(self.rows, members))
        return self.space.kernel(rows, rows, scale), scale

    def _helps(self) -> bool:
        """Whether a few cells predict their own left-out rows better than chance, if the learner can tell."""
        if not self.facts["residuals"].size:
            return True
        evidence = []
        for cell in range(0, self.tree.leaves, -(-self.tree.leaves // TRIAL_CELLS)):
            members = self.members[cell][self.facts["role"][self.members[cell]] == TRAINED]
            if len(members) > 2:
                found = self.learner.trial(
                    self._kernel(members)[0], self.task[members], self.facts["residuals"][members]
                )
                evidence.append(found[self.home[members] == cell])
            # Each pair of rows counts twice, which doubles the variance.
            if evidence and (each := np.concatenate(evidence)).sum() > 2.5 * np.sqrt(2 * each @ each):
                return True
        return False

    def _region(self, fits: list[CellFit], scales: list[Floats]) -> Region:
        used = [fit.coef.any(axis=(1, 2)) for fit in fits]
        support, members = np.unique(
            np.concatenate([one[keep] for one, keep in zip(self.members, used, strict=True)]), return_inverse=True
        )
        columns = np.flatnonzero(np.any([fit.coef.any(axis=(0, 1)) for fit in fits], axis=0))
        coef = np.concatenate([fit.coef[keep][:, :, columns] for fit, keep in zip(fits, used, strict=True)])
        starts, biases = (
            np.cumsum([0, *(keep.sum() for keep in used)]),
            np.array([fit.bias for fit in fits], np.float32),
        )
        return Region(
            self.tree,
            take(self.rows, support),
            starts,
            members.astype(np.int32),
            coef,
            columns,
            biases,
            np.array(scales),
        )
