"""Files that lack samples, and `--without`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dakm import load

FILES = "--kernels K.csv --distances D.csv --features F.csv"
REST = "--labels y.csv --splits splits.csv"


def accuracy(found, tables):
    return np.mean(found.prediction.to_numpy() == tables["y"].label[found.id].to_numpy())


@pytest.mark.parametrize("kernel", ["auto", "rbf"])
def test_an_id_that_a_file_lacks_is_a_missing_view(dakm, tables, kernel):
    tables["K"].iloc[5:-2, 5:-2].to_csv("K.csv")
    tables["D"].drop(index=["s9", "s50"], columns=["s9", "s50"]).to_csv("D.csv")
    tables["F"].drop(index=["s20", "s21", "s22", "s51"]).to_csv("F.csv")
    assert "lack a view: K 7, D 2, F 4." in dakm(f"build s.zarr {FILES} {REST} --kernel {kernel}")
    dakm("train s.zarr -o m.dakm --split one --C 1 --cv 3")
    assert "lack a view: K 5, D 1, F 3." in dakm("info m.dakm")
    found = dakm.predict("m.dakm s.zarr")
    assert len(found) == 15
    assert accuracy(found, tables) > 0.8


def test_without_gives_the_same_from_a_store_and_from_files(dakm, tables, model):
    for name in "KDF":
        tables[name].iloc[45:, :45].to_csv(f"new_{name}.csv")
    files = {"K": "--kernels K=new_K.csv", "D": "--distances D=new_D.csv", "F": "--features F=new_F.csv"}
    whole = dakm.predict("m.dakm s.zarr")
    for name in files:
        stored = dakm.predict(f"m.dakm s.zarr --without {name}")
        others = " ".join(option for other, option in files.items() if other != name)
        pd.testing.assert_frame_equal(dakm.predict(f"m.dakm {others} --without {name}"), stored, atol=1e-4)
        assert not np.allclose(stored.p_ant, whole.p_ant)
        assert accuracy(stored, tables) > 0.8
    assert "no view 'G'" in dakm.refuses("predict m.dakm s.zarr --without G -o p.csv")
    assert "no view at all" in dakm.refuses("predict m.dakm s.zarr --without K D F -o p.csv")


def test_new_files_may_lack_ids_and_the_stores_answer_is_pythons(dakm, tables):
    (other := tables["F"] ** 2).drop(index=["s3", "s47"]).add_prefix("g").to_csv("G.csv")
    dakm(f"build s.zarr --features G.csv F.csv {REST}")
    dakm("train s.zarr -o m.dakm --split one")
    stored = dakm.predict("m.dakm s.zarr --all").set_index("id")
    pd.testing.assert_frame_equal(dakm.predict("m.dakm --features G.csv F.csv").set_index("id"), stored, atol=1e-4)
    other.loc[["s3", "s47"]] = np.nan
    found = load("m.dakm").predict_proba({"F": tables["F"], "G": other.add_prefix("g")})
    np.testing.assert_allclose(found[:, 0], stored.p_ant[other.index], atol=1e-4)


def test_sweeps_and_reports(dakm, tables):
    tables["F"].iloc[6:].to_csv("F.csv")
    dakm(f"build s.zarr {FILES} {REST}")
    Path("grid.toml").write_text('store = "s.zarr"\n[[run]]\nmethod = "mkl"\nC = 1\n')
    dakm("sweep grid.toml -o out")
    assert pd.read_csv("out/results.csv").status.tolist() == ["ok", "ok"]
    dakm("train s.zarr -o m.dakm --split one --C 1 --cv 3")
    dakm("report m.dakm --store s.zarr -o m.html")
    assert "lack a view: F 6." in Path("m.html").read_text(encoding="utf-8")


def test_separate_test_files_may_lack_ids(dakm, tables):
    tables["K"].iloc[3:45, 3:45].to_csv("K.csv")
    tables["K"].iloc[47:, 3:45].to_csv("new_K.csv")
    tables["F"].iloc[:40].to_csv("F.csv")
    tables["F"].iloc[45:58].to_csv("new_F.csv")
    tables["y"].iloc[:45].to_csv("y.csv")
    new = "--test-kernels K=new_K.csv --test-features F=new_F.csv"
    built = dakm.json(f"build s.zarr --kernels K.csv --features F.csv --labels y.csv {new}")
    assert built["missing"] == {"K": 5, "F": 7}
    dakm("train s.zarr -o m.dakm --C 1 --cv 3")
    stored = dakm.predict("m.dakm s.zarr")
    assert accuracy(stored, tables) > 0.8
    pd.testing.assert_frame_equal(
        dakm.predict("m.dakm --kernels K=new_K.csv --features F=new_F.csv"), stored, atol=1e-4
    )


def test_misspelt_ids_and_samples_without_a_view_are_refused(dakm, tables):
    for rename in ("x{}".format, {"s7": "S07"}):
        tables["F"].rename(index=rename).to_csv("F.csv")
        assert "spell the ids alike" in dakm.refuses(f"build s.zarr {FILES} {REST}")
    tables["F"].iloc[1:].to_csv("F.csv")
    tables["K"].iloc[1:, 1:].to_csv("K.csv")
    assert "'s0'" in dakm.refuses(f"build s.zarr --kernels K.csv --features F.csv {REST}")
    tables["F"].iloc[0] = np.nan
    tables["F"].to_csv("F.csv")
    assert "no view at all" in dakm.refuses(f"build s.zarr --kernels K.csv --features F.csv {REST}")


def test_one_table_serves_a_model_whose_store_cut_it_into_views(dakm, tables):
    pd.DataFrame({"column": list("uvw"), "view": ["one", "one", "two"]}).to_csv("views.csv", index=False)
    dakm(f"build s.zarr --features F.csv --views views.csv {REST}")
    dakm("train s.zarr -o m.dakm --split one")
    found = load("m.dakm").predict_proba(tables["F"][list("wvu")])
    np.testing.assert_allclose(found[:, 0], dakm.predict("m.dakm s.zarr --all").p_ant, atol=1e-4)
