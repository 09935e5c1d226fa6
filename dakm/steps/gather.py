"""Step 7: join the blocks, in the way of the method's combiner.

The published AKM gathers their support vectors into one augmented problem, and MKL adds them up to one kernel. The
default leaves them apart, for step 8 to weigh.
"""

from dakm.steps.method import Method
from dakm.training.basis import Basis
from dakm.training.candidates import Candidate
from dakm.training.formulations import Block
from dakm.training.job import Job


def gather(basis: Basis, blocks: list[Block], method: Method, job: Job) -> tuple[Basis, list[Candidate]]:
    return method.between.gather(basis, blocks, job)
