"""What is to be solved for every class, fold and C, and what comes back.

An *atom* is a kernel in which the model is linear: a normalised base kernel, or a normalised product of some. A *block*
is a weighted sum of atoms. A *plan* is one problem over one or more blocks.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.digest import digest
from dakm.kernels.mixed import Stack
from dakm.methods.folds import Fold
from dakm.methods.targets import Targets
from dakm.methods.weightings import Weighting
from dakm.runtime import Runtime
from dakm.training.settings import Settings


@dataclass(frozen=True)
class Atoms:
    stack: Stack
    scale: Floats  # (atoms,) what normalises each
    origin: Floats  # (atoms, base kernels) each atom's shares of the base kernels
    targets: Floats  # (fits, atoms) t_k of the normalised atoms on each fit's training rows, where a weighting needs it
    hollow_targets: Floats  # the same without the diagonal
    products: Floats  # (atoms, atoms) M_kl of the normalised atoms

    def __len__(self) -> int:
        return len(self.scale)

    def row(self, members: Indices | int, weights: Floats | float) -> Floats:
        """Weights for some atoms, as a vector over all."""
        row = np.zeros(len(self))
        row[members] = weights
        return row

    def targets_for(self, weighting: Weighting) -> Floats:
        """Polarization leaves the diagonal out, or narrow Gaussians would win weight for nothing."""
        return self.hollow_targets if weighting == "polarization" else self.targets


@dataclass(frozen=True)
class Study:
    """The fits to make for each class and C. The last fit of a whole study is the final one, and holds nothing out."""

    targets: Targets
    fits: tuple[Fold, ...]
    Cs: tuple[float, ...]
    tol: float
    max_iter: int
    asked_fits: range  # the fits and the positions of C that are to be solved now
    asked_Cs: range

    @classmethod
    def whole(cls, targets: Targets, fits: tuple[Fold, ...], settings: Settings) -> "Study":
        Cs = settings.Cs
        return cls(targets, fits, Cs, settings.tol, settings.max_iter, range(len(fits)), range(len(Cs)))

    @property
    def final(self) -> int:
        return len(self.fits) - 1

    def only_folds(self) -> "Study":
        return replace(self, asked_fits=range(self.final), asked_Cs=range(len(self.Cs)))

    def only_final(self, at: int) -> "Study":
        """The final fit at one position of C."""
        return replace(self, asked_fits=range(self.final, self.final + 1), asked_Cs=range(at, at + 1))

    @property
    def is_single(self) -> bool:
        """Whether there is one class and one fit."""
        return len(self.fits) == self.targets.signs.shape[1] == 1

    @cached_property
    def held(self) -> Indices:
        """The held-out rows of all folds, one after the other."""
        return np.concatenate([fit.held for fit in self.fits])

    @cached_property
    def spans(self) -> list[slice]:
        """Where each fit's rows lie in `held`."""
        ends = np.cumsum([len(fit.held) for fit in self.fits]).tolist()
        return [slice(end - len(fit.held), end) for fit, end in zip(self.fits, ends, strict=True)]

    @cached_property
    def identity(self) -> str:
        rows = [part for fit in self.fits for part in (fit.train, fit.held)]
        asked = list(self.asked_fits), list(self.asked_Cs)
        return digest(self.targets.signs, self.targets.weights, *rows, self.Cs, self.tol, self.max_iter, *asked)


@dataclass(frozen=True, slots=True)
class Solution:
    """One class, fit and C. Its score is the mean over the blocks of K_p a_p, plus the bias."""

    support: Indices  # positions in the (blocks, m) coefficients, flattened
    coef: Floats
    bias: float
    weights: Floats  # (atoms,) of the blocks' kernels

    def dense(self, blocks: int, m: int) -> Floats:
        coef = np.zeros(blocks * m)
        coef[self.support] = self.coef
        return coef.reshape(blocks, m)


Solutions = dict[tuple[int, int, int], Solution]
"""By class, fit and position of C."""


@dataclass(frozen=True)
class Outcome:
    identity: str
    scores: Floats  # (Cs, held rows, classes) float32; zero for the fits that were not asked for
    solutions: Solutions = field(repr=False)
    steps: int
    unconverged: int


@dataclass(frozen=True)
class Block:
    name: str
    members: Indices  # atoms
    weights: Floats | None  # (fits, members), summing to 1; None if they are those of the `earlier` solutions
    earlier: Outcome | None = None  # this block solved alone

    @classmethod
    def average(cls, name: str, members: Indices, fits: int) -> "Block":
        return cls(name, members, np.full((fits, len(members)), 1 / len(members)))


@dataclass(frozen=True)
class Plan:
    blocks: tuple[Block, ...]
    # "equal" is the AKM. Anything else adds the blocks up to one kernel, under that weighting.
    weighting: Weighting = "average"
    keep_folds: bool = False  # a later plan starts from this one, so the folds' solutions are wanted too

    @property
    def identity(self) -> str:
        parts = [(block.members, block.weights, block.earlier and block.earlier.identity) for block in self.blocks]
        return digest(*(part for block in parts for part in block), self.weighting, self.keep_folds)


@dataclass(frozen=True)
class Expert:
    """A solved plan, whose score at any C can go into the model."""

    name: str
    plan: Plan
    outcome: Outcome


@dataclass(frozen=True)
class Job:
    """What every step needs."""

    study: Study
    settings: Settings
    runtime: Runtime

    @classmethod
    def of(cls, targets: Targets, fits: tuple[Fold, ...], settings: Settings, runtime: Runtime) -> "Job":
        if not targets[np.concatenate([fit.held for fit in fits])].two_sided.any():  # Nothing to validate on.
            fits = fits[-1:]
            between = "equal" if settings.between == "learned" else settings.between
            settings = replace(settings, between=between, Cs=settings.Cs if len(settings.Cs) == 1 else (1.0,))
        return cls(Study.whole(targets, fits, settings), settings, runtime)

    @property
    def targets(self) -> Targets:
        return self.study.targets

    @property
    def refits(self) -> bool:
        """Whether the final fit can wait until the folds have chosen its one C.

        Learned blocks use every C, and a product's matrices are written for all fits in one pass. Under `max_iter`, a
        solution depends on the Cs before it, so the final fit must take the path that was validated.
        """
        several = min(len(self.study.fits), len(self.study.Cs)) > 1
        return several and self.settings.between not in ("learned", "product") and self.settings.max_iter == -1
