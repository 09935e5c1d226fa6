from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets, metrics
from sklearn.utils import Bunch

from dakm import AKMClassifier, Kernels, MKLClassifier, alignment, load, target_alignment

TRAIN, TEST = np.arange(45), np.arange(45, 60)


def test_demo(dakm, monkeypatch):
    digits = datasets.load_digits()
    few = Bunch(images=digits.images[:700], target=digits.target[:700] % 2)
    monkeypatch.setattr(datasets, "load_digits", lambda: few)
    found = dakm.json("demo")
    assert found["accuracy"] >= max(found["single_kernels"].values())
    assert f"{100 * found['accuracy']:.1f}" in dakm("demo")


def test_build_info_and_verify(dakm, store):
    assert (store["samples"], store["classes"]) == (60, ["ant", "bee", "cat"])
    assert store["splits"]["one"] == {"train": 45, "validation": 0, "test": 15}
    assert dakm.json("info s.zarr") == store
    assert "60 samples, 3 classes, 3 kernels" in dakm("info s.zarr")
    assert "6 kernels" in dakm(
        "build s.zarr --add --features G=F.csv --kernel linear G=chi2,poly,rbf --kernel-params G:degree=2"
    )
    assert "intact" in dakm("verify s.zarr")
    assert dakm.json("verify s.zarr")["faults"] == []
    chunk = next(path for path in Path("s.zarr", store["kernels"][0]["array"]).rglob("0") if path.is_file())
    chunk.write_bytes(chunk.read_bytes()[:-1])
    assert "1 faults" in dakm.refuses("verify s.zarr")
    assert dakm.run("verify s.zarr --json")[0] == 1
    assert "damaged" in dakm.refuses("train s.zarr -o m.dakm --split one")


def test_align(dakm, store, tables):
    found, kernels = dakm.json("align s.zarr --kernel-groups 2"), Kernels.open("s.zarr")[np.ix_(TRAIN, TRAIN)]
    assert_allclose(found["alignment"], alignment(kernels), atol=1e-6)
    assert_allclose(found["target_alignment"], target_alignment(kernels, tables["y"].label[:45]), atol=1e-6)
    assert len(found["groups"]) == 2
    assert "45 training samples of the split two" in dakm("align s.zarr --split two --similarity kl")


def test_info_on_a_model(dakm, model):
    assert dakm.json("info m.dakm") == {key: model[key] for key in model if key not in ("model", "seconds")}
    assert f"Validation accuracy: {model['validation_score']:.4f} (3 folds)" in dakm("info m.dakm")


@pytest.mark.parametrize(
    ("options", "cls", "given"),
    [
        ("--C 1,10 100 --class-weight ant=3", AKMClassifier, {"C": [1, 10, 100], "class_weight": {"ant": 3}}),
        ("--blocks equal --cv none -C 2 --no-screen", AKMClassifier, {"blocks": "equal", "cv": None, "C": 2}),
        (
            "--method mkl --weighting 1.5 --c 1 --no-normalize",
            MKLClassifier,
            {"weighting": 1.5, "C": 1, "normalize": False},
        ),
        ("--kernel-groups none --C 1 --scoring f1_macro", AKMClassifier, {"kernel_groups": None, "C": 1}),
        (
            "--kernel-groups p=K,D q=F --within l1 --C 1",
            AKMClassifier,
            {"kernel_groups": {"p": ["K", "D"], "q": ["F"]}, "within": "l1", "C": 1},
        ),
    ],
)
def test_train_gives_pythons_model(dakm, store, tables, options, cls, given):
    assert "Saved m.dakm" in dakm(f"train s.zarr -o m.dakm --split one {options}")
    kernels = Kernels.open("s.zarr")
    expected = cls("precomputed", **given).fit(kernels[np.ix_(TRAIN, TRAIN)], tables["y"].label[:45])
    scores = expected.predict_proba if expected.cv else expected.decision_function
    assert_allclose(dakm.predict("m.dakm s.zarr").iloc[:, 2:], scores(kernels[np.ix_(TEST, TRAIN)]), atol=5e-3)


def test_evaluate_agrees_with_sklearn(dakm, model, tables):
    found, predicted, y = dakm.json("evaluate m.dakm s.zarr"), dakm.predict("m.dakm s.zarr"), tables["y"].label[45:]
    assert (found["split"], found["samples"]) == ("one", 15)
    assert found["accuracy"] == metrics.accuracy_score(y, predicted.prediction) > 0.8
    assert f"{100 * found['accuracy']:.2f}" in dakm("evaluate m.dakm s.zarr")


