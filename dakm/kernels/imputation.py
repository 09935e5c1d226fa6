"""Missing views of features: a sample's absent view is predicted from the views that it has, without the labels.

The predictor is kernel ridge regression on some training samples, the donors. Where the other views say nothing about
a view, leave-one-out errors choose a large penalty, and the prediction is the view's mean.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from dakm.arrays import Features, Floats, Indices, Mask, is_sparse, ratio
from dakm.compiled.decay import decayed
from dakm.deferred import sp
from dakm.errors import InputError
from dakm.kernels.automatic import prepared_distances
from dakm.kernels.finite import check_finite
from dakm.kernels.tables import part

FEWEST_DONORS, MOST_DONORS = 3, 1000
PENALTIES = 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 1000.0
# Of each view's Gaussian kernel, on distances whose mean is 1.
RATE = 0.5
# Random directions of a view on which the penalties are compared.
DIRECTIONS = 32
# A sparse row is the mean of this many donors, so that it stays sparse.
SPARSE_DONORS = 10
AT_A_TIME = 2048


def absent_rows(features: Features) -> Mask:
    """The rows that hold nothing but NaN. Of a sparse row, only the stored entries count."""
    if sp.issparse(features):
        gaps = np.diff(np.r_[0, np.cumsum(np.isnan(features.data))][features.indptr])
        return (gaps > 0) & (gaps == np.diff(features.indptr))
    absent = np.isnan(features[:, 0])
    absent[absent] = np.isnan(features[absent]).all(axis=1)
    return absent


def empty_rows(absent: Mask, width: int) -> Features:
    """Sparse features that are absent in those rows, and zero elsewhere."""
    count = np.count_nonzero(absent)
    entries = np.full(count, np.nan, np.float32), np.zeros(count, np.int32), np.r_[0, np.cumsum(absent)]
    return sp.csr_array(entries, (len(absent), width))


def refuse_viewless(absent: Mapping[str, Mask], rows: Indices) -> None:
    """`rows` are the numbers by which the user knows the samples."""
    if len(viewless := rows[np.logical_and.reduce(list(absent.values()))]):
        raise InputError(
            f"The sample in row {viewless[0]} (counting from 0) has no view at all: it is NaN or absent in each of "
            f"{list(absent)}. Remove it{f', and the {len(viewless) - 1:,} others like it' * (len(viewless) > 1)}."
        )


class _Similarity:
    """One view's Gaussian kernel with the donors that have it, centred on them and of unit spread."""

    def __init__(self, name: str, donors: Features) -> None:
        self.function = next(iter(prepared_distances(name, donors).values()))
        self.donors = self.function.prepare(donors)
        kernel = decayed(self.function.entries(self.donors, self.donors), RATE)
        self.means, self.spread = kernel.mean(axis=0), max(1 - float(kernel.mean()), 1e-3)

    def __call__(self, features: Features) -> Floats:
        kernel = decayed(self.function.entries(self.function.prepare(features), self.donors), RATE) - self.means
        return (kernel - kernel.mean(axis=1, keepdims=True)) / self.spread


