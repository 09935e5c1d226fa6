"""The kernels, distances and features in a file, in the file's own order."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dakm.arrays import Features, Indices
from dakm.errors import InputError
from dakm.limits import check_limit
from dakm.readers import libsvm, names
from dakm.readers.dataset import Matrix, Role
from dakm.readers.faults import dimensions, reading
from dakm.readers.ids import Hints
from dakm.readers.sources import Source
from dakm.readers.table import Table
from dakm.readers.text import is_number
from dakm.readers.triangles import from_condensed
from dakm.readers.variables import BROKEN_LINK, Variable, Variables


@dataclass(frozen=True)
class Found:
    """A matrix as its file has it."""

    matrix: Matrix
    ids: np.ndarray | None
    source: Source
    columns: Indices | None = None
    """For each row of a training kernel, its own column, if the header has another order than the rows."""

    def columns_for(self, rows: Indices) -> Indices | None:
        """The order of columns that goes with an order of rows."""
        if self.matrix.role == "features":
            return None
        return rows if self.columns is None else np.where(rows < 0, -1, self.columns[rows])


@dataclass(frozen=True)
class Wanted:
    """What an option expects of its files."""

    role: Role
    side: str
    """Either "train" or "test", which includes new samples."""
    n_train: int | None
    hints: Hints

    def allows(self, shape: tuple[int, ...]) -> bool:
        """Whether a matrix of this shape could be one."""
        if self.role == "features":
            return True
        return shape[0] == shape[1] if self.side == "train" else self.n_train in (None, shape[1])


def find_matrices(sources: dict[Role, list[Source]], side: str, n_train: int | None, hints: Hints) -> list[Found]:
    """Every matrix in the sources, each under a name of its own."""
    found: list[Found] = []
    for role, own in sources.items():
        for source in own:
            with reading(source.path):
                found += _from_source(source, Wanted(role, side, n_train, hints))
            check_limit("kernels", len(found), "The list of files")
    # Files that each call their matrix K are told apart by their own names.
    counts = Counter(one.matrix.name for one in found)
    origins: dict[str, str] = {}
    for i, one in enumerate(found):
        name, stem = one.matrix.name, names.without_side(one.source.stem)
        if counts[name] > 1 and not one.source.name and stem not in ("", name):
            name = f"{stem}_{name}"
            found[i] = replace(one, matrix=replace(one.matrix, name=name))
        if name in origins:
            raise InputError(f"{origins[name]} and {one.matrix.origin} are both called {name!r}. Name one: NAME=FILE.")
        origins[name] = one.matrix.origin
    return found


def _from_source(source: Source, wanted: Wanted) -> Iterator[Found]:
    contents, stem = source.contents, names.without_side(source.stem) or wanted.role
    if isinstance(contents, Table):
        variable = _table_numbers(source, contents, wanted)
        for matrix in _matrices(variable, source.name or stem, source.origin(), wanted):
            yield Found(matrix, variable.ids, source)
        return
    keys = _keys(source, contents, wanted)
    check_limit("kernels", len(keys), str(source.path))
    for key in keys:
        own = "" if key.startswith("<") else names.without_side(key).replace("/", "_")
        name = (f"{source.name}_{own}" if len(keys) > 1 else source.name) if source.name else own or stem
        variable, origin = contents[key], source.origin(key)
        if (wanted.role, wanted.side) == ("distance", "train"):
            variable = from_condensed(variable, origin)
        for matrix in _matrices(variable, name, origin, wanted):
            yield Found(matrix, source.ids_beside(key, matrix.shape[0]), source, variable.own_columns)


def _table_numbers(source: Source, table: Table, wanted: Wanted) -> Variable:
    columns = _table_columns(source, table, wanted)
    if not columns:
        raise source.unclear("has no columns of numbers left beside its ids, labels, splits and sample groups")
    if wanted.role == "features":
        return table.matrix(columns, wanted.hints.categorical)
    return table.numbers(columns, f"a {wanted.role} matrix", gaps=False)


def _table_columns(source: Source, table: Table, wanted: Wanted) -> list[int]:
    """The chosen columns without the ids and what is claimed. Of new samples, those that training had."""
    named = table.named_ids()
    spare = {*table.id_columns, *table.claimed, *table.index, *filter(table.is_nameless, range(min(table.width, 4)))}
    columns = [c for c in (source.selected() if source.selector else range(table.own_width)) if c not in spare]
    if table.is_transposed:
        return [c for c in columns if c not in named and any(is_number(row[c]) for row in table.head)]
    trained = [c for c in columns if table.names and table.names[c].casefold() in wanted.hints.features]
    if (trained and wanted.role == "features") or source.selector:
        return trained if trained and wanted.role == "features" else columns
    named = [c for c in named if table.name(c).casefold() not in wanted.hints.categorical]
    if table.ids is None and 0 in named and 0 in columns:
        raise InputError(
            f"{table.origin}: the column {table.name(0)} repeats, so it is not the samples' ids. Give it to "
            f"--sample-groups, or choose the features: {table.origin}:2..-1, or {table.origin}:1..-1 to keep it."
        )
    # PLINK puts the parents and the outcome before the genotypes, and often repeats the ids as the family's.
    if "IID" in source.names():
        columns = [c for c in columns if table.name(c) not in ("PAT", "MAT", "PHENOTYPE")]
    ids = [row[table.id_columns[0]] for row in table.head] if table.id_columns else None
    return [c for c in columns if c not in named and (c > 1 or [row[c] for row in table.head] != ids)]


def _keys(source: Source, variables: Variables, wanted: Wanted) -> list[str]:
    """The variables that are meant: the selected ones, or else all that fit, if they are alike."""
    if libsvm.KERNEL in variables:
        if source.selector:
            raise InputError(f"{source.path} is in LIBSVM's format, which has no parts to choose. Give the file alone.")
        return [libsvm.FEATURES if wanted.role == "features" else libsvm.KERNEL]
    keys = [key for key in (source.selected() if source.selector else variables) if key not in source.claimed]
    if keys and (source.selector or len(variables) == 1):
        return keys
    if gone := [key for key in keys if variables[key].kind == BROKEN_LINK]:
        raise source.unclear(f"has {BROKEN_LINK}, {gone[0]!r}")
    shapes = {
        key: shape
        for key in keys
        if not variables[key].spare
        and not any(names.says(pattern, key) for pattern in (names.LABEL, names.ID))
        and (shape := _matrix_shape(variables[key], wanted))
        and wanted.allows(shape)
    }
    keys = names.on_side([key for key in shapes if not variables[key].is_vector] or list(shapes), wanted.side)
    # Views have the same rows, and a square matrix among them is more likely a kernel.
    kinds = {
        (rows, rows == columns) if wanted.role == "features" else (rows, columns)
        for rows, columns in map(shapes.__getitem__, keys)
    }
    if len(kinds) != 1:
        what = "features" if wanted.role == "features" else f"a {wanted.role} matrix"
        raise source.unclear(f"has {'unlike variables' if keys else 'no variable'} that could be {what}")
    return keys


def _matrix_shape(variable: Variable, wanted: Wanted) -> tuple[int, int] | None:
    """The shape of the matrices in a variable, if it has any."""
    if variable.cells:
        return _matrix_shape(variable.cells[0], wanted)
    shape = variable.shape
    if variable.kind != "numbers" or not 1 <= len(shape) <= 3 or 0 in shape:
        return None
    if len(shape) == 1:
        return (shape[0], 1) if wanted.role == "features" else (1, shape[0])
    return (shape[1], shape[2]) if len(shape) == 3 and _is_stacked_first(variable, wanted) else (shape[0], shape[1])


def _is_stacked_first(variable: Variable, wanted: Wanted) -> bool:
    """The axis that leaves matrices of a possible shape; or else the shorter; or else the format's usual one."""
    shape = variable.shape
    first, last = wanted.allows(shape[1:]), wanted.allows(shape[:2])
    if first != last:
        return first
    return not variable.matlab if shape[0] == shape[2] else shape[0] < shape[2]


