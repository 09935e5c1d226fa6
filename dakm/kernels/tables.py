"""A view's features, with what is known of their columns."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from dakm.arrays import Features, Indices, is_sparse
from dakm.kernels.sources import as_slice


class LazyRows:
    """Features that are worked out from others when they are indexed by rows."""

    def __init__(self, features: Features, change: Callable[[Features], Features], width: int) -> None:
        self.features, self.change, self.shape = features, change, (features.shape[0], width)
        self.sparse = is_sparse(features)

    def __getitem__(self, rows: Any) -> Features:
        return self.change(self.features[rows])


class SomeRows:
    """Some rows of features that are read only when they are indexed."""

    def __init__(self, features: Features, rows: Indices) -> None:
        self.features, self.rows, self.shape = features, rows, (len(rows), *features.shape[1:])
        self.sparse = is_sparse(features)

    def __getitem__(self, rows: Any) -> Features:
        return self.features[as_slice(self.rows[rows])]


@dataclass(frozen=True)
class Table:
    features: Features  # an array, a CSR array, or anything with a shape that gives one when it is indexed by rows
    origin: str  # for messages
    column_names: tuple[str, ...] | None = None
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)  # the words for some columns' codes

    @property
    def width(self) -> int:
        return math.prod(self.features.shape[1:])

    def column_name(self, at: int) -> str:
        return repr(self.column_names[at]) if self.column_names else f"{at} (counting from 0)"

    def on_rows(self, rows: Indices) -> Self:
        return replace(self, features=SomeRows(self.features, rows))

    def select(self, columns: Indices, origin: str | None = None) -> Self:
        features: Features = LazyRows(self.features, partial(_columns, as_slice(columns)), len(columns))
        if isinstance(self.features, np.ndarray) or sp.issparse(self.features):
            features = features.change(self.features)
        names = self.column_names and tuple(self.column_names[at] for at in columns)
        categories = {at: self.categories[own] for at, own in enumerate(columns.tolist()) if own in self.categories}
        return replace(self, categories=categories, features=features, origin=origin or self.origin, column_names=names)


def _columns(columns: Any, features: Features) -> Features:
    return features[:, columns]
