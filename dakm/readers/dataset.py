"""What reading users' files gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from dakm.arrays import Features, Indices, Mask
from dakm.deferred import sp
from dakm.readers.faults import reading

Role = Literal["kernel", "distance", "features"]
UNUSED, TRAIN, VALIDATION, TEST = range(4)


@dataclass(frozen=True)
class Matrix:
    """One kernel, distance matrix or feature view, with its rows in the dataset's sample order."""

    name: str
    role: Role
    origin: str
    """The file and variable, for messages."""
    shape: tuple[int, int]
    column_names: tuple[str, ...] | None
    """The header of a feature table, or the column ids of a kernel given at prediction."""
    fetch: Callable[[slice | Indices, slice], Features] = field(repr=False, compare=False)
    """Reads rows, given as a slice or as increasing indices, and a slice of columns."""
    open_ended: bool = False
    """The file does not state its width (LIBSVM features): any further columns are zero."""
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    """For each column that holds codes 0, 1, … of categories, by its position: the categories, by code."""

    def read(self, rows: slice, columns: slice = slice(None)) -> Features:
        """A piece, in the file's dtype: a CSR array for sparse features, else a NumPy array. Thread-safe."""
        with reading(self.origin):
            piece = self.fetch(slice(*rows.indices(self.shape[0])), slice(*columns.indices(self.shape[1])))
        if sp.issparse(piece):
            return sp.csr_array(piece) if self.role == "features" else piece.toarray()
        return np.ascontiguousarray(piece, dtype=piece.dtype.newbyteorder("="))

    def widened(self, width: int) -> "Matrix":
        """An open-ended matrix filled up with zeros to `width` columns; any other matrix as it is."""
        if not self.open_ended or width <= self.shape[1]:
            return self

        def fetch(rows: slice | Indices, columns: slice) -> Features:
            piece = self.fetch(rows, slice(None))
            return sp.csr_array((piece.data, piece.indices, piece.indptr), (piece.shape[0], width))[:, columns]

        return replace(self, shape=(self.shape[0], width), fetch=fetch)


@dataclass(frozen=True)
class Labels:
    """One label per sample, or several."""

    values: np.ndarray
    """(samples,) int64, bool, float64 or str; or (samples, labels) int8 of 1 yes, -1 no and 0 neither."""
    names: tuple[str, ...] | None
    """The names of the columns of `values`; None for one label per sample."""
    known: Mask
    """(samples,) False for an unlabelled sample, whose entry in `values` means nothing."""
    continuous: bool = False
    """`values` are float64 targets: (samples,), or (samples, targets) with `names`."""


@dataclass(frozen=True)
class Dataset:
    """Users' files, joined. With separate test files the training samples come first."""

    n_samples: int
    matrices: tuple[Matrix, ...]
    """Kernels and distances are (samples, samples), or (samples, training samples) with separate test files."""
    ids: np.ndarray | None
    labels: Labels | None = None
    splits: dict[str, np.ndarray] = field(default_factory=dict)
    """By name, (samples,) int8 of UNUSED, TRAIN, VALIDATION and TEST."""
    sample_groups: Indices | None = None
    n_train: int | None = None
    """With separate test files, how many samples come from the training files."""
