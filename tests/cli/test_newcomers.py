"""Mistakes that would otherwise pass unseen."""

import shlex

import numpy as np
import pandas as pd
import pytest

from dakm.cli import main
from dakm.storage.store import Store
from tests.oracles import views

pytestmark = pytest.mark.filterwarnings("default")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [X], y = views(0, 80, 1, signal=3)
    ids = pd.Index([f"s{at}" for at in range(80)], name="id")
    pd.DataFrame(X, ids, list("abcd")).to_csv("rna.csv")
    pd.DataFrame(np.random.default_rng(1).normal(size=(80, 2)), ids, list("ab")).to_csv("noise.csv")
    pd.DataFrame({"Barcode": 1000 + np.arange(80), "a": X[:, 0]}).to_csv("coded.csv", index=False)
    meta = {
        "label": np.array(["ill", "well"])[y],
        "patient": np.arange(80) // 2,
        "part": ["train"] * 61 + ["test"] * 19,
    }
    pd.DataFrame(meta, ids).to_csv("meta.csv")
    np.save("y.npy", y)


def run(command):
    return main(shlex.split(command))


def test_rows_without_ids_beside_rows_with_ids(capsys):
    assert run("build s --features rna.csv --labels y.npy") == 0
    assert not capsys.readouterr().err


def test_a_numeric_id_is_no_feature():
    assert run("build s --features coded.csv --labels y.npy") == 0
    assert Store("s").vector("ids") is not None


def test_a_patient_on_both_sides_is_refused_before_the_build(capsys, tmp_path):
    assert (
        run("build s --features rna.csv --labels meta.csv:label --splits meta.csv:part --sample-groups meta.csv:3") == 1
    )
    assert "such as 's61'" in capsys.readouterr().err
    assert not (tmp_path / "s").exists()


def test_classes_are_listed_and_a_dropped_view_is_not_needed_again(capsys):
    assert run("build s --features rna.csv noise.csv --labels meta.csv:label") == 0
    assert "ill (40), well (40)" in capsys.readouterr().out
    assert run("train s -o m.dakm") == 0
    assert run("predict m.dakm --features rna.csv -o without.csv") == 0
    assert run("predict m.dakm --features rna.csv noise.csv -o with.csv") == 0
    pd.testing.assert_frame_equal(pd.read_csv("without.csv"), pd.read_csv("with.csv"))
