"""What each view and column adds to a model on held-out samples: the rise in its loss when that input is shuffled.

Every view and column gets a look on a few samples, the columns of wide tables in sets. Those that move the scores most
are then measured in full. The labels have no part in that choice, so it biases no importance.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from dakm.arrays import Floats, Indices, ratio
from dakm.deferred import sp
from dakm.errors import InputError, listing
from dakm.estimators.base import Estimator
from dakm.estimators.ids import in_order_of
from dakm.estimators.matching import NewSamples
from dakm.estimators.new_input import index_of_input, new_samples
from dakm.estimators.new_scores import scores_of
from dakm.kernels.tables import SomeRows, Table
from dakm.methods.group_testing import search
from dakm.methods.intervals import mean_and_error
from dakm.runtime import Runtime, open_runtime
from dakm.storage.outputs import FileKind
from dakm.storage.store import Split, Store
from dakm.tasks import Task
from dakm.workflow.columns import Columns
from dakm.workflow.evaluation import held_out_rows, outcomes_for
from dakm.workflow.shuffling import Shuffle, Shuffler

HEADER = ["view", "feature", "importance", "error"]
TOP = 50
HOW_LISTED = (
    "Those that exceed their error come first. Of many columns, those that do little are shuffled in sets, and share "
    "their set's value."
)
# Test samples that are kept, fewer if they would take more entries than this.
LEAST_ROWS, MOST_ROWS, MOST_ENTRIES = 200, 2000, 2**28
LOOK_ROWS, MOST_SHUFFLES = 32, 10
# Multiply-adds that the look, and again the full measurement, may take before they make do with the fewest rows.
WORK = 2e11
# What a kernel's entry costs beside the product of its features, in multiply-adds.
ENTRY_WORK = 200

Inputs = Mapping[str, Indices | None]


def explain(
    model: Estimator, X: Any, y: Any, *, groups: Any = None, top: int = TOP, random_state: int = 0
) -> pd.DataFrame:
    """The importance of each view and column for samples that the model was not trained on.

    Returns the columns view, feature, importance and error: first the views as wholes, whose feature is None, and then
    their columns. Each part has those that exceed their error first, from the most important down. Importance is the
    rise in the mean loss when the input is shuffled among the samples, and importance ± error is its 95% interval.
    Samples that share a value of `groups` count as one.

    The `top` views and `top` columns that move the model most are measured in full, and the others on fewer samples. Of
    many columns, those that do little are measured in sets. They share the set's importance, with an error that allows
    for all of it.
    """
    if not isinstance(model, Estimator):
        raise InputError(
            f"explain needs a fitted dakm model, but got a {type(model).__name__}. From a pipeline take its last step, "
            "with X as that step sees it, and from a search its best_estimator_."
        )
    check_is_fitted(model)
    y, groups = in_order_of(index_of_input(X), y=y, groups=groups)
    new, kind = new_samples(model, X), outcomes_for(model.task_)
    labels, samples = kind.labels_of(model, y), _count(new)
    for name, given in (("y", labels.values), ("groups", groups)):
        if given is not None and len(given) != samples:
            raise InputError(f"{name} has {len(given):,} entries, but X has {samples:,} samples.")
    if groups is not None and (groups := pd.factorize(pd.Series(groups))[0]).min() < 0:
        raise InputError(f"groups has a missing value at position {groups.argmin()}. Give it a group of its own.")
    rows = np.flatnonzero(labels.known)
    with open_runtime(model.n_jobs or -1) as runtime:
        task = kind(model, labels, rows).task
        return importance(model, new, rows, task, None if groups is None else groups[rows], runtime, top, random_state)


def explain_split(
    estimator: Estimator, store: Store, split: Split, runtime: Runtime, top: int = TOP, seed: int = 0
) -> pd.DataFrame:
    """`explain` on a split's test samples."""
    rows, groups = held_out_rows(estimator, store, split), store.vector("sample_groups")
    task, new = outcomes_for(estimator.task_)(estimator, store.labels, rows).task, _store_inputs(estimator, store, rows)
    with runtime.local() as local:
        return importance(
            estimator, new, np.arange(len(rows)), task, None if groups is None else groups[rows], local, top, seed
        )


