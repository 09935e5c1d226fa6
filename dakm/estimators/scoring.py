"""The `scoring` parameter: dakm's own scores, or any of scikit-learn's on held-out logits."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from dakm.arrays import Floats
from dakm.errors import InputError
from dakm.methods.calibration import probabilities
from dakm.methods.metrics import accuracy, decide, mean_average_precision, mean_defined
from dakm.methods.targets import Targets
from dakm.training.settings import Scoring


def make_scoring(given: Any, kind: str, classes: Any) -> Scoring:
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
