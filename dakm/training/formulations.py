"""Blocks, and the three problems that the solver is given over them: the SVM, the AKM and ℓp-norm MKL."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.digest import digest
from dakm.methods.alignment import Alignments
from dakm.solver import Solver, learn_weights


@dataclass(frozen=True, slots=True)
class Solution:
    """Of one column, fit and C. Its score is the mean over the solver's blocks of K_p a_p, plus the bias."""

    support: Indices  # positions in the (blocks, m) coefficients, flattened
    coef: Floats
    bias: float
    weights: Floats  # over the basis, of the blocks' kernels

    def dense(self, blocks: int, m: int) -> Floats:
        coef = np.zeros(blocks * m)
        coef[self.support] = self.coef
        return coef.reshape(blocks, m)


Solutions = dict[tuple[int, int, int], Solution]
"""By column, fit and position of C."""


@dataclass(frozen=True)
class Paths:
    """A formulation, solved along the values of C for every column and fit."""

    identity: str
    scores: Floats  # (Cs, held rows, columns) float32; zero for the fits that were not asked for
    solutions: Solutions = field(repr=False)
    steps: int
    unconverged: int


@dataclass(frozen=True)
class Block:
    """A weighted sum of some kernels of the basis."""

    name: str
    members: Indices
    weights: Floats | None  # (fits, members), summing to 1; None where they are learned, in solving the block `alone`
    alone: Paths | None = None

    @classmethod
    def average(cls, name: str, members: Indices, fits: int) -> Self:
        return cls(name, members, np.full((fits, len(members)), 1 / len(members)))

    def same_kernel(self, other: "Block") -> bool:
        return np.array_equal(self.members, other.members) and np.array_equal(self.weights, other.weights)  # type: ignore[arg-type]

    def apart(self, fits: int) -> tuple["Block", ...]:
        """Each member as a block of its own."""
        return tuple(Block.average("", self.members[[at]], fits) for at in range(len(self.members)))


@dataclass(frozen=True)
class Svm:
    """One SVM on the sum of the blocks: their average, or under the weights that `weigh` gives."""

    blocks: tuple[Block, ...]
    keep_folds: bool = False  # a later problem starts from this one, so the folds' solutions are wanted too
    weigh: Callable[[Alignments], Floats] | None = None

    sums_blocks: ClassVar[bool] = True  # the solver sees one kernel, and not one for each block
    augmented: ClassVar[bool] = False  # each block has coefficients of its own
    learns_weights: ClassVar[bool] = False

    @property
    def identity(self) -> str:
        parts = [(block.members, block.weights, block.alone and block.alone.identity) for block in self.blocks]
        own = {name: repr(value) for name, value in vars(self).items() if name != "blocks"}
        return digest(*(part for block in parts for part in block), type(self).__name__, own)

    def block_weights(self, within: Floats, alignments: Alignments | None) -> Floats:
        """The weights that a path begins with, given each block as a row of weights over the basis."""
        if self.weigh is None or alignments is None:
            return np.full(len(within), 1 / len(within))
        return self.weigh(alignments.mixed(within))

    def warm_start(self, solver: Solver, alone: list[Solution | None]) -> None:
        """Use the blocks' own solutions at this C."""

    def solve(self, solver: Solver, weights: Floats) -> tuple[Floats, bool]:
        """Returns the blocks' weights, and whether the solver converged."""
        solver.solve()
        return weights, solver.converged


class Akm(Svm):
    """The augmented kernel matrix, in which the blocks share only their bias."""

    sums_blocks, augmented = False, True

    def block_weights(self, within: Floats, alignments: Alignments | None) -> Floats:
        return np.ones(len(within))

    def warm_start(self, solver: Solver, alone: list[Solution | None]) -> None:
        """Start from the reduced AKM. The solver admits every other row that violates optimality, which repairs it."""
        solver.start_from(np.concatenate([one.dense(1, solver.coef.shape[1]) for one in alone if one]))


@dataclass(frozen=True)
class Mkl(Svm):
    """One SVM on the sum of the blocks, whose weights are learned with it under ‖β‖_p = 1."""

    p: float = 2.0

    sums_blocks, learns_weights = False, True

    def block_weights(self, within: Floats, alignments: Alignments | None) -> Floats:
        return np.full(len(within), len(within) ** (-1 / self.p))

    def solve(self, solver: Solver, weights: Floats) -> tuple[Floats, bool]:
        found = learn_weights(solver, self.p, weights)
        return found.weights, found.converged
