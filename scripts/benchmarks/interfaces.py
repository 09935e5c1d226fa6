"""Each feature through Python and through the command line, on all cores, over inputs of many shapes."""

import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.processes import dakm
from benchmarks.tables import duration, header, row, timed
from dakm import AKMClassifier, Kernels

NEW = 500
SWEEP = 'store = "store.zarr"\n[[run]]\nmethod = "mkl"\nweighting = ["average", "product", "alignf"]\n'


@dataclass(frozen=True)
class Shape:
    samples: int
    classes: int
    kernels: int
    flipped: float = 0.0  # the share of labels that are drawn at random, which makes many support vectors

    def __str__(self) -> str:
        noise = ", noisy" if self.flipped else ""
        return f"{self.samples:,} × {self.kernels} kernels, {self.classes} classes{noise}"


SHAPES = (
    Shape(200, 2, 2),
    Shape(200, 20, 200),
    Shape(2000, 2, 2),
    Shape(2000, 2, 2, flipped=0.4),
    Shape(2000, 100, 2),
    Shape(2000, 5, 200),
    Shape(10_000, 5, 2),
)


def measure(shape: Shape, folder: Path) -> tuple[list[str], list[str]]:
    """The cells for Python and for the commands."""
    m, store, model = shape.samples, folder / "store.zarr", folder / "model.dakm"
    X, y = make_classification(
        m + NEW,
        max(40, 8 * shape.kernels),
        n_informative=30,
        n_classes=shape.classes,
        n_clusters_per_class=1,
        class_sep=2,
        flip_y=shape.flipped,
        random_state=7,
    )
    views = {f"view_{at}": X[:, at :: shape.kernels].astype(np.float32) for at in range(shape.kernels)}
    train, new = ({name: view[rows] for name, view in views.items()} for rows in (slice(m), slice(m, None)))
    np.savez(features := folder / "features.npz", **views)
    np.save(labels := folder / "labels.npy", y)
    np.save(splits := folder / "splits.npy", np.repeat(["train", "test"], [m, NEW]))
    (folder / "sweep.toml").write_text(SWEEP)
    runs = [
        dakm("build", store, "--features", features, "--kernel", "rbf", "--labels", labels, "--splits", splits),
        dakm("train", store, "-o", model),
        dakm("evaluate", model, store),
        dakm("predict", model, store, "-o", folder / "predictions.csv"),
        dakm("align", store),
        dakm("report", model, "-o", folder / "report.html"),
        dakm("sweep", folder / "sweep.toml", "-o", folder / "sweep"),
    ]
    from_features, fitted = timed(partial(AKMClassifier("rbf").fit, train, y[:m]))
    kernels = [rbf_kernel(view, gamma=0.5 / float(view.var(axis=0).sum())) for view in train.values()]
    seconds = (
        from_features,
        timed(partial(AKMClassifier("precomputed").fit, kernels, y[:m]))[0],
        timed(partial(AKMClassifier("precomputed").fit, Kernels.open(store)[:m, :m], y[:m]))[0],
        timed(partial(fitted.predict, new))[0],
    )
    support = f"{max(block.support.mean() for block in fitted.summary_.blocks) / m:.0%}"
    return [support, *map(duration, seconds)], [*(duration(run.seconds) for run in runs), f"{runs[1].client:.2f}"]


def shapes(data: Path) -> None:
    found = {}
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            found[shape] = measure(shape, Path(folder))
    header("Python", "input", "support vectors", "`fit` on features", "on kernels", "on a store", "`predict`")
    for shape, (cells, _commands) in found.items():
        row(shape, *cells)
    header("Commands", "input", "build", "train", "evaluate", "predict", "align", "report", "sweep", "train's peak GB")
    for shape, (_python, cells) in found.items():
        row(shape, *cells)


CASES = {"shapes": shapes}
