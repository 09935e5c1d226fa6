"""The real data sets that the benchmarks and the papers' experiments run on, from the folder DAKM_DATA."""

import gzip
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy.io import loadmat

MULTI_VIEW = ("flower17", "flower102", "protein_fold", "handwritten", "msrc", "scene15")
SINGLE_VIEW = ("usps", "orl", "yale", "sonar", "ionosphere", "pima", "wdbc")
FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


@dataclass(frozen=True)
class DataSet:
    views: dict[str, Any]  # features, or kernels if `kernel` is "precomputed"
    y: Any
    kernel: str = "rbf"
    standardize: bool = False
    splits: dict[str, Any] = field(default_factory=dict)  # name → "train", "val" or "test" for each sample

    def kernels(self, train: Any) -> dict[str, Any]:
        """float32 kernels between all samples, with widths and z-scores from the training rows."""
        # Imported here, so that the sets can also be loaded beside an earlier release that is being measured.
        from dakm.engine.placement import place
        from dakm.kernels.choice import KernelChoice
        from dakm.runtime import open_runtime

        if self.kernel == "precomputed":
            return self.views
        choice = KernelChoice.of(list(self.views), self.kernel, None, self.standardize)
        lazy = choice.kernels(self.views, np.sort(train))
        with open_runtime(-1) as runtime:
            placed = place(lazy, runtime).kernels
            raw = placed.replace(kernels=lazy.kernels)[np.ix_(np.sort(train), np.sort(train))]
            training = place(raw, runtime).kernels
            rated = placed.replace(kernels=training.kernels)
            everything = rated.read(range(len(rated.names)), slice(None), slice(None))
            return {rated.names[at]: np.ascontiguousarray(kernel) for at, kernel in everything}


def data_folder(given: Path | None = None) -> Path:
    folder = given or Path(os.environ.get("DAKM_DATA", "data"))
    if not folder.is_dir():
        raise SystemExit(f"There is no data folder {folder}. Set DAKM_DATA or pass --data.")
    return folder


def load(name: str, folder: Path) -> DataSet:
    if name in ("flower17", "flower102", "corel5k"):
        ready = name == "flower102"
        views = dict(np.load(folder / name / ("kernels.npz" if ready else "features.npz")))
        labels, splits = (pd.read_csv(folder / name / f"{part}.csv") for part in ("labels", "splits"))
        parts = {split: np.array(column, str) for split, column in splits.items()}
        return DataSet(
            views, np.array(labels.to_numpy().squeeze().tolist()), "precomputed" if ready else "chi2", False, parts
        )
    if name == "protein_fold":
        stems = sorted(path.name.removesuffix("_Train.csv") for path in (folder / name).glob("*_Train.csv"))
        files = {
            stem: [np.loadtxt(folder / name / f"{stem}_{part}.csv", delimiter=",") for part in ("Train", "Test")]
            for stem in stems
        }
        parts = {"standard": np.repeat(["train", "test"], [len(part) for part in files["t"]])}
        views = {stem: np.concatenate(both) for stem, both in files.items()}
        return DataSet(views, views.pop("t").astype(int), standardize=True, splits=parts)
    if file := {"handwritten": "Handwritten", "msrc": "MSRC-v5", "scene15": "Scene-15"}.get(name):
        found = loadmat(folder / "multi_view" / f"{file}.mat")
        views = {f"view_{at}": view.astype(float) for at, view in enumerate(found["X"].ravel(), 1)}
        return DataSet(views, found["y" if "y" in found else "Y"].ravel(), standardize=True)
    if file := {"orl": "ORL", "yale": "Yale"}.get(name):
        found = loadmat(folder / "single_view" / f"{file}.mat")
        return DataSet({"pixels": found["X"].astype(float)}, found["Y"].ravel())
    if name == "usps":
        with h5py.File(folder / "single_view" / "usps.h5") as usps:
            X, y = (
                np.concatenate([usps[f"{part}/{what}"][:] for part in ("train", "test")]) for what in ("data", "target")
            )
        return DataSet({"pixels": X}, y)
    table = pd.read_csv(folder / "uci" / f"{name}.dat", header=None, skipinitialspace=True)
    return DataSet({"features": table.iloc[:, :-1].to_numpy(float)}, np.array(table.iloc[:, -1], str), standardize=True)


def fashion_mnist(part: str = "train") -> tuple[Any, Any]:
    """Images (samples, 28, 28) and labels from Debian's dataset-fashion-mnist; `part` is "train" or "t10k"."""
    images, labels = (
        gzip.decompress((FASHION / f"{part}-{name}-ubyte.gz").read_bytes()) for name in ("images-idx3", "labels-idx1")
    )
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28), np.frombuffer(labels, np.uint8, offset=8)
