"""What one task does: it takes the solver along the values of C, for a batch of columns and fits."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dakm.arrays import Floats, Indices, to_unit_sum
from dakm.engine.buffers import Buffer
from dakm.engine.working_kernels import WorkingKernel, open_rows
from dakm.methods.alignment import Alignments
from dakm.solver import Effort, Solver
from dakm.training.formulations import Solution, Solutions, Svm
from dakm.training.job import Grid

# The share of a task's memory for the working set's submatrix.
SUBMATRIX_SHARE = 0.35


@dataclass(frozen=True)
class Layout:
    """How a formulation's blocks are made from n working kernels."""

    formulation: Svm  # without its blocks' own solutions, of which each batch carries its share
    working: list[tuple[WorkingKernel, ...]]  # by fit
    guided: bool  # MKL takes most steps on the blocks' average: one more working kernel, or else summed by rows
    block_of: Indices  # (n,)
    member_of: Indices  # (n,) the kernel of the basis that each is, or −1 for one that is its whole block
    basis_size: int
    alignments: tuple[Alignments, ...] | None

    @property
    def solver_kernels(self) -> int:
        return 1 if self.formulation.sums_blocks else len(self.formulation.blocks)


@dataclass(frozen=True)
class Batch:
    layout: int
    columns: Sequence[int]
    fits: Sequence[int]
    alone: list[Solutions]  # by block, for these columns and fits


@dataclass
class BatchResult:
    scores: dict[int, Floats]  # by fit: (Cs, columns, held rows)
    solutions: Solutions
    steps: int = 0
    unconverged: int = 0


def solve_batch(
    grid: Grid, layouts: list[Layout], memory: int, buffer: Buffer | None, threads: int, batch: Batch
) -> BatchResult:
    """A column's folds and Cs run together, because they want the same rows and the same working set."""
    layout, task = layouts[batch.layout], grid.task
    shapes = {fit: (len(grid.asked_Cs), len(batch.columns), len(grid.fits[fit].held)) for fit in batch.fits}
    result = BatchResult({fit: np.empty(shape, np.float32) for fit, shape in shapes.items()}, {})
    effort, first_C = Effort(grid.tol, grid.max_iter, int(SUBMATRIX_SHARE * memory)), grid.Cs[grid.asked_Cs[0]]
    solver_blocks = np.arange(layout.solver_kernels) if layout.formulation.augmented else None
    for _, same in itertools.groupby(batch.fits, lambda fit: id(layout.working[fit])):
        # A fold is the whole kernel with zero bounds on its held-out rows.
        costs = {fit: first_C * np.bincount(grid.fits[fit].train, minlength=len(task)) for fit in same}
        working = layout.working[min(costs)]
        with open_rows(working, layout.solver_kernels + layout.guided, len(task), memory, buffer, threads) as rows:
            solver = Solver(rows, effort, solver_blocks, layout.guided)
            follower = _PathFollower(solver, grid, layout, np.array([one.factor for one in working]), result)
            for position, column in enumerate(batch.columns):
                solver.set_linear(task.y[:, column])
                lower, upper = task.bounds(column)
                for fit, cost in costs.items():
                    solver.set_bounds(lower * cost, upper * cost)
                    follower.follow(column, fit, batch.alone, result.scores[fit][:, position])
    return result


