"""Classes and labels, each trained one against all. `y` holds 1 for yes, −1 for no, and 0 for neither."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from dakm.arrays import Floats, Indices, Mask
from dakm.methods.calibration import Calibration, Logistic, Sigmoid, Softmax, calibrate, sigmoid, softmax
from dakm.methods.metrics import RECALL_LEVELS, average_precision, interpolated_precision, mean_defined
from dakm.tasks.base import Scoring, Task


@dataclass(frozen=True)
class Classification(Task):
    loss: ClassVar[type[Logistic]] = Sigmoid

    @property
    def known(self) -> Mask:
        return self.y != 0

    def column_weights(self, column: int) -> Floats:
        return self.weights[:, column % self.weights.shape[1]] * (self.y[:, column] != 0)

    def bounds(self, column: int) -> tuple[Floats, Floats]:
        """An SVM's signed coefficients y·α lie between 0 and y times the sample's weight."""
        limit = self.y[:, column] * self.column_weights(column)
        return np.minimum(limit, 0), np.maximum(limit, 0)

    @property
    def varies(self) -> Mask:
        return (self.y.max(axis=0, initial=0) > 0) & (self.y.min(axis=0, initial=0) < 0)

    def calibrate(self, scores: Floats, start: Calibration | None = None) -> Calibration:
        return calibrate(scores, self.loss(self.y, self.weights), start)

    def without_scores(self, count: int) -> Calibration:
        return Calibration(np.zeros(count), self.loss(self.y, self.weights).priors())

    def losses(self, calibrated: Floats) -> Floats:
        return self.loss(self.y, self.weights).each(calibrated)

    def for_calibration(self) -> Self:
        """A label that is seen from one side only says nothing about its threshold, which stays the SVMs' own."""
        return replace(self, y=self.y * self.varies).with_unit_weights()

    def accuracy(self, logits: Floats) -> float:
        return float(np.average(self._right(logits), weights=self.weights.mean(axis=1)))

    def _right(self, logits: Floats) -> Mask:
        return (((logits > 0) == (self.y > 0)) | (self.y == 0)).all(axis=1)

    def facing_positive(self, scores: Floats) -> Floats:
        """Scores or signs, turned so that a high value speaks for the positive class."""
        return scores

    def average_precision(self, logits: Floats) -> float:
        y, logits = self.facing_positive(self.y), self.facing_positive(logits)
        return mean_defined(
            [average_precision(y[:, at], logits[:, at], self.column_weights(at)) for at in range(self.columns)]
        )

    def precision(self, calibrated: Floats) -> Floats | None:
        columns = zip(self.facing_positive(self.y).T, self.facing_positive(calibrated).T, strict=True)
        return np.array([interpolated_precision(*column, RECALL_LEVELS) for column in columns])

    @staticmethod
    def probabilities(logits: Floats) -> Floats:
        """One column for each class or label."""
        raise NotImplementedError


ACCURACY = Scoring("accuracy", Classification.accuracy)
AVERAGE_PRECISION = Scoring("average_precision", Classification.average_precision, needs_calibration=False)


class Multilabel(Classification):
    """Any number of labels for each sample. Accuracy is the share of samples with every label right."""

    name, noun, scorings = "multilabel", "labels", (AVERAGE_PRECISION, ACCURACY)
    column_noun = "label"

    @property
    def strata(self) -> Indices:
        """Each sample's rarest label, which is what folds must spread."""
        positive = self.y > 0
        order = np.argsort(positive.sum(axis=0), kind="stable")
        return np.where(positive.any(axis=1), 1 + positive[:, order].argmax(axis=1), 0)

    @staticmethod
    def decide(calibrated: Floats) -> Indices:
        return (calibrated > 0).astype(np.int64)

    @staticmethod
    def probabilities(logits: Floats) -> Floats:
        return sigmoid(logits)


class OneClassEach(Classification):
    noun = "classes"

    @property
    def strata(self) -> Indices:
        return self.decide(self.y)

    def most_folds(self, groups: Indices) -> int:
        """Each training part needs two classes, so the class that is in the second most groups sets the limit."""
        classes = self.columns + 1
        present = np.bincount(np.unique(groups * classes + self.strata) % classes, minlength=2)
        return int(np.sort(present)[-2])

    def confusion(self, calibrated: Floats) -> Indices:
        classes = max(2, self.columns)
        cells, counts = np.unique(self.strata * classes + self.decide(calibrated), return_counts=True)
        return np.column_stack([*np.divmod(cells, classes), counts])


@dataclass(frozen=True)
class Binary(OneClassEach):
    """Two classes in one column, which is 1 for the second."""

    positive: int = 1  # the class that precision and recall are about

    name = "binary"
    scorings = AVERAGE_PRECISION, ACCURACY

    def facing_positive(self, scores: Floats) -> Floats:
        return scores if self.positive else -scores

    @staticmethod
    def outcomes(columns: int) -> int:
        return columns + 1

    @staticmethod
    def decide(calibrated: Floats) -> Indices:
        return (calibrated[:, 0] > 0).astype(np.int64)

    @staticmethod
    def probabilities(logits: Floats) -> Floats:
        return sigmoid(np.hstack([-logits, logits]))


class Multiclass(OneClassEach):
    """Three or more classes, with a column for each."""

    name, loss, scorings = "multiclass", Softmax, (replace(ACCURACY, needs_calibration=False), AVERAGE_PRECISION)

    def for_calibration(self) -> Self:
        return self.with_unit_weights()

    def _right(self, logits: Floats) -> Mask:
        return self.y[np.arange(len(logits)), logits.argmax(axis=1)] > 0

    def precision(self, calibrated: Floats) -> None:
        return None

    @staticmethod
    def decide(calibrated: Floats) -> Indices:
        return calibrated.argmax(axis=1)

    @staticmethod
    def probabilities(logits: Floats) -> Floats:
        return softmax(logits)


def of_classes(codes: Indices, count: int) -> Binary | Multiclass:
    """The task for samples whose classes are numbered from 0 to `count` − 1."""
    kind, columns = (Multiclass, np.arange(count)) if count > 2 else (Binary, np.array([1]))
    return kind(2 * (codes[:, None] == columns).astype(np.int8) - 1, np.ones((len(codes), 1)))
