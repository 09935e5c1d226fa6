from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

from dakm import AKMRegressor, load


@pytest.fixture
def traits(dakm, tables):
    F, noise = tables["F"], np.random.default_rng(1).normal(size=(2, 60))
    traits = pd.DataFrame({"height": 1e6 + F["u"] + 0.2 * noise[0], "=mass": 1e-3 * (F["v"] + 0.2 * noise[1])})
    traits.to_csv("t.csv")
    return traits


@pytest.fixture
def trained(dakm, traits):
    dakm("build s.zarr --kernels K.csv --features F.csv --targets t.csv --splits splits.csv")
    return dakm.json("train s.zarr -o m.dakm --split one")


def test_scores_and_predictions_agree_with_scikit_learn(dakm, traits, trained):
    assert trained["targets"] == dakm.json("info s.zarr")["targets"] == ["height", "=mass"]
    assert "AKMRegressor for 2 targets" in dakm("info m.dakm")
    table, truth = dakm.predict("m.dakm s.zarr"), traits[45:]
    predicted, found = table[["prediction_height", "prediction_=mass"]], dakm.json("evaluate m.dakm s.zarr")
    for name, oracle in (("r2", r2_score), ("rmse", root_mean_squared_error), ("mae", mean_absolute_error)):
        assert_allclose([one[name] for one in found["targets"]], oracle(truth, predicted, multioutput="raw_values"))
        low, high = found["intervals"][name]
        assert low < found[name] < high
        assert found[name] == pytest.approx(oracle(truth, predicted))
    assert_allclose(found["targets"][0]["correlation"], np.corrcoef(truth["height"], predicted.iloc[:, 0])[0, 1])
    assert found["r2"] > 0.8
    assert "RMSE" in dakm("evaluate m.dakm s.zarr")
    assert max(dakm.json("align s.zarr")["target_alignment"]) > 0.3


def test_one_target_from_files_gives_what_python_gives(dakm, tables, traits):
    F, y = tables["F"], traits["height"]
    for name, part in {"a": F[:45], "b": F[45:], "ya": y[:45], "yb": y[45:]}.items():
        part.to_csv(f"{name}.csv")
    dakm("build s.zarr --features F=a.csv --targets ya.csv --test-features F=b.csv --test-targets yb.csv")
    dakm("train s.zarr -o m.dakm")
    table, model = dakm.predict("m.dakm --features F=b.csv --coverage 0.8"), AKMRegressor().fit(F[:45], y[:45])
    assert list(table) == ["id", "prediction", "lower", "upper"]
    assert_allclose(table[["lower", "upper"]], model.predict_interval(F[45:], 0.8), rtol=0, atol=1e-2)
    assert load("m.dakm").predict(F[45:]).shape == (15,)
    assert dakm.json("evaluate m.dakm s.zarr")["r2"] == pytest.approx(model.score(F[45:], y[45:]), abs=1e-3)


def test_predictions_replace_only_their_own_file(dakm, trained):
    table = dakm.predict("m.dakm s.zarr")
    assert (dakm.predict("m.dakm s.zarr --coverage 0.5")["upper_height"] < table["upper_height"]).all()
    for edited in (table.assign(note=1), table.assign(prediction_height=0), table[["id", "prediction_height"]]):
        edited.to_csv("mine.csv", index=False)
        assert "left alone" in dakm.refuses("predict m.dakm s.zarr -o mine.csv")


def test_a_model_without_held_out_samples_has_no_limits(dakm, trained):
    dakm("train s.zarr -o raw.dakm --split one --method mkl --cv none --C 1")
    for _ in range(2):
        assert dakm.predict("raw.dakm s.zarr")["lower_height"].isna().all()
    assert "held-out" in dakm.refuses("predict raw.dakm s.zarr -o p.csv --coverage 0.9")


def test_explain_and_report(dakm, trained):
    columns = [one["feature"] for one in dakm.json("explain m.dakm s.zarr")["importance"] if one["feature"]]
    assert columns[-1] == "w"
    dakm("report m.dakm --store s.zarr -o r.html")
    page = Path("r.html").read_text()
    assert all(words in page for words in ("Test predictions", "Held-out predictions", "By target", "squared error"))


def test_sweeps_and_cross_validation(dakm, trained):
    Path("s.toml").write_text('store = "s.zarr"\n[[run]]\nC = [1, 10]\nmethod = "mkl"\n[[run]]\n')
    assert "test r2" in dakm("sweep s.toml -o out")
    table = pd.read_csv("out/results.csv")
    assert "accuracy" not in table
    assert table["r2"][2] == pytest.approx(dakm.json("evaluate m.dakm s.zarr")["r2"])
    assert "4 of 4 rows are already" in dakm.run("sweep s.toml -o out")[2]
    dakm("report out -o r.html")
    assert "RMSE" in Path("r.html").read_text()
    found = dakm.json("cross-validate s.zarr --folds 3 --repeats 1")
    assert found["intervals"]["r2"][0] < found["scores"]["r2"] < found["intervals"]["r2"][1] <= 1
    assert found["scores"]["r2"] > 0.8


def test_mixing_up_classes_and_targets_is_refused(dakm, trained, traits):
    assert "--targets" in dakm.refuses("build c.zarr --features F.csv --labels t.csv:height")
    assert "for classes" in dakm.refuses("train s.zarr -o n.dakm --split one --class-weight balanced")
    assert "for two classes" in dakm.refuses("evaluate m.dakm s.zarr --positive 1")
    assert "between 0 and 1" in dakm.refuses("predict m.dakm s.zarr -o p.csv --coverage 90")
    assert "99 held-out" in dakm.refuses("predict m.dakm s.zarr -o p.csv --coverage 0.99")
    dakm("build c.zarr --kernels K.csv --features F.csv --labels y.csv --splits splits.csv")
    dakm("train c.zarr -o c.dakm --split one --C 1")
    assert "have classes" in dakm.refuses("evaluate m.dakm c.zarr")
    assert "continuous targets" in dakm.refuses("evaluate c.dakm s.zarr")
    assert "for regression" in dakm.refuses("predict c.dakm c.zarr -o p.csv --coverage 0.9")
    traits.assign(height=1.5)["height"].to_csv("flat.csv")
    assert "same for every sample" in dakm.refuses("build f.zarr --features F.csv --targets flat.csv")
