"""Categories and empty cells: a table's columns become numbers, by what its training rows hold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from dakm.arrays import Features, Floats, Indices, is_sparse
from dakm.deferred import pd, sp
from dakm.errors import InputError, listing
from dakm.kernels.imputation import absent_rows
from dakm.kernels.sources import as_slice
from dakm.kernels.tables import LazyRows, Table, in_memory

# Of one column. Rarer ones count as unseen.
MOST_CATEGORIES = 200
# Training rows that are enough for the medians and the categories, and for the medians of a table without gaps.
ENOUGH_ROWS, FEW_ROWS = 20_000, 101


@dataclass(frozen=True)
class Encoding:
    """The numeric columns, with their gaps filled, and then a column of 0 and 1 for each category."""

    fill: Floats  # for each numeric column, its median
    categories: tuple[tuple[int, tuple[str, ...]], ...] = ()  # a column's position, and its categories in training
    note: str | None = None  # what was done to the training rows

    @classmethod
    def fit(cls, table: Table, rows: Indices) -> Self:
        if is_sparse(table.features):
            return cls(np.zeros(0))
        step = -(-len(rows) * max(table.features.shape[1], 1000) // (1000 * ENOUGH_ROWS))
        training = table.features[as_slice(rows[::step])]
        if (absent := absent_rows(training)).any() and not absent.all():
            training = training[~absent]
        numbers = np.delete(training, list(table.categories), axis=1) if table.categories else training
        notes, gaps = [], np.isnan(numbers) if np.isnan(numbers.min(initial=0)) else None
        if gaps is None:
            fill = np.median(numbers[:: -(-len(numbers) // FEW_ROWS)], axis=0)
        else:
            from sklearn.impute import SimpleImputer

            finite = np.where(np.isinf(numbers), np.nan, numbers)  # The check of the features names an infinity.
            fill = SimpleImputer(strategy="median", keep_empty_features=True).fit(finite).statistics_
            count = f"{gaps.sum():,}" if step == 1 else f"{gaps.mean():.2%}"
            notes.append(f"filled {count} empty cells, in {gaps.any(axis=0).sum():,} columns, with the median")
        categories = tuple((at, _seen(training[:, at], levels)) for at, levels in sorted(table.categories.items()))
        if categories:
            names = (f"{table.column_name(at)} ({len(levels)})" for at, levels in categories)
            notes.append(f"encoded the categories of {listing(names)}")
        return cls(fill.astype(float), categories, " and ".join(notes) or None)

    def encoder(self, table: Table) -> Callable[[Features], Features]:
        """What encodes some rows of the table's features."""
        trained, codes = dict(self.categories), {}
        for at in sorted({*trained, *table.categories}):
            codes[at] = _recoding(table, at, trained.get(at))
        return partial(_encode, self, codes)

    def apply(self, table: Table) -> Features:
        """The table's features, encoded at once if they are in memory, and otherwise as their rows are read."""
        change = self.encoder(table)
        if in_memory(table.features):
            return change(table.features)
        extra = sum(len(levels) - 1 for _, levels in self.categories)
        return LazyRows(table.features, change, table.features.shape[1] + extra)


def _seen(codes: Floats, levels: tuple[str, ...]) -> tuple[str, ...]:
    from sklearn.preprocessing import OneHotEncoder

    if np.isnan(codes).all():
        return ()
    encoder = OneHotEncoder(max_categories=MOST_CATEGORIES + 1).fit(codes[~np.isnan(codes), None])
    [rare] = encoder.infrequent_categories_
    return tuple(levels[int(code)] for code in np.setdiff1d(encoder.categories_[0], [] if rare is None else rare))


def as_numbers(words: tuple[str, ...]) -> Floats:
    from dakm.readers import column_numbers

    return column_numbers(
        pd.Series([{"True": "1", "False": "0"}.get(word, word) for word in words], dtype=object), None
    )


def _recoding(table: Table, at: int, trained: tuple[str, ...] | None) -> Floats:
    """For a column of categories, the value that stands for each of training's; for one of numbers, each code's."""
    own = table.categories.get(at)
    if trained is not None:
        code = {level: place for place, level in enumerate(own or ())}
        return as_numbers(trained) if own is None else np.array([code.get(level, np.nan) for level in trained], float)
    if np.isnan(numbers := as_numbers(own or ())).any():
        raise InputError(
            f"{table.origin} has {(own or ())[np.isnan(numbers).argmax()]!r} in the column {table.column_name(at)}, "
            "which held numbers in training. Correct it, or leave the cell empty."
        )
    return np.r_[numbers, np.nan]


def _encode(encoding: Encoding, codes: dict[int, Floats], features: Features) -> Features:
    if sp.issparse(features) and not codes:
        gaps = np.isnan(features.data)
        if gaps.any():
            features = features.copy()
            features.data[gaps] = encoding.fill[features.indices[gaps]] if len(encoding.fill) else 0
        return features
    if not codes and not np.isnan(features.min(initial=0)):
        return features
    features, trained = features.toarray() if sp.issparse(features) else features, dict(encoding.categories)
    numbers = features.astype(np.result_type(features, np.float32))
    for at in codes.keys() - trained.keys():
        numbers[:, at] = codes[at][np.nan_to_num(features[:, at], nan=-1).astype(int)]
    numbers = np.delete(numbers, list(trained), axis=1)
    np.copyto(numbers, encoding.fill if len(encoding.fill) else 0, "unsafe", np.isnan(numbers))
    return np.hstack([numbers, *(features[:, [at]] == codes[at] for at in trained)])
