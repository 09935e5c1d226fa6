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
