import numpy as np
import pandas as pd
import pytest

from dakm.cli import main


def build_store(folder, *, seed=0, labels="multiclass", splits=None, negative=False):
    """Four Gaussian kernels of 60 samples. `splits` gives each split's parts, which are dealt out in turn."""
    splits = {"one": "train train test", "two": "test train train"} if splits is None else splits
    rng, classes = np.random.default_rng(seed), np.arange(60) // 20
    kernels = {}
    for name in "abcd":
        points = rng.normal(size=(3, 4))[classes] + 1.2 * rng.normal(size=(60, 4))
        kernels[name] = np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / 12)
    if negative:
        kernels["d"] = points @ points.T
    columns = {
        "multiclass": {"label": np.array(["cat", "=1+1", "dog"])[classes]},
        "binary": {"label": np.where(classes > 0, 1, -1)},
        "multilabel": {"sky": classes > 0, "sea": classes < 2},
    }[labels]
    folder.mkdir(exist_ok=True)
    np.savez(folder / "kernels.npz", **kernels)
    (pd.DataFrame(columns) * 1).to_csv(folder / "labels.csv", index=False)
    files = ["--kernels", folder / "kernels.npz", "--labels", folder / "labels.csv"]
    if splits:
        parts = {name: np.resize(parts.split(), 60) for name, parts in splits.items()}
        pd.DataFrame(parts).to_csv(folder / "splits.csv", index=False)
        files += ["--splits", folder / "splits.csv"]
    assert main(list(map(str, ["build", folder / "store.zarr", *files, "--overwrite", "--n-jobs", 1]))) == 0
    return folder / "store.zarr"


@pytest.fixture(scope="session")
def make_store():
    return build_store


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    return build_store(tmp_path_factory.mktemp("sweep"))


@pytest.fixture
def write(tmp_path, store):
    """Writes a sweep file for the store."""

    def write(text):
        (path := tmp_path / "sweep.toml").write_text(f"store = '{store}'\n{text}", encoding="utf-8")
        return path

    return write
