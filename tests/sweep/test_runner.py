import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import dakm
from dakm import InputError, run_sweep
from dakm.cli import main
from dakm.runtime import Runtime
from dakm.storage.store import Store
from dakm.sweep import read_results, runner

QUICK = {"C": [1, 10], "cv": 2}


@pytest.fixture
def fits(monkeypatch):
    """The splits of the fits that are made."""
    made, real = [], runner.fit_split

    def counted(estimator, store, split, *args, **options):
        made.append(split.name)
        return real(estimator, store, split, *args, **options)

    monkeypatch.setattr(runner, "fit_split", counted)
    return made


def test_rows_equal_fits_made_one_by_one(store, tmp_path):
    sweep = {"store": store, "splits": "two", "method": ["akm", "mkl"], "kernel_groups": 2, "within": "l2"}
    found, opened = run_sweep(sweep | QUICK, tmp_path, n_jobs=2), Store(store)
    split, kernels, y = opened.split("two"), opened.kernels(), opened.labels.values
    test = kernels[np.ix_(split.test, split.train)]
    for cls, row in zip((dakm.AKMClassifier, dakm.MKLClassifier), found.table.itertuples(), strict=True):
        alone = cls("precomputed", kernel_groups=2, within="l2", n_jobs=1, **QUICK)
        alone.fit(kernels[np.ix_(split.train, split.train)], y[split.train])
        assert row.validation_score == pytest.approx(alone.validation_score_)
        assert row.accuracy == pytest.approx(alone.score(test, y[split.test]))
        assert dakm.load(tmp_path / row.model).predict_proba(test) == pytest.approx(alone.predict_proba(test), abs=0.01)
        classes = pd.read_csv(tmp_path / row.classes)
        assert classes["class"].tolist() == ["'=1+1", "cat", "dog"]
        assert classes["accuracy"].mean() == pytest.approx(row.mean_class_accuracy)
    written = pd.read_csv(tmp_path / "results.csv")
    assert written.columns.tolist() == found.table.columns.tolist()
    assert written["accuracy"].tolist() == pytest.approx(found.table["accuracy"].tolist())
    pd.testing.assert_frame_equal(read_results(tmp_path).table, found.table)
    assert (found.info["fingerprint"], found.info["versions"]["dakm"]) == (opened.fingerprint, dakm.__version__)


def test_runs_share_their_alignments_and_svms(store, tmp_path, monkeypatch):
    graphs, real = Counter(), Runtime._graph

    def counted(self, function, items, label):
        graphs[label] += 1
        return real(self, function, items, label)

    monkeypatch.setattr(Runtime, "_graph", counted)
    monkeypatch.setattr(Runtime, "_is_small", lambda self, entries: False)
    sweep = {"store": store, "splits": "one", "method": "mkl", "kernel_groups": 2, "within": "l2"} | QUICK
    run_sweep(sweep, tmp_path / "one", n_jobs=2)
    alone = graphs.copy()
    graphs.clear()
    three = sweep | {"method": ["mkl", "akm"], "blocks": "equal", "weighting": [1, 2]}
    chosen = set(run_sweep(three, tmp_path / "three", n_jobs=2).table["chosen_C"])
    assert graphs["gather"] == 3 * alone["gather"] > 0
    assert graphs["align"] == alone["align"] > 0
    assert graphs["select"] == 1 + len(chosen)  # the folds, and the final fit at each C that a run chose


def test_only_missing_rows_are_computed(store, tmp_path, fits):
    sweep = {"store": store, "method": "mkl", "weighting": "average"} | QUICK
    first = run_sweep(sweep | {"splits": "one"}, tmp_path, n_jobs=1).table
    wider = run_sweep(sweep | {"weighting": ["align", "LInf"], "C": [10.0, 1]}, tmp_path, n_jobs=1).table
    assert fits == ["one", "one", "two", "two"]
    assert wider.loc[2, ["model", "seconds"]].tolist() == first.loc[0, ["model", "seconds"]].tolist()

    fits.clear()
    assert len(run_sweep(sweep, tmp_path, n_jobs=1).table) == 2
    (tmp_path / wider["model"][0]).unlink()
    (tmp_path / wider["model"][3]).with_suffix(".json").write_text("{")
    with pytest.warns(UserWarning, match="is damaged"):
        again = run_sweep(sweep | {"weighting": ["align", "average"]}, tmp_path, n_jobs=1).table
    assert fits == ["one", "two"]
    pd.testing.assert_frame_equal(again.drop(columns="seconds"), wider.drop(columns="seconds"))


