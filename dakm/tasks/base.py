"""The seam between the method and what it predicts. A new kind of outcome is a subclass of `Task`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from dakm.arrays import Floats, Indices, Mask, ratio
from dakm.methods.calibration import Calibration
from dakm.methods.conformal import Residuals

TASKS: dict[str, type["Task"]] = {}
"""Every kind of task, by the name under which models record it."""


@dataclass(frozen=True)
class Scoring:
    """A measure of held-out predictions, for which higher is better."""

    name: str
    function: Callable[[Any, Floats], float]  # of a task and its calibrated scores (m, columns)
    needs_calibration: bool = True  # False if scaling the scores cannot change it


@dataclass(frozen=True)
class Task:
    """The outcomes of m samples. Each column of `y` is one problem for the solver, and one column of the scores."""

    y: Floats  # (m, columns)
    weights: Floats  # (m, 1), or (m, columns) where the columns weight a sample differently
    groups: Indices | None = None  # (m,) samples with the same value, such as one patient's, are not independent

    name: ClassVar[str]
    noun: ClassVar[str]  # for its outcomes, in messages
    column_noun: ClassVar[str] = "class"  # for one of them
    scorings: ClassVar[tuple[Scoring, ...]]  # dakm's own measures, with the default first
    prefers_ridge: ClassVar[bool] = False  # to the solver, as its loss is the squared error of the scores themselves
    # Ridge shrinks its scores far more than an SVM does. Step 8 penalises weights, so they are enlarged to match.
    ridge_gain: ClassVar[float] = 3.0

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            TASKS[cls.name] = cls

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Indices | slice) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, y=self.y[rows], weights=self.weights[rows], groups=groups)

    @property
    def columns(self) -> int:
        return self.y.shape[1]

    @property
    def known(self) -> Mask:
        """Which entries of `y` count, (m, columns)."""
        return np.ones(self.y.shape, bool)

    def with_unit_weights(self) -> Self:
        """The same task, with weights whose mean is 1."""
        return replace(self, weights=self.weights / self.weights.mean())

    def centred(self, rows: Indices | slice = slice(None)) -> Floats:
        """What kernels are aligned with: `y` less its mean over `rows`, as float32. Entries elsewhere are 0."""
        out, known = np.zeros(self.y.shape, np.float32), self.known[rows]
        out[rows] = (self.y[rows] - ratio(self.y[rows].sum(axis=0), known.sum(axis=0))) * known
        return out

    def bounds(self, column: int) -> tuple[Floats, Floats]:
        """The solver's lower and upper bounds at C = 1, each (m,). Its linear term is that column of `y`."""
        raise NotImplementedError

    @property
    def strata(self) -> Indices:
        """The classes that folds and samples of the rows spread evenly, (m,)."""
        raise NotImplementedError

    def most_folds(self, groups: Indices) -> int:
        """How many folds the samples allow, given the number of each one's group."""
        return int(groups.max()) + 1

    @property
    def varies(self) -> Mask:
        """The columns in which there is something to learn or to validate."""
        raise NotImplementedError

    def calibrate(self, scores: Floats, start: Calibration | None = None) -> Calibration:
        """Step 8: the best non-negative weights for held-out scores (count, m, columns)."""
        raise NotImplementedError

    def without_scores(self, count: int) -> Calibration:
        """The calibration that ignores all `count` scores, and predicts the same for every sample."""
        raise NotImplementedError

    def losses(self, calibrated: Floats) -> Floats:
        """Each sample's share of what `calibrate` minimises, (m,)."""
        raise NotImplementedError

    def for_calibration(self) -> Self:
        """These held-out samples as step 8 counts them."""
        return self.with_unit_weights()

    def confusion(self, calibrated: Floats) -> Indices | None:
        """Rows of true class, predicted class and count, where each sample has one class."""
        return None

    def precision(self, calibrated: Floats) -> Floats | None:
        """Interpolated precision (columns, RECALL_LEVELS), where each column ranks the samples."""
        return None

    def residuals(self, calibrated: Floats) -> Residuals | None:
        """The errors that prediction intervals come from, where the outcomes are numbers."""
        return None

    @staticmethod
    def outcomes(columns: int) -> int:
        """How many classes, labels or targets that many columns stand for."""
        return columns

    @staticmethod
    def decide(calibrated: Floats) -> Any:
        """The predictions that calibrated scores (m, columns) stand for."""
        raise NotImplementedError
