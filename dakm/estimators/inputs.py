"""What a model was trained on, and how new samples are matched to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dakm.arrays import Features, Indices
from dakm.errors import InputError
from dakm.estimators.features import Header, View
from dakm.kernels.checks import Checked
from dakm.kernels.functions import Measure
from dakm.kernels.kinds import Kernel
from dakm.kernels.lazy import HOW, Kernels
from dakm.kernels.matrices import Arrays, Computed
from dakm.training.model import Model


@dataclass(frozen=True)
class Origin:
    """The store that a model was trained on."""

    location: str
    digests: dict[str, str]  # by matrix
    rows: Indices  # of the store, in the order of training
    width: int  # the columns of its matrices
    ids: Any = None  # of the training rows
    split: str | None = None
    fingerprint: str | None = None


@dataclass(frozen=True)
class Inputs:
    samples: int  # as passed to `fit`
    named: bool  # False if the user gave the kernels or views no names
    measures: dict[str, Measure] = field(default_factory=dict)  # for the matrices that come from features
    views: dict[str, View] = field(default_factory=dict)
    origin: Origin | None = None
    column_ids: Any = None  # of kernels that were DataFrames

    @property
    def ids(self) -> Any:
        """Of the training samples, or None."""
        return self.origin.ids if self.origin else self.column_ids

    def __str__(self) -> str:
        origin = self.origin
        where = f" of {origin.location}{f', split {origin.split}' if origin.split else ''}" if origin else ""
        return f"{self.samples:,} samples{where}"


def as_kernels(X: Any, distance: bool) -> Kernels:
    if not isinstance(X, Kernels):
        return Kernels(X, distance=distance)
    if distance and not X.matrices.stored:  # A store knows which of its matrices are distances.
        return X.replace(kernels=tuple(replace(kernel, width=1.0) for kernel in X.kernels))
    return X


def check_square(kernels: Kernels) -> None:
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


def match_kernels(given: Kernels, model: Model, inputs: Inputs) -> Kernels:
    """The model's kernels between the new samples and the support vectors, from the matrices of `given`."""
    wanted = list(dict.fromkeys(kernel.matrix for kernel in model.kernels))
    offered = list(dict.fromkeys(kernel.matrix for kernel in given.kernels))
    rows, columns, _ = given.shape
    if columns != inputs.samples:
        hint = " It looks transposed." if rows == inputs.samples else ""
        if (rows, len(offered)) == (len(wanted), inputs.samples):
            hint = " For a stack with the kernels first, pass list(X)."
        raise InputError(
            f"Kernel '{offered[0]}' has shape {(rows, columns)}, but prediction needs (new samples, {inputs.samples}): "
            f"one column per training sample.{hint}"
        )
    if not rows:
        raise InputError("X has no samples to predict.")
    matrices, distance = given.matrices, {kernel.matrix: kernel.from_distance for kernel in model.kernels}
    if not given.named and isinstance(matrices, Arrays):
        if len(offered) != len(wanted):
            raise InputError(
                f"X has {len(offered)} kernels, but the model was trained on {len(wanted)}: {wanted}. {HOW}"
            )
        matrices = Arrays({name: matrices.arrays[own] for name, own in zip(wanted, offered, strict=True)})
    elif set(wanted) - set(offered) or (set(offered) - set(wanted) and not matrices.stored):
        raise other_names("kernels", wanted, offered)
    if matrices.stored:
        _check_store(given, model, inputs)
    elif any(distance.values()):
        matrices = Checked(matrices, distance)
    elif any(kernel.from_distance for kernel in given.kernels):
        check_same_role(model.kernels[0], distance=True)
    return given.replace(matrices=matrices, kernels=model.kernels, columns=_by_id(given, inputs)[model.support])


def _by_id(given: Kernels, inputs: Inputs) -> Indices:
    """The columns in the order of training, where both they and the training samples bear the same ids."""
    if given.ids is None or inputs.ids is None:
        return given.columns
    position = {given.ids[column]: column for column in given.columns}
    if len(position) < inputs.samples or position.keys().isdisjoint(inputs.ids):
        return given.columns
    if missing := [name for name in inputs.ids.tolist() if name not in position]:
        raise InputError(f"The kernels' columns lack {len(missing)} of the training samples, such as {missing[0]!r}.")
    return np.array([position[name] for name in inputs.ids])


def other_names(what: str, wanted: list[str], offered: list[str]) -> InputError:
    missing = next((name for name in wanted if name not in offered), wanted[0])
    return InputError(
        f"The model was trained on the {what} {wanted}, but was given {offered}. Give each its training name: in a "
        f"dict, or on the command line as NAME=FILE, such as {missing}=FILE."
    )


def check_same_role(kernel: Kernel, distance: bool) -> None:
    if distance != kernel.from_distance:
        given, trained = ("distances", "a kernel") if distance else ("a kernel", "distances")
        raise InputError(f"'{kernel.matrix}' is given as {given}, but the model was trained on it as {trained}.")


def _check_store(given: Kernels, model: Model, inputs: Inputs) -> None:
    matrices: Any = given.matrices
    for kernel in model.kernels:
        check_same_role(kernel, matrices.manifest.matrices[kernel.matrix].distance)
    if (
        same_store(inputs.origin, matrices.manifest)
        and inputs.origin
        and not np.array_equal(given.columns, inputs.origin.rows)
    ):
        raise InputError(
            "The kernels' columns are not the training samples in their order. Use kernels[np.ix_(new, train)]."
        )


def same_store(origin: Origin | None, manifest: Any) -> bool:
    """Whether a store has the very matrices that a model was trained on, wherever it lies now."""
    held = {name: entry.ref.digest for name, entry in manifest.matrices.items()}
    return origin is not None and origin.digests.items() <= held.items()


def match_views(given: Mapping[str, Features], headers: Mapping[str, Header], inputs: Inputs) -> Computed:
    """The matrices that come from features, between the new samples and the support vectors."""
    if set(given) != set(inputs.views):
        raise other_names("views", list(inputs.views), list(given))
    for name, view in inputs.views.items():
        view.check_width(name, given[name].shape[1])
        view.check_header(f"View '{name}'", headers.get(name))
    for measure in inputs.measures.values():
        measure.check(given[measure.view])
    return Computed(inputs.measures, given, {name: view.features for name, view in inputs.views.items()})


def stored_inputs(kernels: Kernels, model: Model) -> Inputs:
    """For a model trained on a store: its origin, and the support vectors' features if the store has them."""
    from dakm.storage.store import Store

    store = Store(kernels.matrices.location)  # type: ignore[attr-defined]
    entries = {kernel.matrix: store.manifest.matrices[kernel.matrix] for kernel in model.kernels}
    measures = {name: entry.measure for name, entry in entries.items() if entry.measure}
    views = {
        name: View.of(
            store.view(name)[kernels.rows[model.support]], column_names=store.manifest.views[name].column_names
        )
        for name in dict.fromkeys(measure.view for measure in measures.values())
    }
    ids = store.vector("ids")
    digests = {name: entry.ref.digest for name, entry in entries.items()}
    ids = None if ids is None else ids[kernels.rows]
    origin = Origin(store.location, digests, kernels.rows, store.manifest.shape[1], ids, None, store.fingerprint)
    return Inputs(len(kernels), True, measures, views, origin)
