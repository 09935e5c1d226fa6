"""A fitted model's scores for new samples, with the warnings that they call for."""

from dakm.arrays import Floats
from dakm.estimators.fitted import Fitted
from dakm.estimators.matching import NewSamples, match
from dakm.estimators.missing import warn_of_narrow_intervals
from dakm.estimators.outliers import warn_of_outliers
from dakm.model.prediction import scores
from dakm.runtime import Runtime


def scores_of(fitted: Fitted, new: NewSamples, runtime: Runtime) -> Floats:
    """Calibrated scores (samples, columns)."""
    found = scores(fitted.model_, match(new, fitted.model_, fitted.inputs_, fitted.dropped_kernels_), runtime)
    warn_of_outliers(new, fitted.model_, fitted.inputs_)
    warn_of_narrow_intervals(new, fitted.model_, fitted.inputs_, fitted.summary_)
    return found
