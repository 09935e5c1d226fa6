"""What is true of test samples, to hold a model's scores against. Each kind of task has a subclass of `Outcomes`."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.deferred import pd
from dakm.methods.intervals import Interval
from dakm.readers import Labels
from dakm.tasks import Task


@dataclass(frozen=True)
class Measure:
    title: str
    is_share: bool = True  # whether it lies between 0 and 1, and is shown in percent
    averages: bool = True  # False if small sets of samples bias it, so that a mean over folds would mislead
    least: float = 0.0
    most: float = np.inf
    spelling: str = ".4f"  # of a value that is no share

    def bounded(self, interval: Interval) -> Interval:
        return float(np.maximum(interval[0], self.least)), float(np.minimum(interval[1], self.most))

    def show(self, value: float) -> str:
        return "-" if np.isnan(value) else f"{100 * value:.2f}%" if self.is_share else f"{value:{self.spelling}}"

    def show_interval(self, interval: Interval | None) -> str:
        return "-" if interval is None or np.isnan(interval[0]) else " to ".join(map(self.show, interval))


@dataclass(frozen=True)
class Evaluation:
    """A model's scores on test samples. A subclass has a field for each of its `measures`."""

    split: str | None
    samples: int
    sample_groups: int | None  # how many the samples come from, if they have groups
    intervals: dict[str, Interval]  # 95%, by measure

    columns_are: ClassVar[str] = "classes"  # what `by_column` lists

    def measures(self) -> dict[str, Measure]:
        raise NotImplementedError

    def by_column(self) -> "pd.DataFrame":
        """The scores of each class, label or target."""
        raise NotImplementedError

    def column_rows(self) -> tuple[list[str], list[tuple[Any, ...]]]:
        """The same for people: a header, and rows of text."""
        raise NotImplementedError

    def score_rows(self) -> list[tuple[str, str, str]]:
        """Each defined measure's title, value and interval, as text."""
        return [
            (measure.title, measure.show(value), measure.show_interval(self.intervals.get(name)))
            for name, measure in self.measures().items()
            if not np.isnan(value := getattr(self, name))
        ]

    def __str__(self) -> str:
        groups = f" in {self.sample_groups:,} groups" if self.sample_groups else ""
        return f"{self.samples:,} test samples{groups}{f' of the split {self.split}' if self.split else ''}"


class Outcomes:
    """The labels of some samples, in the terms of a fitted model."""

    loss: ClassVar[str]  # what `task.losses` measures
    task: Task  # with the model's columns, and a weight of 0 for a sample whose outcome the model cannot give

    def __init__(self, estimator: Any, labels: Labels, rows: Indices, positive: Any = None) -> None:
        raise NotImplementedError

    @staticmethod
    def labels_of(estimator: Any, y: Any) -> Labels:
        """A `y` from Python as labels."""
        raise NotImplementedError

    @staticmethod
    def measures(task: type[Task], positive: Any) -> dict[str, Measure]:
        """What `evaluate` gives, by the name of its field."""
        raise NotImplementedError

    def evaluate(self, scores: Floats, split: str | None, groups: Indices | None, intervals: bool) -> Evaluation:
        raise NotImplementedError
