"""Missing views in the input: finding them, leaving views out by name, and what that means for intervals."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dakm.arrays import Features, Indices, Mask, is_sparse
from dakm.errors import InputError, listing
from dakm.estimators.inputs import Inputs, View
from dakm.estimators.matching import NewSamples
from dakm.estimators.outliers import training_names
from dakm.kernels.imputation import absent_rows, empty_rows
from dakm.kernels.lazy import Kernel, KernelArray
from dakm.kernels.sources import TILE, ArraySource
from dakm.kernels.tables import SomeRows, Table, chunk_slices, in_memory, part
from dakm.model.expansion import Model
from dakm.model.summary import Summary
from dakm.runtime import Runtime

# New samples may lack a view this much more often than training samples did, before intervals are in doubt.
MORE_OFTEN = 0.1


def absent_views(views: Mapping[str, Features], rows: Indices, runtime: Runtime | None) -> dict[str, Mask]:
    """For each view, which of the rows lack it. Tasks read the views that are not in memory."""
    found = {name: absent_rows(view)[rows] for name, view in views.items() if in_memory(view)}
    if unread := {name: SomeRows(view, rows) for name, view in views.items() if name not in found}:
        items = [{name: part(view, run) for name, view in unread.items()} for run in chunk_slices(unread)]
        parts = runtime.map(_absent, items, "read") if runtime and len(items) > 1 else list(map(_absent, items))
        found |= {name: np.concatenate([own[name] for own in parts]) for name in unread}
    return {name: found[name] for name in views}


def _absent(views: Mapping[str, Features]) -> dict[str, Mask]:
    return {name: absent_rows(view[:]) for name, view in views.items()}


def without(new: NewSamples, names: Sequence[str], model: Model, inputs: Inputs) -> NewSamples:
    """The samples with NaN for the named views or ready matrices, whether or not those were given."""
    if not names:
        return new
    matrices: dict[str, list[str]] = {}
    for matrix in model.matrices:
        matrices.setdefault(inputs.functions[matrix].view if matrix in inputs.functions else matrix, []).append(matrix)
    if unknown := [name for name in names if name not in matrices]:
        raise InputError(f"The model has no view '{unknown[0]}'. Its views: {listing(matrices)}.")
    gone = {*names, *(matrix for name in names for matrix in matrices[name])}
    kept = ((given, tuple(one for one in given.kernels if one.matrix not in gone)) for given in new.ready)
    ready = [given.replace(kernels=kernels) for given, kernels in kept if kernels]
    tables = {name: table for name, table in (new.tables or {}).items() if name not in gone}
    if not ready and not tables:
        raise InputError(f"Without {listing(names)}, the samples have no view at all.")
    count = len(ready[0]) if ready else next(iter(tables.values())).features.shape[0]
    for name in dict.fromkeys(names):
        has_means = all(matrix in inputs.means for matrix in matrices[name])
        if name in inputs.numeric_views and (tables or not has_means):
            tables[name] = _empty_table(name, inputs.views[name], count)
        elif has_means:
            source = ArraySource(
                dict.fromkeys(matrices[name], np.broadcast_to(np.float32(np.nan), (count, inputs.samples)))
            )
            ready.append(KernelArray(source, (Kernel(matrix, matrix) for matrix in source.names)))
        elif name in inputs.views:
            raise InputError(f"View '{name}' has a kernel function of your own, so no sample may lack it.")
        else:
            raise InputError(f"The model is from an earlier dakm, and needs '{name}'. Train it again.")
    return replace(new, ready=ready, tables=tables)


def _empty_table(name: str, view: View, count: int) -> Table:
    if is_sparse(view.support):
        return Table(empty_rows(np.ones(count, bool), view.width), f"View '{name}'")
    return Table(np.broadcast_to(np.float32(np.nan), (count, view.width)), f"View '{name}'")


def warn_of_narrow_intervals(new: NewSamples, model: Model, inputs: Inputs, summary: Summary) -> None:
    """Intervals come from held-out training samples, so they hold for samples that lack views as often as those."""
    if new.shuffled or summary.validation is None or summary.validation.residuals is None or len(new.names) < 2:
        return
    shares, names = {}, training_names(new, list(inputs.views))
    for name, table in (new.tables or {}).items():
        if names.get(name) in inputs.numeric_views:
            shares[names[name]] = absent_rows(table.features[_some_rows(table.features)]).mean()
    names = training_names(new, model.matrices)
    for given in new.ready:
        for name in given.matrices:
            absent = np.isin(given.rows, given.source.absent(name))
            if not given.source.stored:
                absent = absent_rows(given.source.read(name, given.rows[:TILE], given.columns))
            shares[names.get(name, name)] = absent.mean()
    usual = {name: summary.missing.get(name, 0) / inputs.samples for name in shares if name not in summary.dropped}
    if rare := [name for name, share in usual.items() if shares[name] > share + MORE_OFTEN]:
        counts = listing((f"'{name}' ({shares[name]:.0%} against {usual[name]:.0%})" for name in rare), 5)
        message = (
            f"New samples lack a view more often than training samples did: {counts}. Their errors may be larger than "
            "validation showed, and their intervals too narrow. For intervals that hold, train without it."
        )
        warnings.warn(message, UserWarning, stacklevel=6)


def _some_rows(features: Features) -> Indices:
    """Short runs from all over a view, which are quick to read."""
    count = features.shape[0]
    return np.unique((np.linspace(0, count, 8, endpoint=False, dtype=int)[:, None] + np.arange(128)) % count)
