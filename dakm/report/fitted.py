"""What plots and pages read from a fitted estimator."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from dakm.errors import InputError
from dakm.estimators.base import Estimator
from dakm.model.summary import Summary, Validation


def summary_of(model: Any) -> Summary:
    if not isinstance(model, Estimator):
        raise InputError(
            f"Expected a fitted dakm classifier or regressor, but got a {type(model).__name__}. Read a model file "
            "with dakm.load; from a pipeline take its last step, and from a search its best_estimator_."
        )
    check_is_fitted(model)
    return model.summary_


def validation_of(model: Any) -> Validation:
    validation = summary_of(model).validation
    if validation is None:
        raise InputError("The model has no held-out scores: it had cv=None, or too few samples for any fold.")
    return validation


def scored_classes(model: Estimator) -> list[Any]:
    """The classes or targets with a score of their own: of two classes, only the positive one."""
    return model.outcome_names() if (positive := model.scored_class()) is None else [positive]


def weights_vary(summary: Summary) -> bool:
    """Whether the classes weight the kernels differently."""
    return bool(abs(summary.kernel_weights - summary.kernel_weights[0]).max() > 1e-9)


def is_grouped(summary: Summary) -> bool:
    return any(members != (name,) for name, members in summary.groups.items())


def group_of(summary: Summary) -> dict[str, str]:
    """From each kernel that was kept to its group."""
    return {kernel: name for name, members in summary.groups.items() for kernel in members}
