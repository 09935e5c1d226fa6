"""Step 1: divide each kernel by its spread, mean(diag K) − mean(K), so that no result depends on a kernel's scale."""

import numpy as np

from dakm.kernels.checks import check_role
from dakm.methods.alignment import normalising_scale
from dakm.steps.align import Aligned
from dakm.steps.method import Method
from dakm.training.basis import Basis, alignments_by_fit
from dakm.training.job import Job


def normalise(aligned: Aligned, method: Method, job: Job) -> Basis:
    names, sums = aligned.kernels.base.names, aligned.sums
    for name, diagonal, mean in zip(names, aligned.diagonals, aligned.means, strict=True):
        check_role(name, False, diagonal, mean)
    scale = normalising_scale(aligned.diagonals, aligned.means) if job.settings.normalize else np.ones(len(names))
    if sums is None or not aligned.labels.size:
        return Basis(aligned.kernels, scale, np.eye(len(names)))
    by_fit = alignments_by_fit(sums, aligned.labels, scale, job)
    return Basis(aligned.kernels, scale, np.eye(len(names)), by_fit if method.needs_labels else None, by_fit[-1])
