"""Answers for a Dask array or frame, as a Dask array with the same blocks of rows."""

import copy
import math
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import dask


def lazy_for_dask(method: Callable[..., Any]) -> Callable[..., Any]:
    """Let a method such as `predict` answer block by block, when X is one Dask collection or Dask arrays by view."""

    @wraps(method)
    def answer(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        views = list(X.values()) if isinstance(X, Mapping) else [X]
        if not views or not all(dask.is_dask_collection(view) and view.ndim == 2 for view in views):
            return method(self, X, *args, **kwargs)
        sizes, blocks = zip(*map(_blocks, views), strict=True)
        if len(set(sizes)) > 1 or not sum(sizes[0]):  # The views' blocks do not line up.
            return method(self, X, *args, **kwargs)

        import dask.array as da

        model = copy.copy(self)
        model.n_jobs, model.verbose = 1, 0
        given = [
            dict(zip(X, own, strict=True)) if isinstance(X, Mapping) else own[0] for own in zip(*blocks, strict=True)
        ]
        parts = [(size, block) for size, block in zip(sizes[0], given, strict=True) if size]
        # One row shows the answers' type, and any mistake in X, at once.
        like = method(model, dask.delayed(_first_row)(parts[0][1]).compute(), *args, **kwargs)
        call = getattr(dask.delayed(model, traverse=False), method.__name__)
        answers = [(call(block, *args, **kwargs), (size, *like.shape[1:])) for size, block in parts]
        return da.concatenate([da.from_delayed(one, shape, like.dtype) for one, shape in answers])

    return answer


def _blocks(view: Any) -> tuple[tuple[int, ...], list[Any]]:
    """How many rows each block has, and the blocks."""
    if hasattr(view, "to_dask_array"):
        return tuple(view.map_partitions(len).compute()), view.to_delayed()
    view = (view[:].copy().compute_chunk_sizes() if math.isnan(view.size) else view).rechunk({1: -1})
    return view.chunks[0], list(view.to_delayed().ravel())


def _first_row(block: Any) -> Any:
    if isinstance(block, Mapping):
        return {name: _first_row(view) for name, view in block.items()}
    return getattr(block, "iloc", block)[:1]
