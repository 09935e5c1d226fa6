"""Features as input: X as one table for each view."""

import os
import warnings
from collections.abc import Collection, Mapping, Sequence, Set
from typing import Any

import numpy as np

from dakm.arrays import Features, Indices
from dakm.deferred import pd, sp, validation
from dakm.errors import InputError
from dakm.estimators.ids import index_of, same_index, text_labels
from dakm.estimators.lazy_input import is_lazy, lazy_table
from dakm.kernels.tables import Table

ONLY_VIEW = "features"
CORNER = 64  # the rows and columns that are enough to tell a symmetric matrix from features
CHECKS: dict[str, Any] = {"accept_sparse": "csr", "dtype": "numeric", "ensure_all_finite": False}


def is_several(X: Any) -> bool:
    """Whether X is a dict or list of tables, one per view."""
    return (isinstance(X, Mapping) and not sp.issparse(X)) or (
        isinstance(X, list | tuple) and len(X) > 0 and len(getattr(X[0], "shape", ())) == 2
    )


def by_name(X: Any) -> dict[str, Any]:
    """A dict or list of tables as a dict."""
    if isinstance(X, Mapping):
        return {str(name): table for name, table in X.items()}
    return {f"view_{at}": table for at, table in enumerate(X, 1)}


def one_table(estimator: Any, X: Any, training: bool) -> Table:
    """With scikit-learn's record or check of the number and the names of the columns."""
    if is_lazy(X):
        table = lazy_table(X, "X", training)
        validation.validate_data(estimator, _no_rows(table), reset=training, skip_check_array=True)
        return table
    numbers, categories = with_codes(X, "X", training)
    features = as_features(validation.validate_data(estimator, numbers, reset=training, **CHECKS))
    return Table(features, "X", text_labels(X, "columns"), categories)


def _no_rows(table: Table) -> Any:
    """A table with the same columns."""
    return pd.DataFrame(np.empty((0, table.width)), columns=table.column_names)


def separate_tables(X: Any, training: bool, own_function: Collection[str] = ()) -> dict[str, Table]:
    """The views that have their `own_function` may hold anything."""
    tables = {}
    for name, given in by_name(X).items():
        if name in own_function:
            tables[name] = Table(as_samples(given), f"View '{name}'")
        elif is_lazy(given):
            tables[name] = lazy_table(given, f"View '{name}'", training)
        else:
            numbers, categories = with_codes(given, f"View '{name}'", training)
            features = as_features(validation.check_array(numbers, **CHECKS))
            tables[name] = Table(features, f"View '{name}'", text_labels(given, "columns"), categories)
    sizes = {name: table.features.shape[0] for name, table in tables.items()}
    if len(set(sizes.values())) != 1:
        raise InputError(f"The views must have the same samples, but their numbers of rows are {sizes}.")
    return tables


def as_samples(given: Any) -> Any:
    """An array with one entry for each sample, for a user's own kernel function."""
    if sp.issparse(given):
        return sp.csr_array(given)
    if hasattr(given, "__array__"):
        array = np.asarray(given)
        return (
            array if array.dtype.kind in "biuf" else (array[:, 0] if array.shape[1:] == (1,) else array).astype(object)
        )
    rows = all(
        isinstance(row, list | np.ndarray) and np.ndim(row[:1]) == 1 and len(row) == len(given[0]) for row in given
    )
    return np.array(given) if rows and np.array(given[0]).dtype.kind in "biuf" else np.fromiter(given, object)


def with_codes(table: Any, origin: str, training: bool) -> tuple[Any, dict[int, tuple[str, ...]]]:
    """A table with its words as codes and its dates as seconds, and for each column of codes, its words.

    In new samples any column may hold words: the model knows which columns are categories.
    """
    if isinstance(table, list | tuple) and len(table) and isinstance(table[0], list | tuple):
        table = np.array(table, object) if any(isinstance(cell, str | None) for row in table for cell in row) else table
    if isinstance(table, np.ndarray) and table.ndim == 2 and table.dtype.kind in "OUT":
        if table.dtype.kind == "O" and any(isinstance(cell, Mapping | list) for cell in table.flat):
            return table, {}  # scikit-learn names what is wrong.
    elif (
        not hasattr(table, "iloc")
        or table.ndim != 2
        or all(one.kind in "biufc" and isinstance(one, np.dtype) for one in set(table.dtypes))
    ):
        return table, {}
    from dakm.readers import column_levels, column_numbers
    from dakm.readers.categories import all_levels

    frame, categories = pd.DataFrame(table).infer_objects(), dict[int, tuple[str, ...]]()
    numbers = np.empty(frame.shape, order="F")
    for at, (name, column) in enumerate(frame.items()):
        if training:
            levels = column_levels(f"{name!r} of {origin}", column)
        else:
            levels = None if column.dtype.kind in "iufmM" else all_levels(column)
        numbers[:, at] = column_numbers(column, levels)
        categories |= {} if levels is None else {at: levels}
    return pd.DataFrame(numbers, columns=frame.columns) if hasattr(table, "iloc") else numbers, categories


def unpacked(X: Any) -> tuple[Any, Any]:
    """X with AnnData, MuData and polars' frames as tables, and pandas' index of its samples, or None."""
    if is_several(X):
        parts = {name: unpacked(table) for name, table in by_name(X).items()}
        tables = {name: table for name, (table, _) in parts.items()}
        return tables if isinstance(X, Mapping) else list(tables.values()), same_index(
            {name: index for name, (_, index) in parts.items()}
        )
    if {kind.__module__.partition(".")[0] for kind in type(X).__mro__} & {"anndata", "mudata", "polars"}:
        from dakm.readers import as_tables, sample_index

        return as_tables(X), sample_index(X)
    return X, index_of(X)


def looks_symmetric(shape: tuple[int, ...], corner: Features) -> bool:
    if not shape[0] == shape[1] > 2:
        return False
    corner = corner.astype(float)
    return abs(corner - corner.T).max() < 1e-6 * abs(corner).max()


def refuse_matrices(views: Mapping[str, Features]) -> None:
    """Kernels that were passed without saying so would train, and be wrong."""
    for name, table in views.items():
        if (
            len(table.shape) == 2
            and table.shape[0] == table.shape[1]
            and looks_symmetric(table.shape, table[:CORNER][:, :CORNER])
        ):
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


def as_views(X: Any, own_function: Collection[str], names: Sequence[str], views: Any) -> Any:
    """X as a dict by view, if some of its views have their `own_function`, and so need not be numbers."""
    if not own_function or isinstance(X, Mapping):
        return X
    if len(names) == 1 and views is None:
        return {names[0]: X}
    if views is None or (isinstance(X, list | tuple) and len(X) == len(names)):
        return dict(zip(names, X, strict=False))
    whole = X if hasattr(X, "iloc") or sp.issparse(X) else np.asarray(X)
    columns = view_columns(views, whole.shape[1], text_labels(X, "columns"))
    return {name: getattr(whole, "iloc", whole)[:, own] for name, own in columns.items()}
