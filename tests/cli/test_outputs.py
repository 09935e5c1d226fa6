"""No output takes the place of a file of the user's."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from dakm import InputError, load

RELEASED = Path(__file__).parents[1] / "fixtures" / "format-1"
TRAIN = "train s.zarr --split one --C 1 --cv 3"


def keeps(dakm, line, name):
    before = Path(name).read_bytes()
    assert "left alone" in dakm.refuses(line)
    assert Path(name).read_bytes() == before


def test_predictions_replace_only_unedited_predictions(dakm, model):
    shutil.copyfile(RELEASED / "akm.csv", "predictions.csv")
    dakm.predict("m.dakm s.zarr")
    table = dakm.predict("m.dakm s.zarr --all")
    assert len(table) == 60
    for edited in (
        table.assign(checked="yes"),
        table.assign(p_value=0.01),
        table.assign(prediction="bee"),
        table[["id", "prediction"]],
        table.rename(columns={"id": "patient"}),
        pd.DataFrame({"prediction": ["up"], "p_value": [0.01]}),
    ):
        edited.to_csv("mine.csv", index=False)
        keeps(dakm, "predict m.dakm s.zarr -o mine.csv", "mine.csv")


@pytest.mark.parametrize("cv", ["3", "none"])
@pytest.mark.parametrize("labels", ["two", "awkward", "first,second"])
def test_every_form_of_predictions_is_replaced(dakm, tables, labels, cv):
    y = tables["y"]["label"]
    awkward = y.map({"ant": "=a;-b", "bee": "it's_b", "cat": "é,c"})
    columns = {"two": 1 * (y == "ant") - 1, "awkward": awkward, "first": 1 * (y != "ant"), "second": 1 * (y != "bee")}
    pd.DataFrame(columns).to_csv("y.csv")
    dakm(f"build s.zarr --features F.csv --labels y.csv:{labels}")
    dakm(f"train s.zarr -o m.dakm --C 1 --blocks equal --cv {cv}")
    assert dakm.predict("m.dakm s.zarr --all").equals(dakm.predict("m.dakm s.zarr --all"))


def test_an_input_is_never_the_output(dakm, model):
    dakm("predict m.dakm s.zarr --all -o first.csv")
    dakm("build stacked.zarr --features x=first.csv:p_* --labels y.csv")
    dakm("train stacked.zarr -o stacked.dakm --C 1 --cv 3")
    Path("soft.csv").symlink_to("first.csv")
    Path("hard.csv").hardlink_to("first.csv")
    for name in ("first.csv", "soft.csv", "hard.csv"):
        keeps(dakm, f"predict stacked.dakm --features x=first.csv:p_* -o {name}", name)


def test_a_model_replaces_only_a_model(dakm, model):
    Path("notes.dakm").write_text("my notes")
    keeps(dakm, f"{TRAIN} -o notes.dakm", "notes.dakm")
    with pytest.raises(InputError, match="left alone"):
        load("m.dakm").save("notes.dakm")
    assert Path("notes.dakm").read_text() == "my notes"
    shutil.copyfile(RELEASED / "akm.dakm", "released")
    os.truncate("m.dakm", 200)
    for name in ("released", "m.dakm"):
        dakm(f"{TRAIN} -o {name}")
        assert list(load(name).classes_) == ["ant", "bee", "cat"]


def test_a_report_replaces_only_an_unedited_report(dakm, model):
    page = Path("r.html")
    page.write_text("<!DOCTYPE html>\n<footer>Written by dakm 0.2.0.</footer>\n</body>\n</html>")
    for _ in range(2):
        dakm("report m.dakm -o r.html")
    for edited in (page.read_bytes().replace(b"<main>", b"<main>My remarks"), b"<!DOCTYPE html>\nmy own page\n"):
        page.write_bytes(edited)
        keeps(dakm, "report m.dakm -o r.html", "r.html")


def test_a_sweep_keeps_an_edited_table(dakm, store):
    Path("grid.toml").write_text('store = "s.zarr"\nsplits = ["one"]\nC = 1\ncv = 3')
    dakm("sweep grid.toml -o out")
    pd.read_csv("out/results.csv").assign(remark="good").to_csv("out/results.csv", index=False)
    keeps(dakm, "sweep grid.toml -o out", "out/results.csv")


def test_nothing_is_written_inside_a_store(dakm, model):
    Path("grid.toml").write_text('store = "s.zarr"')
    Path("link").symlink_to("s.zarr/kernels")
    before = set(Path("s.zarr").rglob("*"))
    for command in (TRAIN, "predict m.dakm s.zarr", "report m.dakm", "sweep grid.toml"):
        for name in ("s.zarr/new", "link/new"):
            assert "inside the store" in dakm.refuses(f"{command} -o {name}")
    with pytest.raises(InputError, match="inside the store"):
        load("m.dakm").save("s.zarr/m.dakm")
    assert set(Path("s.zarr").rglob("*")) == before
