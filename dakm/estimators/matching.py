"""Matching new samples to a model, whether they come from Python, from files or from a store."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dakm.arrays import Features, Indices, is_sparse
from dakm.errors import InputError
from dakm.estimators.inputs import Inputs, View
from dakm.estimators.kernels import HOW
from dakm.kernels.checks import CheckedSource
from dakm.kernels.feature_source import FeatureSource
from dakm.kernels.functions import KernelFunction
from dakm.kernels.gaps import filled_for_new
from dakm.kernels.imputation import Completed, Incomplete, absent_rows, refuse_viewless
from dakm.kernels.lazy import KernelArray
from dakm.kernels.sources import JoinedSource, KernelSource
from dakm.kernels.tables import Table, in_memory, part
from dakm.model.expansion import Model

Ready = dict[str, tuple[str, KernelArray]]
"""By a matrix's name in training: its name as it was given, and the kernels that hold it."""


@dataclass(frozen=True)
class NewSamples:
    ready: Sequence[KernelArray] = ()  # kernels or distances, new samples × training samples
    tables: Mapping[str, Table] | None = None  # features, by view
    named: bool = True  # False if the names are not the user's
    shuffled: bool = False  # Then a sample may be left without any view.

    @property
    def names(self) -> list[str]:
        return [*(name for kernels in self.ready for name in kernels.matrices), *(self.tables or ())]

    def on_rows(self, rows: Indices) -> "NewSamples":
        tables = self.tables and {name: table.on_rows(rows) for name, table in self.tables.items()}
        return replace(self, ready=[one.replace(rows=one.rows[rows]) for one in self.ready], tables=tables)


def match(new: NewSamples, model: Model, inputs: Inputs, dropped: Collection[str] = ()) -> KernelArray:
    """The model's kernels between the new samples and its support vectors. Those that were `dropped` may be absent."""
    wanted = model.matrices
    arrays = [kernels.replace(columns=_training_columns(kernels, inputs, len(wanted))) for kernels in new.ready]
    offered = [(name, kernels) for kernels in arrays for name in kernels.matrices]
    ready, tables = dict(zip(new.names, offered, strict=False)), dict(new.tables or {})
    expected = list(inputs.views) if tables else wanted
    # Inputs go by position if one side has no names, unless they bear those that dakm gave in training.
    if not new.named or (not inputs.named and len(new.names) == len(expected) and not set(new.names) & set(expected)):
        if len(new.names) != len(expected):
            what = "views" if tables else "kernels"
            how = f" {HOW}" * bool(ready)
            raise InputError(
                f"X has {len(new.names)} {what}, but the model was trained on {len(expected)}: {expected}.{how}"
            )
        ready, tables = dict(zip(wanted, offered, strict=False)), dict(zip(expected, tables.values(), strict=False))
    functions = {name: one for name, one in inputs.functions.items() if name not in ready and one.view in tables}
    needed = {kernel.matrix for kernel in model.kernels if kernel.name not in dropped}
    unknown = {name for name, (_, kernels) in ready.items() if not kernels.source.stored} - set(wanted)
    if needed - set(ready) - set(functions) or unknown or set(tables) - set(inputs.views):
        names = [inputs.functions[name].view if name in inputs.functions else name for name in wanted if name in needed]
        raise _other_names(list(dict.fromkeys(names)), new.names)

    ready = _filled(ready, new, model, inputs)
    parts: dict[str, tuple[KernelSource, str, Indices, Indices]] = {}
    for kernel in model.kernels:
        if kernel.matrix in ready:
            own, given = ready[kernel.matrix]
            support = given.columns[model.support]
            parts[kernel.matrix] = _checked(given, own, kernel.from_distance), own, given.rows, support
    if functions:
        source = _from_features(functions, tables, inputs, not ready and not new.shuffled)
        parts |= {name: (source, name, np.arange(source.shape[0]), np.arange(source.shape[1])) for name in functions}
    if not all(len(rows) for _, _, rows, _ in parts.values()):
        raise InputError("X has no samples to predict.")
    if len(new.ready) == 1 and new.ready[0].source.stored and not functions:  # Then it is read along its tiles.
        return new.ready[0].replace(kernels=model.kernels, columns=arrays[0].columns[model.support])
    if set(parts) == set(functions):
        return KernelArray(source, model.kernels).replace(views=source.left)
    return KernelArray(JoinedSource(parts), model.kernels)


def _filled(ready: Ready, new: NewSamples, model: Model, inputs: Inputs) -> Ready:
    """A sample that lacks a matrix gets the means that training left."""
    found, absent = dict(ready), {}
    for name, (own, given) in ready.items():
        if name in inputs.means and not given.source.stored:
            means = np.zeros(given.source.shape[1])
            means[given.columns[model.support]] = inputs.means[name]
            lacked = given.columns[inputs.absent.get(name, np.zeros(0, int))]
            found[name] = own, filled_for_new(given, own, means, lacked)
        absent[name] = np.isin(given.rows, found[name][1].source.absent(own))
    if absent and not new.tables and not new.shuffled:
        refuse_viewless(absent, np.arange(len(new.ready[0])))
    return found


def _other_names(wanted: list[str], offered: list[str]) -> InputError:
    missing = next((name for name in wanted if name not in offered), wanted[0])
    advice = f"Give each its training name: in a dict, or on the command line as NAME=FILE, such as {missing}=FILE."
    if set(offered) < set(wanted):
        advice += f" If the samples lack it, give rows of NaN, or on the command line --without {missing}."
    return InputError(f"The model was trained on the inputs {wanted}, but was given {offered}. {advice}")


