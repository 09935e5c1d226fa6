"""What a model remembers of its input, so that new samples can be matched to it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from dakm.arrays import Features, Floats, Indices
from dakm.deferred import sp
from dakm.encoding import Encoding
from dakm.kernels.custom import Custom
from dakm.kernels.functions import KernelFunction
from dakm.kernels.imputation import Donors

Header = tuple[str, ...] | None


@dataclass(frozen=True)
class Origin:
    """The store that a model was trained on."""

    location: str
    digests: dict[str, str]  # by matrix
    rows: Indices  # of the store, in the order of training
    width: int  # the columns of its matrices
    split: str | None = None
    fingerprint: str | None = None

    def is_in(self, manifest: Any) -> bool:
        """Whether a store has the very arrays that the model was trained on, wherever it lies now."""
        return self.digests.items() <= manifest.digests.items()


@dataclass(frozen=True)
class View:
    support: Features  # the support vectors' features
    width: int
    columns: Indices | None = None  # where the view lies in X, if X was one table
    column_names: Header = None
    encoding: Encoding | None = None  # `support` is encoded, and `width` and the names are from before that
    absent: Indices | None = None  # the support vectors that lack the view, whose rows were predicted

    @property
    def encoded_names(self) -> Header:
        """Of the columns of `support`."""
        names, categories = self.column_names, dict(self.encoding.categories if self.encoding else ())
        numbers = (name for at, name in enumerate(names or ()) if at not in categories)
        return names and (*numbers, *(f"{names[at]}={word}" for at, words in categories.items() for word in words))


@dataclass(frozen=True)
class Inputs:
    samples: int  # as passed to `fit`
    named: bool  # False if the user gave the kernels or views no names
    functions: dict[str, KernelFunction] = field(default_factory=dict)  # for the matrices that come from features
    views: dict[str, View] = field(default_factory=dict)
    origin: Origin | None = None
    ids: np.ndarray | None = None  # of the training samples
    means: dict[str, Floats] = field(default_factory=dict)  # by ready matrix, a sample without it × the support vectors
    absent: dict[str, Indices] = field(default_factory=dict)  # by ready matrix, the training samples that lack it

    def __str__(self) -> str:
        origin = self.origin
        where = f" of {origin.location}{f', split {origin.split}' if origin.split else ''}" if origin else ""
        return f"{self.samples:,} samples{where}"

    def reading_hints(self) -> dict[str, Any]:
        """What tells the readers of new files how to take them."""
        named = [(view.column_names, view.encoding) for view in self.views.values() if view.column_names]
        return {
            "n_train": self.samples,
            "feature_names": {name for names, _ in named for name in names} if len(named) == len(self.views) else set(),
            "categorical": {names[at] for names, encoding in named if encoding for at, _ in encoding.categories},
        }

    @property
    def numeric_views(self) -> dict[str, View]:
        """Those that dakm compares itself, and so can predict from each other."""
        own = {function.view for function in self.own_functions}
        return {name: view for name, view in self.views.items() if name not in own}

    @cached_property
    def donors(self) -> Donors:
        """What new samples' missing views are predicted from."""
        support, absent = {name: view.support for name, view in self.numeric_views.items()}, {}
        for name, view in self.numeric_views.items():
            absent[name] = np.isin(np.arange(view.support.shape[0]), () if view.absent is None else view.absent)
        return Donors(support, absent)

    @property
    def own_functions(self) -> list[Custom]:
        return [function for function in self.functions.values() if isinstance(function, Custom)]


def from_one_table(views: Iterable[View]) -> bool:
    """Whether a column's name means the same in all views, as it does not in two layers with the same genes."""
    seen: dict[str, set[int]] = {}
    for view in views:
        if view.column_names is None:
            return False
        own: dict[str, set[int]] = {}
        for name, values in zip(view.column_names, fingerprints(view.support), strict=True):
            own.setdefault(name, set()).add(values)
        if any(seen.setdefault(name, values) != values for name, values in own.items()):
            return False
    return True


def fingerprints(features: Features) -> list[int]:
    """A number for each column, which equal columns share."""
    if sp.issparse(features):
        return [hash(value) for value in (features.T @ np.random.default_rng(0).random(features.shape[0])).tolist()]
    return [hash(column.tobytes()) for column in features.T]
