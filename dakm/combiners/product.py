"""The geometric mean of kernels, which becomes a new kernel of the basis."""

import numpy as np

from dakm.arrays import Floats, Indices, to_unit_sum
from dakm.combiners.base import Weighting
from dakm.training.basis import Basis
from dakm.training.formulations import Block, Svm
from dakm.training.job import Job


class Product(Weighting):
    name = "product"
    can_refit = False  # The products of all fits are written in one pass.

    def represent(self, basis: Basis, groups: dict[str, Indices], job: Job) -> tuple[Basis, list[Block]]:
        if several := {name: members for name, members in groups.items() if len(members) > 1}:
            single = [int(members[0]) for members in groups.values() if len(members) == 1]
            groups = groups | {name: np.array([at]) for at, name in enumerate(several, len(basis))}
            exponents = np.array([basis.row(members, 1 / len(members)) for members in several.values()])
            basis = basis.with_products(exponents, job, beside=single)
        return super().represent(basis, groups, job)

    def join(self, basis: Basis, blocks: tuple[Block, ...], job: Job) -> tuple[Basis, Svm]:
        """One new kernel for each fit in which the blocks differ."""
        fits = range(len(job.grid.fits))
        by_fit = np.array([[basis.row(one.members, _shared_weights(one, fit, job)) for one in blocks] for fit in fits])
        distinct, which = np.unique(by_fit, axis=0, return_inverse=True)
        if all(len(block.members) == 1 for block in blocks):
            exponents = distinct.mean(axis=1)
        else:
            of_sums = np.repeat(np.eye(len(distinct)), len(blocks), axis=1) / len(blocks)
            exponents = np.hstack([np.zeros((len(distinct), len(basis))), of_sums])
            basis = basis.with_sums(distinct.reshape(-1, len(basis)))
        block = Block(self.name, len(basis) + np.arange(len(distinct)), np.eye(len(distinct))[which.ravel()])
        return basis.with_products(exponents, job), Svm((block,))


def _shared_weights(block: Block, fit: int, job: Job) -> Floats:
    """A product would need a matrix for each class, so learned weights are averaged over them, at the C nearest 1."""
    if block.weights is not None:
        return block.weights[fit]
    assert block.alone is not None
    at = job.settings.by_closeness_to_one[0]
    by_column = [block.alone.solutions[column, fit, at].weights[block.members] for column in range(job.task.columns)]
    return to_unit_sum(np.array(by_column)).mean(axis=0)
