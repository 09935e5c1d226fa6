"""Dense views as one table of prepared columns, and the spaces and kernels that weights on them give."""

from dataclasses import replace

import numpy as np

from dakm.arrays import Floats
from dakm.kernels.automatic import MANY_COLUMNS
from dakm.kernels.composite import Composite
from dakm.kernels.functions import Gaussian, KernelFunction, Linear
from dakm.kernels.lazy import Kernel
from dakm.large import metric
from dakm.large.look import Sample
from dakm.methods.column_weights import scale_for
from dakm.model.spaces import Columns, Space
from dakm.portfolio.views import AutoView, Portfolio
from dakm.portfolio.weighted_blocks import WEIGHTED, joint, side_by_side
from dakm.runtime import Runtime

MOST_COLUMN_CUTS = 3
# Deviations to which values are squeezed. With many samples, even the tails have neighbours to be told apart.
LIMIT = 10.0


class SideBySide:
    """The prepared columns of all views in the sample."""

    def __init__(self, portfolio: Portfolio, sample: Sample) -> None:
        # Weights can shrink one of a few columns, but not find one that its unit has hidden.
        views = tuple(
            view if sample.views[view.name].shape[1] > MANY_COLUMNS else replace(view, chosen=view.closest("z-scores"))
            for view in portfolio.views
        )
        self.views, self.parts = side_by_side(
            replace(portfolio, views=tuple(map(_with_tails, views)), features=sample.views)
        )
        self.points = np.hstack(self.parts)
        self.variances, self.names = self.points.var(axis=0), sample.column_names

    def space(self, weights: Floats, along: int | None = None) -> Columns:
        """Columns that hardly count are left out of the model."""
        is_cut = np.arange(len(weights)) == along
        least = 1e-3 * (weights @ self.variances) / len(weights)
        weights = np.where(is_cut, np.maximum(weights, least / (self.variances + 1e-30)), weights)
        used = np.flatnonzero((weights * self.variances >= least) | is_cut)
        functions, scale = (
            tuple(view.distances[view.chosen] for view in self.views),
            scale_for(weights, self.variances)[used],
        )
        if along is None:
            return Columns(functions, used, scale, np.ones(len(used), np.float32))
        return Columns(functions, used, scale, metric.cut_along(is_cut[used]) / scale, self.variances[used] * scale**2)

    def cut_along_fine_structure(self, residuals: Floats, y: Floats, cells: int, runtime: Runtime) -> dict[str, Space]:
        """By name, a space for each column that has some."""
        found = metric.columns_with_fine_structure(self.points, residuals, cells, MOST_COLUMN_CUTS)
        if not found:
            return {}
        weights = metric.learn_weights(self.points, y, 1, runtime, in_cells=False)
        return {f"cells along {self.name(column)}": self.space(weights, column) for column in found}

    def linear(self) -> Composite:
        functions: dict[str, KernelFunction] = {
            view.matrix("linear"): Linear(view.name, view.distances[view.chosen].preparation, {}) for view in self.views
        }
        shares = {view.name: 1 / len(self.views) for view in self.views}
        return Composite(functions, tuple(Kernel(name, name) for name in functions), shares, preparation="linear")

    def shares(self, weights: Floats) -> Composite:
        return joint(WEIGHTED, self.views, self.parts, scale_for(weights, self.variances))

    def name(self, column: int) -> str:
        starts = np.cumsum([0, *(part.shape[1] for part in self.parts)])
        view = int(np.searchsorted(starts, column, "right")) - 1
        name, at = self.views[view].name, column - starts[view]
        return f"{names[at] if (names := self.names.get(name)) else f'column {at}'} of {name}"


def _with_tails(view: AutoView) -> AutoView:
    preparation = view.distances[view.chosen].preparation
    wider = replace(preparation, limit=preparation.limit and LIMIT)
    return replace(view, distances={view.chosen: Gaussian(view.name, wider, {})})
