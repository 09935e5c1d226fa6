"""How MKL's weights β move, given the SVM's optimal value J(β) and q = −2∇J."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dakm.arrays import Floats
from dakm.compiled.jit import jit
from dakm.deferred import optimize
from dakm.quadratic import nonnegative_minimum


class SpectralSteps:
    """For p > 1, where every weight stays positive: steps in log β, with Barzilai and Borwein's length.

    At the optimum q_k ∝ β_k^(p−1). A step of length 1/(p+1) towards that is Kloft's update, which never raises J.
    """

    bound, held_back = -np.inf, False

    def __init__(self, p: float) -> None:
        self.p = p
        self.last: tuple[Floats, Floats] | None = None
        self.objectives: list[float] = []

    def next(self, weights: Floats, q: Floats, objective: float) -> Floats:
        p, logs = self.p, np.log(weights)
        slope = np.log(np.maximum(q / (weights @ q), 1e-30)) - (p - 1) * logs
        # The first step assumes q ∝ β^(−1/2), which is typical; afterwards the last move shows the curvature.
        step = 1 / (p - 0.5)
        if self.last is not None:
            share, moved = weights**p, logs - self.last[0]
            moved -= share @ moved
            bend = (share * moved) @ (self.last[1] - slope)
            step = min(share @ moved**2 / max(bend, 1e-100), 1 / (p - 1), 100)
            step = min(step, 1 + 1000 / len(self.objectives) ** 2)  # Long steps can cycle, so they die away.
            step = 1 / (p + 1) if objective > 1.001 * max(self.objectives[-5:]) else max(step, 1 / (p + 1))
        self.last = logs, slope
        self.objectives.append(objective)
        logs = logs + step * slope
        weights = np.exp(np.maximum(logs - logs.max(), -30))
        return weights / (weights**p).sum() ** (1 / p)


@dataclass(frozen=True)
class _Point:
    weights: Floats
    objective: float
    gradient: Floats
    slopes: Floats  # the gradient, made nearly linear in the weights


class SimplexSteps:
    """For p = 1, where weights reach exactly zero: quasi-Newton steps on the simplex, from the best point so far.

    Where a kernel of low rank has weight zero, J has a kink, at which no single solution closes the duality gap. So a
    long run also keeps J's tangent planes: the minimum of their upper envelope is a lower `bound` on J, and the way to
    that minimum leads off the kink.
    """

    PLANES_AFTER = 40
    MEMORY = 8  # steps that the model learns from
    # J can soar as a weight nears zero. So a weight falls at most to this share of itself, until it is below this share
    # of the mean weight.
    FALL = 0.3

    def __init__(self, products: Callable[[], Floats]) -> None:
        """`products` gives each kernel's K_k a on the free support vectors, (kernels, vectors)."""
        self.products, self.bound = products, -np.inf
        self.held_back = False  # whether the last step wanted a weight to fall further
        self.planes: list[Floats] = []
        self.steps: deque[tuple[Floats, Floats]] = deque(maxlen=self.MEMORY)  # (move, change of the slopes)
        self.best: _Point | None = None

    def next(self, weights: Floats, q: Floats, objective: float) -> Floats:
        n, level, best = len(weights), weights @ q, self.best
        # A kernel that is unlike the others has q ∝ 1/(β + constant)². These slopes are −q/2 near the optimum.
        point = _Point(weights, objective, -q / 2, level * (np.maximum(q / level, 0.05) ** -0.5 - 1.5))
        self.planes.append(objective + point.gradient + level / 2)
        if best is None:
            best, self.curvature = point, np.diag(level / (2 * weights + 1 / n))
        else:
            change = point.slopes - best.slopes
            self.steps.append((weights - best.weights, change - change.sum() / n))
            self._model(weights)
            # J comes from a loose solution, so a rise counts only if the gradients confirm that the step went too far.
            if objective <= best.objective or self.steps[-1][0] @ (point.gradient + best.gradient) <= 0:
                best = point
        self.best, weights = best, best.weights
        if len(self.planes) > self.PLANES_AFTER and len(self.planes) % 2:
            return weights + 0.3 * (self._lowest_point() - weights)
        # A stiff penalty on the sum of the step keeps the weights on the simplex.
        model = self.curvature + 1e3 * (self.curvature.diagonal().max() + level)
        least = self.FALL * weights * (weights > self.FALL / n)
        above = nonnegative_minimum(model, model @ (weights - least) - best.slopes + weights @ best.slopes)
        self.held_back = bool(least[above == 0].any())
        return (least + above) / (least + above).sum()

    def _model(self, weights: Floats) -> None:
        """J's Hessian is V K⁻¹ Vᵀ with V the products. Take K as a multiple of I that fits the last step.

        That tells the model that trading one kernel for a similar one costs little. It adds what V misses to the
        diagonal, more for small weights, and then learns from the last steps.
        """
        products, (moved, change) = self.products(), self.steps[-1]
        products = products - weights @ products
        sums = products.sum(axis=1)
        shape = products @ products.T - sums[:, None] * sums / max(products.shape[1], 1)
        shape.flat[:: len(shape) + 1] += shape.trace() / len(shape) * (0.1 + 0.5 / (len(shape) * weights + 0.2))
        if (expected := moved @ shape @ moved) > 0 and moved @ change > 0:
            self.curvature = shape * (moved @ change / expected)
        for step in self.steps:
            _learn(self.curvature, *step, np.empty_like(weights))

    def _lowest_point(self) -> Floats:
        """Each plane is given by its values at the corners of the simplex."""
        planes = np.array(self.planes)
        count, n = planes.shape
        size = np.abs(planes).max()
        below = np.c_[planes / size, -np.ones(count)]
        bounds = [(0, None)] * n + [(None, None)]
        found = optimize.linprog(np.r_[np.zeros(n), 1], below, np.zeros(count), [[1] * n + [0]], [1], bounds)
        if not found.success:
            return np.full(n, 1 / n)
        self.bound = size * found.fun
        return np.maximum(found.x[:n], 0) / np.maximum(found.x[:n], 0).sum()


@jit
def _learn(curvature: Floats, moved: Floats, change: Floats, pushed: Floats) -> None:
    """The BFGS update in place, with Powell's damping to keep the model positive definite. `pushed` is scratch."""
    n, expected, found = len(moved), 0.0, 0.0
    for i in range(n):
        pushed[i] = 0
        for j in range(n):
            pushed[i] += curvature[i, j] * moved[j]
        expected, found = expected + moved[i] * pushed[i], found + moved[i] * change[i]
    if expected <= 1e-300:
        return
    trust = 0.8 * expected / (expected - found) if found < 0.2 * expected else 1.0
    for i in range(n):
        for j in range(n):
            damped = (pushed[i] + trust * (change[i] - pushed[i])) * (pushed[j] + trust * (change[j] - pushed[j]))
            curvature[i, j] += damped / max(found, 0.2 * expected) - pushed[i] * pushed[j] / expected
