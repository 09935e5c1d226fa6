"""One run's parameters: checked, completed and given one spelling, so that equal runs are recognised."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from dakm.errors import InputError, listing
from dakm.estimators.base import Estimator
from dakm.estimators.labels import positive_class
from dakm.estimators.parameters import make_method
from dakm.steps.group import named_groups
from dakm.storage.store import Store
from dakm.tasks import Binary
from dakm.workflow.stored import classes_of, estimators_for, refuse_class_parameters, task_of

PARAMETERS = (
    *("method", "blocks", "weighting", "kernel_groups", "within", "similarity", "screen", "normalize"),
    *("cell_size", "C", "cv", "scoring", "class_weight", "positive", "tol", "max_iter", "random_state"),
)
# As `cv`: a split's validation part is the one fold, and a split without one gets the default folds.
VALIDATION = "validation"
NEEDS = {"blocks": 'method = "akm"', "weighting": 'method = "mkl"', "within": "kernel_groups"}


class Resolver:
    """Knows what a store implies for the parameters: its kernels, its classes, and the defaults that follow."""

    def __init__(self, store: Store) -> None:
        self.labels, self.kernels = store.labels, store.kernels()
        self.classes = {str(name): name for name in classes_of(self.labels)}
        self.task, self.kinds = task_of(self.labels), estimators_for(self.labels)
        self.has_validation = any(len(store.split(name).validation) for name in store.manifest.splits)

    def resolve(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every parameter that applies to this run, as JSON data. Those that do not apply are left out."""
        given = {name: _word(value) for name, value in given.items()}
        refuse_class_parameters(given, self.labels)
        method = given.pop("method", "akm")
        if not isinstance(method, str) or method not in self.kinds:
            raise InputError(f"method is {method!r}, but must be one of {tuple(self.kinds)}.")
        defaults = self.kinds[method]().get_params()
        full = defaults | {name: value for name, value in given.items() if name in defaults}
        if full["kernel_groups"] is None:
            full["within"] = defaults["within"]
        if by_part := given.get("cv", VALIDATION) == VALIDATION:
            full["cv"] = defaults["cv"]
        # Splitters, scorers and unseeded generators could not be recognised when the sweep resumes.
        for name, kind, expected in (
            ("cv", Integral | None, f'a number of folds, "{VALIDATION}" or "none"'),
            ("scoring", str | None, "the name of a scikit-learn scorer"),
            ("random_state", Integral, "a whole number"),
        ):
            if not isinstance(full[name], kind) or isinstance(full[name], bool):
                raise InputError(f"{name} is {full[name]!r}, but in a sweep must be {expected}.")
        estimator = self.kinds[method](**full)
        settings, steps = estimator.settings(self.task), make_method(full, estimator.combiner())
        grouped = {} if steps.kernel_groups is None else {"within": steps.within.name}
        return {
            "method": method,
            estimator.joins_by: steps.between.name,
            "kernel_groups": self._groups(steps.kernel_groups),
            **grouped,
            "similarity": steps.similarity.name,
            "screen": steps.screen,
            "normalize": settings.normalize,
            # Left out at its default, under which runs of earlier releases are recognised.
            **({"cell_size": steps.cell_size} if full.get("cell_size") != defaults.get("cell_size") else {}),
            "C": None if full["C"] is None else list(settings.Cs),
            "cv": VALIDATION if by_part and self.has_validation else full["cv"] and int(full["cv"]),
            "scoring": settings.scoring.name,
            **({"class_weight": self._class_weight(full["class_weight"])} if "class_weight" in full else {}),
            **self._positive(full.get("positive")),
            "tol": settings.tol,
            "max_iter": settings.max_iter,
            "random_state": settings.seed,
        }

    def estimator(self, parameters: Mapping[str, Any]) -> Estimator:
        given = dict(parameters)
        if given["cv"] == VALIDATION:
            del given["cv"]
        if isinstance(weights := given.get("class_weight"), dict):
            given["class_weight"] = {self.classes[name]: weight for name, weight in weights.items()}
        return self.kinds[given.pop("method")](**given)

    def _groups(self, groups: Any) -> Any:
        if not isinstance(groups, Mapping):
            return groups
        members = named_groups(groups, self.kernels)
        return {name: [self.kernels.names[at] for at in own] for name, own in members.items()}

    def _positive(self, given: Any) -> dict[str, str]:
        if given is None:
            return {}
        if self.task is not Binary:
            raise InputError(f"positive is {given!r}, but that is for two classes.")
        return {"positive": list(self.classes)[positive_class(list(self.classes), [], given)]}

    def _class_weight(self, given: Any) -> Any:
        if given in (None, "balanced"):
            return given
        if not isinstance(given, Mapping) or not all(
            str(name) in self.classes and isinstance(weight, Real) and 0 <= float(weight) < math.inf
            for name, weight in given.items()
        ):
            raise InputError(
                f'class_weight is {given!r}, but must be "none", "balanced", or a table of weights ≥ 0 for some of '
                f"the classes {listing(self.classes)}."
            )
        return {str(name): float(weight) for name, weight in given.items() if weight != 1} or None


def _word(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return None if (word := value.strip().lower()) == "none" else word
