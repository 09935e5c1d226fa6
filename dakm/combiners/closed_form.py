"""Weightings that need no solver. A new one is a subclass of `ClosedForm` with a `name` and the method `weights`."""

from dataclasses import replace

import numpy as np

from dakm.arrays import Floats, ratio, to_unit_sum
from dakm.combiners.base import ALL_KERNELS, Weighting, members_of
from dakm.methods.alignment import Alignments
from dakm.quadratic import nonnegative_minimum
from dakm.training.basis import Basis
from dakm.training.formulations import Block, Svm
from dakm.training.job import Job


class ClosedForm(Weighting):
    needs_labels = True

    def weights(self, alignments: Alignments) -> Floats:
        """One weight ≥ 0 for each kernel, at any scale. If all are zero, the kernels are averaged."""
        raise NotImplementedError

    def weigh(self, alignments: Alignments) -> Floats:
        return to_unit_sum(self.weights(alignments))

    def between(self, basis: Basis, within: Floats, fit: int) -> Floats:
        """The weights of blocks (blocks, basis). A fit sees only the labels that it trains on."""
        assert basis.alignments, "needs_labels must be True"
        return self.weigh(basis.alignments[fit].mixed(within))

    def weighted(self, basis: Basis, block: Block, job: Job) -> Block:
        return replace(block, weights=self._summed(basis, block.apart(len(job.grid.fits)), job)[:, block.members])

    def join(self, basis: Basis, blocks: tuple[Block, ...], job: Job) -> tuple[Basis, Svm]:
        if any(block.weights is None for block in blocks):  # Then they differ by class and C, and tasks weigh them.
            return basis, Svm(blocks, weigh=self.weigh if self.needs_labels else None)
        members = members_of(blocks)
        return basis, Svm((Block(ALL_KERNELS, members, self._summed(basis, blocks, job)[:, members]),))

    def _summed(self, basis: Basis, blocks: tuple[Block, ...], job: Job) -> Floats:
        """The weighted sum of blocks with fixed weights, as (fits, basis)."""
        found = []
        for fit in range(len(job.grid.fits)):
            within = np.array([basis.row(one.members, one.weights[fit]) for one in blocks if one.weights is not None])
            found.append(self.between(basis, within, fit) @ within)
        return np.array(found)


class Average(ClosedForm):
    name, needs_labels = "average", False

    def between(self, basis: Basis, within: Floats, fit: int) -> Floats:
        return np.full(len(within), 1 / len(within))

    def weighted(self, basis: Basis, block: Block, job: Job) -> Block:
        return block


class Polarization(ClosedForm):
    """The maximum of Σ β_k t_k under ‖β‖₂ = 1. With the diagonal in t, narrow Gaussians would win for nothing."""

    name = "polarization"

    def weights(self, alignments: Alignments) -> Floats:
        return np.maximum(alignments.off_diagonal, 0)


class Align(ClosedForm):
    """Each kernel by its own alignment with the labels (Cortes et al. 2012)."""

    name = "align"

    def weights(self, alignments: Alignments) -> Floats:
        return ratio(np.maximum(alignments.with_labels, 0), np.sqrt(np.maximum(alignments.products.diagonal(), 0)))


class AlignF(ClosedForm):
    """The sum that is best aligned with the labels: argmin vᵀMv − 2vᵀt over v ≥ 0 (the same)."""

    name = "alignf"

    def weights(self, alignments: Alignments) -> Floats:
        t, M = alignments.with_labels, alignments.products
        size = M.diagonal().max()
        return nonnegative_minimum(M / size, t / size) if size > 0 else np.zeros(len(t))
