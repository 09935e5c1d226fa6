"""Labels as one ±1 column per class, with each sample's weight."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from dakm.arrays import Floats, Indices, Mask, ratio
from dakm.errors import InputError

TaskKind = Literal["binary", "multiclass", "multilabel"]


@dataclass(frozen=True)
class Targets:
    kind: TaskKind
    signs: Floats  # (m, columns) int8: 1, −1, or 0 for neither. A binary task has one column.
    weights: Floats  # (m, 1), or (m, columns) where labels weight a sample differently
    units: Indices | None = None  # (m,) samples with the same value are not independent

    @classmethod
    def of_codes(cls, codes: Indices, classes: int) -> "Targets":
        """From each sample's class number."""
        columns = np.arange(classes) if classes > 2 else np.array([1])
        signs = 2 * (codes[:, None] == columns).astype(np.int8) - 1
        return cls("multiclass" if classes > 2 else "binary", signs, np.ones((len(codes), 1)))

    def __len__(self) -> int:
        return len(self.signs)

    def __getitem__(self, rows: Indices | slice) -> "Targets":
        return Targets(
            self.kind, self.signs[rows], self.weights[rows], None if self.units is None else self.units[rows]
        )

    @property
    def codes(self) -> Indices:
        """One class per sample. For multi-label targets that is its rarest label, which is what folds must spread."""
        positive = self.signs > 0
        if self.kind == "multiclass":
            return positive.argmax(axis=1)
        order = np.argsort(positive.sum(axis=0), kind="stable")
        return np.where(positive.any(axis=1), 1 + positive[:, order].argmax(axis=1), 0)

    @property
    def two_sided(self) -> Mask:
        """The columns that have both a yes and a no."""
        return (self.signs.max(axis=0, initial=0) > 0) & (self.signs.min(axis=0, initial=0) < 0)

    def column_weights(self, column: int) -> Floats:
        return self.weights[:, column % self.weights.shape[1]] * (self.signs[:, column] != 0)

    def weighted(self, class_weight: Any, classes: Any, sample_weight: Floats) -> "Targets":
        """Apply scikit-learn's weights. Multi-label class weights are for the 0 and 1 of each column."""
        weights = sample_weight[:, None]
        if self.kind != "multilabel":
            weights = weights * _class_weights(class_weight, list(classes), self.codes, sample_weight)[self.codes, None]
        elif class_weight is not None:
            by_column = class_weight if isinstance(class_weight, list | tuple) else [class_weight] * len(classes)
            if len(by_column) != len(classes):
                raise InputError(f"class_weight has {len(by_column)} entries for {len(classes)} labels.")
            codes = (self.signs.T > 0).astype(int)
            weights = weights * np.transpose(
                [
                    _class_weights(given, [0, 1], code, sample_weight * (signs != 0))[code]
                    for given, code, signs in zip(by_column, codes, self.signs.T, strict=True)
                ]
            )
        return replace(self, weights=weights)


def _class_weights(given: Any, classes: list[Any], codes: Indices, sample_weight: Floats) -> Floats:
    if given is None:
        return np.ones(len(classes))
    if isinstance(given, str) and given == "balanced":
        totals = np.bincount(codes, sample_weight, len(classes))
        return ratio(totals.sum() / max(np.count_nonzero(totals), 1), totals)
    if not isinstance(given, Mapping):
        raise InputError(f"class_weight is {given!r}. Choose None, 'balanced', or a dict from class to weight.")
    # As in scikit-learn, an extra key is a mistake only if a class goes without: a fold may lack a class.
    unknown = [key for key in given if key not in classes]
    if unknown and any(name not in given for name in classes):
        raise InputError(f"class_weight names {unknown}, but the classes are {np.array(classes).tolist()}.")
    weights = np.array([given.get(name, 1) for name in classes], float)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"class_weight is {dict(given)}; weights must be finite and not negative.")
    return weights