class _PathFollower:
    def __init__(self, solver: Solver, grid: Grid, layout: Layout, factors: Floats, result: BatchResult) -> None:
        self.solver, self.grid, self.layout, self.factors, self.result = solver, grid, layout, factors, result
        self.formulation, self.Cs = layout.formulation, np.take(grid.Cs, grid.asked_Cs)
        blocks = self.formulation.blocks
        self.alone: list[Solution | None] = [None] * len(blocks)  # the blocks' own solutions at the current C
        self.within = np.zeros((0, 0))  # (blocks, basis) each block's members
        self.between = self.weights = np.zeros(0)  # the blocks' weights, and what they come to over the basis
        self.same_blocks = all(one.weights is not None and (one.weights == one.weights[0]).all() for one in blocks)

    def follow(self, column: int, fit: int, alone: list[Solutions], scores: Floats) -> None:
        """Fill `scores` (Cs, held rows), and add the solutions to the result."""
        keep, kept = self.formulation.keep_folds or fit == self.grid.final, self.result.solutions
        if self.formulation.learns_weights or any(alone):
            solutions = self._stepwise(column, fit, alone, scores, keep)
        else:
            solutions = self._at_once(fit, scores, keep)
        for at, solution in enumerate(solutions if keep else (), self.grid.asked_Cs.start):
            kept[column, fit, at] = solution or kept[column, fit, at - 1]

    def _at_once(self, fit: int, scores: Floats, keep: bool) -> list[Solution | None]:
        """In one compiled call, as the kernel is the same at every C. None stands for the solution before."""
        self._set_kernels(fit, first_C=True)
        path = self.solver.follow(self.Cs, self.grid.fits[fit].held, keep)
        scores[:], found = path.scores, []
        for at, (violation, bias, steps) in enumerate(path.status.tolist()):
            self.result.steps += max(int(steps), 0)
            self.result.unconverged += not violation < self.grid.tol
            found.append(self._solution(path.coef[at], bias) if keep and steps >= 0 else None)
        return found

    def _stepwise(self, column: int, fit: int, alone: list[Solutions], scores: Floats, keep: bool) -> list:
        solver, Cs, held = self.solver, self.Cs, self.grid.fits[fit].held
        found: list[Solution | None] = [None] * len(Cs)
        for at, position in enumerate(self.grid.asked_Cs):
            before, self.alone = self.alone, [solutions.get((column, fit, position)) for solutions in alone]
            changed = at == 0 or any(new is not old for new, old in zip(self.alone, before, strict=True))
            if at and not solver.widen(Cs[at] / Cs[at - 1]) and not changed:
                scores[at] = scores[at - 1]
                continue
            if changed:
                self._set_kernels(fit, first_C=at == 0)
                self.formulation.warm_start(solver, self.alone)
            self.between, converged = self.formulation.solve(solver, self.between)
            self.weights = self.between @ self.within
            self.result.unconverged += not converged
            self.result.steps += solver.steps
            if len(held):
                scores[at] = solver.scores(held)
            found[at] = self._solution(solver.coef, solver.bias) if keep else None
        return found

    def _solution(self, coef: Floats, bias: float) -> Solution:
        coef = coef.ravel()
        [support] = (coef != 0).nonzero()
        return Solution(support.astype(np.int32), coef[support], bias, self.weights)

    def _set_kernels(self, fit: int, first_C: bool) -> None:
        layout, learns = self.layout, self.formulation.learns_weights
        stale = not self.same_blocks or not len(self.within)
        if not stale and not learns:
            return
        if stale:
            self.within = self._members(fit)
        if first_C or not learns:
            alignments = layout.alignments[fit] if layout.alignments else None
            self.between = self.formulation.block_weights(self.within, alignments)
            self.weights = self.between @ self.within
        if stale:
            count = len(self.within)
            mix = np.zeros((count + layout.guided, len(self.factors)))
            shares = np.where(layout.member_of < 0, 1, self.within[layout.block_of, layout.member_of])
            mix[layout.block_of, np.arange(len(shares))] = shares
            mix[count:] = np.eye(len(self.factors))[-1] if len(shares) < len(self.factors) else mix[:count].mean(axis=0)
            self.solver.set_kernels((self.between[None] @ mix if self.formulation.sums_blocks else mix) * self.factors)
        weights = np.ones(1) if self.formulation.sums_blocks else self.between
        self.solver.set_weights(weights, guide=self.between.sum() * layout.guided)

    def _members(self, fit: int) -> Floats:
        within = np.zeros((len(self.alone), self.layout.basis_size))
        for row, block, solution in zip(within, self.formulation.blocks, self.alone, strict=True):
            if block.weights is not None:
                row[block.members] = block.weights[fit]
            elif solution is not None:
                row[block.members] = to_unit_sum(solution.weights[block.members])
        return within
