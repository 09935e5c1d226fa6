"""Features as input: cutting X into views, and what a model keeps to compare new samples with its support vectors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from dakm.arrays import Features, Indices
from dakm.errors import InputError
from dakm.kernels.checks import check_same_order, text_labels
from dakm.kernels.functions import Measure, check_finite
from dakm.kernels.kinds import Kernel, KernelChoice
from dakm.kernels.lazy import Kernels
from dakm.kernels.matrices import Computed, as_slice
from dakm.limits import check_limit

ONLY_VIEW = "features"
CORNER = 64  # the rows and columns that are enough to tell a symmetric matrix from features
Header = tuple[str, ...] | None
CHECKS: dict[str, Any] = {"accept_sparse": "csr", "dtype": "numeric", "ensure_all_finite": False}


@dataclass(frozen=True)
class View:
    support: Any  # the support vectors' features: an array, or the data, indices and indptr of a CSR array
    width: int
    columns: Indices | None = None  # where the view lies in X, if X was one table
    column_names: Header = None

    @classmethod
    def of(cls, support: Features, **more: Any) -> "View":
        parts = (support.data, support.indices, support.indptr) if sp.issparse(support) else np.array(support)
        return cls(parts, support.shape[1], **more)

    def check_width(self, name: str, width: int) -> None:
        if width != self.width:
            raise InputError(f"View '{name}' has {width} columns, but had {self.width} in training.")

    def check_header(self, what: str, names: Header) -> None:
        for found, trained in zip(names or (), self.column_names or (), strict=False):
            if found != trained:
                raise InputError(
                    f"{what} has the column {found!r} where training had {trained!r}. Give the training columns, in "
                    "their order."
                )

    @property
    def features(self) -> Features:
        if isinstance(self.support, tuple):
            return sp.csr_array(self.support, shape=(len(self.support[2]) - 1, self.width))
        return self.support


def is_several(X: Any) -> bool:
    """Whether X is a dict or list of tables, one per view."""
    return (isinstance(X, Mapping) and not sp.issparse(X)) or (
        isinstance(X, list | tuple) and len(X) > 0 and getattr(X[0], "ndim", 0) == 2
    )


def by_name(X: Any, names: Sequence[str] = ()) -> dict[str, Any]:
    """A dict or list of tables as a dict. A list takes `names` if it has as many tables."""
    if isinstance(X, Mapping):
        return {str(name): table for name, table in X.items()}
    return dict(zip(names if len(names) == len(X) else [f"view_{at + 1}" for at in range(len(X))], X, strict=True))


def headers(tables: Mapping[str, Any]) -> dict[str, Header]:
    return {view: text_labels(table, "columns") for view, table in tables.items()}


def separate_views(tables: Mapping[str, Any]) -> dict[str, Features]:
    check_same_order(tables, "index")
    views = {name: as_features(check_array(table, **CHECKS)) for name, table in tables.items()}
    if len(sizes := {name: table.shape[0] for name, table in views.items()}) == 0 or len(set(sizes.values())) > 1:
        raise InputError(f"The views must have the same samples, but their numbers of rows are {sizes}.")
    return views


def looks_symmetric(shape: tuple[int, ...], corner: Features) -> bool:
    if not shape[0] == shape[1] > 2:
        return False
    corner = corner.astype(float)
    return abs(corner - corner.T).max() < 1e-6 * abs(corner).max()


def refuse_matrices(views: Mapping[str, Features]) -> None:
    """Kernels that were passed without saying so would train, and be wrong."""
    for name, table in views.items():
        if looks_symmetric(table.shape, table[:CORNER, :CORNER]):
            raise InputError(
                f"View '{name}' is square and symmetric, like a kernel or a distance matrix. Pass those with "
                "kernel='precomputed' or kernel='distance'. To use it as features, pass one table and name its "
                "columns in `views`, such as views={'all': slice(None)}."
            )


def as_features(table: Any) -> Features:
    return sp.csr_array(table) if sp.issparse(table) else table


def view_columns(views: Any, width: int, names: Sequence[str] | None) -> dict[str, Indices]:
    """The `views` parameter as column numbers."""
    if views is None:
        return {ONLY_VIEW: np.arange(width)}
    if not isinstance(views, Mapping) or not views:
        raise InputError(f"views is {views!r}, but must be None or a dict from a view's name to its columns.")
    positions = {name: at for at, name in enumerate([] if names is None else names)}
    found = {}
    for view, columns in views.items():
        if isinstance(columns, slice):
            if any(
                not isinstance(end, int | np.integer | None) or not -width <= (end or 0) <= width
                for end in (columns.start, columns.stop)
            ):
                raise InputError(f"View '{view}' is {columns}, but X has {width} columns, numbered from 0.")
        elif (columns := np.atleast_1d(columns)).dtype.kind in "OUT":
            if unknown := [name for name in columns.tolist() if name not in positions]:
                raise InputError(f"View '{view}' names the columns {unknown}, which X does not have.")
            columns = np.array([positions[name] for name in columns])
        try:
            found[str(view)] = np.arange(width)[columns]
        except IndexError:
            raise InputError(
                f"View '{view}' has the columns {views[view]!r}, but X has {width}, numbered from 0."
            ) from None
        if not len(found[str(view)]):
            raise InputError(f"View '{view}' has no columns.")
    return found


def cut_views(table: Features, columns: Mapping[str, Any]) -> dict[str, Features]:
    return {name: table[:, as_slice(own)] for name, own in columns.items()}


def training_kernels(
    views: Mapping[str, Features], rows: Indices, choice: KernelChoice
) -> tuple[Kernels, dict[str, Measure]]:
    """Kernels over all samples, with constants from `rows`."""
    measures: dict[str, Measure] = {}
    kernels: list[Kernel] = []
    for name, features in views.items():
        check_limit("features", features.shape[1], f"View '{name}'")
        check_finite(features, f"View '{name}'")
        own, made = choice.fit(name, features[as_slice(rows)])
        for measure in own.values():
            measure.check(features)
        measures |= own
        kernels += made
    check_limit("kernels", len(kernels), "The model")
    return Kernels.over(Computed(measures, views, views), kernels), measures
