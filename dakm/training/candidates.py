"""What step 8 weighs: anything that gives held-out scores and a final fit. A new kind of block is a `Candidate`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.kernels.composite import Composite
from dakm.model.expansion import Term
from dakm.training.formulations import Paths, Svm
from dakm.training.job import Grid


@dataclass(frozen=True)
class FinalFit:
    """A candidate on all training rows, at one C."""

    terms: list[Term]  # with weights over the normalised basis, and coefficients for `rows`
    rows: Indices | slice
    bias: Floats  # (columns,)
    composite: Composite | None = None  # if given, the terms' weights are over this one kernel and not the basis


class Candidate:
    name: str
    positions: Sequence[int]  # in the grid of C
    scores: Floats  # (positions, held rows, columns) float32
    asked_for = False  # whether the summary shows it even without weight
    marks_hard_samples = True  # by large coefficients

    def final_fit(self, at: int) -> FinalFit:
        raise NotImplementedError

    @property
    def block_names(self) -> list[str]:
        """Of its terms."""
        return [self.name]

    @property
    def solved(self) -> list[Paths]:
        """The solver's work that went into it."""
        return []

    def repair(self, block: int, at: int) -> tuple[Indices, Indices] | tuple[None, None]:
        """For the AKM: per column, how many rows a block's own SVM kept, and how many others were then needed."""
        return None, None


class Priors(Candidate):
    """The same scores for every sample. Ridge blocks are centred, so they leave the classes' shares to this."""

    name, positions, block_names = "priors", (0,), []  # type: ignore[assignment]

    def __init__(self, grid: Grid) -> None:
        self.bias = grid.task.without_scores(0).intercepts
        self.scores = np.broadcast_to(self.bias.astype(np.float32), (1, len(grid.held), len(self.bias)))

    def final_fit(self, at: int) -> FinalFit:
        return FinalFit([], slice(0), self.bias)


class SolvedSvm(Candidate):
    asked_for = True

    def __init__(self, name: str, formulation: Svm, paths: Paths, grid: Grid) -> None:
        self.name, self.formulation, self.paths, self.grid = name, formulation, paths, grid
        self.positions, self.scores = range(len(grid.Cs)), paths.scores

    def final_fit(self, at: int) -> FinalFit:
        count, (m, columns) = len(self.block_names), self.grid.task.y.shape
        solutions = [self.paths.solutions[column, self.grid.final, at] for column in range(columns)]
        coef = np.stack([solution.dense(count, m) for solution in solutions], axis=2) / count
        terms = self._terms(np.transpose([solution.weights for solution in solutions]), coef)
        return FinalFit(terms, slice(None), np.array([solution.bias for solution in solutions]))

    def _terms(self, weights: Floats, coef: Floats) -> list[Term]:
        return [Term(self.name, weights, coef[0])]

    @property
    def solved(self) -> list[Paths]:
        return [*(block.alone for block in self.formulation.blocks if block.alone), self.paths]


class SvmOnComposite(SolvedSvm):
    def __init__(
        self, name: str, formulation: Svm, paths: Paths, grid: Grid, composite: Composite, scale: float
    ) -> None:
        super().__init__(name, formulation, paths, grid)
        self.composite, self.scale = composite, scale

    def final_fit(self, at: int) -> FinalFit:
        return replace(super().final_fit(at), composite=self.composite)

    def _terms(self, weights: Floats, coef: Floats) -> list[Term]:
        return [Term(self.name, weights[-1:] * self.scale, coef[0])]


class SolvedAkm(SolvedSvm):
    @property
    def block_names(self) -> list[str]:
        return [block.name for block in self.formulation.blocks]

    def _terms(self, weights: Floats, coef: Floats) -> list[Term]:
        return [
            Term(block.name, weights * np.isin(np.arange(len(weights)), block.members)[:, None], own)
            for block, own in zip(self.formulation.blocks, coef, strict=True)
        ]

    def repair(self, block: int, at: int) -> tuple[Indices, Indices]:
        (m, columns), blocks = self.grid.task.y.shape, self.formulation.blocks
        kept, used = np.zeros((columns, m), bool), np.zeros((columns, len(blocks) * m), bool)
        for marks, paths in ((kept, blocks[block].alone or self.paths), (used, self.paths)):
            supports = [paths.solutions[column, self.grid.final, at].support for column in range(columns)]
            marks[np.repeat(np.arange(columns), list(map(len, supports))), np.concatenate(supports)] = True
        return kept.sum(axis=1), (used[:, block * m : (block + 1) * m] & ~kept).sum(axis=1)