class Donors:
    """Training samples' encoded features, with the rows in which each view is absent. It learns when first asked."""

    def __init__(self, views: Mapping[str, Features], absent: Mapping[str, Mask]) -> None:
        count = next(iter(views.values())).shape[0] if views else 0
        rows = np.sort(np.random.default_rng(0).permutation(count)[:MOST_DONORS])
        self.having = {name: own for name in views if len(own := np.flatnonzero(~absent[name][rows])) >= FEWEST_DONORS}
        self._views, self._rows = views, rows
        self._inverses: dict[str, tuple[Floats, Floats]] = {}

    @cached_property
    def views(self) -> dict[str, Features]:
        return {name: self._views[name][self._rows] for name in self.having}

    @cached_property
    def _similarities(self) -> dict[str, _Similarity]:
        return {name: _Similarity(name, self.views[name][own]) for name, own in self.having.items()}

    def predicted(self, name: str, views: Mapping[str, Features], absent: Mapping[str, Mask]) -> Features:
        """The view `name` of some samples, from those of their other `views` that are not `absent`."""
        inverse, means = self._inverse(name)
        weights = (self._kernel(name, views, absent) - means) @ inverse
        weights += (1 - weights.sum(axis=1, keepdims=True)) / len(means)
        donors = self.views[name][self.having[name]]
        if not sp.issparse(donors):
            return np.clip(weights @ donors, donors.min(axis=0), donors.max(axis=0))
        weights *= weights >= np.sort(weights, axis=1)[:, [-min(SPARSE_DONORS, len(means))]].clip(0)
        return sp.csr_array(weights / weights.sum(axis=1, keepdims=True)) @ donors

    def _kernel(self, name: str, views: Mapping[str, Features], absent: Mapping[str, Mask]) -> Floats:
        """With the donors of `name`: the sum over the other views that both have, over √(the numbers that each has)."""
        total = np.zeros((len(absent[name]), len(self._rows)))
        down, across = np.zeros(len(total)), np.zeros(len(self._rows))
        for other, own in self.having.items():
            if other != name and other in views and len(rows := np.flatnonzero(~absent[other])):
                total[np.ix_(rows, own)] += self._similarities[other](views[other][rows])
                down[rows] += 1
            across[own] += other != name
        return (total / np.sqrt(np.outer(down, across).clip(1)))[:, self.having[name]]

    def _inverse(self, name: str) -> tuple[Floats, Floats]:
        """Ridge's inverse at the penalty that predicts left-out donors best, and the kernel's means."""
        if name not in self._inverses:
            own = self.having[name]
            views = {other: view[own] for other, view in self.views.items()}
            kernel = self._kernel(name, views, {other: ~np.isin(own, rows) for other, rows in self.having.items()})
            means = kernel.mean(axis=0)
            values, vectors = np.linalg.eigh(kernel - means - means[:, None] + means.mean())
            prepared = self._similarities[name].donors
            target = prepared @ np.random.default_rng(0).standard_normal((prepared.shape[1], DIRECTIONS))
            turned, squares = vectors.T @ (target - target.mean(axis=0)), vectors**2

            def left_out(penalty: float) -> float:
                left = penalty / (values.clip(0) + penalty)
                errors = ratio(vectors @ (left[:, None] * turned), (squares @ left - 1 / len(own))[:, None])
                return float((errors**2).sum())

            inverse = (vectors / (values.clip(0) + min(PENALTIES, key=left_out))) @ vectors.T
            self._inverses[name] = (
                (inverse - inverse.mean(axis=0) - inverse.mean(axis=1)[:, None] + inverse.mean()),
                means,
            )
        return self._inverses[name]


@dataclass
class Incomplete:
    """Some samples' views as they were given, with NaN."""

    views: Mapping[str, Features]
    encoders: Mapping[str, Callable[[Features], Features]]
    donors: Donors
    only_input: bool  # whether a sample without any of these views has nothing else, and so is refused
    first_row: int = 0
    _last: tuple[slice, Self] | None = None

    def predicted(self, name: str, samples: Indices) -> Features:
        given = {other: view[samples] for other, view in self.views.items()}
        absent = {other: absent_rows(rows) for other, rows in given.items()}
        if self.only_input:
            refuse_viewless(absent, self.first_row + samples)
        views = {other: self.encoders[other](rows) for other, rows in given.items()}
        for other, view in views.items():
            check_finite(view[~absent[other]], f"Among the samples that lack '{name}', view '{other}'")
        return self.donors.predicted(name, views, absent) if name in self.donors.having else views[name]

    def part(self, rows: slice) -> Self:
        """Every view asks for the same part in turn, and they share it."""
        last = self._last
        if last is None or last[0] != rows:
            views = {name: part(view, rows) for name, view in self.views.items()}
            last = self._last = rows, replace(self, views=views, first_row=self.first_row + rows.start, _last=None)
        return last[1]


class Completed:
    """One of the views, encoded. Its absent rows are predicted as they are read."""

    def __init__(self, samples: Incomplete, name: str, width: int) -> None:
        self.samples, self.name = samples, name
        self.shape, self.sparse = (samples.views[name].shape[0], width), is_sparse(samples.views[name])

    def __getitem__(self, rows: Any) -> Features:
        given = self.samples.views[self.name][rows]
        own, gaps = self.samples.encoders[self.name](given), np.flatnonzero(absent_rows(given))
        if not len(gaps):
            return own
        samples = np.arange(self.shape[0])[rows][gaps]
        pieces = [
            self.samples.predicted(self.name, samples[at : at + AT_A_TIME]) for at in range(0, len(gaps), AT_A_TIME)
        ]
        if sp.issparse(own):
            order = np.arange(own.shape[0])
            order[gaps] = len(order) + np.arange(len(gaps))
            return sp.vstack([own, *map(sp.csr_array, pieces)], "csr", np.result_type(own.dtype, np.float32))[order]
        own = own.copy()
        own[gaps] = np.vstack([piece.toarray() if sp.issparse(piece) else piece for piece in pieces])
        return own

    def part(self, rows: slice) -> Self:
        return type(self)(self.samples.part(rows), self.name, self.shape[1])
