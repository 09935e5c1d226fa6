"""The two methods, AKM and MKL, each of which has a classifier and a regressor, and the parameters that they share."""

from typing import Any

import numpy as np

from dakm.combiners import BLOCKS, Combiner, parse_weighting
from dakm.estimators.base import Estimator
from dakm.estimators.parameters import one_of

PARAMETERS = """
    kernel : str, function, list or dict, default "auto"
        "auto" tries several preparations and kernels for each view of the features. Otherwise "rbf", "multiscale",
        "chi2", "laplacian", "intersection", "linear", "poly" or a function(A, B); a list of them; or a dict by view.
        "precomputed" or "distance" for ready matrices.
    kernel_params : dict, optional
        `gamma`, `degree` and `coef0`, for all views or in a dict by view.
    standardize : bool, optional
        Whether to z-score the features on the training rows. By default "auto" tries both, and other kernels do not.
    views : dict, optional
        From a view's name to its columns: a slice, indices or DataFrame names. None is one view.
    kernel_groups : int, dict or None
        A number of groups, a dict from a group's name to its kernels, or None for no grouping.
    similarity : "centered", "alignment" or "kl"
        What kernels are grouped by.
    within : str or float, default "average"
        The weighting of a group's members, or "best" to choose among "l1", "l2" and "average" on validation.
    screen, normalize : bool, default True
        Drop kernels that are unrelated to y; divide each kernel by its spread.
{own}    tol, max_iter, random_state, verbose
        As in scikit-learn.
    n_jobs : int, optional
        None is the active Dask client, or else threads on all cores; k is k local threads, and -1 all.
"""


class AKM(Estimator):
    """Two-stage augmented kernel matrix: group the kernels, train each group, and combine the groups as blocks.

    Parameters
    ----------
    blocks : "learned" or "equal", default "learned"
        Weight every block and C by held-out scores, or solve Awais et al.'s AKM, whose blocks count equally.
    cell_size : "auto", int or None, default "auto"
        Many samples of features are split into cells of this many rows: with "auto", above 10,000. None is exact.
    """

    method, joins_by = "akm", "blocks"

    def combiner(self) -> Combiner:
        return one_of(vars(self), self.joins_by, BLOCKS)()

    def _adopt(self, *fitted: Any) -> None:  # type: ignore[override]
        super()._adopt(*fitted)
        self.block_names_ = [block.name for block in self.summary_.blocks]
        self.block_weights_ = np.array([block.weight for block in self.summary_.blocks])


class MKL(Estimator):
    """One support vector machine, on a weighted combination of the kernels.

    Parameters
    ----------
    weighting : str or float, default "l2"
        "l1", "l2" or any p >= 1 for lp-norm MKL with weights per class or target; "average", "product", "polarization",
        "align" or "alignf".
    """

    method, joins_by = "mkl", "weighting"

    def combiner(self) -> Combiner:
        return parse_weighting(vars(self)[self.joins_by], self.joins_by, between_groups=True)


def documented(family: type[Estimator], own: str) -> str:
    """An estimator's docstring, with its `own` parameters among the shared ones."""
    return (family.__doc__ or "").rstrip() + PARAMETERS.format(own=own.lstrip("\n"))
