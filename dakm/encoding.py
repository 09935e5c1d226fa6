"""Categories and empty cells: a table's columns become numbers, by what its training rows hold."""

from collections.abc import Callable, Iterator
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
        trained = dict(self.categories)
        meanings = {at: _meanings(table, at, trained.get(at)) for at in table.categories}
        levels = {at: np.arange(len(own)) if at in meanings else as_numbers(own) for at, own in trained.items()}
        return partial(_encode, self.fill, meanings, levels)

    def unseen(self, table: Table, rows: slice) -> Iterator[tuple[str, list[str]]]:
        """Each column of categories, with the words in these rows that training lacked."""
        known = {at: own for at, own in self.categories if at in table.categories and len(own) < MOST_CATEGORIES}
        features = table.features[rows] if known else None
        for at, trained in known.items():
            codes = features[:, at][~np.isnan(features[:, at])].astype(int)  # type: ignore[index]
            new = codes[np.isnan(_meanings(table, at, trained)[codes])]
            yield table.column_name(at), [table.categories[at][code] for code in new]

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


def _meanings(table: Table, at: int, trained: tuple[str, ...] | None) -> Floats:
    """For each word of a column, its place among training's categories or else its number; last, NaN for a gap."""
    own = table.categories[at]
    if trained is not None:
        places = {level: place for place, level in enumerate(trained)}
        folded = {level.casefold(): place for level, place in places.items()}
        folded = folded if len(folded) == len(places) else {}  # Case tells genotypes such as Aa and aa apart.
        return np.array([*(places.get(word, folded.get(word.casefold(), np.nan)) for word in own), np.nan], float)
    if np.isnan(numbers := as_numbers(own)).any():
        raise InputError(
            f"{table.origin} has {own[np.isnan(numbers).argmax()]!r} in the column {table.column_name(at)}, "
            "which held numbers in training. Correct it, or leave the cell empty."
        )
    return np.r_[numbers, np.nan]


def _encode(fill: Floats, meanings: dict[int, Floats], levels: dict[int, Floats], features: Features) -> Features:
    """`levels` has, for each column of categories, the value that stands for each of training's."""
    is_numbers = not meanings and not levels
    if is_numbers and sp.issparse(features):
        gaps = np.isnan(features.data)
        if gaps.any():
            features = features.copy()
            features.data[gaps] = fill[features.indices[gaps]] if len(fill) else 0
        return features
    if is_numbers and not np.isnan(features.min(initial=0)):
        return features
    features = features.toarray() if sp.issparse(features) else features
    values = features.astype(np.result_type(features, np.float32))
    for at, own in meanings.items():
        values[:, at] = own[np.nan_to_num(features[:, at], nan=-1).astype(int)]
    numbers = np.delete(values, list(levels), axis=1)
    np.copyto(numbers, fill if len(fill) else 0, "unsafe", np.isnan(numbers))
    return np.hstack([numbers, *(values[:, [at]] == own for at, own in levels.items())])
