"""pandas' indexes as sample ids. Inputs that have them are joined by them, or refused; position is for all others."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dakm.arrays import Indices
from dakm.errors import InputError

BY_POSITION = "To pair them by position instead, pass plain arrays (.to_numpy())."


def index_of(table: Any, axis: str = "index") -> Any:
    """The `index` or `columns` of a pandas object, or None."""
    return getattr(table, axis, None) if hasattr(table, "iloc") and not hasattr(table, "dask") else None


def text_labels(table: Any, axis: str) -> tuple[str, ...] | None:
    """A DataFrame's `index` or `columns`, if they are text."""
    labels = index_of(table, axis)
    return tuple(map(str, labels)) if labels is not None and labels.inferred_type == "string" else None


def as_ids(index: Any) -> Any:
    """An index as an array of text; None if it only counts the rows from 0."""
    return None if index is None or _counts_rows(index) else np.array(_as_text(index).tolist())


def common_index(tables: Mapping[str, Any], axis: str = "index") -> Any:
    return same_index({name: index_of(table, axis) for name, table in tables.items()}, axis)


def same_index(indexes: Mapping[str, Any], axis: str = "index") -> Any:
    """The index that all tables with one share. Other orders are refused: labels without ids could follow any."""
    found = [(name, index) for name, index in indexes.items() if index is not None]
    found.sort(key=lambda item: _counts_rows(item[1]))
    for name, index in found[1:]:
        if len(index) == len(found[0][1]) and _places(found[0], (name, index)) is not None:
            raise InputError(
                f"'{name}' has the same samples as '{found[0][0]}' in its {axis}, but in another order. Bring them "
                "into one order with DataFrame.reindex."
            )
    return found[0][1] if found else None


def in_order_of(index: Any, **vectors: Any) -> list[Any]:
    """`y` and its like, with their rows in the order of X's index."""
    given = {name: values for name, values in vectors.items() if hasattr(values, "shape") or np.iterable(values)}
    if index is None:
        common_index(given)
        return list(vectors.values())
    own = {name: found for name, values in given.items() if (found := index_of(values)) is not None}
    moved = {name: found for name in own if (found := _places(("X", index), (name, own[name]))) is not None}
    if moved and (plain := [name for name in given if name not in own or _counts_rows(own[name])]):
        raise InputError(
            f"{next(iter(moved))} lists the samples in another order than X, and {plain[0]} has no index to say which "
            "of the two it follows. Give it one, or bring all into one order."
        )
    return [values.iloc[moved[name]] if name in moved else values for name, values in vectors.items()]


def _counts_rows(index: Any) -> bool:
    return index.dtype.kind in "iu" and index.name is None and np.array_equal(index, np.arange(len(index)))


def _as_text(index: Any) -> Any:
    return index.to_flat_index().map(str)


def _places(reference: tuple[str, Any], other: tuple[str, Any]) -> Indices | None:
    """Where the other index has each of the reference's samples; None if they pair by position."""
    (first, wanted), (second, own) = reference, other
    if wanted.equals(own):
        return None
    if _counts_rows(wanted) or _counts_rows(own):
        # One of them may have been reset, after the same shuffle.
        if len(own) == len(wanted) and own.isin(wanted).all() and wanted.isin(own).all():
            raise InputError(
                f"The index of {second} has the same numbers as that of {first}, but in another order. Use reindex "
                f"to pair them by index. {BY_POSITION}"
            )
        return None
    numbered = wanted.dtype.kind in "iu", own.dtype.kind in "iu"
    wanted, own = _as_text(wanted), _as_text(own)
    lacking = wanted[~wanted.isin(own)]
    # Unnamed numbers beside text are the row numbers that a selection has left.
    if wanted.equals(own) or (len(lacking) == len(wanted) and numbered[0] != numbered[1]):
        return None
    if len(lacking):
        raise InputError(
            f"The index of {second} lacks {len(lacking):,} of the {len(wanted):,} samples of {first}, such as "
            f"{lacking[0]!r}. {BY_POSITION}"
        )
    if not own.is_unique:
        raise InputError(
            f"The index of {second} is in another order than that of {first}, and has repeats. {BY_POSITION}"
        )
    return own.get_indexer(wanted)
