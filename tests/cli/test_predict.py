from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import cross_val_score

from dakm import AKMClassifier, Kernels, MKLClassifier, load

NEW = "m.dakm --kernels K.csv --distances D.csv --features F.csv"


def same(found, expected):
    assert_allclose(found.filter(like="p_"), expected, atol=1e-5)


@pytest.fixture
def expected(dakm, model):
    return dakm.predict("m.dakm s.zarr").filter(like="p_")


def test_the_predictions_file(dakm, model):
    found = dakm.predict("m.dakm s.zarr")
    assert found.columns.tolist() == ["id", "prediction", "p_ant", "p_bee", "p_cat"]
    assert found.id.tolist() == [f"s{at}" for at in range(45, 60)]
    assert ("p_" + found.prediction == found.filter(like="p_").idxmax(axis=1)).all()
    assert dakm.predict("m.dakm s.zarr --split two").id[0] == "s0"
    assert dakm.json("predict m.dakm s.zarr --all -o all.csv") == {"predictions": "all.csv", "samples": 60}


def test_mixed_files_are_matched_by_id_and_column_name(dakm, tables, expected):
    tables["K"].iloc[45:, ::-1].to_csv("K.csv")
    tables["D"].iloc[:44:-1, :45].to_csv("D.csv")
    tables["F"].iloc[:44:-1, ::-1].to_csv("F.csv")
    same(dakm.predict(NEW), expected)


@pytest.mark.parametrize("width", [45, 60])
def test_arrays_without_ids(dakm, tables, expected, width):
    arrays = {name: tables[name].to_numpy()[45:, :width] for name in "KDF"}
    np.savez("new.npz", **arrays)
    scipy.io.savemat("new.mat", arrays)
    np.save("other.npy", arrays["K"])
    same(dakm.predict("m.dakm --kernels K=other.npy --distances new.npz:D --features new.mat:F"), expected)


def test_one_new_sample(dakm, tables, expected):
    for name in "KDF":
        tables[name][45:46].to_csv(f"{name}.csv")
    same(dakm.predict(NEW), expected[:1])


def test_wrong_files_are_refused(dakm, tables, model):
    K, D, F = (tables[name].to_numpy() for name in "KDF")
    column = load("m.dakm").support_[-1]
    hole = np.where(np.arange(45) == column, np.nan, 1)
    arrays = {"K": K[45:, :45], "D": D[45:, :45], "F": F[45:]}
    mistakes = {
        "(new samples, 45)": {"K": K[45:, 45:], "D": D[45:, 45:]},
        "45": {"K": K[:45, 45:]},
        f"NaN at row 0, column {column}": {"K": K[45:, :45] * hole},
        "negative entry": {"D": -D[45:, :45]},
        "had 3 in training": {"F": F[45:, :2]},
        "infinity": {"F": F[45:] * np.inf},
    }
    for message, wrong in mistakes.items():
        np.savez("n.npz", **arrays | wrong)
        assert message in dakm.refuses(
            "predict m.dakm --kernels n.npz:K --distances n.npz:D --features n.npz:F -o p.csv"
        )
    assert "NAME=FILE, such as K=FILE" in dakm.refuses(f"predict {NEW.replace('K.csv', 'X=K.csv')} -o p.csv")
    assert "such as F=FILE" in dakm.refuses("predict m.dakm --kernels K.csv --distances D.csv -o p.csv")
    assert "given as a kernel" in dakm.refuses("predict m.dakm --kernels K.csv D.csv --features F.csv -o p.csv")
    tables["K"].drop(columns="s3").to_csv("K.csv")
    assert "'s3'" in dakm.refuses(f"predict {NEW} -o p.csv")


@pytest.mark.parametrize("named", [True, False])
def test_a_python_model_on_kernels(dakm, tables, named):
    kernels = {"K": tables["K"].to_numpy(), "E": np.exp(-tables["D"].to_numpy())}
    train = {name: K[:45, :45] for name, K in kernels.items()}
    model = MKLClassifier("precomputed", C=1).fit(train if named else list(train.values()), tables["y"].label[:45])
    model.save("m.dakm")
    for name, K in kernels.items():
        np.save(name, K[45:, :45])
    expected = model.predict_proba([K[45:, :45] for K in kernels.values()])
    same(dakm.predict("m.dakm --kernels K.npy E.npy"), expected)
    same(dakm.predict(f"m.dakm --kernels {'E.npy K.npy' if named else 'kernel_2=E.npy kernel_1=K.npy'}"), expected)
    assert "MKLClassifier for 3 classes" in dakm("info m.dakm")