def _checked(given: KernelArray, name: str, distance: bool) -> KernelSource:
    """Its source, if that holds the matrix in the role that it had in training."""
    as_distance = next(kernel.from_distance for kernel in given.kernels if kernel.matrix == name)
    if as_distance != distance and (as_distance or given.source.knows_roles):
        said, trained = ("distances", "a kernel") if as_distance else ("a kernel", "distances")
        raise InputError(f"'{name}' is given as {said}, but the model was trained on it as {trained}.")
    # A bad entry of a kernel shows in the scores. One of distances does not.
    return CheckedSource(given.source, {name: True}) if distance and not given.source.stored else given.source


def _training_columns(given: KernelArray, inputs: Inputs, count: int) -> Indices:
    """Where the training samples are among a source's columns: by id if both have ids, else by position."""
    (rows, width, offered), origin, what = given.shape, inputs.origin, f"Kernel '{given.names[0]}'"
    names = None if given.column_ids is None else np.asarray(given.column_ids)[given.columns].tolist()
    numbered = names == list(map(str, range(width)))  # as pandas writes a table without column names
    ids = None if inputs.ids is None else inputs.ids.tolist()
    if ids and names and names != ids and (not numbered or set(ids) <= set(names)):
        return given.columns[_positions(ids, names, what, "the training samples")]
    if width == inputs.samples:
        own_store = origin and given.source.stored and origin.is_in(given.source.manifest)  # type: ignore[attr-defined]
        if origin and own_store and not np.array_equal(given.columns, origin.rows):
            raise InputError(
                "The kernels' columns are not the training samples in their order. Use kernels[np.ix_(new, train)]."
            )
        return given.columns
    if origin is not None and width == origin.width:
        return given.columns[origin.rows]
    also = f", or {origin.width} for all samples of its store" if origin and origin.width != inputs.samples else ""
    hint = " It looks transposed." * (rows == inputs.samples)
    if (rows, offered) == (count, inputs.samples):
        hint = " For a stack with the kernels first, pass list(X)."
    raise InputError(
        f"{what} has shape {(rows, width)}, but prediction needs (new samples, {inputs.samples}): one column per "
        f"training sample{also}.{hint}"
    )


def _from_features(
    functions: Mapping[str, KernelFunction], tables: Mapping[str, Table], inputs: Inputs, only_input: bool
) -> FeatureSource:
    views, numeric, left = inputs.views, inputs.numeric_views, {}
    tables = {name: with_training_columns(table, views[name]) for name, table in tables.items()}
    given = {name: table.features for name, table in tables.items() if name in numeric}
    encoders = {name: one.encoder(tables[name]) if (one := views[name].encoding) else _as_it_is for name in given}
    samples = Incomplete(given, encoders, inputs.donors, only_input and len(given) == len(tables))
    for name, table in tables.items():
        features = as_in_training(replace(table, column_names=views[name].column_names), views[name])
        if name in given and (not in_memory(given[name]) or absent_rows(given[name]).any()):
            features = Completed(samples, name, features.shape[1])
        left[name] = _Checked(features, [function for function in functions.values() if function.view == name])
    return FeatureSource(functions, left, {name: views[name].support for name in left})


def _as_it_is(features: Features) -> Features:
    return features


class _Checked:
    """Features that are refused, if they must be, as their rows are read."""

    def __init__(self, features: Features, functions: list[KernelFunction], first_row: int = 0) -> None:
        self.first_row = first_row
        self.features, self.shape, self.sparse = features, features.shape, is_sparse(features)
        self.functions = list({type(function): function for function in functions}.values())

    def __getitem__(self, rows: Any) -> Features:
        piece = self.features[rows]
        for function in self.functions:
            function.check(piece, self.first_row + ((rows.start or 0) if isinstance(rows, slice) else int(rows[0])))
        return piece

    def part(self, rows: slice) -> "_Checked":
        return _Checked(part(self.features, rows), self.functions, self.first_row + rows.start)


def as_in_training(table: Table, view: View) -> Features:
    """The table's features, in the form of the view's support vectors."""
    table = with_training_columns(table, view)
    if view.encoding is None and table.categories:
        raise InputError(f"{table.origin} has words in the column {table.column_name(min(table.categories))}.")
    return view.encoding.apply(table) if view.encoding else table.features


def with_training_columns(table: Table, view: View) -> Table:
    """The table with the columns that training had: by name if both have names, else by position."""
    if view.column_names and table.column_names and view.column_names != table.column_names:
        return table.select(_positions(view.column_names, table.column_names, table.origin, "the training columns"))
    if table.width != view.width:
        raise InputError(f"{table.origin} has {table.width} columns, but had {view.width} in training.")
    return table


def _positions(wanted: Sequence[str], names: Sequence[str], origin: str, what: str) -> Indices:
    from dakm.readers import positions  # which knows how R spells names

    found = positions(np.array(wanted), np.array(names))
    if len(missing := np.flatnonzero(found < 0)):
        raise InputError(f"{origin} lacks {len(missing)} of {what}, such as {wanted[missing[0]]!r}.")
    if len(set(names)) < len(names):
        raise InputError(f"{origin} has other columns than in training, and repeated names cannot be matched.")
    return found
