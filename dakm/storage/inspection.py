"""Checking users' matrices and features in full, before anything is written."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dakm.arrays import Features, Indices, Mask
from dakm.deferred import sp
from dakm.digest import digest
from dakm.encoding import Encoding
from dakm.errors import InputError
from dakm.kernels.checks import check_entries, check_role
from dakm.kernels.finite import check_finite
from dakm.kernels.functions import KernelFunction
from dakm.kernels.imputation import absent_rows
from dakm.kernels.lazy import Kernel, KernelArray
from dakm.kernels.sources import KernelSource, cut, tile_samples
from dakm.kernels.survey import inspect
from dakm.kernels.tables import Table
from dakm.readers import Labels, Matrix
from dakm.runtime import Runtime
from dakm.storage.store import Split
from dakm.storage.views import gather_rows, rows_at_a_time


class FileSource(KernelSource):
    """Kernels and distances in users' files."""

    checked, tiled = False, True

    def __init__(self, matrices: Sequence[Matrix]) -> None:
        self.files = {matrix.name: matrix for matrix in matrices}
        self.names, self.shape = tuple(self.files), matrices[0].shape

    def original(self, name: str, rows: Indices, columns: Indices) -> Any:
        top, left = int(rows.min()), int(columns.min())
        entries = self.files[name].read(slice(top, int(rows.max()) + 1), slice(left, int(columns.max()) + 1))
        return cut(entries, rows - top, columns - left)

    def kernels(self) -> KernelArray:
        roles = {name: matrix.role for name, matrix in self.files.items()}
        return KernelArray(
            self, [Kernel(name, name, 1.0 if role == "distance" else None) for name, role in roles.items()]
        )


def inspect_matrices(kernels: KernelArray, runtime: Runtime) -> dict[str, str]:
    """Returns each matrix's digest."""
    files, (samples, trainable) = kernels.source, kernels.source.shape
    surveys = inspect(kernels[:trainable], runtime, fingerprint=True)
    digests = {}
    for kernel, found in zip(kernels.kernels, surveys, strict=True):
        check_role(kernel.name, kernel.from_distance, found.diagonal, found.mean)
        extra = []
        for rows in tile_samples(samples - trainable):
            check_entries(files, kernel.name, kernel.from_distance, rows + trainable, kernels.columns)
            extra.append(digest(files.read(kernel.name, rows + trainable, kernels.columns)))
        digests[kernel.name] = digest(found.fingerprint, extra, kernel.from_distance)
    return digests


def read_features(matrix: Matrix, rows: slice) -> Features:
    """In a type that zarr and every measure take: float32 if that holds the values exactly, else float64."""
    values = matrix.read(rows)
    values = values.astype(np.result_type(values.dtype, np.float32), copy=False)
    return sp.csr_array(values) if sp.issparse(values) else values


class _FileRows:
    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.shape = matrix, matrix.shape
        self.sparse = sp.issparse(matrix.read(slice(0, 1)))

    def __getitem__(self, rows: slice | Indices) -> Features:
        return (
            read_features(self.matrix, rows)
            if isinstance(rows, slice)
            else gather_rows(self.__getitem__, self.shape, rows)
        )


def file_table(matrix: Matrix) -> Table:
    """A file's features, which are read when they are indexed by rows."""
    return Table(_FileRows(matrix), matrix.origin, matrix.column_names, matrix.categories)


def inspect_view(matrix: Matrix, encoding: Encoding, functions: Sequence[KernelFunction]) -> tuple[str, Mask]:
    """Returns the view's digest, and which samples lack it."""
    absent = []
    parts, table, step = [], file_table(matrix), rows_at_a_time(matrix.shape[1])
    for start in range(0, matrix.shape[0], step):
        values = table.features[start : start + step]
        encoded = encoding.apply(replace(table, features=values))
        check_finite(encoded, f"View '{matrix.name}' ({matrix.origin})", start)
        for function in functions:
            function.check(encoded, start)
        parts.append(digest(values))
        absent.append(absent_rows(values))
    return digest(parts, list(matrix.categories.items())), np.concatenate(absent)


def inspect_labels(labels: Labels) -> None:
    values = labels.values[labels.known]
    if labels.continuous and not (values != values[:1]).any():
        raise InputError("The targets are the same for every sample, so there is nothing to learn.")
    if labels.continuous or labels.names is not None:
        return
    if values.dtype.kind == "f" and (values % 1).any():
        example = values[values % 1 != 0][0]
        raise InputError(f"The labels are continuous, such as {example:g}. To predict a number, use --targets.")
    if len(np.unique(values)) < 2:
        found = f"only one class, {values[0].item()!r}" if len(values) else "no class"
        raise InputError(f"The labels hold {found}. At least two are needed.")


def inspect_groups(split: Split, groups: Indices, ids: Any) -> None:
    for part, rows, others in (("test", split.test, split.fitted), ("validation", split.validation, split.train)):
        if len(shared := rows[np.isin(groups[rows], groups[others])]):
            first = f"row {shared[0] + 1}" if ids is None else repr(str(ids[shared[0]]))
            raise InputError(
                f"The split '{split.name}' has {len(shared)} {part} samples from sample groups that it also trains on, "
                f"such as {first}, so their scores would flatter. Keep each group in one part."
            )
