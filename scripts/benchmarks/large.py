"""Many samples, with the default settings. Every tool has all cores."""

import os
import pickle
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.large_on_workers import projection
from benchmarks.processes import dakm, python
from benchmarks.tables import duration, header, row, timed, times
from dakm import AKMClassifier, AKMRegressor
from data_sets import fashion_mnist

COLUMNS = "tool", "test score, %", "fit", "predict", "model, MB"


def split(name: str, folder: Path) -> tuple[dict[str, Any], Any, dict[str, Any], Any]:
    data = dict(np.load(folder / "large" / f"{name}.npz"))
    views, test = {key: value for key, value in data.items() if key.startswith("X")}, data["test"]
    train, new = ({key: view[rows] for key, view in views.items()} for rows in (~test, test))
    return train, data["y"][~test], new, data["y"][test]


def joined(views: dict[str, Any], y: Any, new: dict[str, Any], truth: Any) -> tuple[Any, ...]:
    return np.hstack(list(views.values())), y, np.hstack(list(new.values())), truth


def measure(name: str, model: Any, X: Any, y: Any, new: Any, truth: Any, **fit: Any) -> None:
    start = time.perf_counter()
    model.fit(X, y, **fit)
    seconds, (predicting, score) = time.perf_counter() - start, timed(lambda: model.score(new, truth))
    row(name, f"{100 * score:.2f}", duration(seconds), duration(predicting), f"{len(pickle.dumps(model)) / 1e6:.0f}")


def start(title: str) -> None:
    """The header, after a small fit that loads the compiled code."""
    X = np.random.default_rng(0).random((2000, 3))
    AKMClassifier(cell_size=200).fit(X, X[:, 0] > X[:, 1]).predict(X)
    header(title, *COLUMNS)


def nystroem(X: Any, y: Any, new: Any, truth: Any) -> None:
    model = make_pipeline(
        StandardScaler(), Nystroem(n_components=1000, random_state=0), RidgeClassifier(0.01, copy_X=False)
    )
    measure("`Nystroem`, 1,000 components, and ridge", model, np.float32(X), y, np.float32(new), truth)


def lightgbm(kind: str, **parameters: Any) -> Any:
    import lightgbm

    return getattr(lightgbm, kind)(n_jobs=os.cpu_count(), verbose=-1, **parameters)


def stopped_early(kind: str, X: Any, y: Any, new: Any, truth: Any) -> None:
    from lightgbm import early_stopping

    held, model = (
        np.random.default_rng(0).random(len(y)) < 0.05,
        lightgbm(kind, n_estimators=3000, num_leaves=255, learning_rate=0.05),
    )
    fit = {"eval_X": X[held], "eval_y": y[held], "callbacks": [early_stopping(50, verbose=False)]}
    measure("LightGBM, 255 leaves, stopped early", model, X[~held], y[~held], new, truth, **fit)


def covtype(folder: Path) -> None:
    start("covtype")
    measure("dakm", AKMClassifier(), *(data := joined(*split("covtype", folder))))
    model = lightgbm("LGBMClassifier", n_estimators=500, num_leaves=255, min_child_weight=1)
    measure("LightGBM, 500 rounds of 255 leaves", model, *data)
    nystroem(*data)


def _fashion() -> tuple[Any, ...]:
    (X, y), (new, truth) = fashion_mnist(), fashion_mnist("t10k")
    return X.reshape(len(X), -1), y, new.reshape(len(new), -1), truth


def fashion(_: Path) -> None:
    start("Fashion-MNIST")
    measure("dakm", AKMClassifier(), *_fashion())
    nystroem(*_fashion())


def fashion_exact(_: Path) -> None:
    start("Fashion-MNIST, exact")
    measure("dakm, `cell_size=None`", AKMClassifier(cell_size=None), *_fashion())


def nycflights13(folder: Path) -> None:
    start("nycflights13")
    measure("dakm", AKMClassifier(), *(data := split("nycflights13", folder)))
    stopped_early("LGBMClassifier", *joined(*data))
    nystroem(*joined(*data))


def qm9(folder: Path) -> None:
    start("qm9, R²")
    measure("dakm", AKMRegressor(), *(data := split("qm9", folder)))
    stopped_early("LGBMRegressor", *joined(*data))


def weak(_: Path) -> None:
    start("A weak linear signal in 200 columns, 160,000 rows")
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200_000)
    X = np.float32(rng.normal(size=(len(y), 200)) + 0.11 * y[:, None])
    for name, model in {"dakm": AKMClassifier(), "logistic regression": LogisticRegression()}.items():
        measure(name, model, X[:160_000], y[:160_000], X[160_000:], y[160_000:])


def growth(folder: Path) -> None:
    start("flights3m, by training rows")
    views, y, new, truth = split("flights3m", folder)
    order = np.random.default_rng(0).permutation(len(y))
    for rows in (order[:count] for count in (30_000, 100_000, 300_000, 1_000_000, len(y))):
        measure(
            f"{len(rows):,}", AKMClassifier(), {key: view[rows] for key, view in views.items()}, y[rows], new, truth
        )


def two_workers(folder: Path) -> None:
    header("`dakm train` on covtype", "workers", "time", "gain")
    with tempfile.TemporaryDirectory() as scratch:
        X, y, *_ = joined(*split("covtype", folder))
        np.save(features := Path(scratch, "X.npy"), X)
        np.save(labels := Path(scratch, "y.npy"), y)
        dakm("build", store := Path(scratch, "s.zarr"), "--features", features, "--labels", labels)
        runs = [dakm("train", store, "-o", Path(scratch, "m.dakm"), "--workers", count) for count in (1, 2)]
    for count, run in enumerate(runs, 1):
        row(count, duration(run.seconds), times(runs[0].seconds / run.seconds))


def _on_workers(title: str, *arguments: Any) -> Any:
    header(title, "test error, %", "fit", "client GB", "worker GB", "workers started")
    run = python(
        "-m", "benchmarks.large_on_workers", *arguments, env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    )
    row(run.json["error"], duration(run.json["seconds"]), f"{run.client:.2f}", f"{run.worker:.2f}", run.workers)
    return run


def parquet(folder: Path) -> None:
    X, y, new, truth = joined(*split("flights3m", folder))
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "X").mkdir()
        for at, part in enumerate(np.array_split(X, 12)):
            pd.DataFrame(part).add_prefix("x").to_parquet(Path(scratch, "X", f"{at:02}.parquet"))
        np.savez(Path(scratch, "rest.npz"), y=y, new=new, truth=truth)
        _on_workers("flights3m from Parquet, on two workers of 1 GB", scratch)


def ten_million(_: Path) -> None:
    run = _on_workers("10,000,000 made-up rows, on two workers of 2 GB")
    projection(run.json, run.client)


CASES = {
    case.__name__: case
    for case in (covtype, fashion, fashion_exact, nycflights13, qm9, weak, growth, two_workers, parquet, ten_million)
}
