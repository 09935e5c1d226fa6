"""Step 2: align the kernels with each other and with the labels.

One pass over the tiles collects every ⟨K_p, K_q⟩ and yᵀK_p y. It also gives the means and diagonals that step 1 needs,
so it runs first, on the kernels as they are, and its sums are rescaled afterwards.
"""

from dataclasses import dataclass

import numpy as np

from dakm.arrays import Floats
from dakm.engine.measuring import measure
from dakm.engine.placement import Placed
from dakm.kernels.mixed import MixedKernels
from dakm.methods.alignment import Sums
from dakm.steps.method import Method
from dakm.training.basis import centred_labels
from dakm.training.job import Job


@dataclass(frozen=True)
class Aligned:
    kernels: MixedKernels
    diagonals: Floats  # (n, m)
    means: Floats  # (n,)
    labels: Floats  # as `centred_labels` lays them out
    sums: Sums | None  # None for a single kernel, which has nothing to be compared with

    def row_means(self) -> dict[str, Floats]:
        """By matrix, the entries that give each training sample its mean kernel with the others."""
        if self.sums is None:
            return {}
        means = self.sums.rows / self.sums.rows.shape[1] + self.sums.shift[:, None]
        return {
            kernel.matrix: -np.log(own.clip(1e-30, 1)) / kernel.rate if kernel.rate else own
            for kernel, own in zip(self.kernels.base.kernels, means, strict=True)
        }


def align(placed: Placed, method: Method, job: Job) -> Aligned:
    kernels = MixedKernels(placed.kernels)
    labels = centred_labels(
        job, len(job.grid.fits) if method.needs_labels else int(method.screen or not method.between.chooses_C)
    )
    if len(kernels) == 1:
        seen = placed.survey(job.runtime)
        return Aligned(kernels, seen.diagonal[None], np.array([seen.mean]), labels, None)
    sums = measure(kernels, range(len(kernels)), labels, job.runtime)
    return Aligned(kernels, sums.diagonals, sums.means, labels, sums)
