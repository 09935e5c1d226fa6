from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dakm import AKMClassifier, InputError
from dakm.readers.gene_sets import read_sets
from dakm.storage.store import Store

GMT = "growth\thttp://x\tEGFR\tTP53\tGONE\nRepair of A/B\t\tTP53\tATM\tATM\t\t\nlost\tna\tNONE\n"
SETS = {"growth": ["EGFR", "TP53"], "Repair of A/B": ["TP53", "ATM"]}


@pytest.fixture
def genes(dakm, tables):
    table = tables["F"].set_axis(["TP53", "ATM", "EGFR"], axis=1).assign(ACTB=np.arange(60) % 7)
    table.to_csv("genes.csv")
    Path("sets.gmt").write_text(GMT)
    return table


def test_build_and_predict_from_one_table(dakm, genes):
    status, _, err = dakm.run(
        "build s.zarr --features genes.csv F.csv --views sets.gmt --labels y.csv --splits splits.csv"
    )
    assert status == 0
    assert "lacks: 2 (GONE, NONE); sets with no member in it: 1 (lost); columns in no set: 1" in err
    store = Store("s.zarr")
    assert list(store.manifest.views) == [*SETS, "F"]
    for name, members in SETS.items():
        assert store.table(name).features[0:60] == pytest.approx(genes[members].to_numpy())
    dakm("train s.zarr -o m.dakm --split one --C 1 --cv 3")
    expected = dakm.predict("m.dakm s.zarr --all")
    genes[["EGFR", "ATM", "TP53"]].to_csv("new.csv")
    pd.testing.assert_frame_equal(dakm.predict("m.dakm --features F.csv new.csv"), expected, atol=1e-4)
    genes.drop(columns="ATM").to_csv("new.csv")
    assert "lacks 1 of the training columns, such as 'ATM'" in dakm.refuses(
        "predict m.dakm --features F.csv new.csv -o p"
    )
    shared = [row for row in dakm.json("explain m.dakm s.zarr")["importance"] if row["feature"] == "TP53"]
    assert (len(shared), shared[0]["importance"]) == (2, shared[1]["importance"])


def test_one_table_does_not_stand_for_two_layers_with_the_same_genes(dakm, genes):
    (genes + 1).to_csv("protein.csv")
    genes.to_csv("new.csv")
    dakm("build s.zarr --features genes.csv protein.csv --labels y.csv")
    dakm("train s.zarr -o m.dakm --C 1 --cv 3")
    assert "Give each its training name" in dakm.refuses("predict m.dakm --features new.csv -o p.csv")
    assert "only one table" in dakm.refuses(
        "build t.zarr --features genes.csv protein.csv --views sets.gmt --labels y.csv"
    )


@pytest.mark.parametrize(
    "text",
    [
        "gene,pathway\nEGFR,growth\nTP53,growth\nTP53,Repair of A/B\nATM,Repair of A/B\nACTB,NA\n",
        "pathway,note,gene\ngrowth,x,EGFR\ngrowth,,TP53\nRepair of A/B,y,TP53\nRepair of A/B,z,ATM\n",
        "growth\tEGFR\r\ngrowth\tTP53\r\nRepair of A/B\tTP53\r\nRepair of A/B\tATM\r\n",
        '"";"g";"p"\n"1";"EGFR";"growth"\n"2";"TP53";"growth"\n"3";"TP53";"Repair of A/B"\n"4";"ATM";"Repair of A/B"\n',
    ],
)
def test_tables_of_column_and_view(tmp_path, text):
    (tmp_path / "sets.csv").write_text(text)
    assert read_sets(tmp_path / "sets.csv", {"EGFR", "TP53", "ATM", "ACTB"}) == SETS


def test_refusals(dakm, genes):
    line = "build s.zarr --labels y.csv --views sets.gmt"
    assert "names none of the columns" in dakm.refuses(f"{line} --features F.csv")
    assert "are for --features" in dakm.refuses(f"{line} --kernels K.csv")
    Path("sets.csv").write_text("EGFR,growth\nTP53,Growth\n")
    assert "Spell them alike" in dakm.refuses("build s.zarr --labels y.csv --views sets.csv --features genes.csv")
    Path("sets.gmt").write_text(GMT.replace("\t", " "))
    assert "line 1 is not a gene set" in dakm.refuses(f"{line} --features genes.csv")


def test_from_python(genes):
    y = np.arange(60) % 3
    with pytest.warns(UserWarning, match="gives 2 views"):
        model = AKMClassifier(views="sets.gmt", C=1, cv=2).fit(genes, y)
    by_hand = AKMClassifier(views=SETS, C=1, cv=2).fit(genes, y)
    assert model.predict_proba(genes) == pytest.approx(by_hand.predict_proba(genes))
    with pytest.raises(InputError, match="has no column names"):
        AKMClassifier(views=Path("sets.gmt")).fit(genes.to_numpy(), y)
