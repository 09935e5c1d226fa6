"""From the command line's arguments to one dataset."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from dakm.arrays import Indices
from dakm.errors import InputError, listing
from dakm.limits import check_limit
from dakm.readers.arrange import (
    reordered,
    stacked,
    with_column_ids,
    with_training_columns,
    without_default_header,
)
from dakm.readers.columns import Choice, choose
from dakm.readers.dataset import TEST, TRAIN, Dataset, Matrix, Role
from dakm.readers.faults import dimensions
from dakm.readers.ids import Hints, identify_samples
from dakm.readers.labels import as_labels, find_labels, read_labels, read_targets
from dakm.readers.matrices import Found, find_matrices
from dakm.readers.names import is_numbering
from dakm.readers.samples import Samples, positions
from dakm.readers.sources import Files
from dakm.readers.splits import find_groups, find_splits, read_groups, read_splits
from dakm.readers.table import Table


def read_dataset(
    *,
    kernels: Sequence[str] = (),
    distances: Sequence[str] = (),
    features: Sequence[str] = (),
    labels: Sequence[str] = (),
    targets: Sequence[str] = (),
    splits: Sequence[str] = (),
    sample_groups: str | None = None,
    test_kernels: Sequence[str] = (),
    test_distances: Sequence[str] = (),
    test_features: Sequence[str] = (),
    test_labels: Sequence[str] = (),
    test_targets: Sequence[str] = (),
    id_column: str | None = None,
    order: Sequence[str] | None = None,
    scratch: Path,
) -> Dataset:
    """Join the files of `dakm build`. Each argument is a list of [NAME=]FILE[:SELECTOR].

    `targets` are continuous, in place of `labels`. `id_column` names the column of ids, or several with commas between
    them. `order` holds the ids of a store that the matrices are added to. The matrices are read later, some from copies
    under `scratch`, which must last as long as the dataset.
    """
    has_test = bool(test_kernels or test_distances or test_features)
    if labels and targets:
        raise InputError("Give --labels for classes or --targets for continuous outcomes, and not both.")
    if test_targets and not (has_test and targets):
        raise InputError("--test-targets needs --targets, and --test-kernels, --test-distances or --test-features.")
    if test_labels and not (has_test and labels):
        raise InputError("--test-labels needs --labels, and --test-kernels, --test-distances or --test-features.")
    if has_test and splits:
        raise InputError("Separate test files make a split of their own. Leave out --splits, or the test files.")

    # Columns are chosen before any matrix is read, so that no view holds a label.
    files = Files(scratch, id_column)
    group_choices = [choose(source, find_groups) for source in files.open([sample_groups] if sample_groups else [])]
    split_choices = [choose(source, find_splits, may_be_lists=True) for source in files.open(splits)]
    find, read = partial(find_labels, continuous=bool(targets)), read_targets if targets else read_labels
    label_choices = [choose(source, find) for source in files.open([*labels, *targets])]
    test_choices = [choose(source, partial(find, side="test")) for source in files.open([*test_labels, *test_targets])]

    choices, hints = [*label_choices, *split_choices, *group_choices], Hints(files.id_names)
    found = _find(files, (kernels, distances, features), choices, hints, order=order)
    found = [one if one.matrix.role == "features" else with_column_ids(one) for one in found]
    samples, rows = _join(found, order[: found[0].matrix.shape[0]] if order is not None and has_test else order)
    n_train = samples.count
    text = read(label_choices, samples) if label_choices else None
    groups = read_groups(group_choices[0], samples) if group_choices else None
    matrices = [reordered(one.matrix, own, one.columns_for(own)) for one, own in zip(found, rows, strict=True)]
    if not has_test:
        parts = read_splits(split_choices, samples)
        return Dataset(samples.count, tuple(matrices), samples.ids, as_labels(text) if text else None, parts, groups)

    hints = _hints_from_training(found, hints)
    test_files = (test_kernels, test_distances, test_features)
    test_found = _paired(matrices, _find(files, test_files, test_choices, hints, "test", n_train, order))
    test_samples, test_rows = _join(test_found, None if order is None else order[n_train:])
    test_samples.is_training = False
    test_text = read(test_choices, test_samples) if test_choices else None
    n_test = test_samples.count
    check_limit("samples", n_train + n_test, "The data set")
    for i, one in enumerate(test_found):
        train = matrices[i].widened(one.matrix.shape[1])
        test = with_training_columns(one.matrix.widened(train.shape[1]), train, found[i].columns_for(rows[i]), samples)
        matrices[i] = stacked(train, reordered(test, test_rows[i]))
    return Dataset(
        n_train + n_test,
        tuple(matrices),
        _all_ids(samples, test_samples),
        as_labels(text, test_text, n_test) if text else None,
        {"default": np.repeat(np.array([TRAIN, TEST], dtype=np.int8), [n_train, n_test])},
        None if groups is None else np.concatenate([groups, groups.max() + 1 + np.arange(n_test)]),
        n_train,
    )


def read_new_samples(
    *,
    kernels: Sequence[str] = (),
    distances: Sequence[str] = (),
    features: Sequence[str] = (),
    scratch: Path,
    n_train: int | None = None,
    id_column: str | None = None,
    feature_names: Collection[str] = (),
    categorical: Collection[str] = (),
) -> Dataset:
    """Join the files of `dakm predict`. `n_train`, a kernel's number of columns, tells which way a stack runs.

    `feature_names` are the columns of the training features. They are never taken for ids, and a table that has them
    gives no others. `categorical` are those that held categories, which are read as such whatever they hold here.
    """
    files = Files(scratch, id_column)
    hints = Hints(files.id_names, *(frozenset(map(str.casefold, names)) for names in (feature_names, categorical)))
    found = _find(files, (kernels, distances, features), [], hints, "test", n_train)
    samples, rows = _join(found, None)
    matrices = [reordered(one.matrix, own) for one, own in zip(found, rows, strict=True)]
    return Dataset(samples.count, tuple(map(without_default_header, matrices)), samples.ids)


def _hints_from_training(found: list[Found], hints: Hints) -> Hints:
    """Test files may be too short to show what their columns hold, so they follow the training files."""
    views = [one.matrix for one in found if one.matrix.role == "features"]
    is_category = {name.casefold(): at in v.categories for v in views for at, name in enumerate(v.column_names or ())}
    tables = [t for one in found if isinstance(t := one.source.contents, Table) and t.ids is not None]
    ids = (tuple(map(t.name, t.id_columns)) for t in tables if t.names and not any(map(t.is_nameless, t.id_columns)))
    categorical = frozenset(filter(is_category.get, is_category))
    return Hints(hints.id_columns or next(ids, ()), frozenset(is_category), categorical)


def _find(
    files: Files,
    arguments: tuple[Sequence[str], ...],
    choices: list[Choice],
    hints: Hints,
    side: str = "train",
    n_train: int | None = None,
    order: Sequence[str] | None = None,
) -> list[Found]:
    """The matrices of one side. On the way, its tables get their headers and ids, those of `choices` included."""
    roles: tuple[Role, ...] = ("kernel", "distance", "features")
    halved = ("kernel", "distance") if side == "train" else ()
    sources = {
        role: files.open(own, role if role in halved else None) for role, own in zip(roles, arguments, strict=True)
    }
    if not any(sources.values()):
        raise InputError("There is nothing to read. Give --kernels, --distances or --features.")
    identify_samples(sources, choices, hints, side == "train", order)
    return find_matrices(sources, side, n_train, hints)


def _join(found: list[Found], order: Sequence[str] | None) -> tuple[Samples, list[Indices]]:
    """The samples, and where each matrix has them: -1 for those that lack it."""
    first = next((one for one in found if one.ids is not None), found[0])
    for one in found:
        if one.ids is None and one.matrix.shape[0] != first.matrix.shape[0]:
            raise InputError(
                f"{one.matrix.origin} is {dimensions(one.matrix.shape)}, but {first.matrix.origin} is "
                f"{dimensions(first.matrix.shape)}. Expected the same samples in both, one in each row."
            )
    if order is None:
        samples = Samples(first.matrix.shape[0], first.matrix.origin, first.ids)
    else:
        samples = Samples(len(order), "the store", np.array(order, dtype=str))
    for one in found:
        if one.ids is not None:
            samples.admit(one.matrix.origin, one.ids, more=order is None)
    return samples, [samples.rows_in(one.matrix.origin, one.matrix.shape[0], one.ids, partial=True) for one in found]


def _paired(train: list[Matrix], test: list[Found]) -> list[Found]:
    """The test matrices in the order of the training matrices. A lone pair needs no common name."""
    if len(train) == len(test) == 1 and train[0].role == test[0].matrix.role:
        return test
    wanted = [f"{matrix.name} ({matrix.role})" for matrix in train]
    by_name = {f"{one.matrix.name} ({one.matrix.role})": one for one in test}
    if set(wanted) != by_name.keys():
        no_test, no_train = (
            listing(sorted(odd)) or "none" for odd in (wanted - by_name.keys(), by_name.keys() - wanted)
        )
        raise InputError(
            f"Training and test files pair by name. Without a test file: {no_test}. Without a training file: "
            f"{no_train}. Give each pair one name, as in NAME=FILE."
        )
    return [by_name[name] for name in wanted]


def _all_ids(train: Samples, test: Samples) -> np.ndarray | None:
    if train.ids is None and test.ids is None:
        return None
    if train.ids is not None and test.ids is not None:
        shared = test.ids[positions(test.ids, train.ids) >= 0]
        if not len(shared):
            return np.concatenate([train.ids, test.ids])
        # R and pandas number the rows of each file afresh.
        if is_numbering(train.ids.tolist()) and is_numbering(test.ids.tolist()):
            return None
        raise InputError(
            f"{train.origin} and {test.origin} share the samples {listing(map(repr, shared.tolist()), 5)}. "
            "Training and test samples must not overlap: remove them from one side."
        )
    ids = [
        np.strings.add(f"{side}_", np.arange(1, own.count + 1).astype(str)) if own.ids is None else own.ids
        for side, own in (("train", train), ("test", test))
    ]
    return np.concatenate(ids)
