"""Test scores for continuous targets."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices, ratio
from dakm.deferred import pd
from dakm.errors import InputError, listing
from dakm.estimators.fitted import COVERAGE
from dakm.estimators.targets import as_numbers, check_known, target_names
from dakm.methods.conformal import KEPT
from dakm.methods.intervals import Interval, Resamples, share
from dakm.readers import Labels
from dakm.tasks import Regression, Task
from dakm.workflow.outcomes import Evaluation, Measure, Outcomes

MEASURES = {
    "r2": Measure("R²", is_share=False, least=-np.inf, most=1),
    "rmse": Measure("RMSE", is_share=False, spelling=".4g"),
    "mae": Measure("MAE", is_share=False, spelling=".4g"),
    "correlation": Measure("correlation", is_share=False, least=-1, most=1),
}


@dataclass(frozen=True)
class TargetScores:
    """The errors are in the target's unit. R² and the correlation are NaN where the test values are all equal."""

    name: str
    r2: float
    rmse: float
    mae: float
    correlation: float
    intervals: dict[str, Interval]
    half_width: float  # of the 90% prediction intervals; NaN if the model has none
    coverage: float  # the share of the test values that lie inside them
    observed: Floats  # of some of the samples, for a picture
    predicted: Floats


@dataclass(frozen=True)
class TargetEvaluation(Evaluation):
    """The scores are means over the targets."""

    r2: float
    rmse: float
    mae: float
    correlation: float
    targets: list[TargetScores]

    columns_are = "targets"

    def measures(self) -> dict[str, Measure]:
        return MEASURES

    def by_column(self) -> "pd.DataFrame":
        return pd.DataFrame(map(vars, self.targets), columns=["name", *MEASURES]).rename(columns={"name": "target"})

    def column_rows(self) -> tuple[list[str], list[tuple[Any, ...]]]:
        rows = []
        for one in self.targets:
            r2, *others = (measure.show(getattr(one, name)) for name, measure in MEASURES.items())
            limits = "-" if np.isnan(one.half_width) else f"±{one.half_width:.4g} holds {one.coverage:.1%}"
            rows.append((one.name, r2, MEASURES["r2"].show_interval(one.intervals.get("r2")), *others, limits))
        return [
            "target",
            "R²",
            "95% interval",
            "RMSE",
            "MAE",
            "correlation",
            f"{COVERAGE:.0%} prediction interval",
        ], rows


class TargetOutcomes(Outcomes):
    loss = "squared error (in variances of the target)"

    def __init__(self, estimator: Any, labels: Labels, rows: Indices, positive: Any = None) -> None:
        if not labels.continuous:
            raise InputError("The model predicts numbers, but the samples have classes. Build with --targets.")
        if positive is not None:
            raise InputError("--positive is for two classes, and the model predicts numbers.")
        self.estimator, values = estimator, labels.values[rows].reshape(len(rows), -1)
        self.observed = values[:, _in_model_order(labels.names, values.shape[1], estimator)]
        standard = ratio(self.observed - estimator.target_mean_, np.asarray(estimator.target_scale_))
        self.task = Regression(standard, np.ones((len(rows), 1)))

    @staticmethod
    def labels_of(estimator: Any, y: Any) -> Labels:
        """A sample without any target is left out."""
        values = as_numbers(y, len(y)).reshape(len(y), -1)
        known = ~np.isnan(values).all(axis=1)
        check_known(values[known], np.flatnonzero(known))
        names = tuple(target_names(y, values.shape[1])) if isinstance(y, pd.DataFrame) else None
        return Labels(values, names, known, continuous=True)

    @staticmethod
    def measures(task: type[Task], positive: Any) -> dict[str, Measure]:
        return MEASURES

    def evaluate(self, scores: Floats, split: str | None, groups: Indices | None, intervals: bool) -> TargetEvaluation:
        m, predicted = len(scores), self.estimator.in_units(scores)
        drawn = Resamples.bootstrap(np.arange(m) if groups is None else groups) if intervals else None
        found = _scores(self.observed, predicted, Resamples.whole(m))
        versions = _scores(self.observed, predicted, drawn) if drawn else {}

        def summary(columns: Any) -> dict[str, Any]:
            """The mean scores of these targets, and their intervals."""
            means = {name: float(values[0, columns].mean()) for name, values in found.items()}
            limits = {
                name: MEASURES[name].bounded(drawn.interval(means[name], values[:, columns].mean(axis=1), None))
                for name, values in versions.items()
                if drawn
            }
            return {**means, "intervals": limits}

        widths = np.full(predicted.shape[1], np.nan)
        with suppress(InputError):  # It was trained without held-out samples, or with too few.
            widths = self.estimator.half_width(COVERAGE)
        covered = np.where(np.isnan(widths), np.nan, (np.abs(self.observed - predicted) <= widths).mean(axis=0))
        some = slice(None, None, -(-m // KEPT))
        targets = [
            TargetScores(
                name,
                **summary([at]),
                half_width=float(widths[at]),
                coverage=float(covered[at]),
                observed=self.observed[some, at],
                predicted=predicted[some, at],
            )
            for at, name in enumerate(self.estimator.outcome_names())
        ]
        group_count = None if groups is None else len(np.unique(groups))
        return TargetEvaluation(split, m, group_count, **summary(slice(None)), targets=targets)


def _in_model_order(names: tuple[str, ...] | None, count: int, estimator: Any) -> list[int]:
    """Where the model's targets are among those given: by name where both have names, and else by position."""
    own = estimator.outcome_names()
    if names and set(own) <= set(names):
        return [names.index(name) for name in own]
    if count != len(own) or (names and own != target_names(None, count).tolist()):
        found = f"the targets {listing(names)}" if names else f"{count} target{'s' * (count > 1)}"
        raise InputError(f"The samples have {found}, but the model predicts {listing(own)}.")
    return list(range(count))


def _scores(observed: Floats, predicted: Floats, resamples: Resamples) -> dict[str, Floats]:
    """Each measure, as (versions, targets)."""

    def mean(values: Floats) -> Floats:
        return np.transpose([resamples.mean(column) for column in values.T])

    # Moments are taken about the first sample, since a large offset would cancel their digits.
    y, p, errors = observed - observed[0], predicted - predicted[0], observed - predicted
    spread_y, spread_p = (_variance(mean(one), mean(one**2)) for one in (y, p))
    correlation = share(mean(y * p) - mean(y) * mean(p), np.sqrt(spread_y) * np.sqrt(spread_p))
    return {
        "r2": 1 - share(mean(errors**2), spread_y),
        "rmse": np.sqrt(mean(errors**2)),
        "mae": mean(np.abs(errors)),
        "correlation": np.clip(correlation, -1, 1),
    }


def _variance(mean: Floats, mean_square: Floats) -> Floats:
    """It is zero where only rounding is left."""
    variance = mean_square - mean**2
    return variance * (variance > 1e-12 * mean_square)
