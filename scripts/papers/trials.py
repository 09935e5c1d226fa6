"""One split of a data set, and how every method is tuned and scored on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from dakm.estimators.classifiers import C_GRID, Classifier

Scorer = Callable[[Any, Any, Any, Sequence[float]], Any]
"""(setting, training rows, new rows, Cs) → scores (Cs, new rows, classes)."""


@dataclass(frozen=True)
class Trial:
    """Rows are sample numbers. Models are fitted on `fitted`: the training and the validation rows."""

    kernels: dict[str, Any]  # between all samples
    y: Any  # classes 0, 1, ...
    fitted: Any
    test: Any
    validation: Any = ()  # among `fitted`; without any, methods are tuned on three folds
    memo: dict[str, Any] = field(default_factory=dict)  # results for single kernels, shared with `replace`d copies

    @cached_property
    def folds(self) -> list[tuple[Any, Any]]:
        """(training rows, held-out rows), the same for every method."""
        if len(self.validation):
            return [(np.setdiff1d(self.fitted, self.validation), np.sort(self.validation))]
        return self.stratified(3)

    def stratified(self, count: int) -> list[tuple[Any, Any]]:
        splitter = StratifiedKFold(count, shuffle=True, random_state=0)
        return [tuple(self.fitted[part] for part in fold) for fold in splitter.split(self.fitted, self.y[self.fitted])]

    def signs(self, rows: Any) -> Any:
        """One-vs-all labels, (rows, classes)."""
        return np.where(self.y[rows, None] == np.arange(self.y.max() + 1), 1.0, -1.0)

    def accuracy(self, predicted: Any) -> float:
        """Of predictions for the test rows, in percent, averaged over the classes as Oxford's benchmarks ask."""
        truth = self.y[self.test]
        return 100 * float(np.mean([np.mean(predicted[truth == label] == label) for label in np.unique(truth)]))

    def tune(self, scorer: Scorer, settings: Sequence[Any], Cs: Sequence[float] = C_GRID) -> tuple[Any, float]:
        """The setting and C with the most held-out rows right. Ties go to the earlier setting and the C nearest 1."""
        right = [
            sum((scorer(one, train, held, Cs).argmax(axis=2) == self.y[held]).sum(axis=1) for train, held in self.folds)
            for one in settings
        ]
        order = np.argsort(np.abs(np.log(Cs)), kind="stable")
        setting, at = np.unravel_index(np.array(right)[:, order].argmax(), (len(settings), len(Cs)))
        return settings[setting], Cs[order[at]]

    def predict(self, scorer: Scorer, setting: Any, C: float) -> Any:
        return scorer(setting, self.fitted, self.test, [C])[0].argmax(axis=1)


Method = Callable[[Trial], Any]
"""Gives the classes that it predicts for the test rows."""


def estimator(kind: type[Classifier], **parameters: Any) -> Method:
    """One of dakm's classifiers as a method."""

    def method(trial: Trial) -> Any:
        def cut(rows: Any) -> dict[str, Any]:
            return {name: kernel[np.ix_(rows, trial.fitted)] for name, kernel in trial.kernels.items()}

        cv = [tuple(np.searchsorted(trial.fitted, part) for part in fold) for fold in trial.folds]
        model = kind(kernel="precomputed", cv=cv, **parameters)
        return model.fit(cut(trial.fitted), trial.y[trial.fitted]).predict(cut(trial.test))

    return method


def compare(methods: dict[str, Method], trials: Any) -> dict[str, Any]:
    """Each method's accuracy on each trial."""
    found = [[trial.accuracy(method(trial)) for method in methods.values()] for trial in trials]
    return dict(zip(methods, np.transpose(found), strict=True))
