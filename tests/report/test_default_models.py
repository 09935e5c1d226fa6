"""Pages about models whose kernels dakm chose, or the user wrote."""

import numpy as np
import pandas as pd
import pytest

from dakm import AKMClassifier
from dakm.cli import main
from tests.report.test_page import text_of


@pytest.mark.parametrize("names", [["only"], ["a", "<b>"]])
def test_the_page_says_what_was_chosen_for_each_view(make_views, tmp_path, names):
    y = np.arange(60) % 3
    model = AKMClassifier(cv=2, n_jobs=1).fit(make_views(y, names), y)
    text = text_of(model, tmp_path)
    for name in names:
        assert (chosen := model.summary_.chosen_for(name))
        assert f"{name} {chosen}" in text


def test_the_page_says_what_was_done_to_the_table(make_views, tmp_path):
    y = np.arange(60) % 2
    table = pd.DataFrame(make_views(y, "a")["a"], columns=list("wxyz")).assign(site=["north", "south", "east"] * 20)
    table.loc[3, "x"] = np.nan
    model = AKMClassifier(cv=2, n_jobs=1).fit(table, y)
    text = text_of(model, tmp_path)
    assert model.summary_.notes
    assert all(note in text for note in model.summary_.notes)


def test_a_model_with_the_users_own_kernel_is_reported_without_its_code(make_views, tmp_path):
    y = np.arange(40) % 2
    AKMClassifier({"mine": lambda A, B: A @ B.T}, cv=2, n_jobs=1).fit(make_views(y, ["mine"]), y).save(tmp_path / "m")
    assert "There is one kernel, mine," in text_of(tmp_path / "m", tmp_path)


@pytest.mark.parametrize("options", ["", "--cell-size 100"], ids=["exact", "cells"])
@pytest.mark.parametrize("outcome", ["--labels", "--targets"])
def test_the_commands_on_a_store_of_features(make_views, tmp_path, monkeypatch, capsys, options, outcome):
    monkeypatch.chdir(tmp_path)
    y = np.arange(400) % 3
    np.savez("views.npz", **make_views(y, "ab"))
    np.save("y.npy", y)
    np.save("splits.npy", np.repeat(["train", "test"], [340, 60]))
    for line in (
        f"build s.zarr --features views.npz {outcome} y.npy --splits splits.npy",
        f"train s.zarr -o m.dakm {options}",
        "explain m.dakm s.zarr -o importance.csv",
        "report m.dakm --store s.zarr -o report.html",
        f"cross-validate s.zarr --folds 2 --repeats 1 {options}",
    ):
        assert main(line.split()) == 0, capsys.readouterr().err
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "What was chosen for each view" in page
    assert ("cells" in page.partition("<main>")[2].partition("<section")[0]) == bool(options)
    assert pd.read_csv("importance.csv")["importance"].max() > 0
