"""The two classifiers: their parameters, and the answers that they give."""

from typing import Any

from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from dakm.arrays import Floats
from dakm.estimators.base import Estimator
from dakm.estimators.families import AKM, MKL, documented
from dakm.estimators.fitted import FittedClassifier
from dakm.estimators.ids import in_order_of
from dakm.estimators.labels import Labelled, read_labels
from dakm.estimators.lazy_output import lazy_for_dask
from dakm.estimators.new_input import index_of_input
from dakm.estimators.parameters import make_settings
from dakm.tasks import Task
from dakm.training.job import Settings

C_GRID = (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)

OWN_PARAMETERS = """
    C : float or list of float, default 10^-2 ... 10^3
    cv : int, splitter or None, default 5
        None gives raw SVM scores, and needs a single C.
    scoring : str or scorer, optional
        Accuracy for multi-class targets, and otherwise average precision.
    positive : class, optional
        Of two classes, the one that scores are about. By default 1 or True, or else the rarer.
    class_weight : dict or "balanced", optional
        As in scikit-learn.
"""


class Classifier(ClassifierMixin, FittedClassifier, Estimator):
    """What an estimator adds for classes and labels."""

    nothing_learned = "No kernel predicts the labels on held-out samples, so the model predicts the class priors."
    class_weight: Any
    positive: Any
    no_and_yes_: Any  # what multi-label `y` was written in

    @lazy_for_dask
    def decision_function(self, X: Any) -> Floats:
        """Calibrated logits, or raw SVM scores if `cv=None`: (samples,) for two classes, else (samples, classes)."""
        logits = self._scores(X)
        return logits[:, 0] if logits.shape[1] < len(self.classes_) else logits

    @lazy_for_dask
    def predict(self, X: Any) -> Any:
        """One class per sample, or for multi-label targets (samples, labels) of 0 and 1."""
        logits = self._scores(X)
        found = self.task_.decide(logits)
        return self.classes_[found] if found.ndim == 1 else self.no_and_yes_[found]

    @available_if(lambda self: self.cv is not None)
    @lazy_for_dask
    def predict_proba(self, X: Any) -> Floats:
        """Probabilities, (samples, classes)."""
        logits = self._scores(X)
        return self.task_.probabilities(logits)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on X and y."""
        return super().score(X, *in_order_of(index_of_input(X), y=y, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def read_outcomes(self, y: Any, samples: int, sample_weight: Any, groups: Any) -> Labelled:
        return read_labels(y, samples, self.class_weight, sample_weight, groups, self.positive)

    def settings(self, task: type[Task], classes: Any = None, samples: int = 0) -> Settings:
        return make_settings(vars(self), task, classes)


class AKMClassifier(Classifier, AKM):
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


class MKLClassifier(Classifier, MKL):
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


CLASSIFIERS: dict[str, type[Estimator]] = {kind.method: kind for kind in (AKMClassifier, MKLClassifier)}
