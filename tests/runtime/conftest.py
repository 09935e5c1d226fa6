from contextlib import contextmanager
from types import SimpleNamespace

import dask
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone

from dakm import AKMClassifier, Kernels, MKLClassifier
from dakm.cli import main

TRAIN, TEST = np.arange(1100), np.arange(1100, 1200)
METHODS = {
    "akm": AKMClassifier(C=[0.1, 1], cv=2),
    "equal": AKMClassifier(blocks="equal", C=1, cv=None),
    "mkl": MKLClassifier(C=1, cv=None),
}


@pytest.fixture(scope="session")
def problem(tmp_path_factory):
    """Three views of 1,200 samples as features, distances and a store, and the scores that one thread gives."""
    folder, rng = tmp_path_factory.mktemp("problem"), np.random.default_rng(0)
    y = rng.integers(3, size=1200)
    views = {name: rng.normal(size=(3, 6))[y] + rng.normal(size=(1200, 6)) for name in "abc"}
    for name, values in {**views, "y": y}.items():
        np.save(folder / f"{name}.npy", values)
    files = ["--features", *(str(folder / f"{name}.npy") for name in views), "--labels", str(folder / "y.npy")]
    files += ["--kernel", "rbf"]
    assert main(["build", str(folder / "store.zarr"), *files, "--n-jobs", "1"]) == 0
    distances = Kernels({name: cdist(view, view, "sqeuclidean") for name, view in views.items()}, distance=True)

    def scores(source, method="akm", store=folder / "store.zarr", **parameters):
        model = clone(METHODS[method]).set_params(**parameters)
        if source == "features":
            model.set_params(kernel="rbf")
            train, test = ({name: view[rows] for name, view in views.items()} for rows in (TRAIN, TEST))
        else:
            kernels = distances if source == "arrays" else Kernels.open(store)
            train, test = (kernels[np.ix_(rows, TRAIN)] for rows in (TRAIN, TEST))
        return model.fit(train, y[TRAIN]).decision_function(test)

    expected = {method: scores("arrays", method, n_jobs=1) for method in METHODS}

    def check(source, method="akm", **parameters):
        np.testing.assert_allclose(scores(source, method, **parameters), expected[method], atol=1e-2)

    return SimpleNamespace(store=folder / "store.zarr", files=files, scores=scores, check=check)


@pytest.fixture
def scratch(tmp_path):
    """The folder for temporary files, which every test must leave empty."""
    (folder := tmp_path / "scratch").mkdir()
    with dask.config.set({"temporary-directory": str(folder)}):
        yield folder
    assert not list(folder.iterdir())


@pytest.fixture
def on_progress(monkeypatch):
    """Has commands, and estimators with verbose=1, report their progress to a function."""

    def install(callback):
        monkeypatch.setattr("dakm.progress.progress_bars", contextmanager(lambda: (yield callback)))

    return install
