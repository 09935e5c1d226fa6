"""What a worker does: one plan, for a batch of classes and fits, along the grid of C."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.methods.weightings import SUPERVISED, to_unit_sum, weigh
from dakm.solver import Effort, Solver, learn_weights
from dakm.training.buffers import Buffer
from dakm.training.plans import Solution, Solutions, Study
from dakm.training.workspace import Handle, open_rows

# The share of a task's memory for the working set's sub-block.
POOL_SHARE = 0.35


@dataclass(frozen=True)
class Layout:
    """A plan in terms of the n matrices that its kernels are made from."""

    weighting: str | float
    keep_folds: bool
    handles: list[tuple[Handle, ...]]  # by fit
    guided: bool  # one more handle follows, the blocks' average, which is in no block
    block_of: Indices  # (n,)
    atom_of: Indices  # the same shape; −1 for a matrix that is its block's whole kernel
    members: list[Indices]  # by block
    weights: list[Floats | None]  # by block, see Block
    targets: Floats  # see Atoms
    products: Floats

    @property
    def kernels(self) -> int:
        """The solver has one per block where it keeps them apart or weighs them, and else their sum."""
        return len(self.members) if self.weighting == "equal" or not isinstance(self.weighting, str) else 1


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


def solve_batch(study: Study, layouts: list[Layout], memory: int, buffer: Buffer | None, batch: Batch) -> BatchOutcome:
    """A class's folds and Cs run together, because they want the same rows and the same working set."""
    layout, targets = layouts[batch.layout], study.targets
    shapes = {fit: (len(study.asked_Cs), len(batch.classes), len(study.fits[fit].held)) for fit in batch.fits}
    outcome = BatchOutcome({fit: np.empty(shape, np.float32) for fit, shape in shapes.items()}, {})
    signs = targets.signs[:, batch.classes].T
    weights = np.ascontiguousarray(
        np.broadcast_to(targets.weights, targets.signs.shape)[:, batch.classes].T * (signs != 0)
    )
    effort, first_C = Effort(study.tol, study.max_iter, int(POOL_SHARE * memory)), study.Cs[study.asked_Cs[0]]
    for _, same in itertools.groupby(batch.fits, lambda fit: id(layout.handles[fit])):
        fits = list(same)
        handles = layout.handles[fits[0]]
        costs = {fit: first_C * np.bincount(study.fits[fit].train, minlength=len(targets)) for fit in fits}
        with open_rows(handles, layout.kernels + layout.guided, len(targets), memory, buffer) as rows:
            solver = Solver(
                rows, effort, np.arange(layout.kernels) if layout.weighting == "equal" else None, layout.guided
            )
            walker = _Walker(solver, study, layout, np.array([handle.factor for handle in handles]), outcome)
            for position, label in enumerate(batch.classes):
                solver.set_labels(signs[position])
                for fit in fits:
                    solver.set_costs(weights[position] * costs[fit])
                    walker.walk(label, fit, batch.earlier, outcome.scores[fit][:, position])
    return outcome


