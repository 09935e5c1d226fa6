"""How MKL's weights β move, given the SVM's optimal value J(β) and q = −2∇J."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linprog

from dakm.arrays import Floats
from dakm.solver.quadratic import nonnegative_minimum


class SpectralSteps:
    """For p > 1, where every weight stays positive: steps in log β, with Barzilai and Borwein's length.

    At the optimum q_k ∝ β_k^(p−1). A step of length 1/(p+1) towards that is Kloft's update, which never raises J.
    """

    bound = -np.inf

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
            step = 1 / (p + 1) if objective > 1.001 * max(self.objectives[-5:]) else max(step, 1 / (p + 1))
        self.last = logs, slope
        self.objectives.append(objective)
        logs = logs + step * slope
        weights = np.exp(np.maximum(logs - logs.max(), -30))
        return weights / (weights**p).sum() ** (1 / p)


class SimplexSteps:
    """For p = 1, where weights reach exactly zero: quasi-Newton steps on the simplex, from the best point so far.

    Where a kernel of low rank has weight zero, J has a kink, at which no single solution closes the duality gap. So a
    long run also keeps J's tangent planes: the minimum of their upper envelope is a lower `bound` on J, and the way to
    that minimum leads off the kink.
    """

    PLANES_AFTER = 40

    def __init__(self, products: Callable[[], Floats]) -> None:
        """`products` gives each kernel's K_k a on the free support vectors, (kernels, vectors)."""
        self.products, self.bound = products, -np.inf
        self.planes: list[Floats] = []
        self.best: tuple[Floats, Floats, float] | None = None

    def next(self, weights: Floats, q: Floats, objective: float) -> Floats:
        gradient = -q / 2
        self.planes.append(objective + gradient - weights @ gradient)
        if self.best is None:
            self.curvature = np.diag(-(weights @ gradient) / (2 * weights + 1 / len(weights)))
        else:
            if len(self.planes) == 2:
                self._shape(weights, weights - self.best[0], gradient - self.best[1])
            self._learn(weights - self.best[0], gradient - self.best[1])
        # J comes from a loose solution, so a rise counts only if the slopes confirm that the step went too far.
        overshot = self.best and objective > self.best[2] and (weights - self.best[0]) @ (gradient + self.best[1]) > 0
        if self.best is None or not overshot:
            self.best = weights, gradient, objective
        weights, gradient, _ = self.best
        if len(self.planes) > self.PLANES_AFTER and len(self.planes) % 2:
            return weights + 0.3 * (self._lowest_point() - weights)
        # A stiff penalty on the sum of the step keeps the weights on the simplex.
        model = self.curvature + 1e3 * (self.curvature.diagonal().max() - gradient.min())
        weights = nonnegative_minimum(model, model @ weights - gradient + weights @ gradient)
        return weights / weights.sum()

    def _shape(self, weights: Floats, moved: Floats, change: Floats) -> None:
        """J's Hessian is V K⁻¹ Vᵀ with V the products. Take K as a multiple of I that fits the first step.

        That tells the model from the start that trading one kernel for a similar one costs little.
        """
        products = self.products()
        products = products - weights @ products
        shape = products @ products.T - np.outer(*[products.sum(axis=1)] * 2) / max(products.shape[1], 1)
        shape += 0.1 * shape.diagonal().mean() * np.eye(len(shape))
        if moved @ shape @ moved > 0 and moved @ change > 0:
            self.curvature = shape * (moved @ change) / (moved @ shape @ moved)

    def _learn(self, moved: Floats, change: Floats) -> None:
        """The BFGS update, with Powell's damping to keep the model positive definite."""
        change = change - change.mean()
        pushed = self.curvature @ moved
        expected, found = moved @ pushed, moved @ change
        if expected <= 1e-300:
            return
        if found < 0.2 * expected:
            change = pushed + 0.8 * expected / (expected - found) * (change - pushed)
        self.curvature += np.outer(change, change) / (moved @ change) - np.outer(pushed, pushed) / expected

    def _lowest_point(self) -> Floats:
        """Each plane is given by its values at the corners of the simplex."""
        planes = np.array(self.planes)
        count, n = planes.shape
        size = np.abs(planes).max()
        below = np.c_[planes / size, -np.ones(count)]
        bounds = [(0, None)] * n + [(None, None)]
        found = linprog(np.r_[np.zeros(n), 1], below, np.zeros(count), [[1] * n + [0]], [1], bounds)
        if not found.success:
            return np.full(n, 1 / n)
        self.bound = size * found.fun
        return np.maximum(found.x[:n], 0) / np.maximum(found.x[:n], 0).sum()
