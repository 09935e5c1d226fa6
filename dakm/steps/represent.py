"""Step 5: each group becomes one kernel, its block, under the weighting `within`."""

import numpy as np

from dakm.steps.group import Groups
from dakm.steps.method import Method
from dakm.training.basis import Basis
from dakm.training.formulations import Block
from dakm.training.job import Job


def represent(basis: Basis, groups: Groups, method: Method, job: Job) -> tuple[Basis, list[Block]]:
    kept = np.sort(np.concatenate(list(groups.members.values())))
    basis, blocks = method.within.represent(basis, groups.members, job)
    return basis, blocks + method.between.more_blocks(basis, blocks, kept, job)
