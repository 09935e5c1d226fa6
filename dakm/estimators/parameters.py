"""Checking the estimators' parameters, and turning them into training's settings."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state

from dakm.arrays import Floats
from dakm.errors import InputError
from dakm.methods.calibration import probabilities
from dakm.methods.metrics import accuracy, decide, mean_average_precision, mean_defined
from dakm.methods.targets import Targets
from dakm.methods.weightings import parse_weighting
from dakm.training.settings import Scoring, Settings

SIMILARITIES = ("centered", "alignment", "kl")
BLOCKS = ("learned", "equal")


def make_settings(given: Mapping[str, Any], kind: str = "multiclass", classes: Any = None) -> Settings:
    """`given` is an estimator's `get_params()`; `kind` and `classes` describe the labels."""

    def require(name: str, good: Any, expected: str) -> Any:
        if not good:
            raise InputError(f"{name} is {given[name]!r}, but must be {expected}.")
        return given[name]

    def whole(name: str) -> bool:
        return isinstance(given[name], Integral) and not isinstance(given[name], bool)

    groups, cv, tol = given["kernel_groups"], given["cv"], given["tol"]
    good_groups = groups is None or isinstance(groups, Mapping) or (whole("kernel_groups") and groups >= 1)
    require("kernel_groups", good_groups, "a count of at least 1, a dict from group name to kernels, or None")
    for name in ("standardize", "screen", "normalize"):
        require(name, isinstance(given[name], bool | np.bool_), "True or False")
    good_cv = (
        cv >= 2
        if whole("cv")
        else cv is None or (not isinstance(cv, str) and (hasattr(cv, "split") or np.iterable(cv)))
    )
    require("cv", good_cv, "at least 2, a scikit-learn splitter, a list of (train, test) indices, or None")
    require("tol", isinstance(tol, Real) and 0 < float(tol) < 2, "a number between 0 and 2")
    require(
        "max_iter", whole("max_iter") and (given["max_iter"] > 0 or given["max_iter"] == -1), "a positive count, or -1"
    )
    require(
        "n_jobs", given["n_jobs"] is None or (whole("n_jobs") and given["n_jobs"] != 0), "None or a count other than 0"
    )
    require("C", len(Cs := _grid(given["C"])), "a positive number, or a list of them")
    within = parse_weighting(given["within"], "within")
    if groups is None and within != "average":
        raise InputError(f"within={given['within']!r} weights the kernels of a group, so it needs kernel_groups.")
    if "blocks" in given:
        between = require("blocks", isinstance(given["blocks"], str) and given["blocks"] in BLOCKS, f"one of {BLOCKS}")
    else:
        between = parse_weighting(given["weighting"], "weighting")
    if cv is None and (len(Cs) > 1 or between == "learned"):
        also = " and blocks='equal'" if "blocks" in given else ""
        raise InputError(f"With cv=None nothing can be validated, so it needs a single C{also}.")
    state = given["random_state"]
    return Settings(
        between=between,
        within=within,
        kernel_groups=int(groups) if whole("kernel_groups") else groups,
        similarity=require("similarity", given["similarity"] in SIMILARITIES, f"one of {SIMILARITIES}"),
        screen=bool(given["screen"]),
        normalize=bool(given["normalize"]),
        Cs=Cs,
        scoring=_scoring(given["scoring"], kind, classes),
        tol=float(tol),
        max_iter=int(given["max_iter"]),
        seed=abs(int(state)) if whole("random_state") else int(check_random_state(state).randint(2**31 - 1)),
    )


def _grid(given: Any) -> tuple[float, ...]:
    """Ascending; empty if it is no grid."""
    try:
        values = np.asarray(given)
    except ValueError:
        return ()
    good = values.ndim <= 1 and values.dtype.kind in "iuf" and (np.isfinite(values) & (values > 0)).all()
    return tuple(np.unique(values).astype(float).tolist()) if good else ()


def _scoring(given: Any, kind: str, classes: Any) -> Scoring:
    given = ("accuracy" if kind == "multiclass" else "average_precision") if given is None else given
    if given == "accuracy":
        return Scoring(given, accuracy, needs_calibration=kind != "multiclass")
    if given == "average_precision":
        return Scoring(given, mean_average_precision, needs_calibration=False)
    from sklearn.metrics import get_scorer, get_scorer_names

    if not callable(given) and given not in get_scorer_names():
        raise InputError(f"scoring is {given!r}. Choose a name from sklearn.metrics.get_scorer_names(), or a scorer.")
    name = given if isinstance(given, str) else "custom"
    if kind == "binary" and name != "custom" and 1 not in classes.tolist():
        classes = np.arange(2)  # Named scorers look for the class 1, and here the second class stands for it.
    return Scoring(name, partial(_checked_score, name, get_scorer(given), classes))


def outputs(kind: str, classes: Any, logits: Floats) -> Any:
    """What `predict` returns for scores (samples, columns)."""
    return decide(kind, logits) if kind == "multilabel" else classes[decide(kind, logits)]


class _Answers(ClassifierMixin, BaseEstimator):
    """Shows held-out logits to a scikit-learn scorer as a classifier whose input is the logits themselves."""

    def __init__(self, kind: str, classes_: Any) -> None:
        self.kind, self.classes_ = kind, classes_

    def decision_function(self, logits: Floats) -> Floats:
        return logits[:, 0] if self.kind == "binary" else logits

    def predict_proba(self, logits: Floats) -> Floats:
        return probabilities(self.kind, logits)

    def predict(self, logits: Floats) -> Any:
        return outputs(self.kind, self.classes_, logits)


def _checked_score(name: str, scorer: Any, classes: Any, held: Targets, logits: Floats) -> float:
    try:
        return _apply_scorer(scorer, classes, held, logits)
    except ValueError as error:
        raise InputError(f"scoring={name!r} cannot score these {held.kind} labels; choose another. {error}") from error


def _apply_scorer(scorer: Any, classes: Any, held: Targets, logits: Floats) -> float:
    if held.kind == "multilabel" and (logits.shape[1] <= 2 or not held.signs.all()):
        # Scorers know no "neither", and take two labels for two classes: score label by label.
        known = [np.flatnonzero(signs) for signs in held.signs.T]
        return mean_defined(
            [
                _apply_scorer(
                    scorer,
                    np.arange(2),
                    Targets("binary", held.signs[rows][:, [at]], held.column_weights(at)[rows, None]),
                    logits[rows][:, [at]],
                )
                for at, rows in enumerate(known)
                if len(rows)
            ]
        )
    weights = held.weights.mean(axis=1)
    extra = {} if (weights == weights[0]).all() else {"sample_weight": weights}
    return float(scorer(_Answers(held.kind, classes), logits, outputs(held.kind, classes, held.signs), **extra))
