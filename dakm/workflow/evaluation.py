"""Scoring a model on a split's test samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices, ratio
from dakm.errors import InputError
from dakm.estimators.base import Classifier
from dakm.estimators.labels import positive_class
from dakm.methods.metrics import average_precision, mean_defined, voc_average_precision
from dakm.readers import Labels
from dakm.runtime import Runtime
from dakm.storage.store import Split, Store
from dakm.tasks import Binary, Classification, Multilabel
from dakm.workflow.stored import refuse_trained, store_logits


@dataclass(frozen=True)
class ClassScores:
    """Scores are shares between 0 and 1, and NaN for a class without a test sample."""

    name: Any
    samples: int
    accuracy: float  # the share of the class's samples that are found; for a label, the mean of that for yes and no
    ap: float
    ap_voc: float
    f1: float


@dataclass(frozen=True)
class Evaluation:
    split: str | None
    samples: int
    accuracy: float  # for multi-label targets, the share of samples with every label right
    mean_class_accuracy: float
    map: float
    map_voc: float
    macro_f1: float
    classes: list[ClassScores]
    positive: Any = None  # of two classes, the one that `map` and `map_voc` are about


def evaluate(estimator: Classifier, store: Store, split: Split, runtime: Runtime, positive: Any = None) -> Evaluation:
    origin, rows = estimator.inputs_.origin, split.test[store.labels.known[split.test]]
    if split.name is None:  # Every labelled sample is a test sample, unless it was trained on.
        rows = np.setdiff1d(split.train, origin.rows) if origin and origin.is_in(store.manifest) else split.train
    if not len(rows):
        raise InputError(
            f"The split '{split.name}' has no labelled test sample."
            if split.name
            else f"The store {store.location} has no split, so every labelled sample was trained on. Build it with "
            "--splits, or read the validation score with `dakm info MODEL`."
        )
    if positive is not None and estimator.task_ is not Binary:
        raise InputError(
            f"--positive is for two classes, and the model has {len(estimator.classes_)} {estimator.task_.noun}."
        )
    positive = getattr(estimator, "positive_class_", None) if positive is None else positive
    refuse_trained(estimator, store, rows)
    logits = store_logits(estimator, store, rows, runtime)
    return score(split.name, estimator.task_, estimator.classes_.tolist(), store.labels, rows, logits, positive)


def score(
    split: str | None,
    task: type[Classification],
    classes: list[Any],
    labels: Labels,
    rows: Indices,
    logits: Floats,
    positive: Any = None,
) -> Evaluation:
    values = labels.values[rows]
    if (task is Multilabel) != (labels.names is not None) or (labels.names and len(labels.names) != len(classes)):
        raise InputError("The store's labels are of another kind or number than those that the model was trained on.")
    if labels.names is not None:
        named = isinstance(classes[0], str)
        if named and set(classes) != set(labels.names):
            raise InputError(f"The store has the labels {list(labels.names)}, but the model has {classes}.")
        signs, predicted = values[:, [labels.names.index(name) for name in classes]] if named else values, logits > 0
        classes = classes if named else list(labels.names)
        overall = Multilabel(signs, np.ones((len(rows), 1))).accuracy(logits)
    else:
        present = np.unique(values).tolist()
        if not set(present) & set(classes):
            raise InputError(f"The store has the classes {present}, but the model has {classes}.")
        # A class that training never saw is always missed.
        unseen = [name for name in present if name not in classes]
        chosen, classes = task.decide(logits), [*classes, *unseen]
        logits = np.pad(np.hstack([-logits, logits]) if task is Binary else logits, ((0, 0), (0, len(unseen))))
        signs = np.where(np.transpose([values == name for name in classes]), 1, -1)
        predicted = chosen[:, None] == np.arange(len(classes))
        overall = float((predicted & (signs > 0)).sum() / len(rows))
    each = [
        _class_scores(name, signs[:, at], predicted[:, at], logits[:, at], task is Multilabel)
        for at, name in enumerate(classes)
    ]
    ranked = each
    if task is Binary:
        counts = [int((labels.values[labels.known] == name).sum()) for name in classes[:2]]
        ranked = [each[positive_class(classes[:2], counts, positive)]]
    return Evaluation(
        split,
        len(rows),
        overall,
        mean_defined([one.accuracy for one in each]),
        mean_defined([one.ap for one in ranked]),
        mean_defined([one.ap_voc for one in ranked]),
        mean_defined([one.f1 for one in each]),
        each,
        ranked[0].name if task is Binary else None,
    )


def _class_scores(name: Any, signs: Floats, predicted: Floats, logits: Floats, two_sided: bool) -> ClassScores:
    yes, no = predicted[signs > 0], predicted[signs < 0]
    if not len(yes):
        return ClassScores(name, 0, np.nan, np.nan, np.nan, np.nan)
    found = (yes.mean() + 1 - no.mean()) / 2 if two_sided and len(no) else yes.mean()
    f1 = ratio(2 * yes.sum(), len(yes) + yes.sum() + no.sum())
    return ClassScores(
        name, len(yes), float(found), average_precision(signs, logits), voc_average_precision(signs, logits), float(f1)
    )
