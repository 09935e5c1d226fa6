"""The two regressors: their parameters, and the answers that they give."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dakm.arrays import Floats
from dakm.estimators.base import Estimator
from dakm.estimators.families import AKM, MKL, documented
from dakm.estimators.fitted import COVERAGE, FittedRegressor
from dakm.estimators.ids import in_order_of
from dakm.estimators.labels import Labelled
from dakm.estimators.lazy_output import lazy_for_dask
from dakm.estimators.new_input import index_of_input
from dakm.estimators.parameters import make_method, make_settings
from dakm.estimators.targets import read_targets
from dakm.tasks import Regression, Task
from dakm.training import ridge
from dakm.training.job import Settings

# Ridge tries a large C only while that helps. The solver takes every C, and a large one takes it long.
RIDGE_GRID = (0.01, 0.1, 1.0, 10.0, 100.0, 1e3, 1e4, 1e5)
SOLVER_GRID = RIDGE_GRID[:5]

OWN_PARAMETERS = """
    C : float or list of float, optional
        For standardised targets; ridge's penalty is 1 / C. By default 10^-2 ... 10^5 for ridge, and else up to 10^2.
    cv : int, splitter or None, default 5
        None needs a single C, and gives no intervals.
    scoring : str or scorer, optional
        R² by default.
"""


class Regressor(RegressorMixin, FittedRegressor, Estimator):
    """What an estimator adds for continuous targets."""

    nothing_learned = "No kernel predicts the targets on held-out samples, so the model predicts their mean."
    C: Any

    @lazy_for_dask
    def predict(self, X: Any) -> Floats:
        """(samples,), or (samples, targets) if `y` had two dimensions."""
        return self.in_units(self._scores(X)).reshape(-1, *np.shape(self.target_mean_))

    @available_if(lambda self: self.cv is not None)
    @lazy_for_dask
    def predict_interval(self, X: Any, coverage: float = COVERAGE) -> Floats:
        """Limits that hold this share of new samples' values: the shape of `predict`, and a last axis of low and high.

        They are conformal, from the errors on held-out samples, and equally wide for every sample.
        """
        check_is_fitted(self)
        width = self.half_width(coverage).reshape(np.shape(self.target_mean_))
        predicted = self.predict(X)
        return np.stack([predicted - width, predicted + width], axis=-1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on X and y."""
        return super().score(X, *in_order_of(index_of_input(X), y=y, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def read_outcomes(self, y: Any, samples: int, sample_weight: Any, groups: Any) -> Labelled:
        return read_targets(y, samples, sample_weight, groups)

    def settings(self, task: type[Task], classes: Any = None, samples: int = 0) -> Settings:
        method = make_method(vars(self), self.combiner())
        only_ridge = samples <= ridge.MOST_ROWS and not (method.between.chooses_C or method.learns_weights)
        default = RIDGE_GRID if only_ridge else SOLVER_GRID
        return make_settings(vars(self) | {"C": default if self.C is None else self.C}, Regression)


class AKMRegressor(Regressor, AKM):
    __doc__ = documented(AKM, OWN_PARAMETERS)

    def __init__(
        self,
        kernel: Any = "auto",
        *,
        kernel_params: dict[str, Any] | None = None,
        standardize: bool | None = None,
        views: dict[str, Any] | None = None,
        kernel_groups: int | dict[str, Any] | None = 4,
        similarity: str = "centered",
        within: str | float = "average",
        blocks: str = "learned",
        cell_size: int | str | None = "auto",
        screen: bool = True,
        normalize: bool = True,
        C: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        tol: float = 1e-3,
        max_iter: int = -1,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


class MKLRegressor(Regressor, MKL):
    __doc__ = documented(MKL, OWN_PARAMETERS)

    def __init__(
        self,
        kernel: Any = "auto",
        *,
        kernel_params: dict[str, Any] | None = None,
        standardize: bool | None = None,
        views: dict[str, Any] | None = None,
        kernel_groups: int | dict[str, Any] | None = None,
        similarity: str = "centered",
        within: str | float = "average",
        weighting: str | float = "l2",
        screen: bool = True,
        normalize: bool = True,
        C: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        tol: float = 1e-3,
        max_iter: int = -1,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


REGRESSORS: dict[str, type[Estimator]] = {kind.method: kind for kind in (AKMRegressor, MKLRegressor)}
