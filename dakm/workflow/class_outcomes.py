"""Test scores for classes and labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.deferred import pd, sp
from dakm.errors import InputError, listing
from dakm.estimators.labels import positive_class
from dakm.methods.intervals import Interval, Resamples, share
from dakm.methods.ranking import Ranking
from dakm.readers import Labels
from dakm.tasks import Binary, Multiclass, Multilabel, Task
from dakm.workflow.outcomes import Evaluation, Measure, Outcomes

BINS = 10
# The overall measures that are means over the classes, and the field of ClassScores that each is the mean of.
MEANS = {"mean_class_accuracy": "accuracy", "macro_f1": "f1", "map": "ap", "map_voc": "ap_voc", "roc_auc": "roc_auc"}
OF_THE_POSITIVE = "map", "map_voc", "roc_auc"


@dataclass(frozen=True)
class ClassScores:
    """Scores are shares between 0 and 1, and NaN for a class without a test sample."""

    name: Any
    samples: int
    accuracy: float  # the share of the class's samples that are found; for a label, the mean of that for yes and no
    ap: float
    ap_voc: float
    f1: float
    roc_auc: float
    intervals: dict[str, Interval]


@dataclass(frozen=True)
class RocCurve:
    name: Any
    false_positive_rate: Floats
    true_positive_rate: Floats


@dataclass(frozen=True)
class CalibrationBin:
    """The claims whose probability lies in one tenth of the scale."""

    claims: int
    predicted: float  # their mean probability
    observed: float  # the share of them that came true
    interval: Interval | None


@dataclass(frozen=True)
class ClassEvaluation(Evaluation):
    accuracy: float  # for multi-label targets, the share of samples with every label right
    mean_class_accuracy: float
    map: float
    map_voc: float
    macro_f1: float
    roc_auc: float
    brier: float  # this and the next two are NaN for a model without probabilities
    log_loss: float
    calibration_error: float
    multilabel: bool
    positive: Any  # of two classes, the one that average precision, ROC and calibration are about
    classes: list[ClassScores]
    roc: list[RocCurve]
    calibration: list[CalibrationBin]

    def measures(self) -> dict[str, Measure]:
        return ClassOutcomes.measures(Multilabel if self.multilabel else Multiclass, self.positive)

    def by_column(self) -> "pd.DataFrame":
        return pd.DataFrame(map(vars, self.classes)).drop(columns="intervals").rename(columns={"name": "class"})

    def column_rows(self) -> tuple[list[str], list[tuple[Any, ...]]]:
        def percent(*shares: float) -> str:
            return "-" if np.isnan(shares[0]) else " to ".join(f"{100 * one:.1f}" for one in shares)

        rows = [
            (
                one.name,
                f"{one.samples:,}",
                percent(one.accuracy),
                percent(*one.intervals.get("accuracy", [np.nan])),
                *map(percent, (one.roc_auc, one.ap, one.ap_voc, one.f1)),
            )
            for one in self.classes
        ]
        return ["class", "samples", "accuracy %", "95% interval", "ROC AUC %", "AP %", "11-point AP %", "F1 %"], rows


@dataclass(frozen=True)
class _Answers:
    """A model's answers, each (samples, classes)."""

    logits: Floats
    predicted: Floats  # True or False
    odds: Floats  # ranks the samples as the probabilities do, where those round to 0 or 1
    probabilities: Floats | None