def test_evaluate_refuses_trained_rows(dakm, model):
    assert "trained on 15 of these 15" in dakm.refuses("evaluate m.dakm s.zarr --split two")
    dakm("build f.zarr --features F.csv --labels y.csv")
    dakm("train f.zarr -o f.dakm --C 1")
    assert "every labelled sample was trained on" in dakm.refuses("evaluate f.dakm f.zarr")
    assert "was trained on" in dakm.refuses("evaluate f.dakm s.zarr --split one")
    assert "does not hold the kernels" in dakm.refuses("evaluate m.dakm f.zarr")


def test_evaluate_a_python_model_on_the_rest_of_its_store(dakm, tables):
    dakm("build f.zarr --features F.csv --labels y.csv")
    kernels, y, rows = Kernels.open("f.zarr"), tables["y"].label.to_numpy(), TRAIN[::-1]
    model = AKMClassifier("precomputed", C=1).fit(kernels[np.ix_(rows, rows)], y[rows])
    model.save("m.dakm")
    found = dakm.json("evaluate m.dakm f.zarr")
    assert (found["samples"], found["accuracy"]) == (15, model.score(kernels[np.ix_(TEST, rows)], y[TEST]))


def test_sample_groups_stay_on_one_side(dakm, tables):
    tables["y"].assign(label=np.arange(60) % 30).to_csv("patients.csv")
    build = "--kernels K.csv --labels y.csv --splits splits.csv --sample-groups patients.csv"
    assert "sample groups" in dakm.refuses(f"build s.zarr {build}")
    parts = {
        "one": np.repeat(["unused", "train", "test", "unused"], 15),
        "two": np.repeat(["train", "test"], 15).tolist() + ["unused"] * 30,
    }
    tables["splits"].assign(**parts).to_csv("splits.csv")
    dakm(f"build s.zarr {build}")
    dakm("train s.zarr -o m.dakm --split two --C 1")
    assert dakm.json("evaluate m.dakm s.zarr")["samples"] == 15
    # The test samples of the other split are new to the model, but their patients are not.
    assert "sample groups" in dakm.refuses("evaluate m.dakm s.zarr --split one")


def test_tags_validation_sets_and_unlabelled_samples(dakm, tables):
    pd.get_dummies(tables["y"].label, dtype=int)[:55].to_csv("tags.csv")
    tables["y"].assign(label=np.repeat(["train", "val", "test"], [30, 15, 15])).to_csv("parts.csv")
    assert "(5 unlabelled), 3 labels" in dakm("build s.zarr --features F.csv --labels tags.csv --splits parts.csv")
    assert "one validation set" in dakm("train s.zarr -o m.dakm --class-weight balanced")
    assert "10 test samples" in dakm("evaluate m.dakm s.zarr")
    found = dakm.predict("m.dakm s.zarr").fillna("")
    names = load("m.dakm").classes_
    assert found.prediction.tolist() == [";".join(names[row]) for row in found.filter(like="p_").to_numpy() > 0.5]
    assert len(found) == 15


@pytest.mark.parametrize("names", [["10", "1", "7"], ["True", "False", "False"], ["-1", "1", "1"]])
def test_the_same_labels_come_back(dakm, tables, names):
    tables["y"].assign(label=names * 20).to_csv("y.csv")
    dakm("build s.zarr --kernels K.csv --labels y.csv")
    dakm(f"train s.zarr -o m.dakm --C 1 --class-weight={names[0]}=2")
    assert (dakm.predict("m.dakm s.zarr --all").prediction.astype(str) == names * 20).mean() > 0.8


