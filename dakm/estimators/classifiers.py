"""The two classifiers: their parameters and defaults."""

from typing import Any

import numpy as np

from dakm.combiners import BLOCKS, Combiner, parse_weighting
from dakm.estimators.base import Classifier
from dakm.estimators.parameters import one_of

C_GRID = (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)

SHARED_PARAMETERS = """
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
        Drop kernels that are unrelated to the labels; divide each kernel by its spread.
    C : float or list of float, default 10^-2 ... 10^3
    cv : int, splitter or None, default 5
        None gives raw SVM scores, and needs a single C.
    scoring : str or scorer, optional
        Accuracy for multi-class targets, and otherwise average precision.
    positive : class, optional
        Of two classes, the one that scores are about. By default 1 or True, or else the rarer.
    class_weight, tol, max_iter, random_state, verbose
        As in scikit-learn.
    n_jobs : int, optional
        None is the active Dask client, or else threads on all cores; k is k local threads, and -1 all.
"""


class AKMClassifier(Classifier):
    """Two-stage augmented kernel matrix: group the kernels, train each group, and combine the groups as blocks.

    Parameters
    ----------
    blocks : "learned" or "equal", default "learned"
        Weight every block and C by held-out scores, or solve Awais et al.'s AKM, whose blocks count equally.
    cell_size : "auto", int or None, default "auto"
        Many samples of features are split into cells of this many rows: with "auto", above 10,000. None is exact.
    """

    __doc__ = (__doc__ or "").rstrip() + SHARED_PARAMETERS
    method, joins_by = "akm", "blocks"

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
        C: Any = C_GRID,
        cv: Any = 5,
        scoring: Any = None,
        class_weight: Any = None,
        positive: Any = None,
        tol: float = 1e-3,
        max_iter: int = -1,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def combiner(self) -> Combiner:
        return one_of(vars(self), self.joins_by, BLOCKS)()

    def _adopt(self, *fitted: Any) -> None:  # type: ignore[override]
        Classifier._adopt(self, *fitted)
        self.block_names_ = [block.name for block in self.summary_.blocks]
        self.block_weights_ = np.array([block.weight for block in self.summary_.blocks])


class MKLClassifier(Classifier):
    """An SVM on one weighted combination of the kernels.

    Parameters
    ----------
    weighting : str or float, default "l2"
        "l1", "l2" or any p >= 1 for lp-norm MKL with weights per class; "average", "product", "polarization",
        "align" or "alignf".
    """

    __doc__ = (__doc__ or "").rstrip() + SHARED_PARAMETERS
    method, joins_by = "mkl", "weighting"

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
        C: Any = C_GRID,
        cv: Any = 5,
        scoring: Any = None,
        class_weight: Any = None,
        positive: Any = None,
        tol: float = 1e-3,
        max_iter: int = -1,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def combiner(self) -> Combiner:
        return parse_weighting(vars(self)[self.joins_by], self.joins_by, between_groups=True)


METHODS: dict[str, type[Classifier]] = {kind.method: kind for kind in (AKMClassifier, MKLClassifier)}