def test_a_python_model_on_views(dakm, tables):
    F = tables["F"]
    model = AKMClassifier("chi2", views={"p": ["u", "v"], "q": ["v", "w"]}, C=1).fit(F[:45], tables["y"].label[:45])
    model.save("m.dakm")
    assert dakm.json("info m.dakm")["kernels"] == ["p", "q"]
    F[["w", "u", "v"]].to_csv("new.csv")
    same(dakm.predict("m.dakm --features new.csv"), model.predict_proba(F))
    same(dakm.predict("m.dakm --features q=new.csv:w,v p=new.csv:u,v"), model.predict_proba(F))
    (-F).to_csv("new.csv")
    assert "negative value" in dakm.refuses("predict m.dakm --features new.csv -o p.csv")


def test_a_trained_model_takes_features_in_python_and_from_another_store(dakm, tables):
    F, y = tables["F"], tables["y"]
    for name, rows in {"old": slice(45), "new": slice(45, None)}.items():
        F[rows].join(y).to_csv(f"{name}.csv")
        dakm(f"build {name}.zarr --features F={name}.csv --labels {name}.csv:label --kernel rbf linear")
    dakm("train old.zarr -o m.dakm --C 1")
    model = load("m.dakm")
    same(dakm.predict("m.dakm new.zarr --all"), model.predict_proba(F[45:]))
    assert dakm.json("evaluate m.dakm new.zarr")["accuracy"] == model.score(F[45:], y.label[45:])
    assert_allclose(model.predict_proba(F[["w", "v", "u"]]), model.predict_proba(F))
    with pytest.raises(ValueError, match="training columns, such as 'u'"):
        model.predict(F.rename(columns={"u": "other"}))


def test_libsvm_features_whose_last_columns_are_empty(dakm, tables):
    X, y = tables["F"].to_numpy().copy(), np.arange(60) % 3
    X[45:, -1] = 0
    dump_svmlight_file(X[:45], y[:45], "old.svm")
    dump_svmlight_file(X[45:], y[45:], "new.svm")
    dakm("build s.zarr --features F=old.svm --labels old.svm --standardize")
    dakm("train s.zarr -o m.dakm --C 1")
    model = AKMClassifier(C=1, standardize=True).fit(X[:45], y[:45])
    assert_allclose(
        dakm.predict("m.dakm --features F=new.svm").filter(like="p_"), model.predict_proba(X[45:]), atol=5e-3
    )


def test_users_text_stays_text(dakm, tables):
    table = tables["F"].assign(label=["=1+1", "@cat", "[bold]x[/y]"] * 20)
    table.set_axis(pd.Index([f"=A{at}" for at in range(60)], name="id")).to_csv("t.csv")
    dakm("build s.zarr --features [red]F=t.csv --labels t.csv:label")
    assert "[red]F" in dakm("train s.zarr -o m.dakm --C 1")
    found = dakm.predict("m.dakm s.zarr --all")
    assert set(found.prediction) == {"'=1+1", "'@cat", "[bold]x[/y]"}
    assert Path("predictions.csv").read_text().splitlines()[1].startswith("'=A0,")


def test_a_store_in_python(dakm, tables, expected):
    kernels, y, train, test = Kernels.open("s.zarr"), tables["y"].label.to_numpy(), np.arange(45), np.arange(45, 60)
    model = AKMClassifier("precomputed", C=1, cv=3).fit(kernels[np.ix_(train, train)], y[train])
    same(expected, model.predict_proba(kernels[np.ix_(test, train)]))
    assert cross_val_score(model, kernels, y, cv=2, error_score="raise").min() > 0.8
    with pytest.raises(ValueError, match="not the training samples"):
        model.predict(kernels[np.ix_(test, train[::-1])])
