"""What training found, for fitted attributes, `dakm info` and reports. Prediction needs none of it."""

from dataclasses import dataclass, field

from dakm.arrays import Floats, Indices
from dakm.methods.conformal import Residuals


@dataclass(frozen=True)
class BlockSummary:
    name: str
    weight: float  # the blocks' weights sum to 1
    support: Indices  # (classes,) support vectors in the model
    selected: Indices | None  # (classes,) rows kept from the block's own SVM; only for the AKM with equal blocks
    added: Indices | None  # (classes,) support vectors that those rows lacked, and the repair added
    top_samples: Indices  # training samples with the largest coefficients, summed over the classes
    top_shares: Floats  # their shares of the block's total


@dataclass(frozen=True)
class Validation:
    scoring: str
    score: float  # of the whole model, with the calibration cross-fitted
    folds: int
    candidates: tuple[str, ...]  # the blocks if their weights are learned, else the one joint problem
    curves: Floats  # (candidates, Cs) each one's own score
    weights: Floats  # (candidates, Cs) in the model
    confusion: Indices | None  # (cells, 3): true class, predicted class, count. None for multi-label tasks.
    precision: Floats | None  # (classes, RECALL_LEVELS), interpolated. None for multi-class tasks.
    residuals: Residuals | None = None  # of standardised targets; only in regression


@dataclass(frozen=True)
class Summary:
    kernel_names: tuple[str, ...]
    alignment: Floats  # (n, n); plain if similarity="alignment", else centred
    z: Floats | None  # (n,) screening's statistic
    dropped: dict[str, str]  # name → why
    screening_note: str | None
    groups: dict[str, tuple[str, ...]]
    linkage: Floats | None  # SciPy's tree over the kernels that were kept, in their order
    kernel_weights: Floats  # (classes, n), rows summing to 1
    blocks: tuple[BlockSummary, ...]
    Cs: tuple[float, ...]
    C: float | None  # where one is chosen
    validation: Validation | None
    steps: int  # of the solver, over all classes, folds and Cs
    unconverged: int  # problems that stopped short of the tolerance
    # For each view whose kernel is "auto", the shares of its weight that its preparations have.
    preparations: dict[str, dict[str, float]] = field(default_factory=dict)
    cells: int = 0  # in all blocks; none in an exact model
    notes: tuple[str, ...] = ()  # on what was done to the data
    missing: dict[str, int] = field(default_factory=dict)  # by view or ready matrix, the training samples that lack it

    def chosen_for(self, view: str) -> str:
        """A view's preparations, in words."""
        return ", ".join(
            f"{name} {share:.0%}" for name, share in self.preparations.get(view, {}).items() if share >= 0.005
        )
