import numpy as np
import pytest

from dakm import AKMClassifier, MKLClassifier
from dakm.cli import main
from dakm.sweep import run_sweep

CLASSES = np.array(["<script>document.title=1</script>", "$a_$b$", "_x", "猫 и\x07"])
KERNELS = ["$x^$", "_under", '<img src="x">']


def views(y, names, noise=0.8):
    rng = np.random.default_rng(0)
    return {name: rng.normal(size=(y.max() + 1, 4))[y] + noise * rng.normal(size=(len(y), 4)) for name in names}


@pytest.fixture(scope="session")
def make_views():
    return views


@pytest.fixture(scope="session")
def awkward():
    """Three kernels in two groups and a constant one, with names that mean something in HTML or to Matplotlib."""
    y = np.arange(80) % 4
    X = {"flat": np.ones((80, 2)), **views(y, KERNELS)}
    groups = {"_first": ["flat", KERNELS[0], KERNELS[2]], "$\\second$": [KERNELS[1]]}
    return AKMClassifier("rbf", kernel_groups=groups, within="l2", C=[10, 0.1, 1], cv=2, n_jobs=1).fit(X, CLASSES[y])


@pytest.fixture(scope="session")
def many_classes():
    y = np.arange(306) % 102
    X = views(y, ["colour", "shape", "texture"], noise=0.4)
    return MKLClassifier(weighting="average", C=1, cv=2, n_jobs=1).fit(X, y)


@pytest.fixture(scope="session")
def multilabel():
    """Twelve labels, of which the last has no positive."""
    X = np.random.default_rng(0).normal(size=(60, 11))
    return AKMClassifier(C=1, cv=2, n_jobs=1).fit(X, np.column_stack([X > 0, np.zeros(60)]).astype(int))


@pytest.fixture(scope="session")
def sweep_folder(tmp_path_factory):
    """Three runs on two splits. The product of kernels with negative entries fails."""
    folder, y = tmp_path_factory.mktemp("sweep"), np.arange(60) % 3
    np.savez(folder / "views.npz", **views(y, ["a", "b"]))
    np.save(folder / "y.npy", y)
    parts = ["test,train" if at < 15 else "train,test" if at < 30 else "train,train" for at in range(60)]
    (folder / "splits.csv").write_text("\n".join(["one,two", *parts]))
    files = ["--features", folder / "views.npz", "--labels", folder / "y.npy", "--splits", folder / "splits.csv"]
    assert main(list(map(str, ["build", folder / "store.zarr", "--kernel", "linear", *files]))) == 0
    runs = [
        {"method": "mkl", "weighting": ["product", "average"], "C": [1], "cv": 2},
        {"method": "akm", "kernel_groups": {"<script>": ["a"], "$b": ["b"]}, "C": [1], "cv": 2},
    ]
    with pytest.warns(UserWarning, match="failed"):
        run_sweep({"store": str(folder / "store.zarr"), "run": runs}, folder / "out")
    return folder / "out"
