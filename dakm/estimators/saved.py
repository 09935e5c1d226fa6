"""What a model file holds. The fields of these records, and of those within them, are its format."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Self

from dakm.errors import InputError
from dakm.estimators.inputs import Inputs
from dakm.model.expansion import Model
from dakm.model.summary import Summary
from dakm.storage.records import Untyped, is_data
from dakm.tasks import TASKS, Regression

ATTRIBUTES = (
    *("classes_", "positive_class_", "no_and_yes_"),
    *("target_names_", "target_mean_", "target_scale_"),
    *("n_features_in_", "feature_names_in_"),
)


@dataclass(frozen=True)
class Saved:
    version: str
    method: str
    parameters: dict[str, Untyped]
    attributes: dict[str, Any]
    model: Model
    summary: Summary
    inputs: Inputs

    @classmethod
    def of(cls, method: str, parameters: dict[str, Any], fitted: dict[str, Any], *records: Any) -> Self:
        if not is_data(classes := fitted.get("classes_", ())):
            raise InputError(f"Classes such as {classes[0]!r} cannot be saved. Train on text, numbers or booleans.")
        for name, view in fitted["inputs_"].views.items():
            if view.support.dtype.kind == "O" and not is_data(view.support):
                raise InputError(
                    f"The samples of view '{name}' cannot be saved, as a model file holds no pickle. Use text, "
                    "numbers, arrays, NetworkX graphs, or lists, tuples, sets and dicts of them."
                )
        attributes = {name: fitted[name] for name in ATTRIBUTES if name in fitted}
        return cls(
            version("dakm"), method, {name: Untyped(one) for name, one in parameters.items()}, attributes, *records
        )

    @property
    def is_regression(self) -> bool:
        return self.model.task == Regression.name

    def arguments(self) -> dict[str, Any]:
        return {name: parameter.value for name, parameter in self.parameters.items()}

    def write(self, path: str | os.PathLike[str]) -> None:
        from dakm.storage.atomic import replacing
        from dakm.storage.model_file import write_model

        with replacing(path) as partial:
            write_model(partial, self)

    def check(self) -> None:
        """Raise a ValueError where the parts do not fit each other."""
        model, inputs = self.model, self.inputs
        classes = self.attributes["target_names_" if self.is_regression else "classes_"]
        kernels, columns = len(model.kernels), len(model.intercepts)
        for mixture in model.mixtures:
            _require(mixture.weights.shape[1:] == (kernels,), "mixtures")
            kernels += len(mixture.weights)
        _require(self.method in ("akm", "mkl"), "method")
        _require(set(self.attributes) <= set(ATTRIBUTES), "attributes")
        _require(model.task in TASKS and TASKS[model.task].outcomes(columns) == len(classes), "task")
        _require(((model.support >= 0) & (model.support < inputs.samples)).all(), "support vectors")
        _require(all(one.from_distance == (one.rate is not None) for one in model.kernels), "kernels")
        for term in model.terms:
            _require(
                (term.weights.shape, term.coef.shape) == ((kernels, columns), (len(model.support), columns)), "terms"
            )
        for function in inputs.functions.values():
            _require(inputs.views[function.view].support.shape[0] == len(model.support), "views")


def _require(good: Any, part: str) -> None:
    if not good:
        raise ValueError(f"its {part} and the rest do not fit")


def plain_parameters(parameters: Mapping[str, Any], summary: Summary) -> dict[str, Any]:
    """The parameters that are data. Splitters, scorers and random states are code, and only training needs them."""
    folds = summary.validation.folds if summary.validation and summary.validation.folds > 1 else 5
    plain = {name: _as_lists(value) for name, value in parameters.items()}
    return {"cv": folds} | {name: value for name, value in plain.items() if is_data(value)}


def _as_lists(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _as_lists(part) for key, part in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    return tuple(map(_as_lists, value)) if isinstance(value, list | tuple | range) else value
