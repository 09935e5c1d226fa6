"""Ready kernels as input: users' arrays, or a store."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from dakm.deferred import pd, sp
from dakm.errors import InputError
from dakm.estimators.ids import as_ids, common_index
from dakm.kernels.lazy import Kernel, KernelArray
from dakm.kernels.sources import ArraySource
from dakm.limits import check_limit

HOW = "Pass kernels as a list [K1, K2, ...] of matrices, or a dict of them by name."


class Kernels(KernelArray):
    """Kernels as a lazy array of shape (rows, columns, n_kernels).

    `Kernels([K1, K2])` or `Kernels({"colour": K1, "shape": K2})` wraps arrays without copying them, and
    `Kernels.open(path)` a store. `kernels[np.ix_(rows, columns)]` selects samples and reads nothing. With
    `distance=True` the matrices are distances D, and the kernels exp(−D / mean D) with the mean over training rows.
    """

    def __init__(self, kernels: Any, *, distance: bool = False) -> None:
        given, self.named = _by_name(kernels), isinstance(kernels, Mapping)
        source = ArraySource(_arrays(given))
        source.ids, self.column_ids = common_index(given), as_ids(common_index(given, "columns"))
        super().__init__(source, (Kernel(name, name, 1.0 if distance else None) for name in given))

    @classmethod
    def open(cls, store: str | os.PathLike[str]) -> Self:
        """The kernels of a store, by path or URL."""
        from dakm.storage.store import Store  # zarr takes a quarter of a second to import.

        opened = cls.__new__(cls)
        vars(opened).update(vars(Store(store).kernels()))
        return opened


def as_kernels(X: Any, distance: bool = False) -> KernelArray:
    if not isinstance(X, KernelArray):
        return Kernels(X, distance=distance)
    if distance and not X.source.knows_roles:
        return X.replace(kernels=tuple(replace(kernel, width=1.0) for kernel in X.kernels))
    return X


def check_square(kernels: KernelArray) -> None:
    rows, columns, count = kernels.shape
    if rows != columns == count and not kernels.named:
        raise InputError(
            f"X has shape {kernels.shape}: a stack with the kernels first. {HOW} For a stack, that is list(X)."
        )
    if rows != columns:
        raise InputError(
            f"Kernel '{kernels.names[0]}' has shape {(rows, columns)}, but training needs a square matrix, train × "
            "train. From Kernels, take kernels[np.ix_(train, train)]; in cross-validation, set kernel='precomputed'."
        )
    if not np.array_equal(kernels.rows, kernels.columns):
        raise InputError("The kernels' rows and columns are different samples. Train on kernels[np.ix_(train, train)].")


def index_of_rows(kernels: KernelArray) -> Any:
    """The samples' ids as a pandas index, or None."""
    if kernels.source.ids is None:
        return None
    return pd.Index(kernels.source.ids)[kernels.rows]


def _by_name(kernels: Any) -> dict[str, Any]:
    if isinstance(kernels, Mapping) and not sp.issparse(kernels):
        return {str(name): matrix for name, matrix in kernels.items()}
    return {f"kernel_{at}": matrix for at, matrix in enumerate(_unstack(kernels), 1)}


def _arrays(given: Mapping[str, Any]) -> dict[str, Any]:
    if not given:
        raise InputError(f"There are no kernels. {HOW}")
    check_limit("kernels", len(given), "X")
    arrays = {name: _matrix(name, matrix) for name, matrix in given.items()}
    first = next(iter(arrays))
    for name, array in arrays.items():
        if array.shape != arrays[first].shape:
            raise InputError(
                f"Kernel '{name}' has shape {array.shape}, but '{first}' has {arrays[first].shape}. "
                "All kernels must be over the same samples."
            )
    return arrays


def _unstack(kernels: Any) -> Sequence[Any]:
    if isinstance(kernels, list | tuple):
        # One matrix as nested lists has rows of numbers, where a list of kernels has matrices.
        first = kernels[0] if kernels else None
        is_row = isinstance(first, list | tuple) and first and np.isscalar(first[0])
        return [kernels] if is_row or getattr(first, "ndim", 0) == 1 else kernels
    if isinstance(kernels, str | os.PathLike):
        raise InputError(f"X is the path {str(kernels)!r}. Open a store with Kernels.open(path).")
    if getattr(kernels, "ndim", 2) == 3:
        return [kernels[:, :, at] for at in range(kernels.shape[2])]
    return [kernels]


def _matrix(name: str, matrix: Any) -> Any:
    try:
        array = sp.csr_array(matrix) if sp.issparse(matrix) else np.asanyarray(matrix)
        if isinstance(array, np.matrix | np.ma.MaskedArray):
            array = np.asarray(np.ma.filled(array.astype(float), np.nan))
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"Kernel '{name}' is not a rectangular matrix of numbers. {HOW}") from None
    if array.ndim != 2 or 0 in array.shape:
        raise InputError(f"Kernel '{name}' has shape {array.shape}, where (samples, samples) was expected. {HOW}")
    if array.dtype.kind not in "biuf":
        raise InputError(f"Kernel '{name}' holds {array.dtype} values, where real numbers were expected.")
    return array
