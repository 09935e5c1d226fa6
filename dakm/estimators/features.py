"""Features as input: X as one table for each view."""

import os
import warnings
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from dakm.arrays import Features, Indices
from dakm.errors import InputError
from dakm.estimators.ids import text_labels
from dakm.kernels.tables import Table

ONLY_VIEW = "features"
CORNER = 64  # the rows and columns that are enough to tell a symmetric matrix from features
CHECKS: dict[str, Any] = {"accept_sparse": "csr", "dtype": "numeric", "ensure_all_finite": False}


def is_several(X: Any) -> bool:
    """Whether X is a dict or list of tables, one per view."""
    return (isinstance(X, Mapping) and not sp.issparse(X)) or (
        isinstance(X, list | tuple) and len(X) > 0 and getattr(X[0], "ndim", 0) == 2
    )


def by_name(X: Any) -> dict[str, Any]:
    """A dict or list of tables as a dict."""
    if isinstance(X, Mapping):
        return {str(name): table for name, table in X.items()}
    return {f"view_{at}": table for at, table in enumerate(X, 1)}


def one_table(estimator: Any, X: Any, reset: bool) -> Table:
    """With scikit-learn's record or check of the number and the names of the columns."""
    return Table(as_features(validate_data(estimator, X, reset=reset, **CHECKS)), "X", text_labels(X, "columns"))


def separate_tables(X: Any) -> dict[str, Table]:
    tables = {
        name: Table(as_features(check_array(given, **CHECKS)), f"View '{name}'", text_labels(given, "columns"))
        for name, given in by_name(X).items()
    }
    sizes = {name: table.features.shape[0] for name, table in tables.items()}
    if len(set(sizes.values())) != 1:
        raise InputError(f"The views must have the same samples, but their numbers of rows are {sizes}.")
    return tables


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
    if isinstance(views, str | os.PathLike):
        from dakm.readers.gene_sets import cut_columns, read_sets  # The readers take a while to import.

        cut = cut_columns(read_sets(os.fspath(views), set(names or ())), names, views, "X")
        if remark := cut.remark(views):
            warnings.warn(remark, stacklevel=6)
        return cut.columns
    if not isinstance(views, Mapping) or not views:
        raise InputError(f"views is {views!r}, but must be None, a dict from a view's name to its columns, or a file.")
    positions = {name: at for at, name in enumerate([] if names is None else names)}
    found = {}
    for view, columns in views.items():
        if isinstance(columns, slice):
            if any(
                not isinstance(end, int | np.integer | None) or not -width <= (end or 0) <= width
                for end in (columns.start, columns.stop)
            ):
                raise InputError(f"View '{view}' is {columns}, but X has {width} columns, numbered from 0.")
        elif (columns := np.atleast_1d(sorted(columns) if isinstance(columns, Set) else columns)).dtype.kind in "OUT":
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


def cut_views(whole: Table, columns: Mapping[str, Indices]) -> dict[str, Table]:
    return {name: whole.select(own, f"View '{name}'") for name, own in columns.items()}
