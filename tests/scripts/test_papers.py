"""The experiments from their command, on small files laid out like the real ones."""

import re

import numpy as np
import pandas as pd
import pytest
from reproduce import main
from scipy.io import loadmat, savemat
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from papers import flowers, multiscale
from papers.corel import corel
from papers.flower_data import flower_trials
from papers.support_vectors import akm_on


def distances(y, names):
    """Squared distances in views that separate the classes well."""
    random = np.random.default_rng(len(names))
    views = (4 * np.eye(y.max() + 1)[y] + 0.3 * random.normal(size=(len(y), y.max() + 1)) for _ in names)
    return {name: cdist(x, x, "sqeuclidean") for name, x in zip(names, views, strict=True)}


@pytest.fixture(scope="module")
def oxford(tmp_path_factory):
    folder, y = tmp_path_factory.mktemp("oxford"), np.repeat(np.arange(17), 6)
    savemat(folder / "distancematrices17gcfeat06.mat", distances(y, ["D_colourgc"]))
    savemat(folder / "distancematrices17itfeat08.mat", distances(y, ["D_hsv", "D_hog"]))
    runs, parts = np.arange(1, 103, dtype=np.uint16).reshape(17, 6), {"trn": [0, 1, 2, 3], "val": [4], "tst": [5]}
    splits = {f"{part}{at}": np.roll(runs, at, 1)[:, own].ravel() for part, own in parts.items() for at in (1, 2, 3)}
    savemat(folder / "datasplits.mat", splits)

    (folder / "flower102").mkdir()
    y = np.arange(60) % 4
    savemat(folder / "flower102/distancematrices102.mat", distances(y, ["Dhsv", "Dhog", "Dsiftint", "Dsiftbdy"]))
    savemat(folder / "flower102/imagelabels.mat", {"labels": (y + 1).astype(np.uint8)})
    savemat(
        folder / "flower102/setid.mat",
        dict(zip(["valid", "tstid", "trnid"], np.arange(1.0, 61).reshape(3, 20), strict=True)),
    )
    return folder


