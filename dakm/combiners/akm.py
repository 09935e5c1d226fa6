"""The two ways in which `AKMClassifier` joins its blocks."""

from dakm.arrays import Indices
from dakm.combiners.base import ALL_KERNELS, Combiner
from dakm.training.basis import Basis
from dakm.training.candidates import Candidate, SolvedAkm, SolvedSvm
from dakm.training.formulations import Akm, Block, Svm
from dakm.training.job import Job
from dakm.training.solving import solve


class LearnedBlocks(Combiner):
    """The default: every block keeps its own SVM, and step 8 weighs them all, at every C."""

    name, solves_alone, chooses_C, can_refit = "learned", True, False, False

    def without_validation(self) -> Combiner:
        return EqualBlocks()

    def working_kernels(self, kernels: int, groups: int) -> int:
        return groups + (kernels > 1)

    def more_blocks(self, basis: Basis, blocks: list[Block], kept: Indices, job: Job) -> list[Block]:
        average = Block.average(ALL_KERNELS, kept, len(job.grid.fits))
        return [] if any(block.same_kernel(average) for block in blocks) else [average]

    def gather(self, basis: Basis, blocks: list[Block], job: Job) -> tuple[Basis, list[Candidate]]:
        return basis, [SolvedSvm(one.name, Svm((one,)), one.alone, job.grid) for one in blocks if one.alone]


class EqualBlocks(Combiner):
    """The augmented kernel matrix of Awais et al., started from the support vectors that step 6 selected."""

    name, solves_alone = "equal", True

    def working_kernels(self, kernels: int, groups: int) -> int:
        return groups

    def gather(self, basis: Basis, blocks: list[Block], job: Job) -> tuple[Basis, list[Candidate]]:
        formulation, first = Akm(tuple(blocks)), blocks[0]
        if len(blocks) == 1 and first.weights is not None and first.alone:  # The AKM of one block is its SVM.
            return basis, [SolvedAkm(first.name, formulation, first.alone, job.grid)]
        return basis, [SolvedAkm("AKM", formulation, solve(basis, [formulation], job, "gather")[0], job.grid)]
