"""Scoring a model on a split's test samples."""

from typing import Any

import numpy as np

from dakm.arrays import Indices
from dakm.errors import InputError
from dakm.estimators.fitted import Fitted
from dakm.runtime import Runtime
from dakm.storage.store import Split, Store
from dakm.tasks import Classification, Regression, Task
from dakm.workflow.class_outcomes import ClassOutcomes
from dakm.workflow.outcomes import Evaluation, Outcomes
from dakm.workflow.stored_samples import refuse_trained, store_logits
from dakm.workflow.target_outcomes import TargetOutcomes

OUTCOMES: dict[type[Task], type[Outcomes]] = {Classification: ClassOutcomes, Regression: TargetOutcomes}


def outcomes_for(task: type[Task]) -> type[Outcomes]:
    return next(outcomes for kind, outcomes in OUTCOMES.items() if issubclass(task, kind))


def evaluate(
    estimator: Fitted, store: Store, split: Split, runtime: Runtime, positive: Any = None, *, intervals: bool = True
) -> Evaluation:
    rows, groups = held_out_rows(estimator, store, split), store.vector("sample_groups")
    outcomes = outcomes_for(estimator.task_)(estimator, store.labels, rows, positive)
    scores = store_logits(estimator, store, rows, runtime)
    return outcomes.evaluate(scores, split.name, None if groups is None else groups[rows], intervals)


def held_out_rows(estimator: Fitted, store: Store, split: Split) -> Indices:
    """The split's labelled test samples. They are refused if the model was trained on them."""
    origin, rows = estimator.inputs_.origin, split.test[store.labels.known[split.test]]
    if split.name is None:  # Every labelled sample is a test sample, unless it was trained on.
        rows = np.setdiff1d(split.train, origin.rows) if origin and origin.is_in(store.manifest) else split.train
    if not len(rows):
        raise InputError(
            f"The split '{split.name}' has no labelled test sample."
            if split.name
            else f"The store {store.location} has no split, so every labelled sample was trained on. Build it with "
            "--splits or --hold-out, or run `dakm cross-validate`."
        )
    refuse_trained(estimator, store, rows)
    return rows
