"""Repeated nested cross-validation, as a sweep of one run whose splits are the outer folds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dakm.arrays import Indices
from dakm.errors import InputError
from dakm.estimators.folds import find_copies, with_copies
from dakm.estimators.training_input import StoredInput
from dakm.methods.intervals import Interval, over_folds
from dakm.storage.store import Split, Store
from dakm.sweep.parameters import PARAMETERS, Resolver
from dakm.sweep.plan import MOST_RUNS, Plan, plan_of
from dakm.sweep.results import Results, Run
from dakm.tasks.folds import independent_rows, stratified_folds
from dakm.workflow.evaluation import outcomes_for
from dakm.workflow.outcomes import Measure
from dakm.workflow.stored import labelled_rows


@dataclass(frozen=True)
class CrossValidation:
    samples: int
    independent: int  # samples, with each group and each set of copies counted once
    folds: int
    repeats: int
    positive: Any  # of two classes, the one that the scores are about
    parameters: dict[str, Any]
    scores: dict[str, float]  # means over the folds
    intervals: dict[str, Interval]  # 95%
    by_fold: list[dict[str, Any]]


class OuterFolds:
    """Folds over a store's labelled samples, or over a split's training samples, that keep groups and copies whole."""

    def __init__(self, store: Store, given: Mapping[str, Any], folds: int, repeats: int, split: str | None) -> None:
        if folds < 2 or folds * repeats > MOST_RUNS:
            raise InputError(f"--folds must be at least 2, and --folds times --repeats at most {MOST_RUNS:,}.")
        rows, groups = _rows(store, split), store.vector("sample_groups")
        labelled = labelled_rows(store.labels, rows, None if groups is None else groups[rows], given.get("positive"))
        rows, resolver = rows[labelled.rows], Resolver(store)
        training = StoredInput(store.kernels().square(rows), None).training_set(np.arange(len(rows)))
        task = with_copies(labelled.task, find_copies(training))
        # Left to each fold, the rarer of two classes could be one here and the other there.
        self.positive = labelled.attributes.get("positive_class_")
        parameters = resolver.resolve({name: given[name] for name in PARAMETERS if name in given} | {"positive": None})
        parameters |= {} if self.positive is None else {"positive": str(self.positive)}
        splits: dict[str | None, Split] = {}
        for repeat in range(repeats):
            if not (made := stratified_folds(task, folds, parameters["random_state"] + repeat)):
                raise InputError(
                    "Cross-validation needs at least two sample groups, and two classes that are each in two."
                )
            for at, fold in enumerate(made, 1):
                name = f"{f'{split}, ' if split else ''}repeat {repeat + 1}, fold {at} of {len(made)}"
                splits[name] = Split(name, rows[fold.train], rows[:0], rows[fold.held])
        self.samples, self.independent = len(rows), len(independent_rows(task))
        self.folds, self.repeats = len(splits) // repeats, repeats
        self.measures: dict[str, Measure] = outcomes_for(type(task)).measures(type(task), self.positive)
        run = Run(parameters["method"], parameters)
        self.plan: Plan = plan_of(store, resolver, list(splits), splits.__getitem__, [run])

    def summarise(self, results: Results) -> CrossValidation:
        """A mean over the folds that happened to succeed could flatter, so any failure is an error."""
        table = results.table
        if len(failed := table[table["status"] == "failed"]):
            first = failed.iloc[0]
            raise InputError(f"{len(failed)} of {len(table)} folds failed. In {first['split']}: {first['error']}")
        names = [name for name, measure in self.measures.items() if measure.averages]
        values = {name: table[name].dropna().to_numpy() for name in names}
        intervals = {
            name: over_folds(scores, self.folds, self.independent if self.measures[name].is_share else None)
            for name, scores in values.items()
        }
        return CrossValidation(
            self.samples,
            self.independent,
            self.folds,
            self.repeats,
            self.positive,
            self.plan.index.runs[0].parameters,
            {name: float(table[name].mean()) for name in names},
            {name: self.measures[name].bounded(interval) for name, interval in intervals.items()},
            table[["split", *names]].to_dict("records"),
        )


def _rows(store: Store, split: str | None) -> Indices:
    if any(entry.standardized_on for entry in store.manifest.matrices.values()):
        raise InputError(
            f"The store {store.location} was standardised on samples that the folds would test on. Build one without "
            "--standardize."
        )
    rows = np.flatnonzero(store.labels.known) if split is None else store.split(split).fitted
    # Samples from separate test files have no column in the kernels, so no fold could train on them.
    return rows[rows < store.manifest.shape[1]]
