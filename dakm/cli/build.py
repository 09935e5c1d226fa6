"""`dakm build`: from users' files to a store."""

from typing import Any

from dakm.cli.display import note
from dakm.cli.options import ANYWHERE, Flag, Several, Where, number, pairs
from dakm.errors import InputError


def build(
    store: str,
    /,
    *,
    kernels: Several = None,
    distances: Several = None,
    features: Several = None,
    views: str | None = None,
    kernel: Several = None,
    kernel_params: Several = None,
    standardize: Flag = False,
    labels: Several = None,
    targets: Several = None,
    splits: Several = None,
    hold_out: Flag = False,
    sample_groups: str | None = None,
    id_column: str | None = None,
    test_kernels: Several = None,
    test_distances: Several = None,
    test_features: Several = None,
    test_labels: Several = None,
    test_targets: Several = None,
    split: str | None = None,
    add: Flag = False,
    overwrite: Flag = False,
    json: Flag = False,
    where: Where = ANYWHERE,
) -> None:
    """Build a store from kernels, distances or features.

    FILE:NAME picks a variable or column (FILE:D_* several), and NAME=FILE names a kernel. A build that was killed goes
    on where it stopped when it is run again.

    Parameters
    ----------
    store
        Path or URL of the store.
    kernels
        Files of kernel matrices.
    distances
        Files of distance matrices D, used as exp(-D / mean D).
    features
        Files of features, one view each.
    views
        Cut a table of features into views: a .gmt file of gene sets, or a table of column and view.
    kernel
        For the features: auto (default) stores just them, and training chooses the kernels. rbf, multiscale, chi2,
        laplacian, intersection, linear and poly store a matrix each. VIEW=KIND,KIND is for one view.
    kernel_params
        gamma=0.1, degree=2 or coef0=0; VIEW:gamma=0.1 for one view.
    standardize
        Z-score the features on the training rows.
    labels
        A column of classes, a table of 0 and 1, or VOC's files.
    targets
        For regression, in place of --labels: one column of numbers, or several.
    splits
        Columns of train, val and test, or MATLAB's index lists.
    hold_out
        In place of --splits: test on a random fifth of the labelled samples, with sample groups kept whole.
    sample_groups
        A column such as the patient. A group's samples stay in one fold.
    id_column
        The column of sample ids, where dakm cannot tell; NAME,NAME if it takes two.
    test_kernels
        Test x train matrices, paired with --kernels by name.
    test_distances
        The same for --distances.
    test_features
        The same for --features.
    test_labels
        Labels of the test files.
    test_targets
        Their targets.
    split
        The split whose training rows --standardize uses for a named --kernel.
    add
        Add these kernels to an existing store.
    overwrite
        Replace an existing store or, with --add, kernels of the same name.
    json
        Print JSON.
    """
    from dakm.cli.describe import describe_store
    from dakm.readers import read_dataset
    from dakm.readers.gene_sets import cut_dataset
    from dakm.storage.build import BuildOptions, build_store, check_destination
    from dakm.storage.store import Store

    if not features and (views or kernel or kernel_params or standardize):
        raise InputError(
            "--views, --kernel, --kernel-params and --standardize are for --features. Kernel files go after --kernels."
        )
    if split and not standardize:
        raise InputError("--split chooses the rows for --standardize. A file of splits goes after --splits.")
    if hold_out and (splits or test_kernels or test_distances or test_features or not (labels or targets)):
        raise InputError("--hold-out needs --labels or --targets, and takes the place of --splits and of test files.")
    if add and (labels or targets or splits or sample_groups or test_labels or test_targets):
        raise InputError("--add takes only kernels, distances and features: the store keeps its labels and splits.")
    check_destination(store, BuildOptions(add=add, overwrite=overwrite))
    files = {"kernels": kernels, "distances": distances, "features": features, "labels": labels}
    files |= {"splits": splits, "test_kernels": test_kernels, "test_distances": test_distances}
    files |= {"test_features": test_features, "test_labels": test_labels}
    files |= {"targets": targets, "test_targets": test_targets}
    order = Store(store).vector("ids") if add else None
    with where.runtime() as runtime:
        given: dict[str, Any] = {name: specs or () for name, specs in files.items()}
        order = None if order is None else order.tolist()
        given |= {"sample_groups": sample_groups, "id_column": id_column}
        dataset = read_dataset(**given, order=order, scratch=runtime.scratch.folder())
        if hold_out:
            from dakm.workflow.stored import with_random_split

            dataset = with_random_split(dataset)
        if views:
            dataset, cut = cut_dataset(dataset, views)
            if remark := cut.remark(views):
                note(remark)
        names = _view_names(dataset)
        options = BuildOptions(
            _kinds(kernel or [], names, "rbf" if kernel_params else "auto"),
            _parameters(kernel_params or []),
            standardize,
            split,
            add,
            overwrite,
        )
        built = build_store(store, dataset, options, runtime)
    describe_store(built, json)


def _view_names(dataset: Any) -> list[str]:
    views = [matrix for matrix in dataset.matrices if matrix.role == "features"]
    for view in (view for view in views if view.shape[0] == view.shape[1]):
        from dakm.estimators.features import CORNER, looks_symmetric

        if looks_symmetric(view.shape, view.read(slice(CORNER), slice(CORNER))):
            note(f"Warning: {view.origin} is square and symmetric. Was it meant for --kernels or --distances?")
    return [view.name for view in views]


def _kinds(items: list[str], views: list[str], default: str) -> dict[str, list[str]]:
    shared = [kind for item in items if "=" not in item for kind in item.lower().split(",")] or [default]
    own = pairs([item for item in items if "=" in item], "--kernel", "VIEW=KIND")
    return dict.fromkeys(views, shared) | {view: kinds.lower().split(",") for view, kinds in own.items()}


def _parameters(items: list[str]) -> dict[str, Any]:
    from dakm.kernels.functions import FUNCTIONS

    known = dict.fromkeys(name for function in FUNCTIONS.values() for name in function.takes)
    found: dict[str, Any] = {}
    for key, value in pairs(items, "--kernel-params", "NAME=NUMBER").items():
        view, _, name = key.rpartition(":")
        if name not in known:
            raise InputError(f"--kernel-params has {name!r}. Choose from {', '.join(known)}.")
        (found.setdefault(view, {}) if view else found)[name] = number(value, "--kernel-params")
    return found
