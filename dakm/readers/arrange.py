"""Puts the rows and columns of matrices in the samples' order, and test rows below training rows."""

from dataclasses import replace

import numpy as np

from dakm.arrays import Features, Indices
from dakm.deferred import sp
from dakm.errors import InputError, listing
from dakm.kernels.imputation import empty_rows
from dakm.readers.dataset import Matrix
from dakm.readers.faults import dimensions
from dakm.readers.matrices import Found
from dakm.readers.names import DEFAULT_HEADER, is_numbering
from dakm.readers.samples import Samples, checked_ids, positions


def reordered(matrix: Matrix, rows: Indices | None, columns: Indices | None = None) -> Matrix:
    """The matrix whose entry (i, j) is `matrix`'s (rows[i], columns[j]). None keeps the order, and -1 gives NaN."""
    if any(order is not None and order.min() < 0 for order in (rows, columns)):
        return _with_gaps(
            matrix,
            *(np.arange(n) if own is None else own for own, n in zip((rows, columns), matrix.shape, strict=True)),
        )
    rows, columns = (None if order is None or _is_identity(order) else order for order in (rows, columns))
    if rows is None and columns is None:
        return matrix

    def fetch(own_rows: slice | Indices, own_columns: slice) -> Features:
        span = own_columns if columns is None else slice(None)
        if rows is None:
            piece = matrix.fetch(own_rows, span)
        else:
            increasing, back = np.unique(rows[own_rows], return_inverse=True)
            piece = matrix.fetch(increasing if len(increasing) else slice(0), span)[back]
        return piece if columns is None else piece[:, columns[own_columns]]

    order = [] if columns is None or not matrix.categories else columns.tolist()
    categories = {at: matrix.categories[old] for at, old in enumerate(order) if old in matrix.categories}
    return replace(matrix, fetch=fetch, categories=categories or matrix.categories)


def _with_gaps(matrix: Matrix, rows: Indices, columns: Indices) -> Matrix:
    shape = len(rows), len(columns)
    inner = replace(reordered(matrix, rows.clip(0), columns.clip(0)), shape=shape)

    def fetch(own_rows: slice | Indices, own_columns: slice) -> Features:
        piece, absent = inner.fetch(own_rows, own_columns), rows[own_rows] < 0
        piece = piece.astype(np.result_type(piece.dtype, np.float32))
        if sp.issparse(piece) and matrix.role == "features":
            return sp.diags_array(~absent, dtype=piece.dtype) @ piece + empty_rows(absent, piece.shape[1])
        piece = piece.toarray() if sp.issparse(piece) else piece
        piece[absent] = piece[:, columns[own_columns] < 0] = np.nan
        return piece

    return replace(inner, fetch=fetch)


def with_column_ids(one: Found) -> Found:
    """A training kernel, checked to be square, with its header turned into ids and the order of its columns."""
    matrix, ids = one.matrix, one.ids
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"{matrix.origin} is {dimensions(matrix.shape)}; a {matrix.role} matrix has one row and one column for "
            f"each sample. Give features to --features, test × train matrices to --test-{matrix.role}s, "
            "and call a column of ids 'id'."
        )
    header, columns = _header_ids(matrix, ids), one.columns
    if header is not None and ids is None:
        ids = header
    elif header is not None and ids is not None:
        columns = positions(ids, header)
        # Where a tool rewrote some names in the header, the others still show that the order is the rows'.
        if np.all((columns < 0) | (columns == np.arange(len(ids)))):
            columns = None
        else:
            _refuse_lacking_columns(matrix, ids[columns < 0], "its rows")
    return Found(replace(matrix, column_names=None), ids, one.source, columns)


