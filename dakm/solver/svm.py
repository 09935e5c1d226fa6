"""One solver for the SVM, the AKM and the inner problem of MKL.

With signed coefficients a = y·α, one vector a_p per block, it solves

    maximise    Σ_p  yᵀa_p − ½ a_pᵀ K_p a_p        where  K_p = Σ_{k in block p} weight_k · K_k
    subject to  Σ_p Σ_i a_pi = 0   and   0 ≤ y_i a_pi ≤ cost_i.

One block is an SVM. Several are the augmented kernel matrix, whose zero blocks are never stored. The solver keeps its
point between calls, so a change of costs or weights is a warm start.
"""

from dataclasses import dataclass

import numpy as np

from dakm import cancel
from dakm.arrays import Floats, Indices, Mask
from dakm.solver.path import Path, follow, raise_costs
from dakm.solver.rounds import BINS
from dakm.solver.rows import Rows
from dakm.solver.state import Problem, WorkingSet

UNLIMITED = 2**62


@dataclass(frozen=True)
class Effort:
    """When to stop, and what may be spent."""

    tol: float = 1e-3  # LIBSVM's criterion: the largest violation of optimality by a pair of variables
    max_iter: int = -1  # steps per problem; −1 is a cap that grows with the problem
    memory: int = 2**30  # bytes for the sub-block of the working set


