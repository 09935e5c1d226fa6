"""Scoring a model on a split's test samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices, ratio
from dakm.errors import InputError
from dakm.estimators.base import Classifier
from dakm.estimators.inputs import same_store
from dakm.methods.metrics import accuracy, average_precision, decide, mean_defined, voc_average_precision
from dakm.methods.targets import Targets
from dakm.readers import Labels
from dakm.runtime import Runtime
from dakm.storage.store import Split, Store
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


def evaluate(estimator: Classifier, store: Store, split: Split, runtime: Runtime) -> Evaluation:
    origin, rows = estimator._inputs.origin, split.test[store.labels.known[split.test]]
    if split.name is None:  # Every labelled sample is a test sample, unless it was trained on.
        rows = np.setdiff1d(split.train, origin.rows) if origin and same_store(origin, store.manifest) else split.train
    if not len(rows):
        raise InputError(
            f"The split '{split.name}' has no labelled test sample."
            if split.name
            else f"The store {store.location} has no split, so every labelled sample was trained on. Build it with "
            "--splits, or read the validation score with `dakm info MODEL`."
        )
    refuse_trained(estimator, store, rows)
    logits = store_logits(estimator, store, rows, runtime)
    return score(split.name, estimator._model.kind, estimator.classes_.tolist(), store.labels, rows, logits)


def score(
    split: str | None, kind: str, classes: list[Any], labels: Labels, rows: Indices, logits: Floats
) -> Evaluation:
    values = labels.values[rows]
    if (kind == "multilabel") != (labels.names is not None) or (labels.names and len(labels.names) != len(classes)):
        raise InputError("The store's labels are of another kind or number than those that the model was trained on.")
    if labels.names is not None:
        named = isinstance(classes[0], str)
        if named and set(classes) != set(labels.names):
            raise InputError(f"The store has the labels {list(labels.names)}, but the model has {classes}.")
        signs, predicted = values[:, [labels.names.index(name) for name in classes]] if named else values, logits > 0
        classes = classes if named else list(labels.names)
        overall = accuracy(Targets("multilabel", signs, np.ones((len(rows), 1))), logits)
    else:
        present = np.unique(values).tolist()
        if not set(present) & set(classes):
            raise InputError(f"The store has the classes {present}, but the model has {classes}.")
        # A class that training never saw is always missed.
        unseen = [name for name in present if name not in classes]
        chosen, classes = decide(kind, logits), [*classes, *unseen]
        logits = np.pad(np.hstack([-logits, logits]) if kind == "binary" else logits, ((0, 0), (0, len(unseen))))
        signs = np.where(np.transpose([values == name for name in classes]), 1, -1)
        predicted = chosen[:, None] == np.arange(len(classes))
        overall = float((predicted & (signs > 0)).sum() / len(rows))
    each = [
        _class_scores(name, signs[:, at], predicted[:, at], logits[:, at], kind == "multilabel")
        for at, name in enumerate(classes)
    ]
    # As in scikit-learn, a binary task's AP is that of its second class.
    ranked = each[1:2] if kind == "binary" else each
    return Evaluation(
        split,
        len(rows),
        overall,
        mean_defined([one.accuracy for one in each]),
        mean_defined([one.ap for one in ranked]),
        mean_defined([one.ap_voc for one in ranked]),
        mean_defined([one.f1 for one in each]),
        each,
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