def _store_inputs(estimator: Estimator, store: Store, rows: Indices) -> NewSamples:
    """Features wherever the store has them, since a matrix cannot tell their columns apart."""
    inputs, kernels = estimator.inputs_, estimator.model_.kernels
    views = {name: store.table(name) for name in inputs.views}
    tables = {name: replace(table, features=SomeRows(table.features, rows)) for name, table in views.items()}
    if inputs.origin and (ready := [kernel.name for kernel in kernels if kernel.matrix not in inputs.functions]):
        return NewSamples([store.kernels()[:, :, ready][np.ix_(rows, inputs.origin.rows)]], tables)
    return NewSamples(tables=tables)


def importance(
    estimator: Estimator,
    new: NewSamples,
    rows: Indices,
    task: Task,
    groups: Indices | None,
    runtime: Runtime,
    top: int,
    seed: int,
) -> pd.DataFrame:
    """`task` and `groups` are those of the `rows` of `new`."""
    if not isinstance(top, Integral) or top < 1:
        raise InputError(f"top is {top!r}, but must be a whole number of at least 1.")
    rng, groups = np.random.default_rng(seed), np.arange(len(rows)) if groups is None else groups
    entries = sum(len(given.matrices) * len(given.columns) for given in new.ready)
    entries += sum(table.features.shape[1] for table in (new.tables or {}).values() if not sp.issparse(table.features))
    usable = np.flatnonzero(task.weights.any(axis=1))
    kept = np.sort(rng.permutation(usable)[: np.clip(MOST_ENTRIES // max(entries, 1), LEAST_ROWS, MOST_ROWS)])
    if len(np.unique(groups[kept])) < 2:
        raise InputError("Importance needs at least two labelled test samples, from different groups.")
    # As they were given, so that faults and outliers are reported as `predict` reports them.
    scores = scores_of(estimator, _some(new, rows[kept]), runtime)
    shuffler = Shuffler(estimator, new, rows[kept], runtime)
    trials = Trials(shuffler, scores, task[kept], groups[kept], rng)
    views, columns = _views(trials, top), _columns(trials, Columns(shuffler.tables, estimator.inputs_.views), top)
    found = [*sorted(views, key=_rank), *sorted(columns, key=_rank)]
    table = pd.DataFrame(found, columns=HEADER, dtype=object)
    return table.astype({"importance": float, "error": float})


def _rank(row: tuple[str, Any, float, float]) -> tuple[bool, float]:
    """What is clearly above zero comes first, so that no rough estimate of noise outranks it."""
    *_, value, error = row
    return not value > error, -value


class Trials:
    """Shuffles inputs among the test samples, and measures what that does to the loss."""

    def __init__(
        self, shuffler: Shuffler, scores: Floats, task: Task, groups: Indices, rng: np.random.Generator
    ) -> None:
        self.shuffler, self.scores, self.task, self.groups = shuffler, scores, task, groups
        self.losses = task.losses(scores)
        # In each round, a sample takes from the next one in a random order. A shorter trial takes the first pairs.
        orders = [rng.permutation(len(scores)) for _ in range(MOST_SHUFFLES)]
        self.rows, self.donors = np.concatenate(orders), np.concatenate([np.roll(order, -1) for order in orders])
        estimator = shuffler.estimator
        width = sum(min(table.features.shape[1], 10**5) for table in shuffler.tables.values())
        work = min(len(estimator.support_) + 100, 2000) * (width + ENTRY_WORK * len(estimator.model_.kernels))
        self.affordable = int(WORK / max(work, 1))

    def look(self, inputs: Sequence[Inputs], among: int) -> tuple[Floats, list[tuple[float, float]]]:
        """On as many samples as `among` such trials can afford: each one's movement, and importance with its error."""
        return self._run(inputs, min(max(LOOK_ROWS, self.affordable // among), len(self.scores)))

    def measure(self, inputs: Sequence[Inputs]) -> list[tuple[float, float]]:
        """Each one's importance with its error, on as many samples and shuffles as can be afforded."""
        samples, pairs = len(self.scores), max(LEAST_ROWS, self.affordable // len(inputs))
        return self._run(inputs, pairs if pairs < samples else samples * min(pairs // samples, MOST_SHUFFLES))[1]

    def _run(self, inputs: Sequence[Inputs], pairs: int) -> tuple[Floats, list[tuple[float, float]]]:
        rows, donors = self.rows[:pairs], self.donors[:pairs]
        task, movements, found = self.task[rows], [], []
        step = max(1, 2**24 // (len(rows) * task.columns))
        for start in range(0, len(inputs), step):
            for scores in self.shuffler.scores([Shuffle(one, rows, donors) for one in inputs[start : start + step]]):
                # Rounding differs from batch to batch, and is no change.
                moved = ~np.isclose(scores, self.scores[rows], rtol=1e-9, atol=1e-12).all(axis=1)
                movements.append(np.mean((scores - self.scores[rows]) ** 2 * moved[:, None]))
                found.append(mean_and_error((task.losses(scores) - self.losses[rows]) * moved, self.groups[rows]))
        return np.array(movements), found


def _views(trials: Trials, top: int) -> list[tuple[str, Any, float, float]]:
    views = trials.shuffler.views
    found, leading = {}, views
    if len(views) > top:
        movements, looks = trials.look([{view: None} for view in views], len(views))
        found = dict(zip(views, looks, strict=True))
        leading = [views[at] for at in np.argsort(-movements, kind="stable")[:top]]
    found |= dict(zip(leading, trials.measure([{view: None} for view in leading]), strict=True))
    return [(view, None, *found[view]) for view in views]


def _columns(trials: Trials, columns: Columns, top: int) -> list[tuple[str, Any, float, float]]:
    if not len(columns):
        return []
    values, errors = np.zeros(len(columns)), np.zeros(len(columns))

    def move(sets: list[Indices]) -> Floats:
        movements, looks = trials.look([columns.by_view(one) for one in sets], min(len(columns), 6 * top))
        for one, (value, error) in zip(sets, looks, strict=True):
            values[one], errors[one] = value / len(one), error + abs(value - value / len(one))
        return movements

    leading = np.flatnonzero(columns.vary)
    if len(leading) > top:
        order = leading[np.argsort(-_association(trials.shuffler, columns)[leading], kind="stable")]
        singles = [one for one in search(order, move, top) if len(one.columns) == 1]
        leading = np.concatenate([one.columns for one in sorted(singles, key=lambda one: -one.movement)[:top]])
    if len(leading):
        values[leading], errors[leading] = np.transpose(
            trials.measure([columns.by_view(at) for at in leading[:, None]])
        )
    return [
        (view, label, value, error)
        for view, numbers in columns.numbers.items()
        for label, value, error in zip(columns.labels[view], values[numbers], errors[numbers], strict=True)
    ]


def _association(shuffler: Shuffler, columns: Columns) -> Floats:
    """How closely each column follows the scores of the training samples that the model keeps: a guess at its use."""
    out, views = np.zeros(len(columns)), shuffler.estimator.inputs_.views
    kept = {name: views[name].support for name in shuffler.tables}
    kept = {name: rows[:: rows.shape[0] // MOST_ROWS + 1] for name, rows in kept.items()}
    if shuffler.ready or min(rows.shape[0] for rows in kept.values()) < 3:
        return out
    scores = shuffler.call(NewSamples(tables={name: Table(rows, name) for name, rows in kept.items()}, shuffled=True))
    scores -= scores.mean(axis=0)
    for name, rows in kept.items():
        if rows.dtype.kind in "biuf":
            rows = rows.astype(float)
            variance = (rows * rows).mean(axis=0) - rows.mean(axis=0) ** 2
            np.fmax.at(out, columns.numbers[name], ratio(((rows.T @ scores) ** 2).sum(axis=1), variance))
    return out


def _count(new: NewSamples) -> int:
    return len(new.ready[0]) if new.ready else next(iter((new.tables or {}).values())).features.shape[0]


def _some(new: NewSamples, rows: Indices) -> NewSamples:
    tables = {name: replace(table, features=table.features[rows]) for name, table in (new.tables or {}).items()}
    return replace(new, ready=[given.replace(rows=given.rows[rows]) for given in new.ready], tables=tables)


def views_and_columns(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The two parts of `explain`'s table, for people. A named column that several views share is listed once."""
    whole, shared = table["feature"].isna(), dict[Any, list[str]]()
    for view, feature, *numbers in table[~whole].to_numpy():
        shared.setdefault((feature, *numbers, isinstance(feature, str) or view), []).append(view)
    rows = [(feature, listing(views, 3), value, error) for (feature, value, error, _), views in shared.items()]
    return table[whole].drop(columns="feature"), pd.DataFrame(rows, columns=["feature", "view", "importance", "error"])


def _is_importance(path: Path) -> bool:
    """Recognise the table, unless someone has added a column or a line of their own."""
    try:
        table = pd.read_csv(path, dtype={"importance": float, "error": float})
    except ValueError:
        return False
    return list(table.columns) == HEADER and bool(table["importance"].notna().all())


IMPORTANCE = FileKind("a table of importance as dakm wrote it", _is_importance)
