"""Categories, empty cells, containers, and users' own kernel functions."""

import anndata
import mudata
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from dakm import AKMClassifier, InputError, MKLClassifier, load
from dakm.cli import main


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"site": rng.choice(list("abc"), 120), "age": rng.normal(50, 9, 120), "dose": rng.random(120)})
    y = (frame.site == "b") ^ (frame.age > 50)
    frame.loc[::9, "dose"], frame.loc[5, "site"] = np.nan, None
    return frame, y.to_numpy()


@pytest.mark.parametrize("kernel", ["auto", "rbf"])
@pytest.mark.parametrize("form", [lambda T: T, lambda T: T.to_numpy(), lambda T: {"v": T}, pl.from_pandas])
def test_the_result_is_that_of_encoding_and_filling_by_hand(table, kernel, form, tmp_path):
    frame, y = table
    frame.loc[100, "site"], frame.loc[101, "age"] = "unseen", np.nan
    numbers = frame[["age", "dose"]]
    by_hand = np.c_[numbers.fillna(numbers[:90].median()), frame[["site"]].to_numpy() == list("abc")].astype(float)
    expected = AKMClassifier(kernel, standardize=True).fit(by_hand[:90], y[:90]).predict_proba(by_hand[90:])
    AKMClassifier(kernel, standardize=True).fit(form(frame[:90]), y[:90]).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert_allclose(np.delete(model.predict_proba(form(frame[90:])), 11, 0), np.delete(expected, 11, 0), atol=1e-3)
    assert_allclose(model.predict_proba(form(frame[91:92])), expected[1:2], atol=1e-3)
    assert "filled 10 empty cells" in model.summary_.notes[0]
    assert "categories of" in model.summary_.notes[0]


def test_stray_words_and_free_text_are_named(table):
    frame, y = table
    stray = frame.astype({"age": object})
    stray.loc[7, "age"] = "fifty"
    with pytest.raises(InputError, match="'age'.*'fifty'"):
        AKMClassifier().fit(stray, y)
    with pytest.raises(InputError, match="'fifty' in the column 'age'"):
        AKMClassifier().fit(frame, y).predict(stray)
    with pytest.raises(InputError, match="'notes'.*free text"):
        AKMClassifier().fit(frame.assign(notes=[f"seen by {at}" for at in range(120)]), y)


@pytest.mark.parametrize("kernel", [[], ["--kernel", "rbf", "--standardize", "--split", "one"]])
def test_the_commands_give_what_python_does(table, tmp_path, monkeypatch, capsys, kernel):
    monkeypatch.chdir(tmp_path)
    frame, y = table
    parts = np.repeat(["train", "test"], [90, 30])
    frame.assign(label=y, one=parts, two=parts[::-1]).to_csv("all.csv", index=False)
    build = "build s.zarr --features t=all.csv --labels all.csv:label --splits all.csv:one,two"
    frame[95:96].to_csv("new.csv", index=False)
    assert main([*build.split(), *kernel]) == 0
    assert main(["train", "s.zarr", "--split", "one", "-o", "m.dakm"]) == 0
    assert "categories of 'site'" in " ".join(capsys.readouterr().out.split())
    assert (
        main(["predict", "m.dakm", "s.zarr", "-o", "p.csv"])
        == main(["predict", "m.dakm", "--features", "t=new.csv", "-o", "q.csv"])
        == 0
    )
    given = {"kernel": "rbf", "standardize": True} if kernel else {}
    expected = AKMClassifier(**given).fit(frame[:90], y[:90]).predict_proba(frame[90:])[:, 1]
    assert_allclose(pd.read_csv("p.csv").p_True, expected, atol=1e-2)
    assert_allclose(pd.read_csv("q.csv").p_True, expected[5:6], atol=1e-2)
    assert (tmp_path / "s.zarr/distances").exists() == bool(kernel)
    assert main(["train", "s.zarr", "--split", "two", "-o", "m.dakm"]) == bool(kernel)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_anndata_and_mudata_are_joined_by_their_ids():
    rng, ids = np.random.default_rng(1), pd.Index([f"cell{at}" for at in range(60)])
    y = pd.Series(np.arange(60) % 2, ids)
    A, B = (rng.poisson(1 + 3 * y.to_numpy()[:, None], (60, 5)).astype(np.float32) for _ in range(2))
    one, other = (
        anndata.AnnData(X, pd.DataFrame(index=ids), pd.DataFrame(index=list(names)))
        for X, names in ((sp.csr_matrix(A), "abcde"), (B, "fghij"))
    )
    for given, plain in ((one, A), (mudata.MuData({"rna": one, "adt": other}), {"rna": A, "adt": B})):
        model = AKMClassifier("rbf").fit(given, y[::-1])
        assert_allclose(
            model.predict_proba(given), AKMClassifier("rbf").fit(plain, y.to_numpy()).predict_proba(plain), atol=1e-2
        )
    assert model.kernel_names_ == ["rna", "adt"]


def shared_letters(A, B):
    return [[len(set(a) & set(b)) for b in B] for a in A]


def shared_degrees(A, B):
    return shared_letters(*([[degree for _, degree in graph.degree] for graph in side] for side in (A, B)))


@pytest.mark.parametrize("kind", ["strings", "graphs"])
def test_a_function_of_the_users_gives_what_its_matrix_does(kind, tmp_path):
    rng, y = np.random.default_rng(2), np.arange(60) % 2
    if kind == "strings":
        function, samples = (
            shared_letters,
            ["".join(rng.choice(list("abcdefghijklmnop")[4 * one :][:12], 6)) for one in y],
        )
    else:
        function, samples = (
            shared_degrees,
            [nx.gnp_random_graph(20, 0.2 + 0.3 * one, seed) for seed, one in enumerate(y.tolist())],
        )
    raw = {"C": 1, "cv": None, "tol": 1e-6}
    expected = MKLClassifier("precomputed", **raw).fit([np.array(function(samples[:40], samples[:40]))], y[:40])
    expected = expected.decision_function([np.array(function(samples[40:], samples[:40]))])
    for kernel, form in ((function, lambda X: X), ({"seq": function}, lambda X: {"seq": X})):
        MKLClassifier(kernel, **raw).fit(form(samples[:40]), y[:40]).save(tmp_path / "m")
        assert_allclose(load(tmp_path / "m", kernel=kernel).decision_function(form(samples[40:])), expected, atol=1e-3)
    with pytest.raises(InputError, match="give it again"):
        load(tmp_path / "m")
    both = {"seq": samples, "numbers": rng.normal(size=(60, 3)) + y[:, None]}
    assert AKMClassifier({"seq": function}).fit(both, y).score(both, y) > 0.85


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda A, B: A @ B.T[:, 1:], "shape"),
        (lambda A, B: A @ B.T * np.nan, "NaN"),
        (lambda A, B: A @ B.T + A[:, :1], "symmetric"),
    ],
)
def test_a_wrong_function_is_named(problem, function, message):
    with pytest.raises(InputError, match=f"function of view 'features'.*{message}"):
        AKMClassifier(function).fit(problem.X, problem.y)