def test_a_changed_store_is_refused_and_a_moved_one_is_not(make_store, store, tmp_path, fits):
    sweep, out = {"splits": "one"} | QUICK, tmp_path / "out"
    run_sweep(sweep | {"store": store}, out, n_jobs=1)
    run_sweep(sweep | {"store": make_store(tmp_path)}, out, n_jobs=1)
    with pytest.raises(InputError, match="The store has changed"):
        run_sweep(sweep | {"store": make_store(tmp_path, seed=1)}, out, n_jobs=1)
    assert len(fits) == len(read_results(out).table) == 1


@pytest.mark.parametrize("name", ["results.csv", "sweep.json"])
def test_other_peoples_files_are_left_alone(store, tmp_path, name):
    (tmp_path / name).write_text("{}")
    for output in (tmp_path, tmp_path / name):
        with pytest.raises(InputError, match="another"):
            run_sweep({"store": store}, output)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_a_failed_run_stops_no_other_and_is_tried_again(make_store, tmp_path, capsys, fits):
    make_store(tmp_path, negative=True)
    (file := tmp_path / "sweep.toml").write_text(
        "store = 'store.zarr'\nmethod = 'mkl'\nweighting = ['product', 'average']\nscreen = false\nC = 1\ncv = 2"
    )
    assert main(["sweep", str(file), "-o", str(tmp_path / "out"), "--n-jobs", "2"]) == 1
    shown = capsys.readouterr()
    assert "negative entry" in shown.err
    assert "Best on validation: mkl weighting=average" in shown.out
    assert " ± " in shown.out
    with pytest.warns(UserWarning, match="2 of 4 rows failed"):
        assert run_sweep(file, tmp_path / "out").table["status"].tolist() == ["failed", "failed", "ok", "ok"]
    assert len(fits) == 6


@pytest.mark.parametrize("splits", [{}, {"only": "train train val"}])
def test_without_test_samples_there_are_validation_scores(make_store, tmp_path, splits):
    sweep = {"store": make_store(tmp_path, splits=splits), "cv": ["validation", 2], "C": 1}
    found = run_sweep(sweep, tmp_path / "out", n_jobs=1)
    assert found.table["validation_score"].between(0.4, 1).all()
    assert found.table["accuracy"].isna().all()
    assert found.winner is not None
    folds = [dakm.load(tmp_path / "out" / model).summary_.validation.folds for model in found.table["model"]]
    assert folds == [1 if splits else 5, 2]


@pytest.mark.parametrize(("labels", "metric"), [("binary", "accuracy"), ("multilabel", "map")])
def test_binary_and_multilabel_stores(make_store, tmp_path, labels, metric):
    sweep = {"store": make_store(tmp_path, labels=labels), "class_weight": {"1": 2}} | QUICK
    found = run_sweep(sweep, tmp_path / "out", n_jobs=1)
    assert (found.scoring, found.metric) == ("average_precision", metric)
    assert found.summary[0].test_mean == pytest.approx(found.table[metric].mean())
    assert dakm.load(tmp_path / "out" / found.table["model"][0]).class_weight == {1: 2}


def test_dry_runs_and_mistakes_write_nothing(write, tmp_path, capsys):
    options = ["-o", str(tmp_path / "out")]
    assert main(["sweep", str(write("kernel_groups = [2, 3]")), *options, "--dry-run"]) == 0
    assert "Rows to compute: 4 of 4" in capsys.readouterr().out
    assert main(["sweep", str(write("kernel_grups = [2, 3]")), *options]) == 1
    assert "Did you mean kernel_groups?" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_json_is_all_that_goes_to_standard_output(write, tmp_path, capsys):
    command = ["sweep", str(write("C = 1\ncv = 2")), "-o", str(tmp_path / "out"), "--json"]
    assert main(command) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["winner"], [row["split"] for row in found["table"]]) == ("akm", ["one", "two"])
    assert main([*command, "--dry-run"]) == 0
    assert json.loads(capsys.readouterr().out)["runs"][0]["to_compute"] == 0