class Solver:
    """`rows` holds n kernels over m samples; `block` (n,) puts each in a block, by default all in one."""

    def __init__(self, rows: Rows, effort: Effort, block: Indices | None = None) -> None:
        n, m = rows.diagonal.shape
        block = np.zeros(n, np.int64) if block is None else np.asarray(block, np.int64)
        g = int(block.max()) + 1
        self.rows, self.effort = rows, effort
        self._membership = block == np.arange(g)[:, None]
        self._problem = Problem(
            address=rows.address,
            fetch=rows.fetch,
            diagonal=rows.diagonal,
            block=block,
            weight=np.ones(n),
            tracked=np.ones(n, bool),
            product=np.zeros((n, m)),
            stop=cancel.flag(),
            **{name: np.zeros(m) for name in ("y", "lower", "upper")},
            **{name: np.zeros((g, m)) for name in ("coef", "applied", "gradient")},
        )
        self._work = WorkingSet(
            size=np.zeros(g, np.int64),
            members=np.zeros((g, m), np.uint32),
            inside=np.zeros((g, m), bool),
            direct=np.full(g, -1, np.int64),
            metric=np.ones(n, np.float32),
            scale=np.ones(g),
            zeros=np.zeros(m, np.float32),
            pool=np.empty(max(4 * m, min(effort.memory // 4, 2 * g * m * m)), np.float32),
            pool_used=np.zeros(1, np.int64),
            **{name: np.zeros((g, m), np.float32) for name in ("gradient", "diagonal", "no_rise", "no_fall")},
            **{name: np.zeros((g, m), np.int64) for name in ("offset", "filled", "room")},
        )
        self._scratch = np.zeros(max(m, BINS), np.int64)
        self._cap = effort.max_iter if effort.max_iter > 0 else max(10**7, 100 * g * m)
        self._exact = True
        self._here = self._path(np.ones(1), np.zeros(0, np.int64), keep=False)
        self.bias, self.violation, self.steps = 0.0, np.inf, 0

    @property
    def coef(self) -> Floats:
        """(g, m) signed coefficients: the solver's own array."""
        return self._problem.coef

    @property
    def converged(self) -> bool:
        return self.violation < self.effort.tol

    @property
    def exhausted(self) -> bool:
        return self.steps >= self._cap

    def set_labels(self, y: Floats) -> None:
        """Start on another class: y is (m,), ±1."""
        self._problem.y[:] = y
        self._empty_working_set()
        self.rows.forget()
        self.start_from(0.0)

    def start_from(self, coef: Floats | float) -> None:
        """Move to a point that sums to zero and lies within the costs that will be solved for."""
        self._problem.coef[:] = coef
        self._problem.applied[:] = self._problem.product[:] = 0

    def set_costs(self, cost: Floats) -> None:
        """Bound each sample's coefficients by cost (m,); 0 leaves the sample out. Begins a new count of steps."""
        problem = self._problem
        signed = problem.y * cost
        np.minimum(signed, 0, out=problem.lower)
        np.maximum(signed, 0, out=problem.upper)
        self.steps = 0

    def raise_costs(self, factor: float) -> bool:
        """From a solution, go on to `factor` times the costs. Returns False if that solution still stands."""
        self.steps = 0
        return raise_costs(self._problem, float(factor)) or not self.converged

    def track(self, kernels: Mask) -> None:
        """Promise that only these kernels will have weight. The others' rows are not read, and their norms are 0."""
        if (kernels != self._problem.tracked).any():
            self._problem.tracked[:] = kernels
            self.start_from(self.coef)

    def set_weights(self, weights: Floats, metric: Floats | None = None) -> None:
        """Weight the kernels, (n,). Steps are taken on `metric`'s weighting if given, until it proves too unlike."""
        self._problem.weight[:] = weights
        self._exact = metric is None
        self._set_metric(weights if metric is None else metric)

    def adjust_weights(self, weights: Floats) -> None:
        """Change the weights a little: the sub-block gathered for the old ones still gives good steps."""
        self._problem.weight[:] = weights
        self._exact = False
        self._run(self.effort.tol, rounds=0)

    def solve(self, tol: float | None = None) -> None:
        """Optimise until `violation` is below `tol`, by default the effort's, or the steps run out."""
        tol = tol or self.effort.tol
        if not self._exact:
            self._run(tol, rounds=0)
        while not self._exact and self.violation >= tol and not self.exhausted:
            before = self.violation
            self._run(0.5 * tol, rounds=1)
            if self.violation > max(tol, 0.5 * before):
                self.set_weights(self._problem.weight)
        if self._exact:
            self._run(tol, rounds=UNLIMITED)

    def norms(self) -> Floats:
        """aᵀK_k a for each kernel, (n,)."""
        problem = self._problem
        coef = problem.coef if len(problem.coef) == 1 else problem.coef[problem.block]
        return np.maximum(np.vecdot(problem.product, coef), 0)

    def free_products(self) -> Floats:
        """K_k a for each kernel of a single block, at the samples that are at neither bound: (n, free)."""
        problem = self._problem
        return problem.product[:, (problem.lower < problem.coef[0]) & (problem.coef[0] < problem.upper)]

    def scores(self, samples: Indices) -> Floats:
        """The mean over the blocks of K_p a_p + b, for any of the samples, whether left out or not."""
        path = self._path(np.ones(1), np.asarray(samples, np.int64), keep=False)
        self._run(self.effort.tol, 0, path)
        return path.scores[0]

    def follow(self, Cs: Floats, samples: Indices, keep: bool) -> Path:
        """Solve for the costs as they are, which stand for Cs[0], and on through the ascending `Cs` in proportion."""
        path = self._path(Cs / np.concatenate((Cs[:1], Cs[:-1])), samples, keep)
        self._run(self.effort.tol, UNLIMITED, path)
        return path

    def _path(self, factors: Floats, samples: Indices, keep: bool) -> Path:
        count = len(factors)
        coef = np.empty((count * keep, *self.coef.shape))
        return Path(factors, samples, np.empty((count, len(samples))), coef, np.empty((count, 3)))

    def _run(self, tol: float, rounds: int, path: Path | None = None) -> None:
        path = path or self._here
        follow(
            self._problem, self._work, self._scratch, path, float(tol), rounds, self._cap - self.steps, not self._exact
        )
        self.violation, self.bias, steps = path.status[-1].tolist()
        self.steps += max(int(steps), 0)
        self.rows.check()
        cancel.check()

    def _set_metric(self, weights: Floats) -> None:
        # The largest weight of each block is taken out as a factor, so a single kernel's rows serve unrounded.
        scale = np.maximum((self._membership * weights).max(axis=1), 1e-300)
        metric = (weights / scale[self._problem.block]).astype(np.float32)
        self._work.scale[:] = scale
        if (metric != self._work.metric).any():
            self._work.metric[:] = metric
            self._empty_working_set()

    def _empty_working_set(self) -> None:
        work = self._work
        work.size[:] = work.pool_used[:] = work.inside[:] = 0
        work.direct[:] = -1
