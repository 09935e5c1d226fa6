"""The user's choices for steps 3 to 7."""

from dataclasses import dataclass
from typing import Any

from dakm.combiners import Combiner, Weighting
from dakm.methods.grouping import Similarity
from dakm.training.job import Job

MOST_EXACT = 10_000


@dataclass(frozen=True)
class Method:
    screen: bool
    kernel_groups: int | dict[str, Any] | None
    similarity: Similarity
    within: Weighting  # makes a group's block
    between: Combiner  # joins the blocks
    cell_size: int | str | None = None  # rows in a cell; AUTO leaves that to the number of samples; None is exact

    @property
    def needs_labels(self) -> bool:
        return self.within.needs_labels or self.between.needs_labels

    @property
    def learns_weights(self) -> bool:
        return self.within.learns_weights or self.between.learns_weights

    def working_kernels(self, n: int) -> int:
        """How many m × m matrices the solver will want of n kernels, if screening keeps them all."""
        wanted = self.kernel_groups
        groups = n if wanted is None else min(n, wanted if isinstance(wanted, int) else len(wanted))
        if self.within.learns_weights:
            return n + groups if n > groups else n
        return self.between.working_kernels(n, groups)

    def uses_cells(self, samples: int) -> bool:
        """The papers' methods stay exact at every size."""
        if self.cell_size is None or self.between.chooses_C:
            return False
        return samples > (2 * self.cell_size if isinstance(self.cell_size, int) else MOST_EXACT)

    def refits(self, job: Job) -> bool:
        """Whether the final fit can wait until the folds have chosen its one C.

        Under `max_iter`, a solution depends on the Cs before it, so the final fit must take the validated path.
        """
        return self.between.can_refit and min(len(job.grid.fits), len(job.grid.Cs)) > 1 and job.grid.max_iter == -1
