"""Features that never lie in one process: a Dask array or frame, a folder of Parquet files, or a zarr array."""

import os
from functools import partial
from pathlib import Path
from typing import Any, Self

import dask
import numpy as np
from dask.core import flatten

from dakm.arrays import Floats
from dakm.errors import InputError
from dakm.kernels.tables import Table

# Rows of a frame from which a column is known to hold numbers, categories or free text.
HEAD = 10_000


class ChunkedArray:
    """A Dask or zarr array, of which only the rows that are asked for are read."""

    def __init__(self, array: Any, is_part: bool = False) -> None:
        self.array, self.shape, self.is_part = array, array.shape, is_part

    def __getitem__(self, rows: Any) -> Floats:
        if not dask.is_dask_collection(self.array):
            return self.array.oindex[rows]
        if not self.is_part:
            return np.asarray(self.array[rows].compute())
        # A task computes its chunks on the spot: other tasks might never get a thread. Persisted ones are fetched.
        array, graph = self.array, dict(self.array.dask)
        if persisted := {key: value for key, value in graph.items() if hasattr(value, "bind_client")}:
            from distributed import get_client

            graph |= zip(persisted, get_client().get(persisted, list(persisted)), strict=True)
        return np.asarray(type(array)(graph, array.name, array.chunks, array.dtype).compute(scheduler="sync"))[rows]

    def part(self, rows: slice) -> Self | None:
        """Some rows, without the graph of the others."""
        if not dask.is_dask_collection(self.array):
            return None
        own = self.array[rows]
        graph = own.dask.cull(set(flatten(own.__dask_keys__())))
        return type(self)(type(own)(dict(graph), own.name, own.chunks, own.dtype), is_part=True)


def is_lazy(X: Any) -> bool:
    return dask.is_dask_collection(X) or type(X).__module__.startswith("zarr.") or isinstance(X, str | os.PathLike)


def lazy_table(X: Any, origin: str, training: bool) -> Table:
    if isinstance(X, str | os.PathLike):
        X = _parquet(X)
    names, categories = None, dict[int, tuple[str, ...]]()
    if hasattr(X, "to_dask_array"):
        names = tuple(X.columns) if X.columns.inferred_type == "string" else None
        X, categories = _numbers(X, origin, training)
    if dask.is_dask_collection(X) and np.isnan(X.shape).any():
        X = X[:].copy().compute_chunk_sizes()
    if X.ndim != 2 or X.dtype.kind not in "biuf" or 0 in X.shape:
        raise InputError(f"{origin} has the shape {X.shape} and holds {X.dtype}. Expected (samples, features) numbers.")
    return Table(ChunkedArray(X), origin, names, categories)


def _parquet(path: str | os.PathLike[str]) -> Any:
    import dask.dataframe as dd

    if "://" not in str(path) and not Path(path).exists():
        raise InputError(f"X is the path {str(path)!r}, which does not exist. It may name Parquet files.")
    if Path(path, "zarr.json").exists():
        raise InputError(f"X is the path {str(path)!r}. Open a store with Kernels.open(path), or an array with zarr.")
    return dd.read_parquet(path)


def _numbers(frame: Any, origin: str, training: bool) -> tuple[Any, dict[int, tuple[str, ...]]]:
    """A frame as an array, with its words as codes."""
    from dakm.readers import column_levels
    from dakm.readers.categories import all_levels

    words = [at for at, kind in enumerate(frame.dtypes) if kind.kind not in "biufmM"]
    if words and training:
        head = frame.partitions[0].compute().head(HEAD)
        words = [at for at in words if column_levels(f"{head.columns[at]!r} of {origin}", head.iloc[:, at]) is not None]
    distinct = dask.compute(*(frame[frame.columns[at]].drop_duplicates() for at in words))
    categories = dict(zip(words, map(all_levels, distinct), strict=True))
    dtype = np.float32 if all(kind == np.float32 for kind in frame.dtypes) else np.float64
    parts = frame.map_partitions(partial(_as_array, categories, dtype), meta=np.empty((0, frame.shape[1]), dtype))
    return parts.compute_chunk_sizes(), categories


def _as_array(categories: dict[int, tuple[str, ...]], dtype: Any, frame: Any) -> Floats:
    from dakm.readers import column_numbers

    columns = [column_numbers(column, categories.get(at)) for at, (_, column) in enumerate(frame.items())]
    return np.stack(columns, axis=1, dtype=dtype)
