"""The seam for steps 5 to 7. A `Combiner` joins blocks into one model; a `Weighting` can also make a group's block."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from dakm.arrays import Indices
from dakm.training.basis import Basis
from dakm.training.candidates import Candidate, SolvedSvm
from dakm.training.formulations import Block, Paths, Svm
from dakm.training.job import Job
from dakm.training.solving import solve

ALL_KERNELS = "all kernels"
WEIGHTINGS: dict[str, type["Weighting"]] = {}
"""The values of `weighting` and `within` that are plain names."""
BLOCKS: dict[str, type["Combiner"]] = {}
"""The values of `blocks`."""


@dataclass(frozen=True)
class Combiner:
    name: ClassVar[str]
    needs_labels: ClassVar[bool] = False  # step 2 then aligns the kernels with the labels of every fit
    learns_weights: ClassVar[bool] = False  # with the solver, which then reads every kernel by rows
    chooses_C: ClassVar[bool] = True  # or else step 8 weighs every block at every C
    can_refit: ClassVar[bool] = True  # whether the final fit may be solved later than the folds

    def __init_subclass__(cls) -> None:
        if isinstance(vars(cls).get("name"), str):
            cls.register()

    @classmethod
    def register(cls) -> None:
        BLOCKS[cls.name] = cls

    def without_validation(self) -> "Combiner":
        """What stands in for this combiner where no sample can be held out."""
        return self

    def solves_alone(self, job: Job) -> bool:
        """Whether step 6 is to solve every block, and not only those with weights to learn."""
        return False

    def working_kernels(self, kernels: int, groups: int) -> int:
        """How many m × m matrices its problems read, if the groups' weights are fixed."""
        return 1

    def more_blocks(self, basis: Basis, blocks: list[Block], kept: Indices, job: Job) -> list[Block]:
        """Blocks that it wants beside those of the groups."""
        return []

    def gather(self, basis: Basis, blocks: list[Block], job: Job) -> tuple[Basis, list[Candidate]]:
        """Step 7. The basis that is returned has any kernels that were added for the candidates."""
        raise NotImplementedError


class Weighting(Combiner):
    """A way to make one kernel of several: of a group's members, or of the groups' blocks."""

    joins_groups: ClassVar[bool] = True  # or else it serves only within them

    @classmethod
    def register(cls) -> None:
        WEIGHTINGS[cls.name] = cls

    def represent(self, basis: Basis, groups: dict[str, Indices], job: Job) -> tuple[Basis, list[Block]]:
        """Step 5: one block for each group."""
        blocks = [Block.average(name, members, len(job.grid.fits)) for name, members in groups.items()]
        return basis, [self.weighted(basis, block, job) if len(block.members) > 1 else block for block in blocks]

    def weighted(self, basis: Basis, block: Block, job: Job) -> Block:
        """The block under this weighting, or with None for weights that step 6 is to learn."""
        return replace(block, weights=None)

    def learners(self, block: Block, fits: int, keep_folds: bool) -> list[Svm]:
        """Step 6: the problems that learn the weights of a block."""
        raise NotImplementedError

    def learned(self, basis: Basis, block: Block, solved: list[Paths], job: Job) -> Paths:
        """The block's own solutions, from those of its `learners`."""
        return solved[0]

    def gather(self, basis: Basis, blocks: list[Block], job: Job) -> tuple[Basis, list[Candidate]]:
        # Only learned weights are taken over, so that a sweep can share the result with runs that skipped step 6.
        own = tuple(block if block.weights is None else replace(block, alone=None) for block in blocks)
        basis, formulation = self.join(basis, own, job) if len(own) > 1 else (basis, Svm(own))
        [paths] = solve(basis, [formulation], job, "gather")
        return basis, [SolvedSvm("MKL", formulation, paths, job.grid)]

    def join(self, basis: Basis, blocks: tuple[Block, ...], job: Job) -> tuple[Basis, Svm]:
        """Step 7: the one problem over several blocks."""
        raise NotImplementedError


def members_of(blocks: tuple[Block, ...] | list[Block]) -> Indices:
    return np.sort(np.concatenate([block.members for block in blocks]))
