"""Features that never lie in one process give the model, and the answers, of those in memory."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import zarr
from distributed import Client

from dakm import AKMClassifier, AKMRegressor, InputError
from dakm.cli import main
from tests.large.test_many_samples import board

X, y = board(rows=9000)
FRAME = pd.DataFrame(X, columns=list("abcd"))


def fit(given, **parameters):
    return AKMClassifier(cell_size=300, **parameters).fit(given, y)


@pytest.fixture(scope="module")
def model():
    return fit(X, n_jobs=1)


def parquet(folder):
    dd.from_pandas(FRAME, npartitions=12).to_parquet(folder / "X", write_index=False)
    return folder / "X"


FORMS = {
    "array": lambda folder: da.from_array(X, chunks=(1700, 3)),
    "frame": lambda folder: dd.from_pandas(FRAME, npartitions=3),
    "parquet": parquet,
    "zarr": lambda folder: zarr.create_array(folder / "X.zarr", data=X, chunks=(1000, 4)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_model(form, model, tmp_path):
    given = FORMS[form](tmp_path)
    np.testing.assert_allclose(fit(given).predict_proba(given), model.predict_proba(X), atol=2e-3)


def test_workers_that_hold_the_chunks_give_the_same_model(model):
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        given = da.from_array(X, chunks=(2000, 4)).persist()
        found = fit(given).predict_proba(given).compute()
    np.testing.assert_allclose(found, model.predict_proba(X), atol=2e-3)


def test_answers_for_dask_are_dask_arrays(model):
    given = da.from_array(X, chunks=((4000, 0, 5000), (2, 2)))
    for method in (model.predict, model.predict_proba, model.decision_function):
        assert method(given).chunks[0] == (4000, 5000)
        np.testing.assert_allclose(method(given).compute(), method(X), atol=1e-2)
    assert model.score(given, y) == model.score(X, y)
    with pytest.raises((InputError, ValueError), match="features"):
        model.predict(given[:, :3])


def test_intervals_for_views_with_unknown_chunks():
    regressor, given = AKMRegressor().fit({"u": X[:99, :2], "v": X[:99, 2:]}, X[:99, 0]), da.from_array(X[:500], 200)
    given, kept = given[given[:, 0] > 0.5], X[:500][X[:500, 0] > 0.5]
    found = regressor.predict_interval({"u": given[:, :2], "v": given[:, 2:]}, coverage=0.8).compute()
    np.testing.assert_allclose(found, regressor.predict_interval({"u": kept[:, :2], "v": kept[:, 2:]}, 0.8), atol=1e-4)


def test_categories_in_a_frame_that_its_first_part_lacks():
    frame = FRAME.assign(kind=np.where(np.arange(len(y)) < 5000, "any", np.array(["u", "v", "w"])[y]))[["c", "kind"]]
    found = fit(dd.from_pandas(frame, npartitions=4)).predict(frame[5000:])
    np.testing.assert_array_equal(found, y[5000:])


def test_commands_train_on_parquet_and_predict_in_parts(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("dakm.workflow.predictions.PART_ENTRIES", 12_000)
    np.save("y.npy", y)
    parquet(tmp_path)
    for line in (
        "build s.zarr --features X --labels y.npy",
        "train s.zarr -o m.dakm --cell-size 300",
        "predict m.dakm s.zarr --all -o stored.csv",
        "predict m.dakm --features X -o files.csv",
    ):
        assert main(line.split()) == 0
    stored, files = pd.read_csv("stored.csv"), pd.read_csv("files.csv")
    np.testing.assert_array_equal(stored["row"], np.arange(len(y)) + 1)
    np.testing.assert_allclose(stored.filter(like="p_"), files.filter(like="p_"), atol=1e-3)
    assert np.mean(files["prediction"] == model.predict(X)) > 0.99