def _matrices(variable: Variable, name: str, origin: str, wanted: Wanted) -> Iterator[Matrix]:
    if variable.cells:
        for number, cell in enumerate(variable.cells, 1):
            yield from _matrices(cell, f"{name}_{number}", f"{origin}{{{number}}}", wanted)
        return
    shape = _matrix_shape(variable, wanted)
    if shape is None:
        raise InputError(
            f"{origin} holds {variable.kind} of shape {dimensions(variable.shape)}; expected a matrix of real numbers, "
            "or a stack or cell array of them. Save it as that."
        )
    check_limit("samples", shape[0], origin)
    check_limit("features" if wanted.role == "features" else "samples", shape[1], origin)
    is_stack = len(variable.shape) == 3
    is_first = is_stack and _is_stacked_first(variable, wanted)
    n_layers = variable.shape[0 if is_first else 2] if is_stack else 1
    check_limit("kernels", n_layers, origin)
    read = variable.open()

    def fetch(layer: int, rows: slice | Indices, columns: slice) -> Features:
        if len(variable.shape) == 1:
            return read((slice(None),)).reshape(shape)[rows, columns]
        return read((layer, rows, columns) if is_first else (rows, columns, layer)[: len(variable.shape)])

    for layer in range(n_layers):
        own_name, own_origin = (f"{name}_{layer + 1}", f"{origin}[{layer + 1}]") if is_stack else (name, origin)
        traits = variable.column_names, partial(fetch, layer), variable.open_ended, variable.categories
        yield Matrix(own_name, wanted.role, own_origin, shape, *traits)
