"""Weightings that the solver learns for each class."""

from dataclasses import dataclass

import numpy as np

from dakm.combiners.base import Weighting
from dakm.digest import digest
from dakm.tasks.folds import inner_fold
from dakm.training.basis import Basis
from dakm.training.formulations import Block, Mkl, Paths, Svm
from dakm.training.job import Job
from dakm.training.solving import solve


@dataclass(frozen=True)
class LpNorm(Weighting):
    """ℓp-norm MKL (Kloft et al. 2011)."""

    p: float = 2.0

    learns_weights = True

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"l{self.p!r}".removesuffix(".0")

    def working_kernels(self, kernels: int, groups: int) -> int:
        return groups + (kernels > 1)

    def learners(self, block: Block, fits: int, keep_folds: bool) -> list[Svm]:
        return [Mkl(block.apart(fits), keep_folds, p=self.p)]

    def join(self, basis: Basis, blocks: tuple[Block, ...], job: Job) -> tuple[Basis, Svm]:
        return basis, Mkl(blocks, p=self.p)


class Best(Weighting):
    """For each group, whichever of the average, ℓ2 and ℓ1 validates best. Ties go to the first."""

    name, learns_weights, joins_groups = "best", True, False

    def learners(self, block: Block, fits: int, keep_folds: bool) -> list[Svm]:
        average = Svm((Block.average(block.name, block.members, fits),), keep_folds)
        return [average, *(Mkl(block.apart(fits), keep_folds, p=p) for p in (2.0, 1.0))]

    def learned(self, basis: Basis, block: Block, solved: list[Paths], job: Job) -> Paths:
        grid, choices = job.grid, self._choices(basis, block, solved, job)
        scores = np.zeros_like(solved[0].scores)
        for fit, at in choices.items():
            scores[:, grid.spans[fit]] = solved[at].scores[:, grid.spans[fit]]
        return Paths(
            digest([paths.identity for paths in solved], list(choices.values())),
            scores,
            {key: solved[choices[key[1]]].solutions[key] for key in solved[0].solutions},
            sum(paths.steps for paths in solved),
            sum(solved[at].unconverged for at in set(choices.values())),
        )

    def _choices(self, basis: Basis, block: Block, solved: list[Paths], job: Job) -> dict[int, int]:
        """Each fit's learner. The final fit can go by the folds, but a fold needs a split of its own training rows."""
        grid, choices = job.grid, dict[int, int]()
        if outer := [fit for fit in grid.asked_fits if fit < grid.final or not grid.final]:
            inner = job.with_fits(tuple(inner_fold(job.task, grid.fits[fit].train, job.settings.seed) for fit in outer))
            trials = solve(basis, self.learners(block, len(outer), False), inner, "choose")
            choices = {fit: _winner(trials, span, inner) for fit, span in zip(outer, inner.grid.spans, strict=True)}
        if grid.final and grid.final in grid.asked_fits:
            if not outer:  # The folds were solved before, so the runtime has them.
                solved = solve(basis, self.learners(block, len(grid.fits), True), job.only_folds(), "select")
            choices[grid.final] = _winner(solved, slice(None), job)
        return choices


def _winner(solved: list[Paths], span: slice, job: Job) -> int:
    if not len(held := job.task[job.grid.held[span]]):
        return 0
    curves = [job.validation_curve(paths.scores[:, span], held) for paths in solved]
    return int(np.nan_to_num(curves, nan=-np.inf).max(axis=1).argmax())
