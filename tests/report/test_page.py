import html
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from dakm import AKMClassifier, MKLClassifier, load
from dakm.cli import main
from dakm.report import write_report
from dakm.report.model_page import _top_samples
from dakm.sweep import read_results


def text_of(source, tmp_path):
    write_report(source, tmp_path / "page.html")
    body = (tmp_path / "page.html").read_text("utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def test_two_classes_and_equal_blocks_show_the_repair_and_both_plots(make_views, tmp_path):
    y = np.arange(40) % 2
    model = AKMClassifier(blocks="equal", C=1, cv=2, n_jobs=1).fit(make_views(y, "ab"), np.where(y, 1, -1))
    text = text_of(model, tmp_path)
    for expected in (
        "added by repair",
        "Confusion matrix",
        "Interpolated precision",
        "support vectors, all blocks 1 20",
    ):
        assert expected in text


def test_one_kernel_without_validation(make_views, tmp_path):
    y = np.arange(30) % 3
    text = text_of(MKLClassifier(C=1, cv=None, n_jobs=1).fit(make_views(y, ["only"]), y), tmp_path)
    assert "There is one kernel, only," in text
    assert "no validation scores" in text
    assert "Weights" not in text


def test_a_model_of_the_priors_says_so_and_shows_no_weights(tmp_path):
    with pytest.warns(UserWarning, match="No kernel predicts"):
        model = AKMClassifier(C=1, cv=2, n_jobs=1).fit(
            {"a": np.ones((30, 2)), "b": np.ones((30, 2))}, np.arange(30) % 3
        )
    text = text_of(model, tmp_path)
    assert "predicts the class priors" in text
    assert "mean weight" not in text
    assert "Samples that matter" not in text


@pytest.mark.parametrize("with_ids", [False, True])
def test_a_mislabelled_sample_matters_most_under_its_id_or_store_row(with_ids, make_views, tmp_path):
    y = np.arange(60) % 2
    table = pd.DataFrame(make_views(y, "a", noise=0.3)["a"], columns=list("pqrs"))
    y[44] = 1
    ids = {"id": [f"flower{at}" for at in range(60)]} if with_ids else {}
    table.assign(**ids).to_csv(tmp_path / "x.csv", index=False)
    pd.DataFrame({**ids, "label": y}).to_csv(tmp_path / "y.csv", index=False)
    pd.DataFrame({**ids, "part": ["test"] * 20 + ["train"] * 40}).to_csv(tmp_path / "s.csv", index=False)
    store, x, labels, splits, model = (str(tmp_path / name) for name in ("z.zarr", "x.csv", "y.csv", "s.csv", "m.dakm"))
    assert main(["build", store, "--features", x, "--labels", labels, "--splits", splits]) == 0
    assert main(["train", store, "-o", model, "--method", "mkl", "-C", "100000", "--cv", "none"]) == 0
    ((_, samples),) = _top_samples(load(model)).tables[0].rows
    assert next(iter(samples)) == ("flower44" if with_ids else 45)


def test_the_command_reports_a_sweep_with_its_failures(sweep_folder, tmp_path, capsys):
    assert main(["report", str(sweep_folder), "-o", str(tmp_path / "out.html"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"report": str(tmp_path / "out.html")}
    page, results = html.unescape((tmp_path / "out.html").read_text("utf-8")), read_results(sweep_folder)
    best = next(run for run in results.summary if run.name == results.winner)
    assert f"Best on validation: {best.name}" in page
    assert f"{best.test_mean:.4f} ± {best.test_std:.4f}" in page
    assert "2 fits failed" in page
    assert results.table["error"].max() in page


def test_a_sweep_that_has_only_begun(sweep_folder, tmp_path):
    shutil.copytree(sweep_folder, tmp_path / "begun", ignore=shutil.ignore_patterns("runs"))
    assert "6 fits are still to come" in text_of(tmp_path / "begun", tmp_path)


@pytest.mark.parametrize(
    ("source", "output", "message"),
    [
        ("missing", "old.html", "missing does not exist"),
        (".", "old.html", "no sweep"),
        ("old.html", "old.html", "not a dakm model"),
        ("model.dakm", "model.dakm", "left alone"),
        ("model.dakm", "nowhere/new.html", "does not exist"),
    ],
)
def test_a_mistake_is_a_message_and_changes_no_file(source, output, message, multilabel, tmp_path, capsys):
    multilabel.save(tmp_path / "model.dakm")
    (tmp_path / "old.html").write_text("<!DOCTYPE html>old")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["report", str(tmp_path / source), "-o", str(tmp_path / output)]) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
