"""A view's features, with what is known of their columns."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from dakm.arrays import Features, Indices, is_sparse
from dakm.deferred import sp
from dakm.kernels.sources import as_slice

CHUNK_ENTRIES, MOST_CHUNK_ROWS = 2**23, 2**19
# What a sparse row counts as, in entries.
SPARSE_ROW = 256


class LazyRows:
    """Features that are worked out from others when they are indexed by rows."""

    def __init__(self, features: Features, change: Callable[[Features], Features], width: int) -> None:
        self.features, self.change, self.shape = features, change, (features.shape[0], width)
        self.sparse = is_sparse(features)

    def __getitem__(self, rows: Any) -> Features:
        return self.change(self.features[rows])

    def part(self, rows: slice) -> Self:
        return type(self)(part(self.features, rows), self.change, self.shape[1])


class SomeRows:
    """Some rows of features that are read only when they are indexed."""

    def __init__(self, features: Features, rows: Indices) -> None:
        self.features, self.rows, self.shape = features, rows, (len(rows), *features.shape[1:])
        self.sparse = is_sparse(features)

    def __getitem__(self, rows: Any) -> Features:
        return self.features[as_slice(self.rows[rows])]

    def part(self, rows: slice) -> Features:
        own = self.rows[rows]
        span = part(self.features, slice(int(own.min()), int(own.max()) + 1))
        return span if isinstance(as_slice(own), slice) else SomeRows(span, (own - own.min()).astype(np.int32))


class Span:
    """Consecutive rows of features that are read only when they are indexed."""

    def __init__(self, features: Features, rows: range) -> None:
        self.features, self.rows, self.shape = features, rows, (len(rows), *features.shape[1:])
        self.sparse = is_sparse(features)

    def __getitem__(self, rows: Any) -> Features:
        if isinstance(rows, slice):
            return self.features[self.rows[rows].start : self.rows[rows].stop]
        return self.features[rows + self.rows.start]


def in_memory(features: Features) -> bool:
    return isinstance(features, np.ndarray) or sp.issparse(features)


def part(features: Features, rows: slice) -> Features:
    """Some consecutive rows, to be sent to a task. They carry no others with them, and are read only there."""
    if in_memory(features):
        return features[rows]
    own = features.part(rows) if hasattr(features, "part") else None
    return Span(features, range(features.shape[0])[rows]) if own is None else own


def entries_per_row(views: Mapping[str, Features]) -> int:
    return max(1, sum(SPARSE_ROW if is_sparse(view) else math.prod(view.shape[1:]) for view in views.values()))


def chunk_slices(views: Mapping[str, Features]) -> list[slice]:
    """The rows in runs that a task can hold. Their length is a power of two, as that of a store's chunks is."""
    samples = next(iter(views.values())).shape[0]
    height = max(min(max(samples // 8, 4096), CHUNK_ENTRIES // entries_per_row(views), MOST_CHUNK_ROWS), 512)
    height = 1 << height.bit_length() - 1
    return [slice(top, min(top + height, samples)) for top in range(0, samples, height)]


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
        if in_memory(self.features):
            features = features.change(self.features)
        names = self.column_names and tuple(self.column_names[at] for at in columns)
        categories = {at: self.categories[own] for at, own in enumerate(columns.tolist()) if own in self.categories}
        return replace(self, categories=categories, features=features, origin=origin or self.origin, column_names=names)


def _columns(columns: Any, features: Features) -> Features:
    return features[:, columns]
