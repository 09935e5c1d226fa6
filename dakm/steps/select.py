"""Step 6: solve each block alone, for every class, fold and C, which selects its support vectors.

A block is passed over if its weights are fixed and step 7 will only add it to others.
"""

from dataclasses import replace

from dakm.steps.method import Method
from dakm.training.basis import Basis
from dakm.training.formulations import Block, Svm
from dakm.training.job import Job
from dakm.training.solving import solve


def select(basis: Basis, blocks: list[Block], method: Method, job: Job) -> list[Block]:
    within, between = method.within, method.between
    # Where step 7 solves a further problem, it starts from these solutions in every fold.
    keep_folds = between.chooses_C and (len(blocks) > 1 or blocks[0].weights is None)

    def problems(block: Block) -> list[Svm]:
        if block.weights is None:
            return within.learners(block, len(job.grid.fits), keep_folds)
        return [Svm((block,), keep_folds)] if between.solves_alone(job) else []

    wanted = list(map(problems, blocks))
    solved, found = iter(solve(basis, [one for own in wanted for one in own], job, "select")), []
    for block, own in zip(blocks, wanted, strict=True):
        paths = [next(solved) for _ in own]
        alone = within.learned(basis, block, paths, job) if block.weights is None else next(iter(paths), None)
        found.append(replace(block, alone=alone))
    return found
