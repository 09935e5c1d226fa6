"""What prediction needs: for each column, score = Σ_terms Σ_k weight_k · (K_k @ coef) + intercept."""

from dataclasses import dataclass

from dakm.arrays import Floats, Indices
from dakm.kernels.lazy import Kernel
from dakm.kernels.mixed import Mixture
from dakm.model.cells import Cells


@dataclass(frozen=True)
class Term:
    block: str
    weights: Floats  # (kernels and their mixtures, columns), with the normalisation folded in
    coef: Floats  # (support vectors, columns)


@dataclass(frozen=True)
class Model:
    task: str  # a key of TASKS
    kernels: tuple[Kernel, ...]
    mixtures: tuple[Mixture, ...]
    support: Indices  # the training samples that any term uses
    terms: tuple[Term, ...]
    intercepts: Floats  # (columns,)
    cells: tuple[Cells, ...] = ()  # whose scores are added

    @property
    def is_constant(self) -> bool:
        return not self.terms and not self.cells

    @property
    def matrices(self) -> list[str]:
        return list(dict.fromkeys(kernel.matrix for kernel in self.kernels))

    @property
    def rows_kept(self) -> int:
        """A sample counts once for each region of cells that has it."""
        regions = (region for cells in self.cells for region in cells.regions if region)
        return len(self.support) + sum(next(iter(region.rows.values())).shape[0] for region in regions)