@pytest.fixture(scope="module")
def corel_folder(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("data") / "corel5k", np.random.default_rng(0)
    folder.mkdir()
    y = (random.random((90, 2)) < 0.4).astype(int)
    rates = (3 + 30 * np.hstack([y, np.ones((90, 2 + at))]) for at in range(5))
    np.savez(folder / "features.npz", **{f"view{at}": random.poisson(rate) for at, rate in enumerate(rates)})
    pd.DataFrame(y, columns=["sky", "sea"]).to_csv(folder / "labels.csv", index=False)
    pd.DataFrame({"standard": ["train"] * 60 + ["test"] * 30}).to_csv(folder / "splits.csv", index=False)
    return folder.parent


@pytest.fixture
def run(tmp_path, capsys):
    def run(experiment, data, *options):
        """The first table's rows by their first cell, and all of the text."""
        main([experiment, "--data", str(data), "--output", str(tmp_path), *options])
        text = capsys.readouterr().out
        assert (tmp_path / f"{experiment}.md").read_text(encoding="utf-8") == text
        rows = [line[2:-2].split(" | ") for line in re.search(r"(^\|.*\n)+", text, re.M)[0].splitlines()]
        return {name: cells for name, *cells in rows[2:]}, text

    return run


def numbers(rows):
    return np.array([[float(cell.split()[0]) for cell in cells] for cells in rows.values()])


def test_oxfords_flower_17_is_read_as_published(oxford):
    trials = list(flower_trials("flower17", oxford))
    assert [trial.test[0] for trial in trials] == [4, 3, 2]
    first, given = trials[0], loadmat(oxford / "distancematrices17itfeat08.mat")["D_hog"]
    assert list(first.kernels) == ["D_colourgc", "D_hog", "D_hsv"]
    np.testing.assert_array_equal(first.y, np.repeat(np.arange(17), 6))
    np.testing.assert_array_equal(first.folds[0][1], np.arange(3, 102, 6))
    kept = np.arange(102) % 6 != 4
    np.testing.assert_allclose(first.kernels["D_hog"], np.exp(-given / given[kept][:, kept].mean()), rtol=1e-6)


def test_figure_2c_on_oxfords_layout(run, oxford, tmp_path):
    rows, text = run("figure-2c", oxford)
    assert list(rows) == [name for name in flowers.METHODS if name != "LP-B"]
    assert numbers(rows).min() == 100
    assert "Oxford" in text
    assert (tmp_path / "figure-2c.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("experiment", "columns"), [("figure-2a", 1), ("figure-2b", 2)])
def test_flower_17_figures_on_oxfords_layout(run, oxford, tmp_path, monkeypatch, experiment, columns):
    monkeypatch.setattr(flowers, "METHODS", {name: flowers.METHODS[name] for name in ("average", "CG-Boost")})
    monkeypatch.setattr(flowers, "UNDER_NOISE", ("average", "CG-Boost"))
    monkeypatch.setattr(flowers, "NOISE_COUNTS", (0, 2))
    found = numbers(run(experiment, oxford)[0])
    assert found.shape == (2, columns)
    assert (found[:, 0] == 100).all()
    assert (tmp_path / f"{experiment}.png").exists()


def test_more_noise_keeps_the_earlier_kernels(oxford):
    trial = next(flower_trials("flower102", oxford))
    fewer, more = (flowers.with_noise(trial, count).kernels for count in (1, 3))
    assert list(more) == [*trial.kernels, "noise 1", "noise 2", "noise 3"]
    np.testing.assert_array_equal(fewer["noise 1"], more["noise 1"])
    assert not np.allclose(more["noise 1"], more["noise 2"])


def test_missing_originals_are_named(run, tmp_path):
    savemat(tmp_path / "distancematrices102.mat", {"Dhog": np.eye(2)})
    with pytest.raises(SystemExit, match="lacks imagelabels.mat, setid.mat"):
        run("figure-2c", tmp_path)
    for name in ("imagelabels", "setid"):
        savemat(tmp_path / f"{name}.mat", {"labels": [1, 2]})
    with pytest.raises(SystemExit, match="lack trnid, valid, tstid"):
        run("figure-2c", tmp_path)
    with pytest.raises(SystemExit, match="features.npz"):
        run("figure-2a", tmp_path)


@pytest.mark.parametrize(
    "options", [["figure-1", "--one-by-one"], ["figure-1", "--samples", "200"], ["table-1", "--samples", "5"]]
)
def test_unusable_options_are_refused(options, capsys):
    with pytest.raises(SystemExit):
        main(options)
    assert f"error: {options[1]}" in capsys.readouterr().err


def test_figure_1_shows_the_papers_geometry(run, tmp_path):
    first, second, added, augmented = run("figure-1", tmp_path)[0].values()
    assert [row[:2] for row in (first, second, added, augmented)] == [
        ["12", "1"],
        ["12", "1"],
        ["12", "2"],
        ["24", "2"],
    ]
    assert added[2] == "1, 7"
    assert augmented[2] == f"{first[2]}; {second[2]}"


def test_the_reduced_akm_is_an_svm_on_the_gathered_rows():
    random = np.random.default_rng(0)
    signs, kept = np.resize([1.0, -1.0], 30), random.random((2, 30)) < 0.6
    blocks = [rbf_kernel(random.normal(size=(30, 2)) + signs[:, None]) for _ in range(2)]
    augmented, rows = block_diag(*blocks), np.flatnonzero(kept)
    oracle = SVC(kernel="precomputed", tol=1e-6).fit(augmented[np.ix_(rows, rows)], np.tile(signs, 2)[rows])
    coef, bias = akm_on(blocks, signs, kept, 1.0)
    np.testing.assert_allclose(augmented @ coef.ravel() + bias, oracle.decision_function(augmented[:, rows]), atol=0.01)


def test_the_validation_part_is_a_seeded_third_of_the_training_set(corel_folder):
    parts = corel(corel_folder).splits["standard"]
    assert (parts[:60] == "val").sum() == 20
    assert (parts[60:] == "test").all()
    np.testing.assert_array_equal(parts, corel(corel_folder).splits["standard"])


def test_support_vector_study(run, corel_folder):
    rows, _ = run("support-vectors", corel_folder)
    assert list(rows) == ["sky", "sea", "mean"]
    kept, _, full, _, ours, _ = numbers(rows).T
    assert (kept < 100).all()
    assert full.min() > 95
    np.testing.assert_allclose(ours, full, atol=0.1)


def test_table_1_as_a_sweep_equals_its_cells_one_by_one(run, corel_folder, tmp_path):
    rows, text = run("table-1", corel_folder, "--one-by-one")
    assert numbers(rows).shape == (4, 4)
    assert numbers(rows).min() > 90
    assert float(re.search(r"Ratio: .* MAP: (\d+\.\d+)", text)[1]) < 0.1
    results = pd.read_csv(tmp_path / "table-1/results.csv")
    assert results["within"].fillna("").tolist() == ["", "l1", "l2", "average"] * 4
    assert set(results["cv"]) == {"validation"}
    with pytest.raises(SystemExit, match="spoils its timing"):
        run("table-1", corel_folder, "--one-by-one")


def test_multiscale_comparison(run, tmp_path, monkeypatch):
    monkeypatch.setattr(multiscale, "SINGLE_VIEW", ("sonar",))
    monkeypatch.setattr(multiscale, "SPLITS", 1)
    (tmp_path / "uci").mkdir()
    y = np.arange(40) % 2
    np.savetxt(
        tmp_path / "uci/sonar.dat",
        np.c_[np.random.default_rng(0).normal(size=(40, 3)) + 8 * y[:, None], y],
        delimiter=",",
    )
    rows, _ = run("multiscale", tmp_path)
    assert list(rows) == ["sonar", "mean"]
    np.testing.assert_array_equal(numbers(rows), np.full((2, 5), 100))
