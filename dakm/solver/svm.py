"""One solver for the SVM, the AKM and the inner problem of MKL.

For a linear term c, bounds lower ≤ 0 ≤ upper, and one vector of coefficients a_p per block, it solves

    maximise    Σ_p  cᵀa_p − ½ a_pᵀ K_p a_p        where  K_p = Σ_{k in block p} weight_k · K_k
    subject to  Σ_p Σ_i a_pi = 0   and   lower_i ≤ a_pi ≤ upper_i.

One block is an SVM. Several are the augmented kernel matrix, whose zero blocks are never stored. The solver keeps its
point between calls, so a change of bounds or weights is a warm start.
"""

import itertools
from dataclasses import dataclass
from functools import partial

import numpy as np

from dakm import cancel
from dakm.arrays import Floats, Indices
from dakm.compiled.lanes import padded
from dakm.solver.callbacks import Callbacks
from dakm.solver.helpers import Helpers
from dakm.solver.path import Path, begin, follow, widen
from dakm.solver.products import WORTH_SHARING, add_rows
from dakm.solver.rows import Rows
from dakm.solver.state import Problem, Scan, Submatrices
from dakm.solver.working_set import WorkArrays

UNLIMITED = 2**62


@dataclass(frozen=True)
class Effort:
    """When to stop, and what may be spent."""

    tol: float = 1e-3  # LIBSVM's criterion: the largest violation of optimality by a pair of variables
    max_iter: int = -1  # steps per problem; −1 is a cap that grows with the problem
    memory: int = 2**30  # bytes for the submatrix of the working set


