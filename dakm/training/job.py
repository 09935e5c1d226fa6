"""What every step is given: the fits to make, the user's settings, and the runtime."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dakm.arrays import Floats, Indices, Mask
from dakm.digest import digest
from dakm.methods.calibration import Calibration
from dakm.runtime import Runtime
from dakm.tasks import Scoring, Task
from dakm.tasks.folds import Fold, stratified_folds


@dataclass(frozen=True)
class Settings:
    Cs: tuple[float, ...]  # ascending
    scoring: Scoring
    normalize: bool
    tol: float
    max_iter: int
    seed: int

    @property
    def by_closeness_to_one(self) -> list[int]:
        """Positions in the grid, the C nearest 1 first: the order in which ties are won."""
        return np.argsort(np.abs(np.log(self.Cs)), kind="stable").tolist()


@dataclass(frozen=True)
class Grid:
    """The fits and the values of C for which each column is solved. In a job, the last fit is the final one."""

    task: Task
    fits: tuple[Fold, ...]
    Cs: tuple[float, ...]
    tol: float
    max_iter: int
    asked_fits: range  # the fits and the positions of C that are to be solved now
    asked_Cs: range

    @classmethod
    def whole(cls, task: Task, fits: tuple[Fold, ...], settings: Settings) -> Self:
        Cs = settings.Cs
        return cls(task, fits, Cs, settings.tol, settings.max_iter, range(len(fits)), range(len(Cs)))

    @property
    def final(self) -> int:
        return len(self.fits) - 1

    @property
    def has_one_problem(self) -> bool:
        """A lone problem reads only some rows of its kernel, so preparing all of them would be wasted."""
        return len(self.fits) == self.task.columns == 1

    @cached_property
    def held(self) -> Indices:
        """The held-out rows of all folds, one fold after the other."""
        return np.concatenate([fit.held for fit in self.fits])

    @cached_property
    def absent(self) -> tuple[list[Indices], Mask]:
        """The rows that each fold does not train on, and which of them, one fold after the other, it holds out."""
        folds = self.fits[:-1]
        rows = [np.setdiff1d(np.arange(len(self.task)), fold.train) for fold in folds]
        return rows, np.concatenate([np.isin(own, fold.held) for own, fold in zip(rows, folds, strict=True)])

    @cached_property
    def spans(self) -> list[slice]:
        """Where each fit's rows lie in `held`."""
        ends = np.cumsum([len(fit.held) for fit in self.fits]).tolist()
        return [slice(end - len(fit.held), end) for fit, end in zip(self.fits, ends, strict=True)]

    @cached_property
    def identity(self) -> str:
        rows = [part for fit in self.fits for part in (fit.train, fit.held)]
        asked = list(self.asked_fits), list(self.asked_Cs)
        return digest(self.task.y, self.task.weights, *rows, self.Cs, self.tol, self.max_iter, *asked)


@dataclass(frozen=True)
class Job:
    grid: Grid
    settings: Settings
    runtime: Runtime

    @property
    def task(self) -> Task:
        return self.grid.task

    def with_fits(self, fits: tuple[Fold, ...]) -> Self:
        return replace(self, grid=Grid.whole(self.task, fits, self.settings))

    def on_rows(self, rows: Indices) -> Self:
        """A smaller job, with folds of its own."""
        task, everyone = self.task[rows], np.arange(len(rows))
        fits = (*stratified_folds(task, 5, self.settings.seed), Fold(everyone, everyone[:0]))
        return replace(self, grid=Grid.whole(task, fits, self.settings))

    def never_holding_out(self, rows: Indices) -> Self:
        """The same job, but these rows, and the others of their groups, validate nothing."""
        groups = np.arange(len(self.task)) if self.task.groups is None else self.task.groups
        fits = tuple(Fold(fit.train, fit.held[~np.isin(groups[fit.held], groups[rows])]) for fit in self.grid.fits)
        return self.with_fits(fits) if all(len(fit.held) for fit in fits[:-1]) else self

    def only_folds(self) -> Self:
        return replace(self, grid=replace(self.with_fits(self.grid.fits).grid, asked_fits=range(self.grid.final)))

    def only_final(self, at: int) -> Self:
        """The final fit, at one position of C."""
        final = self.grid.final
        return replace(self, grid=replace(self.grid, asked_fits=range(final, final + 1), asked_Cs=range(at, at + 1)))

    def validation_curve(self, scores: Floats, held: Task) -> Floats:
        """How well each of the scores (count, held rows, columns) does on its own."""
        scoring, curve = self.settings.scoring, list[float]()
        for at, one in enumerate(scores):
            if at and np.array_equal(one, scores[at - 1]):  # Past the last C with an active bound, nothing changes.
                curve.append(curve[-1])
                continue
            single = held.calibrate(one[None]) if scoring.needs_calibration else Calibration(np.ones(1), np.zeros(1))
            curve.append(scoring.function(held, single.apply(one[None])))
        return np.array(curve)
