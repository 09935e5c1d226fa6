"""Noticing new samples that lie far outside the training data, where a model's confidence means nothing.

A model keeps only its support vectors. They may be few, and need not span the data, so every limit here is generous:
what is caught is another unit, a missing logarithm or a gross shift, and not an unusual sample.
"""

import warnings
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dakm.arrays import Features, Floats, ratio
from dakm.deferred import sp
from dakm.errors import OutlierWarning, listing
from dakm.estimators.inputs import Inputs, View
from dakm.estimators.matching import NewSamples, as_in_training, with_training_columns
from dakm.kernels.finite import FLOAT32_MAX
from dakm.kernels.lazy import Kernel, KernelArray
from dakm.kernels.sources import TILE
from dakm.kernels.tables import Table
from dakm.model.expansion import Model

MOST_ENTRIES = 2**22  # of a view that are looked at; beyond that, runs of rows from all over it
SHARE_UNSEEN = 0.05  # Up to this share of samples, a new category may be merely a rare one.
COHORT = 10  # samples that cannot all be unusual by chance
# Multiples of the farthest support vector's distance from their centre: for a cohort, and for any one sample.
FAR, VERY_FAR = 3, 10
# A column is off if a cohort's median is this many of its ranges outside, and a view if this share of its columns is.
RANGES, SHARE_OF_COLUMNS = 10, 0.02
SMALLER = 10
# Multiples of the mean distance between training samples, at which the nearest of them is far. These may be squares.
FAR_DISTANCE, VERY_FAR_DISTANCE = 10, 300


def warn_of_outliers(new: NewSamples, model: Model, inputs: Inputs) -> None:
    """One warning that names the views which are off, if any are."""
    found = {name: _off_view(table, inputs.views[name], inputs.samples) for name, table in _tables(new, inputs)}
    found |= {kernel.matrix: _off_distances(given, kernel) for given, kernel in _distances(new, model, inputs)}
    if off := [name for name, fault in found.items() if fault]:
        others = f" Also off: {listing(off[1:], 5)}." * (len(off) > 1)
        message = (
            f"New samples lie far outside the training data, so their predictions cannot be trusted. In '{off[0]}', "
            f"{found[off[0]]}.{others} Prepare them as the training samples were, in the same units and with any "
            "logarithm."
        )
        warnings.warn(message, OutlierWarning, stacklevel=6)
    if unseen := [one for name, table in _tables(new, inputs) for one in _unseen(table, inputs.views[name])]:
        message = f"New samples have categories that training lacked, which count as empty cells: {listing(unseen, 5)}."
        warnings.warn(message, OutlierWarning, stacklevel=6)


