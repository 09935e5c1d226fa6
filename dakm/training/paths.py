"""What a worker does: one plan, for a batch of classes and fits, along the grid of C."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.methods.weightings import to_unit_sum, weigh
from dakm.solver import Effort, Solver, learn_weights
from dakm.training.plans import Solution, Solutions, Study
from dakm.training.workspace import Handle, open_rows

# The share of a task's memory for the working set's sub-block.
POOL_SHARE = 0.35


@dataclass(frozen=True)
class Layout:
    """A plan in terms of the n matrices that the solver sees."""

    weighting: str | float
    keep_folds: bool
    handles: list[tuple[Handle, ...]]  # by fit. For MKL the last one is the guide, which is in no block.
    block_of: Indices  # (n,) or, with a guide, (n − 1,)
    atom_of: Indices  # the same shape; −1 for a matrix that is its block's whole kernel
    members: list[Indices]  # by block
    weights: list[Floats | None]  # by block, see Block
    targets: Floats  # see Atoms
    products: Floats


@dataclass(frozen=True)
class Batch:
    layout: int
    classes: Sequence[int]
    fits: Sequence[int]
    earlier: list[Solutions]  # by block, for these classes and fits


@dataclass
class BatchOutcome:
    scores: dict[int, Floats]  # by fit: (Cs, classes, held rows)
    solutions: Solutions
    steps: int = 0
    unconverged: int = 0


def solve_batch(study: Study, layouts: list[Layout], memory: int, batch: Batch) -> BatchOutcome:
    """A class's folds and Cs run together, because they want the same rows and the same working set."""
    layout, targets = layouts[batch.layout], study.targets
    shapes = {fit: (len(study.Cs), len(batch.classes), len(study.fits[fit].held)) for fit in batch.fits}
    outcome = BatchOutcome({fit: np.empty(shape, np.float32) for fit, shape in shapes.items()}, {})
    effort = Effort(study.tol, study.max_iter, int(POOL_SHARE * memory))
    for _, same in itertools.groupby(batch.fits, lambda fit: id(layout.handles[fit])):
        fits = list(same)
        handles = layout.handles[fits[0]]
        inside = {fit: np.bincount(study.fits[fit].train, minlength=len(targets)) for fit in fits}
        with open_rows(handles, len(targets), memory) as rows:
            solver = Solver(rows, effort, layout.block_of if layout.weighting == "equal" else None)
            path = _Path(solver, layout, np.array([handle.factor for handle in handles]))
            for position, label in enumerate(batch.classes):
                solver.set_labels(targets.signs[:, label])
                weights = targets.column_weights(label)
                for fit in fits:
                    cost, scores = weights * inside[fit], outcome.scores[fit][:, position]
                    keep = layout.keep_folds or fit == study.final
                    for at, C in enumerate(study.Cs):
                        earlier = [solutions.get((label, fit, at)) for solutions in batch.earlier]
                        if path.advance(fit, C * cost, C / study.Cs[at - 1] if at else None, earlier):
                            outcome.steps += solver.steps
                            outcome.unconverged += not path.converged
                            scores[at] = solver.scores(study.fits[fit].held)
                            solution = path.solution() if keep else None
                        else:
                            scores[at] = scores[at - 1]
                        if solution:
                            outcome.solutions[label, fit, at] = solution
    return outcome


class _Path:
    """Takes a solver from one C to the next."""

    def __init__(self, solver: Solver, layout: Layout, factors: Floats) -> None:
        self.solver, self.layout, self.factors = solver, layout, factors
        self.learned = not isinstance(layout.weighting, str)
        self.earlier: list[Solution | None] = []
        self.fit, self.converged = -1, True
        self.between: Floats = np.ones(0)  # (blocks,) their weights

    def advance(self, fit: int, cost: Floats, factor: float | None, earlier: list[Solution | None]) -> bool:
        """Solve for `cost`, which is `factor` times the last or starts a path. False if the last solution stands."""
        solver = self.solver
        renewed = any(new is not old for new, old in itertools.zip_longest(earlier, self.earlier))
        if factor is None:
            solver.start_from(0.0)
            solver.set_costs(cost)
        elif not solver.raise_costs(cost, factor) and not renewed:
            return False
        if renewed or fit != self.fit or (factor is None and self.learned):
            self.fit, self.earlier = fit, earlier
            self._set_kernels(fresh=factor is None)
        if self.layout.weighting == "equal":
            # The reduced AKM starts from the blocks' own support vectors. The solver admits every left-out row that
            # violates optimality, so it ends at the full AKM's solution.
            solver.start_from(np.vstack([solution.dense(1, len(cost)) for solution in earlier if solution]))
        if self.learned:
            found = learn_weights(solver, self.mix, float(self.layout.weighting), self.between)
            self.between, self.converged = found.weights, found.converged
        else:
            solver.solve()
            self.converged = solver.converged
        return True

    def solution(self) -> Solution:
        coef = self.solver.coef.ravel()
        support = np.flatnonzero(coef)
        return Solution(support.astype(np.int32), coef[support], self.solver.bias, self.between @ self.within)

    def _set_kernels(self, fresh: bool) -> None:
        layout, count = self.layout, len(self.layout.members)
        self.within = np.zeros((count, len(layout.products)))
        for at, (members, fixed, solution) in enumerate(zip(layout.members, layout.weights, self.earlier, strict=True)):
            if fixed is not None:
                self.within[at, members] = fixed[self.fit]
            elif solution is not None:
                self.within[at, members] = to_unit_sum(solution.weights[members])
        matrices = np.arange(len(layout.block_of))
        self.mix = np.zeros((count, len(self.factors)))
        self.mix[layout.block_of, matrices] = np.where(
            layout.atom_of < 0, 1, self.within[layout.block_of, layout.atom_of]
        )
        self.mix *= self.factors
        if self.learned:
            if fresh:
                # Uniform weights give the guide, the blocks' average. Steps on it read one matrix and not all.
                self.between = np.full(count, count ** (-1 / float(layout.weighting)))
                guide = (np.arange(len(self.factors)) == len(matrices)) * self.factors * self.between.sum()
                self.solver.set_weights(self.between @ self.mix, guide)
            return
        if layout.weighting == "equal" or count == 1:
            self.between = np.ones(count)
        else:
            products = self.within @ layout.products @ self.within.T
            self.between = weigh(str(layout.weighting), self.within @ layout.targets[self.fit], products)
        self.solver.set_weights(self.between @ self.mix)