class _Walker:
    """Takes a solver along the grid of C."""

    def __init__(self, solver: Solver, study: Study, layout: Layout, factors: Floats, outcome: BatchOutcome) -> None:
        self.solver, self.study, self.layout, self.factors, self.outcome = solver, study, layout, factors, outcome
        self.learned = not isinstance(layout.weighting, str)
        self.earlier: list[Solution | None] = [None] * len(layout.members)
        self.between: Floats = np.ones(0)  # (blocks,) their weights
        self.weights: Floats = np.ones(0)  # (atoms,) theirs in the blocks' sum
        self.Cs = np.take(study.Cs, study.asked_Cs)
        # Whether every class and fit has the same blocks, under weights that come from no labels or from the solver.
        self.uniform = layout.weighting not in SUPERVISED and all(
            weights is not None and (weights == weights[0]).all() for weights in layout.weights
        )

    def walk(self, label: int, fit: int, earlier: list[Solutions], scores: Floats) -> None:
        """Fill `scores` (Cs, held rows), and add to the outcome."""
        keep = self.layout.keep_folds or fit == self.study.final
        if self.learned or any(earlier):
            solutions = self._stepwise(label, fit, earlier, scores, keep)
        else:
            solutions = self._at_once(fit, scores, keep)
        for at, solution in enumerate(solutions if keep else (), self.study.asked_Cs.start):
            self.outcome.solutions[label, fit, at] = solution or self.outcome.solutions[label, fit, at - 1]

    def _at_once(self, fit: int, scores: Floats, keep: bool) -> list[Solution | None]:
        """The kernel is the same at every C. None stands for the solution before."""
        self._set_kernels(fit, fresh=True)
        path = self.solver.follow(self.Cs, self.study.fits[fit].held, keep)
        scores[:] = path.scores
        found = []
        for at, (violation, bias, steps) in enumerate(path.status.tolist()):
            self.outcome.steps += max(int(steps), 0)
            self.outcome.unconverged += not violation < self.study.tol
            found.append(self._solution(path.coef[at], bias) if keep and steps >= 0 else None)
        return found

    def _stepwise(
        self, label: int, fit: int, earlier: list[Solutions], scores: Floats, keep: bool
    ) -> list[Solution | None]:
        solver, Cs, held = self.solver, self.Cs, self.study.fits[fit].held
        found: list[Solution | None] = [None] * len(Cs)
        for at, position in enumerate(self.study.asked_Cs):
            before, self.earlier = self.earlier, [solutions.get((label, fit, position)) for solutions in earlier]
            changed = at == 0 or any(new is not old for new, old in zip(self.earlier, before, strict=True))
            if at and not solver.raise_costs(Cs[at] / Cs[at - 1]) and not changed:
                scores[at] = scores[at - 1]
                continue
            if changed:
                self._set_kernels(fit, fresh=at == 0)
            if changed and self.layout.weighting == "equal":
                # The reduced AKM starts from the blocks' own support vectors. The solver admits every left-out row that
                # violates optimality, so it ends at the full AKM's solution.
                solver.start_from(np.concatenate([one.dense(1, solver.coef.shape[1]) for one in self.earlier if one]))
            self.outcome.unconverged += not self._solve()
            self.outcome.steps += solver.steps
            if len(held):
                scores[at] = solver.scores(held)
            found[at] = self._solution(solver.coef, solver.bias) if keep else None
        return found

    def _solve(self) -> bool:
        """Returns whether the solver converged."""
        solver = self.solver
        if self.learned:
            found = learn_weights(solver, float(self.layout.weighting), self.between)
            self.between, self.weights = found.weights, found.weights @ self.within
            return found.converged
        solver.solve()
        return solver.converged

    def _solution(self, coef: Floats, bias: float) -> Solution:
        coef = coef.ravel()
        [support] = (coef != 0).nonzero()
        return Solution(support.astype(np.int32), coef[support], bias, self.weights)

    def _set_kernels(self, fit: int, fresh: bool) -> None:
        """`fresh` starts a path, on which MKL begins with uniform weights."""
        layout, count, stale = self.layout, len(self.layout.members), not self.uniform or not len(self.between)
        if self.learned and fresh:
            self.between = np.full(count, count ** (-1 / float(layout.weighting)))
        if stale:
            self._blend(fit)
        if stale or self.learned:
            # Uniform weights give the guide. Steps on it read one matrix and not all.
            weights = self.between if layout.kernels == count else np.ones(1)
            self.solver.set_weights(weights, guide=self.between.sum() * layout.guided)

    def _blend(self, fit: int) -> None:
        layout, count = self.layout, len(self.layout.members)
        self.within = np.zeros((count, len(layout.products)))
        for at, (members, fixed, solution) in enumerate(zip(layout.members, layout.weights, self.earlier, strict=True)):
            if fixed is not None:
                self.within[at, members] = fixed[fit]
            elif solution is not None:
                self.within[at, members] = to_unit_sum(solution.weights[members])
        if layout.weighting == "equal" or (count == 1 and not self.learned):
            self.between = np.ones(count)
        elif not self.learned:
            products = self.within @ layout.products @ self.within.T
            self.between = weigh(str(layout.weighting), self.within @ layout.targets[fit], products)
        self.weights = self.between @ self.within
        mix = np.zeros((count + layout.guided, len(self.factors)))
        shares = np.where(layout.atom_of < 0, 1, self.within[layout.block_of, layout.atom_of])
        mix[layout.block_of, np.arange(len(shares))], mix[count:, -1] = shares, 1
        self.solver.set_kernels((mix if layout.kernels == count else self.between[None] @ mix) * self.factors)