def with_training_columns(test: Matrix, train: Matrix, train_columns: Indices | None, samples: Samples) -> Matrix:
    """A test matrix with its columns in the order of `train`, which took them from its file as `train_columns`."""
    if test.role != "features":
        own = samples.count if train_columns is None else int((train_columns >= 0).sum())
        header = _header_ids(test, samples.ids)
        if test.shape[1] != own and (header is None or test.shape[1] != samples.count):
            raise InputError(
                f"{test.origin} is {dimensions(test.shape)}; expected test × train: one row for each test sample, and "
                f"{own} columns as in {train.origin}. If it is train × test, transpose it."
            )
        if header is None or samples.ids is None:
            return reordered(test, None, train_columns)
        columns = positions(samples.ids, header)
        needed = np.ones(len(columns), bool) if train_columns is None else train_columns >= 0
        _refuse_lacking_columns(test, samples.ids[(columns < 0) & needed], train.origin)
        return reordered(test, None, columns)
    if test.column_names and train.column_names and test.column_names != train.column_names:
        wanted, header = (np.array([name.casefold() for name in one.column_names or ()]) for one in (train, test))
        columns = positions(checked_ids(wanted, f"The header of {train.origin}"), header)
        _refuse_lacking_columns(test, np.array(train.column_names)[columns < 0], train.origin)
        if test.shape[1] == train.shape[1]:
            return reordered(test, None, columns)
    if test.shape[1] != train.shape[1]:
        raise InputError(
            f"{test.origin} has {test.shape[1]} features, but {train.origin} has {train.shape[1]}. Expected the same "
            "columns. If one holds labels, give it to --test-labels or leave it out, as in FILE:1..-2"
        )
    return test


def without_default_header(matrix: Matrix) -> Matrix:
    """A kernel of new samples without a header such as V1, V2, …. Bare numbers stay, since they can be ids."""
    names = matrix.column_names
    if matrix.role != "features" and names and not names[0].isdigit() and _header_ids(matrix, None) is None:
        return replace(matrix, column_names=None)
    return matrix


def stacked(train: Matrix, test: Matrix) -> Matrix:
    """The rows of `train` above the rows of `test`."""
    n_train, n_rows = train.shape[0], train.shape[0] + test.shape[0]
    for at in sorted(test.categories.keys() ^ train.categories.keys())[:1]:
        worded, other = (test, train) if at in test.categories else (train, test)
        raise InputError(
            f"{worded.origin}, column {train.column_names[at] if train.column_names else at + 1} holds "
            f"{listing(map(repr, worded.categories[at]), 3)}, where {other.origin} has numbers. Make them alike."
        )
    # The training file's categories keep their codes, and new ones follow.
    categories = {at: tuple(dict.fromkeys(own + test.categories[at])) for at, own in train.categories.items()}
    recoded = {at: np.array([*map(categories[at].index, own), np.nan]) for at, own in test.categories.items()}

    def test_rows(rows: slice, columns: slice) -> Features:
        if not categories:
            return test.read(rows, columns)
        piece = test.read(rows).astype(np.float64)
        for at, codes in recoded.items():
            piece[:, at] = codes[np.nan_to_num(piece[:, at], nan=-1).astype(np.int64)]
        return piece[:, columns]

    def fetch(rows: slice | Indices, columns: slice) -> Features:
        assert isinstance(rows, slice)
        start, stop, step = rows.indices(n_rows)
        middle = start + len(range(start, min(stop, n_train), step)) * step
        upper = slice(min(start, n_train), min(stop, n_train), step)
        lower = slice(max(middle - n_train, 0), max(stop - n_train, 0), step)
        pieces = [train.read(upper, columns), test_rows(lower, columns)]
        if any(map(sp.issparse, pieces)):
            return sp.vstack([sp.csr_array(piece) for piece in pieces], format="csr")
        return np.vstack(pieces)

    origin = f"{train.origin} + {test.origin}"
    return replace(train, shape=(n_rows, train.shape[1]), origin=origin, fetch=fetch, categories=categories)


def _header_ids(matrix: Matrix, ids: np.ndarray | None) -> np.ndarray | None:
    """A kernel's header as sample ids, unless it only numbers the columns."""
    names = matrix.column_names
    if names is None or (is_numbering(names, DEFAULT_HEADER) and (ids is None or set(names) != set(ids.tolist()))):
        return None
    return checked_ids(np.array(names), f"The header of {matrix.origin}")


def _refuse_lacking_columns(matrix: Matrix, lacking: np.ndarray, holder: str) -> None:
    if len(lacking):
        raise InputError(
            f"{matrix.origin} has no column for {listing(map(repr, lacking.tolist()), 5)} of {holder}. "
            "Columns are matched by the header: spell the names alike."
        )


def _is_identity(order: Indices) -> bool:
    return np.array_equal(order, np.arange(len(order)))
