"""What a model remembers of its input, so that new samples can be matched to it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dakm.arrays import Features, Indices
from dakm.encoding import Encoding
from dakm.kernels.custom import Custom
from dakm.kernels.functions import KernelFunction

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
    def own_functions(self) -> list[Custom]:
        return [function for function in self.functions.values() if isinstance(function, Custom)]
