from pathlib import Path

import pandas as pd


def test_kernels_distances_and_features(dakm, model):
    found = dakm.json("explain m.dakm s.zarr -o importance.csv")
    table = pd.read_csv("importance.csv")
    assert (set(table["view"][:3]), set(table["feature"][3:])) == (set("KDF"), set("uvw"))
    assert ([row["view"] for row in found["importance"]], found["loss"]) == (table["view"].tolist(), "log loss")
    assert table["importance"][0] > 0
    assert "Rise in log loss" in dakm("explain m.dakm s.zarr -o importance.csv")
    table.assign(note="mine").to_csv("importance.csv", index=False)
    assert "left alone" in dakm.refuses("explain m.dakm s.zarr -o importance.csv")
    assert "flatter" in dakm.refuses("explain m.dakm s.zarr --split two")
    assert "mine" in Path("importance.csv").read_text()


def test_commands_warn_of_a_cohort_in_other_units(dakm, tables):
    tables["F"][45:] *= 1000
    tables["F"].to_csv("F.csv")
    dakm("build s.zarr --features F.csv --labels y.csv --splits splits.csv")
    dakm("train s.zarr -o m.dakm --split one --C 1 --cv 3")
    for line in ("evaluate m.dakm s.zarr", "explain m.dakm s.zarr", "predict m.dakm --features F.csv -o p.csv"):
        status, _, err = dakm.run(line)
        assert (status, err.count("Warning: New samples lie far outside"), "In 'F', 15 of" in err) == (0, 1, True)


def test_the_report_adds_test_scores_and_importance(dakm, model):
    found = dakm.json("evaluate m.dakm s.zarr")
    dakm("report m.dakm --store s.zarr -o report.html")
    page = Path("report.html").read_text()
    low, high = found["intervals"]["accuracy"]
    for text in (f"{low:.2%} to {high:.2%}", "ROC of each class", "Calibration", "<h2>Importance", "<td>u</td>"):
        assert text in page
    assert "add --store" in dakm.refuses("report m.dakm --split one -o other.html")