class Solver:
    """`rows` holds n kernels over m samples; `block` (n,) puts each in a block, by default all in one.

    If `guided`, `rows` has one more kernel, the guide: it is part of no problem, but resembles the kernels' sum.
    """

    def __init__(self, rows: Rows, effort: Effort, block: Indices | None = None, guided: bool = False) -> None:
        kernels, samples = rows.cache.diagonal.shape
        block = np.zeros(kernels, np.int64) if block is None else np.array(block, np.int64)
        n, g, m = kernels - guided, int(block.max()) + 1, padded(samples)
        self.rows, self.effort, self._callbacks = rows, effort, Callbacks()
        self._factor = np.ones(kernels)  # what each kernel is, as a multiple of its rows
        self._mix = rows.cache.mix.astype(float)
        self._membership = block == np.arange(g)[:, None]
        self._problem = Problem.zeros(rows.cache, block, n, m)
        self._sub, self._scan = Submatrices.empty(kernels, g, m, effort.memory), Scan.empty(g, m)
        work = WorkArrays.empty(m)
        if rows.helpers.threads > 1:
            share = partial(_share_rows, self._problem, work.lists[0], rows.helpers)
            self._problem = self._problem._replace(share=self._callbacks.address(share))
        self._state = self._problem, self._sub, self._scan, work
        self.coef = self._problem.coef[:, :samples]  # (g, m) signed coefficients: the solver's own array
        self._cap = min(effort.max_iter, UNLIMITED) if effort.max_iter > 0 else max(10**7, 100 * g * m)
        self._weights, self._exact = np.ones(n), True
        self._here = self._path(np.ones(1), np.zeros(0, np.int64), keep=False)
        self.bias, self.violation, self.steps = 0.0, np.inf, 0

    @property
    def converged(self) -> bool:
        return self.violation < self.effort.tol

    @property
    def exhausted(self) -> bool:
        return self.steps >= self._cap

    def set_linear(self, linear: Floats) -> None:
        """Go on to another problem, whose linear term is (m,). `set_bounds` must follow."""
        self._problem.linear[: len(linear)] = linear
        self._empty_working_set()
        self.rows.forget()

    def set_bounds(self, lower: Floats, upper: Floats) -> None:
        """Start from zero, within these bounds (m,). A sample whose bounds are both 0 is left out."""
        begin(self._problem, np.ascontiguousarray(lower, float), np.ascontiguousarray(upper, float))
        self.steps = 0

    def start_from(self, coef: Floats) -> None:
        """Move to a point that sums to zero and lies within the bounds."""
        self.coef[:] = coef
        self._problem.applied.fill(0)
        self._problem.product.fill(0)

    def widen(self, factor: float) -> bool:
        """From a solution, go on to `factor` times the bounds. Returns False if that solution still stands."""
        self.steps = 0
        return widen(self._problem, float(factor)) or not self.converged

    def set_kernels(self, mix: Floats) -> None:
        """Make the kernels, with the guide, from the sources of `rows`: one row of `mix` each, none all zero.

        `set_weights` must follow.
        """
        # The largest weight is taken out as a factor, so a single source's rows serve as they are.
        self._factor = mix.max(axis=1)
        mix = mix / self._factor[:, None]
        if not np.array_equal(mix, self._mix):
            self._mix = mix
            self.rows.blend(mix)
            self.start_from(self.coef)
            self._empty_working_set()

    def set_weights(self, weights: Floats, guide: float = 0.0) -> None:
        """Weight the kernels, (n,). Steps are taken on `guide` times the guide, if given, while that works.

        Without it the guide, if there is one, becomes the weighted sum, whose rows are added up as steps need them.
        """
        n, mix = len(weights), self._mix.copy()
        self._weights, self._exact = weights, not guide
        metric = self._problem.weight[:] = weights * self._factor[:n]
        if len(mix) > n:
            mix[n] = mix[n] if guide else metric @ mix[:n]
            metric = np.r_[np.zeros(n), guide * self._factor[n] or 1]
            if self.rows.blend(mix):
                self._empty_working_set()
        self._set_metric(metric)

    def adjust_weights(self, weights: Floats) -> None:
        """Change the weights a little: the submatrix gathered for the old ones still gives good steps."""
        self._weights, self._exact = weights, False
        self._problem.weight[:] = weights * self._factor[: len(weights)]
        self._run(self.effort.tol, rounds=0)

    def solve(self, tol: float | None = None) -> None:
        """Optimise until `violation` is below `tol`, by default the effort's, or the steps run out."""
        tol = tol or self.effort.tol
        while not self._exact and self.violation >= tol and not self.exhausted:
            before = self.violation
            self._run(0.5 * tol, rounds=1)
            if self.violation > max(tol, 0.5 * before):
                self.set_weights(self._weights)
        if self._exact:
            self._run(tol, rounds=UNLIMITED)

    def linear_term(self) -> float:
        """cᵀa, summed over the blocks."""
        return float((self._problem.coef @ self._problem.linear).sum())

    def norms(self) -> Floats:
        """aᵀK_k a for each kernel, (n,)."""
        problem = self._problem
        coef = problem.coef if len(problem.coef) == 1 else problem.coef[problem.block]
        return np.maximum(np.vecdot(problem.product, coef), 0) * self._factor[: len(problem.weight)]

    def free_products(self) -> Floats:
        """K_k a for each kernel of a single block, at the samples that are at neither bound: (n, free)."""
        problem = self._problem
        free = (problem.lower < problem.coef[0]) & (problem.coef[0] < problem.upper)
        return problem.product[:, free] * self._factor[: len(problem.weight), None]

    def scores(self, samples: Indices) -> Floats:
        """The mean over the blocks of K_p a_p + b, for any of the samples, whether left out or not."""
        path = self._path(self._here.Cs, samples, keep=False)
        self._run(self.effort.tol, 0, path)
        return path.scores[0]

    def follow(self, Cs: Floats, samples: Indices, keep: bool) -> Path:
        """Solve for the bounds as they are, which stand for Cs[0], and on through the ascending `Cs` in proportion."""
        path = self._path(Cs, samples, keep)
        self._run(self.effort.tol, UNLIMITED, path)
        return path

    def _path(self, Cs: Floats, samples: Indices, keep: bool) -> Path:
        count = len(Cs)
        coef = np.empty((count * keep, *self.coef.shape))
        return Path(
            np.ascontiguousarray(Cs, float),
            np.ascontiguousarray(samples, np.int64),
            np.empty((count, len(samples))),
            coef,
            np.empty((count, 3)),
        )

    def _run(self, tol: float, rounds: int, path: Path | None = None) -> None:
        path = path or self._here
        follow(*self._state, path, float(tol), rounds, self._cap - self.steps, not self._exact)
        self.violation, self.bias, steps = path.status[-1].tolist()
        self.steps += max(int(steps), 0)
        self.rows.check()
        self._callbacks.check()
        cancel.check()

    def _set_metric(self, weights: Floats) -> None:
        # Likewise for the largest weight of each block.
        scale = np.maximum((self._membership * weights).max(axis=1), 1e-300)
        metric = (weights / scale[self._problem.block]).astype(np.float32)
        self._scan.scale[:] = scale
        if (metric != self._sub.metric).any():
            self._sub.metric[:] = metric
            self._empty_working_set()

    def _empty_working_set(self) -> None:
        self._sub.size.fill(0)
        self._sub.place.fill(-1)


def _share_rows(problem: Problem, changed: Indices, helpers: Helpers, block: int, count: int, _: int) -> None:
    """Each thread takes the products of some of the samples, so the sums are the same however many there are."""
    m, parts = len(problem.linear), min(helpers.threads, 1 + count * problem.product.size // WORTH_SHARING)
    spans = list(itertools.pairwise(padded(m * at // parts) for at in range(parts + 1)))
    helpers.map(lambda span: add_rows(problem, block, changed[:count], *span), spans)
