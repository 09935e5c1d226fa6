"""The `scoring` parameter: dakm's own scores, or any of scikit-learn's on held-out scores."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from dakm.arrays import Floats
from dakm.errors import InputError
from dakm.methods.metrics import mean_defined
from dakm.tasks import Binary, Classification, Multilabel, Regression, Scoring, Task

NO_AND_YES = np.arange(2)


def make_scoring(given: Any, task: type[Task], classes: Any) -> Scoring:
    if own := [scoring for scoring in task.scorings if given is None or given == scoring.name]:
        return own[0]
    from sklearn.metrics import get_scorer, get_scorer_names

    if not callable(given) and given not in get_scorer_names():
        raise InputError(f"scoring is {given!r}. Choose a name from sklearn.metrics.get_scorer_names(), or a scorer.")
    name, scorer = "custom" if callable(given) else given, get_scorer(given)
    if task is Regression:
        apply = partial(_apply_to_targets, scorer)
    elif task is Binary and not callable(given):
        apply = partial(_apply_to_positive, scorer)
    else:
        apply = partial(_apply, scorer, classes)
    return Scoring(name, partial(_checked_score, name, apply))


class _Answers(ClassifierMixin, BaseEstimator):
    """Shows held-out logits to a scikit-learn scorer as a classifier whose input is the logits themselves."""

    def __init__(self, task: Classification, classes_: Any) -> None:
        self.task, self.classes_ = task, classes_

    def decision_function(self, logits: Floats) -> Floats:
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict_proba(self, logits: Floats) -> Floats:
        return self.task.probabilities(logits)

    def predict(self, logits: Floats) -> Any:
        found = self.task.decide(logits)
        return self.classes_[found] if found.ndim == 1 else found


class _Predictions(RegressorMixin, BaseEstimator):
    """Shows held-out predictions to a scorer as a regressor whose input is the predictions themselves."""

    def predict(self, predicted: Floats) -> Floats:
        return predicted


def _checked_score(name: str, apply: Any, held: Task, logits: Floats) -> float:
    try:
        return apply(held, logits)
    except (AttributeError, ValueError) as error:
        raise InputError(f"scoring={name!r} cannot score these {held.name} labels; choose another. {error}") from error


def _apply_to_targets(scorer: Any, held: Regression, predicted: Floats) -> float:
    """Scorers see the targets in the user's units."""
    y, predicted = (held.centre + held.unit * one for one in (held.y, predicted))
    columns = 0 if held.columns == 1 else slice(None)
    return float(scorer(_Predictions(), predicted[:, columns], y[:, columns], **_weighted(held)))


def _weighted(held: Task) -> dict[str, Floats]:
    weights = held.weights.mean(axis=1)
    return {} if (weights == weights[0]).all() else {"sample_weight": weights}


def _apply_to_positive(scorer: Any, held: Binary, logits: Floats) -> float:
    """scikit-learn's named scorers take the class 1 as positive."""
    return _apply(scorer, NO_AND_YES, Binary(held.facing_positive(held.y), held.weights), held.facing_positive(logits))


def _apply(scorer: Any, classes: Any, held: Classification, logits: Floats) -> float:
    if isinstance(held, Multilabel) and (held.columns <= 2 or not held.y.all()):
        # Scorers know no "neither", and take two labels for two classes: score label by label.
        labels = (Binary(held.y[:, [at]], held.column_weights(at)[:, None]) for at in range(held.columns))
        known = [
            (label[rows], logits[rows][:, [at]]) for at, label in enumerate(labels) if (rows := label.known[:, 0]).any()
        ]
        return mean_defined([_apply(scorer, NO_AND_YES, *pair) for pair in known])
    answers = _Answers(held, classes)
    return float(scorer(answers, logits, answers.predict(held.y), **_weighted(held)))
