"""A fitted model without scikit-learn's face, whose import would take most of a command's time."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from dakm.arrays import Floats
from dakm.errors import InputError
from dakm.estimators.inputs import Inputs
from dakm.estimators.saved import Saved
from dakm.model.expansion import Model
from dakm.model.summary import Summary
from dakm.storage.model_file import read_model
from dakm.tasks import TASKS, Binary

COVERAGE = 0.9


class Fitted:
    """It offers the rest of dakm `model_`, `inputs_`, `summary_`, the parameters and a few methods."""

    method: str  # its name in commands, sweeps and model files
    kind: str  # "Classifier" or "Regressor"
    kernel: Any
    cv: Any
    n_features_in_: int

    @classmethod
    def restored(cls, saved: Saved) -> Self:
        fitted = cls()
        vars(fitted).update(saved.arguments(), method=saved.method, _parameters=saved.arguments())
        fitted._adopt(saved.model, saved.summary, saved.inputs, saved.attributes)
        return fitted

    def parameters(self) -> dict[str, Any]:
        """Those that it was trained with."""
        return vars(self)["_parameters"]

    def outcome_names(self) -> list[Any]:
        """The classes, labels or targets."""
        raise NotImplementedError

    def name_outcomes(self, names: Sequence[str]) -> None:
        """Give the columns of a fitted `y` the names that a store has for them."""
        raise NotImplementedError

    def scored_class(self) -> Any:
        """Of two classes, the one that the validation scores are about; otherwise None."""
        return None

    def scoring_name(self) -> str:
        """What the validation scores measure."""
        name, positive = f"{self.summary_.validation and self.summary_.validation.scoring}", self.scored_class()
        return name if positive is None else f"{name} (positive class {positive})"

    def _adopt(self, model: Model, summary: Summary, inputs: Inputs, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)
        self.model_, self.inputs_, self.summary_ = model, inputs, summary
        self.task_: Any = TASKS[model.task]
        self.support_, self.alignment_, self.kernel_weights_ = model.support, summary.alignment, summary.kernel_weights
        self.kernel_names_, self.dropped_kernels_ = list(summary.kernel_names), dict(summary.dropped)
        self.kernel_groups_ = {name: list(members) for name, members in summary.groups.items()}
        self.n_iter_ = max(summary.steps, 1)  # Ridge takes no step of the solver, and counts as one.
        if summary.C is not None:
            self.C_ = summary.C
        if summary.validation is not None:
            self.validation_score_ = summary.validation.score


class FittedClassifier(Fitted):
    kind = "Classifier"
    classes_: Any

    def outcome_names(self) -> list[Any]:
        return self.classes_.tolist()

    def name_outcomes(self, names: Sequence[str]) -> None:
        self.classes_ = np.array(names)

    def scored_class(self) -> Any:
        return getattr(self, "positive_class_", self.classes_.tolist()[1]) if self.task_ is Binary else None


class FittedRegressor(Fitted):
    """Its model predicts the targets standardised."""

    kind = "Regressor"
    target_names_: Any
    target_mean_: Floats | float  # in the shape of one sample's `y`
    target_scale_: Floats | float

    def outcome_names(self) -> list[Any]:
        return self.target_names_.tolist()

    def name_outcomes(self, names: Sequence[str]) -> None:
        self.target_names_ = np.array(names, object)

    def in_units(self, scores: Floats) -> Floats:
        """The targets that the model's scores (samples, targets) stand for."""
        return self.target_mean_ + self.target_scale_ * scores.astype(np.float64)

    def half_width(self, coverage: float) -> Floats:
        """How far each target's interval reaches on either side of the prediction, (targets,)."""
        if self.summary_.validation is None or self.summary_.validation.residuals is None:
            raise InputError("Intervals come from held-out samples, and this model was trained without any.")
        return self.target_scale_ * self.summary_.validation.residuals.half_width(coverage).astype(np.float64)


def read_fitted(path: str | os.PathLike[str]) -> Fitted:
    """A model that can be described. To predict, it must also be given any functions of the user's."""
    return read_model(path, Saved, _restore)


def _restore(saved: Saved) -> Fitted:
    saved.check()
    return (FittedRegressor if saved.is_regression else FittedClassifier).restored(saved)


def give_functions(fitted: Fitted, path: str | os.PathLike[str], kernel: Any) -> None:
    """Give a model its user's own kernel functions again, or refuse it."""
    for view in dict.fromkeys(function.view for function in fitted.inputs_.own_functions):
        wanted = [function for function in fitted.inputs_.own_functions if function.view == view]
        given = kernel.get(view) if isinstance(kernel, Mapping) else kernel
        offered = list(filter(callable, given if isinstance(given, list | tuple) else [given]))
        if len(offered) != len(wanted):
            raise InputError(
                f"The model {path} was trained with your own kernel function for the view '{view}', and a model file "
                f"holds no code. In Python, give it again: dakm.load(path, kernel={{{view!r}: function}})."
            )
        for function, code in zip(wanted, offered, strict=True):
            function.given(code)
        fitted.kernel = kernel


def read_to_predict(path: str | os.PathLike[str]) -> Fitted:
    give_functions(fitted := read_fitted(path), path, None)
    return fitted