def test_mistakes_end_in_a_message(dakm, model):
    train, build = "train s.zarr -o new.dakm --split one", "build new.zarr --labels y.csv"
    mistakes = {
        "trian": "Unknown command",
        "train s.zarr": "--output",
        "train s.zarr -o new.dakm": "--split",
        "train s.zarr -o new.dakm --split three": "one, two",
        "train absent.zarr -o new.dakm": "absent.zarr",
        "train K.csv -o new.dakm": "K.csv",
        "train s.zarr --split one -o y.csv": "left alone",
        "train s.zarr --split one -o absent/m.dakm": "does not exist",
        f"{train} --C big": "--C",
        f"{train} --C nan": "positive number",
        f"{train} --cv 1": "at least 2",
        f"{train} --cv k=3": "--cv",
        f"{train} --cv none": "single C",
        f"{train} --weighting l1": "--method mkl",
        f"{train} --method mkl --weighting 0.5": "weighting",
        f"{train} --kernel-groups 2.5": "kernel_groups",
        f"{train} --kernel-groups g=K,X": "X",
        f"{train} --class-weight dog=2": "dog",
        f"{train} --scoring best": "scoring",
        f"{train} --scoring roc_auc --C 1": "roc_auc",
        f"{train} --scoring r2 --C 1": "r2",
        f"{train} --n-jobs 1 --workers 2": "one of them",
        "evaluate s.zarr m.dakm": "folder",
        "evaluate K.csv s.zarr": "not a dakm model",
        "info absent.dakm": "does not exist",
        "info .": "store",
        "align s.zarr --kernel-groups 0": "at least 1",
        "predict m.dakm -o p.csv": "STORE",
        "predict m.dakm s.zarr --all --split one -o p.csv": "STORE",
        "predict m.dakm s.zarr -o m.dakm": "left alone",
        "predict m.dakm s.zarr -o y.csv": "left alone",
        "build s.zarr --kernels K.csv --labels y.csv": "--overwrite",
        "build new.zarr --kernels K.csv": "--labels",
        build: "--kernels",
        f"{build} --kernels absent.csv": "absent.csv",
        f"{build} --kernels D.csv": "--distances",
        f"{build} --distances K.csv": "--kernels",
        f"{build} --kernels F.csv": "F.csv",
        f"{build} --kernel K.csv": "--kernels",
        f"{build} --features F.csv --kernel gauss": "gauss",
        f"{build} --features F.csv --kernel G=rbf": "G",
        f"{build} --features F.csv --kernel-params gamma": "NAME=NUMBER",
        f"{build} --features F.csv --kernel-params F=1 F:gamma=1": "--kernel-params",
        "build new.zarr --kernels K.csv --labels F.csv:u": "continuous",
    }
    found = {line: dakm.refuses(line) for line in mistakes}
    assert {line: message for line, message in found.items() if mistakes[line] not in message} == {}


def test_bad_matrices_and_labels_are_refused_at_build(dakm, tables):
    K, spot = tables["K"].to_numpy(), np.zeros((60, 60), bool)
    spot[3, 7] = True
    np.save("y.npy", np.arange(60) % 3)
    np.save("good.npy", K)
    spoilt = {
        "not symmetric: entry (3, 7)": K + 5 * spot,
        "NaN at row 3, column 7": np.where(spot, np.nan, K),
        "float32's range, at row 3, column 7": K + 1e40 * spot,
        "negative of a kernel": -K,
        "12": K[:12, :12],
    }
    for message, matrix in spoilt.items():
        np.save("bad.npy", matrix)
        found = dakm.refuses("build s.zarr --kernels good.npy bad.npy --labels y.npy")
        assert message in found
        assert "bad" in found
    np.save("bad.npy", np.where(spot, -1, K)[:, :9])
    assert "column 7" in dakm.refuses("build s.zarr --features bad.npy --kernel chi2 --labels y.npy")
    np.save("y.npy", np.ones(60))
    assert "only one class" in dakm.refuses("build s.zarr --kernels good.npy --labels y.npy")


def test_a_kernel_given_as_features_is_pointed_out(dakm, tables):
    assert "--kernels or --distances?" in dakm.run("build s.zarr --features K.csv --labels y.csv")[2]


def test_files_are_joined_by_id(dakm, store, tables):
    for name in "Fy":
        tables[name][::-1].to_csv(f"{name}.csv")
    files = "--kernels K.csv --distances D.csv --features F.csv --labels y.csv --splits splits.csv"
    assert dakm.json(f"build t.zarr {files}")["fingerprint"] == store["fingerprint"]
    tables["F"].rename(index={"s17": "S17"}).to_csv("F.csv")
    assert "S17" in dakm.refuses(f"build u.zarr {files}")


def test_protein_fold_in_three_commands(dakm, data_dir):
    Path("data").symlink_to(data_dir / "protein_fold")
    train, test = (" ".join(map(str, sorted(Path("data").glob(f"[A-Z]*_{part}.csv")))) for part in ("Train", "Test"))
    labels = "--labels data/t_Train.csv --test-labels data/t_Test.csv"
    dakm(f"build folds.zarr --features {train} --test-features {test} --standardize {labels}")
    dakm("train folds.zarr -o folds.dakm")
    found = dakm.json("evaluate folds.dakm folds.zarr")
    assert found["samples"] == 383
    assert found["accuracy"] > 0.62