class ClassOutcomes(Outcomes):
    loss = "log loss"

    def __init__(self, estimator: Any, labels: Labels, rows: Indices, positive: Any = None) -> None:
        if labels.continuous:
            raise InputError("The model predicts classes, but the samples have continuous targets.")
        self.kind, self.calibrated = estimator.task_, estimator.cv is not None
        classes, values, self.multilabel = estimator.classes_.tolist(), labels.values[rows], self.kind is Multilabel
        if self.multilabel != (labels.names is not None) or (labels.names and len(labels.names) != len(classes)):
            raise InputError("The labels are of another kind or number than those that the model was trained on.")
        if positive is not None and self.kind is not Binary:
            raise InputError(f"--positive is for two classes, and the model has {len(classes)} {self.kind.noun}.")
        self.classes, self.signs = (
            _label_signs(classes, labels.names, values) if labels.names else _class_signs(classes, values)
        )
        own, self.positive = self.signs[:, : len(classes)], None
        known = (own != 0 if self.multilabel else own > 0).any(axis=1, keepdims=True)
        self.task = self.kind(own[:, 1:] if self.kind is Binary else own, known.astype(float))
        if self.kind is Binary:
            counts = [int((labels.values[labels.known] == name).sum()) for name in classes]
            given = getattr(estimator, "positive_class_", None) if positive is None else positive
            self.positive = positive_class(classes, counts, given)

    @staticmethod
    def labels_of(estimator: Any, y: Any) -> Labels:
        y = y.toarray() if sp.issparse(y) else y if np.ma.isMaskedArray(y) else np.asarray(y)
        y = y[:, 0] if y.shape[1:] == (1,) and estimator.task_ is not Multilabel else y
        values, missing = np.ma.getdata(y), np.ma.getmaskarray(y) | pd.isna(np.ma.getdata(y))
        if y.ndim == 1:
            return Labels(values, None, ~missing)
        if not np.isin(values[~missing], (-1, 0, 1)).all():
            raise InputError("Multi-label y must hold 0 and 1. Mask an entry (numpy.ma) to count it as neither.")
        names: Any = estimator.classes_.tolist() if len(estimator.classes_) == y.shape[1] else range(y.shape[1])
        return Labels(np.where(values == 1, 1, -1) * ~missing, tuple(names), ~missing.all(axis=1))

    @staticmethod
    def measures(task: type[Task], positive: Any) -> dict[str, Measure]:
        of = "" if positive is None else f" of the class {positive}"
        return {
            "accuracy": Measure("all labels right" if task is Multilabel else "accuracy"),
            "roc_auc": Measure(f"ROC AUC{of or ', mean per class'}"),
            "mean_class_accuracy": Measure("mean per-class accuracy"),
            "map": Measure(f"MAP{of}"),
            "map_voc": Measure(f"MAP{of}, VOC 11-point"),
            "macro_f1": Measure("macro F1"),
            "brier": Measure(f"Brier score{of}", is_share=False),
            "log_loss": Measure("log loss", is_share=False),
            "calibration_error": Measure(f"calibration error{of}", averages=False),
        }

    def evaluate(self, scores: Floats, split: str | None, groups: Indices | None, intervals: bool) -> ClassEvaluation:
        answers, whole, sizes = self._answers(scores), Resamples.whole(len(scores)), (self.signs > 0).sum(axis=0)
        found, by_class = self._scores(answers, whole)
        claims, predicted, observed = (values[0] for values in self._bins(answers, whole))
        group_count = None if groups is None else len(np.unique(groups))
        overall_intervals: dict[str, Interval] = {}
        class_intervals: list[dict[str, Interval]] = [{} for _ in self.classes]
        bin_intervals: dict[int, Interval] = {}
        if intervals:
            drawn = Resamples.bootstrap(np.arange(len(scores)) if groups is None else groups)
            most = group_count or len(scores)
            versions, class_versions = self._scores(answers, drawn)
            # A mean over classes is as certain as this many samples would be in classes of one size.
            balanced = min(most, np.count_nonzero(sizes) ** 2 / max((1 / sizes[sizes > 0]).sum(), 1e-12))
            trials = dict.fromkeys(MEANS, balanced) | {"accuracy": most}
            for name, values in versions.items():
                interval = drawn.interval(found[name][0], values, trials.get(name))
                overall_intervals[name] = self.measures(self.kind, None)[name].bounded(interval)
            for at in np.flatnonzero(sizes).tolist():
                for name, values in class_versions.items():
                    estimate = by_class[name][0, at]
                    class_intervals[at][name] = drawn.interval(estimate, values[:, at], min(most, sizes[at]))
            for at, values in enumerate(self._bins(answers, drawn)[2].T):
                bin_intervals[at] = drawn.interval(observed[at], values, min(most, claims[at]))
        used = np.flatnonzero(claims).tolist()
        return ClassEvaluation(
            split,
            len(scores),
            group_count,
            overall_intervals,
            **{name: float(values[0]) for name, values in found.items()},
            calibration_error=float(claims[used] @ abs(predicted - observed)[used] / claims.sum()) if used else np.nan,
            multilabel=self.multilabel,
            positive=None if self.positive is None else self.classes[self.positive],
            classes=[
                ClassScores(name, int(sizes[at]), **_column(by_class, at), intervals=class_intervals[at])
                for at, name in enumerate(self.classes)
            ],
            roc=[
                RocCurve(self.classes[at], *Ranking.of(self.signs[:, at], answers.odds[:, at], whole).roc_curve())
                for at in (range(len(sizes)) if self.positive is None else [self.positive])
                if np.isfinite(by_class["roc_auc"][0, at])
            ],
            calibration=[
                CalibrationBin(int(claims[at]), predicted[at], observed[at], bin_intervals.get(at)) for at in used
            ],
        )

    def _answers(self, scores: Floats) -> _Answers:
        """With a column for each of `classes`. One that training never saw is always missed."""

        def widened(columns: Floats) -> Floats:
            return np.pad(columns, ((0, 0), (0, len(self.classes) - columns.shape[1])))

        logits = widened(np.hstack([-scores, scores]) if self.kind is Binary else scores)
        predicted = scores > 0 if self.multilabel else self.kind.decide(scores)[:, None] == np.arange(len(self.classes))
        odds = widened(_log_softmax(scores)) if self.kind is Multiclass and self.calibrated else logits
        return _Answers(logits, predicted, odds, widened(self.kind.probabilities(scores)) if self.calibrated else None)

    def _scores(self, answers: _Answers, resamples: Resamples) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """The overall scores, each (versions,), and those by class, each (versions, classes)."""
        each = [self._class_scores(answers, at, resamples) for at in range(len(self.classes))]
        by_class = {name: np.column_stack([one[name] for one in each]) for name in each[0]}
        right = ((answers.predicted == (self.signs > 0)) | (self.signs == 0)).all(axis=1)
        found = {"accuracy": resamples.mean(right)}
        for name, part in MEANS.items():
            values = by_class[part]
            if name in OF_THE_POSITIVE and self.positive is not None:
                values = values[:, [self.positive]]
            found[name] = share(np.nansum(values, axis=1), np.isfinite(values).sum(axis=1))
        return found | self._losses(answers.probabilities, resamples), by_class

    def _class_scores(self, answers: _Answers, at: int, resamples: Resamples) -> dict[str, Floats]:
        signs = self.signs[:, at]
        cells = 2 * (signs > 0) + answers.predicted[:, at]
        rejected, false, missed, hits = resamples.sums(signs != 0, cells, 4).T
        found, cleared = share(hits, hits + missed), share(rejected, rejected + false)
        ranking = Ranking.of(signs, answers.logits[:, at], resamples)
        ap, ap_voc = ranking.average_precisions()
        if answers.odds is not answers.logits:
            ranking = Ranking.of(signs, answers.odds[:, at], resamples)
        return {
            "accuracy": np.where(self.multilabel & np.isfinite(cleared), (found + cleared) / 2, found),
            "ap": ap,
            "ap_voc": ap_voc,
            "f1": np.where(hits + missed > 0, share(2 * hits, 2 * hits + missed + false), np.nan),
            "roc_auc": ranking.roc_auc(),
        }

    def _losses(self, probabilities: Floats | None, resamples: Resamples) -> dict[str, Floats]:
        """Per sample, or for multi-label targets per known entry. Two classes have the Brier score of one."""
        if probabilities is None:
            return {name: np.full(len(resamples.counts), np.nan) for name in ("brier", "log_loss")}
        yes, known = self.signs > 0, self.signs != 0
        squares = ((probabilities - yes) ** 2 * known).sum(axis=1) / (2 if self.kind is Binary else 1)
        surprise = -np.log(np.maximum(np.where(yes, probabilities, 1 - probabilities), np.finfo(float).eps))
        counted = known if self.multilabel else yes
        return {
            "brier": resamples.mean(squares, counted.sum(axis=1)),
            "log_loss": resamples.mean((surprise * counted).sum(axis=1), counted.sum(axis=1)),
        }

    def _bins(self, answers: _Answers, resamples: Resamples) -> tuple[Floats, Floats, Floats]:
        """The number of claims, their mean probability and the share that came true: each (versions, BINS).

        A claim is the probability of the positive class, of each label, or else of the predicted class.
        """
        totals = np.zeros((3, len(resamples.counts), BINS))
        if answers.probabilities is not None:
            chances, signs = answers.probabilities, self.signs
            if not self.multilabel:
                chosen = answers.predicted if self.positive is None else (slice(None), self.positive)
                chances, signs = chances[chosen][:, None], signs[chosen][:, None]
            for chance, sign in zip(chances.T, signs.T, strict=True):
                bins = np.minimum(chance * BINS, BINS - 1).astype(int)
                totals += [resamples.sums(values, bins, BINS) for values in (sign != 0, chance * (sign != 0), sign > 0)]
        return totals[0], share(totals[1], totals[0]), share(totals[2], totals[0])


def _log_softmax(scores: Floats) -> Floats:
    shifted = scores - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def _column(by_class: dict[str, Floats], at: int) -> dict[str, Any]:
    return {name: float(values[0, at]) for name, values in by_class.items()}


def _label_signs(classes: list[Any], names: tuple[str, ...], values: Floats) -> tuple[list[Any], Floats]:
    if not isinstance(classes[0], str):
        return list(names), values
    if set(classes) != set(names):
        raise InputError(f"The samples have the labels {list(names)}, but the model has {classes}.")
    return classes, values[:, [names.index(name) for name in classes]]


def _class_signs(classes: list[Any], values: Floats) -> tuple[list[Any], Floats]:
    present = np.unique(values).tolist()
    if not set(present) & set(classes):
        raise InputError(f"The samples have the classes {listing(present)}, but the model has {listing(classes)}.")
    classes = [*classes, *(name for name in present if name not in classes)]
    return classes, 2 * np.transpose([values == name for name in classes]).astype(np.int8) - 1
