"""Accuracy with missing views, beside mean imputation and beside training again without a view."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from benchmarks.tables import header, row
from dakm import AKMClassifier
from data_sets import load

Views = dict[str, Any]
SETS = ("msrc", "handwritten", "scene15", "protein_fold", "rosmap", "breast_tcga")
SPLITS, MOST_ROWS, SHARE = 3, 400, 0.3
# Views of a set that are left out in turn, evenly spaced.
MOST_ABSENT = 3


def complete_samples(name: str, folder: Path) -> tuple[Views, Any]:
    if name not in ("rosmap", "breast_tcga"):
        data = load(name, folder)
        return data.views, data.y
    found = np.load(folder / "omics" / f"{name}.npz")
    views = {key[2:]: found[key] for key in found if key.startswith("X_")}
    complete = ~np.any([np.isnan(view).all(axis=1) for view in views.values()], axis=0)
    return _rows(views, complete), found["y"][complete]


def _rows(views: Views, rows: Any) -> Views:
    return {name: view[rows] for name, view in views.items()}


def splits(y: Any) -> Iterator[tuple[int, Any, Any]]:
    """Half of the samples train, up to `MOST_ROWS`."""
    for seed in range(SPLITS):
        train, test = train_test_split(
            np.arange(len(y)), train_size=min(len(y) // 2, MOST_ROWS), stratify=y, random_state=seed
        )
        yield seed, train, test[: 3 * MOST_ROWS]


def with_gaps(views: Views, seed: int) -> Views:
    """Each sample lacks each view with the chance `SHARE`, but keeps at least one."""
    draws = np.random.default_rng(seed).random((len(views), len(next(iter(views.values())))))
    absent = (draws < SHARE) & (draws < draws.max(axis=0))
    return {name: np.where(own[:, None], np.nan, view) for (name, view), own in zip(views.items(), absent, strict=True)}


def fitted(views: Views, y: Any, train: Any) -> AKMClassifier:
    return AKMClassifier(n_jobs=1).fit(_rows(views, train), y[train])


def _means(view: Any, train: Any, rows: Any) -> Any:
    return np.where(rows, np.nanmean(view[train], axis=0), view)


def _table(title: str, columns: tuple[str, ...], measure: Any, folder: Path) -> None:
    header(title, "data set", *columns)
    means = []
    for name in SETS:
        means.append(np.mean(list(measure(*complete_samples(name, folder))), axis=0))
        row(name, *(f"{100 * score:.1f}" for score in means[-1]))
    row("mean", *(f"{100 * score:.1f}" for score in np.mean(means, axis=0)))


@threadpool_limits.wrap(1)
def scattered(folder: Path) -> None:
    def measure(views: Views, y: Any) -> Iterator[list[float]]:
        for seed, train, test in splits(y):
            gapped = with_gaps(views, seed)
            imputed = {name: _means(view, train, np.isnan(view)) for name, view in gapped.items()}
            yield [fitted(own, y, train).score(_rows(own, test), y[test]) for own in (gapped, imputed)]

    _table(f"Accuracy %, with {SHARE:.0%} of the views missing", ("dakm", "mean imputation"), measure, folder)


@threadpool_limits.wrap(1)
def absent(folder: Path) -> None:
    def measure(views: Views, y: Any) -> Iterator[list[float]]:
        for _, train, test in splits(y):
            model, new = fitted(views, y, train), _rows(views, test)
            for at in np.linspace(0, len(views) - 1, MOST_ABSENT, dtype=int):
                name = list(views)[at]
                others = {other: view for other, view in views.items() if other != name}
                yield [
                    model.score(new | {name: None}, y[test]),
                    fitted(others, y, train).score(_rows(others, test), y[test]),
                    model.score(new | {name: _means(views[name], train, True)[test]}, y[test]),
                ]

    columns = "dakm", "trained without it", "mean imputation"
    _table("Accuracy %, with one view absent from new samples", columns, measure, folder)


@threadpool_limits.wrap(1)
def breast_tcga(folder: Path) -> None:
    found = np.load(folder / "omics" / "breast_tcga.npz")
    views, y, train = (
        {key[2:]: found[key] for key in found if key.startswith("X_")},
        found["y"],
        found["split"] == "train",
    )
    header("breast_tcga's test patients, who lack the protein layer", "trained on", "accuracy %")
    for names in (list(views), ["mrna", "mirna"]):
        own = {name: views[name] for name in names}
        row(", ".join(names), f"{100 * fitted(own, y, train).score(_rows(own, ~train), y[~train]):.1f}")


CASES = {"scattered": scattered, "absent": absent, "breast_tcga": breast_tcga}
