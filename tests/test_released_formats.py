"""Files that a release wrote must open, whole, in every later one. Never make these fixtures again."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dakm import DamagedError, load
from dakm.cli import main

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"
STORE = str(FORMAT_1 / "store.zarr")


@pytest.mark.parametrize("name", ["akm", "product"])
def test_a_model_predicts_what_it_did(name, tmp_path):
    assert main(["predict", f"{FORMAT_1}/{name}.dakm", STORE, "-o", f"{tmp_path}/found.csv"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "found.csv"), pd.read_csv(FORMAT_1 / f"{name}.csv"), atol=1e-5)
    assert main(["report", f"{FORMAT_1}/{name}.dakm", "-o", f"{tmp_path}/report.html"]) == 0


def test_a_model_of_features_predicts_what_it_did():
    expected = np.load(FORMAT_1 / "features.npz")
    np.testing.assert_allclose(
        load(FORMAT_1 / "features.dakm").predict_proba(expected["X"]), expected["chances"], atol=1e-5
    )


def test_the_store_is_intact_and_trains(tmp_path, capsys):
    assert main(["verify", STORE]) == 0
    assert main(["train", STORE, "-o", f"{tmp_path}/model.dakm"]) == 0
    capsys.readouterr()
    assert main(["evaluate", f"{tmp_path}/model.dakm", STORE, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["accuracy"] > 0.8


def test_a_sweep_folder_keeps_its_rows_and_takes_more(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "copy"))
    before = pd.read_csv("sweep/results.csv")
    assert main(["report", "sweep", "-o", "report.html"]) == 0
    Path("sweep.toml").write_text(Path("sweep.toml").read_text().replace('"average"', '"average", "l1"'))
    assert main(["sweep", "sweep.toml", "-o", "sweep"]) == 0
    after = pd.read_csv("sweep/results.csv")
    assert after["status"].tolist() == ["ok"] * 3
    pd.testing.assert_frame_equal(after[before.columns][:2], before, check_dtype=False)
    for model, accuracy in zip(before["model"], before["accuracy"], strict=True):
        capsys.readouterr()
        assert main(["evaluate", f"sweep/{model}", "store.zarr", "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["accuracy"] == pytest.approx(accuracy)


@pytest.mark.parametrize(
    "change",
    [
        lambda old: old["model"].update(kind="other"),
        lambda old: old["model"].update(kind="binary"),
        lambda old: old["model"]["kernels"][0].pop("rate"),
        lambda old: old["model"]["kernels"][0].update(rate=None),
        lambda old: old["model"]["kernels"][0].update(rate="fast"),
        lambda old: old["model"]["terms"][0].update(coef=old["model"]["terms"][0]["weights"]),
        lambda old: old["inputs"]["measures"]["items"][0][1].update(metric="other"),
        lambda old: old["inputs"]["measures"]["items"][0][1].update(view="other"),
        lambda old: old["summary"].update(dropped=3),
    ],
)
def test_a_wrong_field_in_an_old_model_is_damage(tmp_path, change):
    with zipfile.ZipFile(FORMAT_1 / "features.dakm") as old, zipfile.ZipFile(tmp_path / "m.dakm", "w") as new:
        change((header := json.loads(old.read("dakm.json")))["contents"])
        for name in old.namelist():
            new.writestr(name, json.dumps(header) if name == "dakm.json" else old.read(name))
    with pytest.raises(DamagedError):
        load(tmp_path / "m.dakm")