def _unseen(table: Table, view: View) -> Iterator[str]:
    if view.encoding and view.encoding.categories:
        rows = min(table.features.shape[0], MOST_ENTRIES // view.width + 1)
        for column, words in view.encoding.unseen(with_training_columns(table, view), slice(rows)):
            if len(words) > SHARE_UNSEEN * rows:
                yield f"{words[0][:40]!r} in {column} ({len(words) / rows:.0%} of them)"


def training_names(new: NewSamples, expected: list[str]) -> dict[str, str]:
    """From the name of each input that a model has accepted to its name in training."""
    by_position = not new.named or not set(new.names) & set(expected)
    return dict(zip(new.names, expected if by_position else new.names, strict=False))


def _tables(new: NewSamples, inputs: Inputs) -> Iterator[tuple[str, Table]]:
    """The views that were given, and those that a store keeps beside its matrices."""
    names = training_names(new, list(inputs.views))
    yield from ((names[name], table) for name, table in (new.tables or {}).items())
    for given in (given for given in new.ready if given.source.stored):
        source: Any = given.source
        for name in (name for name in inputs.views if name in source.manifest.views and name not in (new.tables or {})):
            yield name, source.table(name).on_rows(given.rows)


def _distances(new: NewSamples, model: Model, inputs: Inputs) -> Iterator[tuple[KernelArray, Kernel]]:
    """Each ready matrix of distances, with the model's kernel of it, whose rate tells the mean distance in training."""
    own = {kernel.matrix: kernel for kernel in model.kernels}
    names = training_names(new, list(own))
    for given in new.ready:
        for at, name in {kernel.matrix: (at, kernel.matrix) for at, kernel in enumerate(given.kernels)}.values():
            kernel = own.get(names.get(name, name))
            if kernel and kernel.from_distance and kernel.matrix not in inputs.functions and len(model.support):
                columns = model.support if len(given.columns) == inputs.samples else slice(None)
                yield given.replace(kernels=(given.kernels[at],), columns=given.columns[columns]), kernel


def _off_distances(given: KernelArray, kernel: Kernel) -> str | None:
    rows = given.rows[:TILE][:: min(len(given), TILE) // 64 + 1]
    nearest = given.source.read(given.kernels[0].matrix, rows, given.columns).min(axis=1)
    times = nearest * ratio(np.array(kernel.rate), np.array(kernel.width))
    if len(far := _beyond(times, FAR_DISTANCE, VERY_FAR_DISTANCE)):
        return (
            f"{len(far):,} of {len(rows):,} samples are {np.median(far):,.0f} times as far from the nearest training "
            "sample as those are from each other"
        )
    return None


def _beyond(values: Floats, for_a_cohort: float, for_one: float) -> Floats:
    """The values that are too large. A cohort is at least a quarter of the samples."""
    far = values[values > for_a_cohort]
    return far if len(far) >= max(COHORT, len(values) / 4) else values[values > for_one]


@dataclass(frozen=True)
class Extent:
    """Where some rows of a view lie."""

    centre: Floats  # this and the next two by column
    low: Floats
    high: Floats
    radii: Floats  # by row, the distance from the centre
    lengths: Floats  # by row, the distance from zero

    @classmethod
    def of(cls, rows: Features) -> Self:
        centre, low, high = (_dense(one) for one in (rows.mean(axis=0), rows.min(axis=0), rows.max(axis=0)))
        return cls(centre, low, high, _distances_from(centre, rows), _distances_from(0 * centre, rows))


_extents: dict[int, Extent | None] = {}


def _extent(view: View) -> Extent | None:
    """That of the view's support vectors, kept for as long as the view, so that one more prediction costs little."""
    if id(view) not in _extents:
        rows = _numbers(view.support)
        _extents[id(view)] = None if rows is None or rows.shape[0] < 3 else Extent.of(rows)
        weakref.finalize(view, _extents.pop, id(view), None)
    return _extents[id(view)]


def _off_view(table: Table, view: View, trained_on: int) -> str | None:
    """What is wrong with a view's new rows, if anything."""
    usual = _extent(view)
    if usual is None or not usual.radii.any():
        return None
    rows = _numbers(as_in_training(table, view))
    if rows is None or not rows.shape[0]:
        return None
    doubt = _doubt(usual, view, trained_on)
    fault = _too_small(rows, usual, doubt) or _too_far(rows, usual, doubt)
    return fault or _off_columns(rows, usual, doubt, view.encoded_names)


def _doubt(usual: Extent, view: View, trained_on: int) -> float:
    """Few support vectors say little, and in few columns they may be only a thin band between the classes."""
    return (1 + 10 / len(usual.radii)) * (trained_on / view.support.shape[0]) ** (1 / view.width)


@dataclass(frozen=True)
class Bounds:
    """Within these, dense rows are finite and cause no warning, however many they are."""

    usual: Extent
    radius: float  # this and the next are squared
    length: float
    reach: Floats  # by column, beyond its range

    def hold(self, rows: Floats) -> bool:
        usual, moved = self.usual, rows - self.usual.centre
        if not all(one <= self.radius for one in np.vecdot(moved, moved).tolist()):
            return False
        if self.length and min(np.vecdot(rows, rows, dtype=float).tolist()) < self.length:
            return False
        return len(rows) < COHORT or bool(((usual.low - self.reach <= rows) & (rows <= usual.high + self.reach)).all())


def bounds_of(view: View, trained_on: int) -> Bounds | None:
    if (usual := _extent(view)) is None or not usual.radii.any():
        return None
    doubt, ranges = _doubt(usual, view, trained_on), usual.high - usual.low
    length = usual.lengths.min() / (SMALLER * doubt) * (np.count_nonzero(ranges) >= COHORT)
    radius = min(FAR * doubt * usual.radii.max(), FLOAT32_MAX - np.abs(usual.centre).max())
    return Bounds(usual, float(radius) ** 2, float(length) ** 2, np.where(ranges > 0, RANGES * doubt * ranges, np.inf))


def _too_far(rows: Features, usual: Extent, doubt: float) -> str | None:
    farthest = usual.radii.max()
    # Where the training samples have a long tail, a new one may be much farther out still.
    tail = farthest / np.median(usual.radii[usual.radii > 0])
    if len(far := _beyond(_distances_from(usual.centre, rows) / farthest, FAR * doubt, VERY_FAR * doubt * tail)):
        return (
            f"{len(far):,} of {rows.shape[0]:,} samples are {np.median(far):,.0f} times as far from the centre as the "
            f"farthest in the model, with values from {rows.min():.3g} to {rows.max():.3g} against "
            f"{usual.low.min():.3g} to {usual.high.max():.3g}"
        )
    return None


def _too_small(rows: Features, usual: Extent, doubt: float) -> str | None:
    """As when only the new samples are logarithms. In few columns, an ordinary sample can be that close to zero."""
    length, least, typical = np.median(_distances_from(0 * usual.centre, rows)), *np.quantile(usual.lengths, [0, 0.5])
    tail = 1 if rows.shape[0] >= COHORT else least / max(typical, least, 1e-300)
    if (usual.high > usual.low).sum() >= COHORT and 0 < length < least * tail / (SMALLER * doubt):
        return f"the values are {typical / length:,.0f} times smaller than in training"
    return None


def _off_columns(rows: Features, usual: Extent, doubt: float, names: tuple[str, ...] | None) -> str | None:
    """As when a few columns have another unit, which larger columns would hide."""
    if min(rows.shape[0], len(usual.radii) / 2) < COHORT or sp.issparse(rows):
        return None
    medians, ranges = np.median(rows[:: len(rows) // 100 + 1], axis=0), usual.high - usual.low
    outside = ratio(np.maximum(medians - usual.high, usual.low - medians), ranges)
    off, worst = int((outside > RANGES * doubt).sum()), int(outside.argmax())
    if off and off >= SHARE_OF_COLUMNS * np.count_nonzero(ranges):
        return (
            f"{off:,} of {len(ranges):,} columns are off: column {repr(names[worst]) if names else worst} has the "
            f"median {medians[worst]:.3g}, against values from {usual.low[worst]:.3g} to {usual.high[worst]:.3g}"
        )
    return None


def _numbers(features: Features) -> Features | None:
    """A bounded number of rows in float64, without any that have a missing value; None if they are not numbers."""
    if len(features.shape) != 2:
        return None
    samples, width = features.shape
    width = features.nnz // max(samples, 1) if sp.issparse(features) else width
    most = max(4 * COHORT, MOST_ENTRIES // max(width, 1))
    starts, run = ([0], samples) if samples <= most else (np.linspace(0, samples - most // 8, 8, dtype=int), most // 8)
    pieces = [features[start : start + run] for start in starts]
    if pieces[0].dtype.kind not in "biuf":
        return None
    rows = sp.vstack(pieces, "csr", float) if sp.issparse(pieces[0]) else np.concatenate(pieces, dtype=float)
    complete = np.isfinite(rows.sum(axis=1))
    return rows if complete.all() else rows[complete]


def _distances_from(point: Floats, rows: Features) -> Floats:
    if sp.issparse(rows):
        return np.sqrt(np.maximum((rows * rows).sum(axis=1) - 2 * (rows @ point) + point @ point, 0))
    return np.sqrt(np.vecdot(rows := rows - point if point.any() else rows, rows))


def _dense(vector: Any) -> Floats:
    return (vector.toarray() if sp.issparse(vector) else vector).ravel()
