"""A short way for a few plain samples, where matching them and starting threads would take far longer than scoring.

It takes only what the long way would accept without an error, a warning or a change, and leaves all else to that.
"""

import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np

from dakm.arrays import Floats
from dakm.estimators.fitted import Fitted
from dakm.estimators.new_input import takes_features
from dakm.estimators.outliers import bounds_of
from dakm.kernels.sources import TILE, as_float32, as_slice
from dakm.model.prediction import Scorer

# Entries of the prepared support vectors and coefficients that a model may keep between calls.
MOST_KEPT = 2**25
# Entries of a kernel that are computed at once.
MOST_AT_ONCE = 2**20


def quick_scores(fitted: Fitted, X: Any) -> Floats | None:
    """The scores, or None where the long way must be taken."""
    first = next(iter(X.values() if type(X) is dict else X), None) if type(X) in (dict, list) else X
    if not (type(first) is np.ndarray or type(first).__module__.startswith("pandas")) or first.shape[:1] > (TILE,):  # type: ignore[union-attr]
        return None
    way = _ways.get(fitted)
    if way is None or way.model is not fitted.model_ or way.inputs is not fitted.inputs_:
        way = _ways[fitted] = (_FromFeatures if takes_features(fitted.model_, fitted.inputs_) else _FromKernels)(fitted)
    return way.scores(X) if way.is_open else None


class _Way:
    def __init__(self, fitted: Fitted) -> None:
        self.model, self.inputs = model, _ = fitted.model_, fitted.inputs_
        coefficients = len(model.support) * sum(
            term.weights.any(axis=1).sum() * term.coef.shape[1] for term in model.terms
        )
        self.is_open = 0 < coefficients <= MOST_KEPT
        self.most_rows = min(TILE, MOST_AT_ONCE // max(len(model.support), 1))

    def scores(self, X: Any) -> Floats | None:
        raise NotImplementedError

    def _is_plain(self, X: Any, width: int) -> bool:
        plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiu"
        return plain and X.shape[1] == width and 0 < len(X) <= self.most_rows

    def _arrays(self, X: Any, widths: dict[str, int]) -> dict[str, Floats] | None:
        """From a dict with just these names, or a list in their order, or one array if one is wanted."""
        if type(X) is not dict:
            X = X if type(X) is list else [X]
            X = dict(zip(widths, X, strict=True)) if len(X) == len(widths) else {}
        good = len(X) == len(widths) and all(self._is_plain(X.get(name), width) for name, width in widths.items())
        return X if good and len(set(map(len, X.values()))) == 1 else None


_ways: weakref.WeakKeyDictionary[Fitted, _Way] = weakref.WeakKeyDictionary()


class _FromKernels(_Way):
    def __init__(self, fitted: Fitted) -> None:
        super().__init__(fitted)
        self.widths = dict.fromkeys(self.model.matrices, self.inputs.samples)
        # Distances have checks of their own.
        self.is_open &= not any(kernel.from_distance for kernel in self.model.kernels) and not self.inputs.functions
        self.scorer = Scorer(self.model).whole() if self.is_open else None

    def scores(self, X: Any) -> Floats | None:
        arrays, support = self._arrays(X, self.widths), self.model.support
        if (
            arrays is None
            or self.scorer is None
            or (len(arrays) > 1 and any(np.isnan(one[:, 0]).any() for one in arrays.values()))
        ):
            return None
        with np.errstate(invalid="ignore", over="ignore"):
            found = self.scorer(lambda name: as_float32(arrays[name].take(support, axis=1)))
        return found + self.model.intercepts if np.isfinite(found).all() else None


class _FromFeatures(_Way):
    def __init__(self, fitted: Fitted) -> None:
        super().__init__(fitted)
        views, functions = self.inputs.views, self.inputs.functions
        self.is_open &= not self.inputs.own_functions and all(
            type(view.support) is np.ndarray and not (view.encoding and view.encoding.categories)
            for view in views.values()
        )
        if not self.is_open:
            return
        scorer = Scorer(self.model)
        used = {name: functions[name] for name in scorer.recipe.matrices}
        self.bounds = {name: bounds_of(view, self.inputs.samples) for name, view in views.items()}
        self.is_open = (
            all(self.bounds.values()) and sum(views[one.view].support.size for one in used.values()) <= MOST_KEPT
        )
        if not self.is_open:
            return
        self.scorer, self.widths = scorer.whole(), {name: view.width for name, view in views.items()}
        self.against = {name: (one, one.comparer(one.prepare(views[one.view].support))) for name, one in used.items()}
        self.of_histograms = [function for function in functions.values() if function.histograms]
        self.columns = {name: as_slice(view.columns) for name, view in views.items() if view.columns is not None}
        self.width, self.header = getattr(fitted, "n_features_in_", 0), list(getattr(fitted, "feature_names_in_", ()))

    def scores(self, X: Any) -> Floats | None:
        views = self._views(X)
        if views is None or not all(bounds.hold(views[name]) for name, bounds in self.bounds.items()):  # type: ignore[union-attr]
            return None
        for function in self.of_histograms:
            function.check(views[function.view])

        def matrix(name: str) -> Floats:
            function, comparer = self.against[name]
            return function.entries(function.prepare(views[function.view]), None, comparer)

        found = self.scorer(matrix) + self.model.intercepts
        for cells in self.model.cells:
            cells.add_scores(views, found)
        return found

    def _views(self, X: Any) -> Mapping[str, Floats] | None:
        if not self.columns or type(X) is dict:
            return self._arrays(X, self.widths)
        if self.header:
            X = X.to_numpy() if hasattr(X, "iloc") and X.ndim == 2 and X.columns.tolist() == self.header else None
        return {name: X[:, own] for name, own in self.columns.items()} if self._is_plain(X, self.width) else None
