"""The two ways in which the AKM estimators join their blocks."""

import numpy as np

from dakm.arrays import Indices, to_unit_sum
from dakm.combiners.base import ALL_KERNELS, Combiner
from dakm.combiners.closed_form import AlignF
from dakm.engine.measuring import measure
from dakm.training.basis import Basis, alignments_by_fit, centred_labels
from dakm.training.candidates import Candidate, SolvedAkm, SolvedSvm
from dakm.training.formulations import Akm, Block, Svm
from dakm.training.job import Job
from dakm.training.ridge import ridge_candidates, takes_ridge
from dakm.training.solving import solve


class LearnedBlocks(Combiner):
    """The default: every block keeps its own SVM or ridge, and step 8 weighs them all, at every C."""

    name, chooses_C, can_refit = "learned", False, False

    def solves_alone(self, job: Job) -> bool:
        return not takes_ridge(job.task)

    def without_validation(self) -> Combiner:
        return EqualBlocks()

    def working_kernels(self, kernels: int, groups: int) -> int:
        return groups + (kernels > 1)

    def more_blocks(self, basis: Basis, blocks: list[Block], kept: Indices, job: Job) -> list[Block]:
        average = Block.average(ALL_KERNELS, kept, len(job.grid.fits))
        more = [] if any(block.same_kernel(average) for block in blocks) else [average]
        return more + _few_that_matter(basis, kept, job) if len(kept) > len(blocks) else more

    def gather(self, basis: Basis, blocks: list[Block], job: Job) -> tuple[Basis, list[Candidate]]:
        solved: list[Candidate] = [SolvedSvm(one.name, Svm((one,)), one.alone, job.grid) for one in blocks if one.alone]
        left = [block for block in blocks if not block.alone]
        return basis, solved + ridge_candidates(basis, left, job) if left else solved


class EqualBlocks(Combiner):
    """The augmented kernel matrix of Awais et al., started from the support vectors that step 6 selected."""

    name = "equal"

    def solves_alone(self, job: Job) -> bool:
        return True

    def working_kernels(self, kernels: int, groups: int) -> int:
        return groups

    def gather(self, basis: Basis, blocks: list[Block], job: Job) -> tuple[Basis, list[Candidate]]:
        formulation, first = Akm(tuple(blocks)), blocks[0]
        if len(blocks) == 1 and first.weights is not None and first.alone:  # The AKM of one block is its SVM.
            return basis, [SolvedAkm(first.name, formulation, first.alone, job.grid)]
        return basis, [SolvedAkm("AKM", formulation, solve(basis, [formulation], job, "gather")[0], job.grid)]


def _few_that_matter(basis: Basis, kept: Indices, job: Job) -> list[Block]:
    """A sparse block, if the best-aligned sum rests on few of the kernels, which the groups' averages would drown."""
    if basis.overall is None:
        return []
    overall = AlignF().weigh(basis.overall.mixed(np.eye(len(basis.overall.products))[kept]))
    if 1 / (overall @ overall) > len(kept) / 2:  # the number of equal weights that would be as even
        return []
    labels = centred_labels(job, len(job.grid.fits))
    by_fit = alignments_by_fit(
        measure(basis.kernels, kept.tolist(), labels, job.runtime), labels, basis.scale[kept], job
    )
    weights = np.array([AlignF().weigh(alignments) for alignments in by_fit])
    weights = to_unit_sum(weights * (weights > 0.1 * weights.max(axis=1, keepdims=True)))
    return [Block("few kernels", kept[weights.any(axis=0)], weights[:, weights.any(axis=0)])]
