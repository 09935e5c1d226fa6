import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import zarr
from scipy.spatial.distance import cdist

from dakm import Kernels
from dakm.cli import main
from dakm.errors import DamagedError, InputError
from dakm.runtime import open_runtime
from dakm.storage import tiles
from dakm.storage.store import Store
from dakm.storage.verify import verify

X = np.random.default_rng(0).gamma(0.5, size=(1100, 5))
X[X < 0.2] = 0
Y = np.arange(1100) % 3


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(x=X, y=Y)


def save(**arrays):
    for name, values in arrays.items():
        np.save(name, values)


def build(arguments, store="s.zarr"):
    stored = ["--kernel", "rbf"] if "--features" in arguments and "--kernel " not in arguments else []
    return main(["build", str(store), *arguments.split(), *stored, "--n-jobs", "1"])


def matrix(path, store="s.zarr"):
    return zarr.open_group(store, mode="r")[path][...]


def contents(store):
    return {path.relative_to(store): path.read_bytes() for path in Path(store).rglob("*") if path.is_file()}


def faults(store="s.zarr"):
    with open_runtime(1) as runtime:
        return verify(Store(store), runtime).faults


def test_kernels_and_distances_are_stored_as_given_and_plain_zarr_reads_them():
    K, D, names = X @ X.T, cdist(X, X), np.array(["cat", "dog", "émeu"])[Y]
    save(k=K, d=D, y=names)
    assert build("--kernels k.npy --distances d.npy --features x.npy --labels y.npy") == 0
    with warnings.catch_warnings(action="error"):
        members = zarr.open_group("s.zarr", mode="r").members(max_depth=None)
        arrays = {path: node[...] for path, node in members if isinstance(node, zarr.Array)}
    assert set(arrays) == {
        "kernels/k",
        "distances/d",
        "distances/x",
        "features/x",
        "samples/labels",
        "samples/labelled",
    }
    np.testing.assert_allclose(arrays["kernels/k"], K, rtol=1e-6)
    np.testing.assert_array_equal(arrays["features/x"], X)
    assert arrays["samples/labels"].tolist() == names.tolist()
    np.testing.assert_allclose(np.asarray(Kernels.open("s.zarr"))[:, :, 1], np.exp(-D / D.mean()), rtol=1e-5)


@pytest.mark.parametrize("file", ["x.npy", "x.npz"])
def test_dense_and_sparse_features_follow_the_formulas(file):
    sp.save_npz("x.npz", sp.csr_array(X))
    assert build(f"--features {file} --kernel rbf linear poly laplacian chi2 intersection --labels y.npy") == 0
    unit = X / np.maximum(X.sum(axis=1, keepdims=True), 1e-300)
    chi2 = ((unit[:, None] - unit) ** 2 / np.maximum(unit[:, None] + unit, 1e-300)).sum(axis=2)
    rbf, laplacian, chi2 = (np.exp(-D / D.mean()) for D in (cdist(X, X, "sqeuclidean"), cdist(X, X, "cityblock"), chi2))
    expected = [rbf, X @ X.T, (X @ X.T / 5 + 1) ** 3, laplacian, chi2, np.minimum(X[:, None], X).sum(axis=2)]
    np.testing.assert_allclose(np.asarray(Kernels.open("s.zarr")), np.dstack(expected), rtol=1e-4, atol=1e-5)
    rows = np.array([1099, 3, 600, 3])
    np.testing.assert_array_equal(sp.csr_array(Store("s.zarr").table("x").features[rows]).toarray(), X[rows])


@pytest.mark.parametrize("train", [300, 512, 600])
@pytest.mark.parametrize("role", ["distances", "features"])
def test_separate_test_files_become_extra_rows(role, train):
    D = cdist(X, X[:train], "sqeuclidean")
    given = D if role == "distances" else X
    save(a=given[:train], b=given[train:], y=Y[:train])
    assert build(f"--{role} v=a.npy --test-{role} v=b.npy --labels y.npy") == 0
    np.testing.assert_allclose(matrix("distances/v")[:, :train], D, rtol=1e-5, atol=1e-6)
    split = (store := Store("s.zarr")).split(None)
    assert (split.train.tolist(), split.test.tolist()) == (list(range(train)), list(range(train, 1100)))
    assert store.kernels().source.known_mean("v", split.train) == pytest.approx(D[:train].mean(), rel=1e-5)


def test_standardising_uses_one_splits_training_rows_and_refuses_the_others(capsys):
    Path("splits.csv").write_text("one,two\n" + "train,test\ntest,train\n" * 550)
    arguments = "--features x.npy --standardize --labels y.npy --splits splits.csv"
    assert build(arguments) == 1
    assert "Choose one with --split" in capsys.readouterr().err
    assert build(f"{arguments} --split two") == 0
    Z = (X - X[1::2].mean(axis=0)) / X[1::2].std(axis=0)
    np.testing.assert_allclose(matrix("distances/x"), cdist(Z, Z, "sqeuclidean"), rtol=1e-5, atol=1e-5)
    assert main(["train", "s.zarr", "--split", "one", "-o", "m.dakm"]) == 1
    assert "standardised on the training rows of the split 'two'" in capsys.readouterr().err


def test_nothing_is_overwritten_unasked(capsys):
    assert build("--features x.npy --labels y.npy") == 0
    before = contents(".")
    for store, arguments, message in [
        ("s.zarr", "--features x.npy --labels y.npy", "--overwrite to replace"),
        ("s.zarr", "--features x.npy --add", "already has"),
        (".", "--features x.npy --labels y.npy --overwrite", "is not a dakm store"),
        ("x.npy", "--features x.npy --labels y.npy --overwrite", "is not a dakm store"),
    ]:
        assert build(arguments, store) == 1
        assert message in capsys.readouterr().err
    assert contents(".") == before


def test_adding_gives_the_store_that_one_build_gives():
    assert build("--features a=x.npy --labels y.npy") == build("--features b=x.npy --add") == 0
    assert build("--features a=x.npy b=x.npy --labels y.npy", "whole.zarr") == 0
    assert contents("s.zarr") == contents("whole.zarr")


def test_a_store_too_large_for_the_disk_is_refused_at_once(monkeypatch, capsys):
    usage = shutil.disk_usage(".")._replace(free=2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert build("--features x.npy --labels y.npy") == 1
    assert "needs 4.62 MiB" in capsys.readouterr().err
    assert not Path("s.zarr").exists()


KILLED_BUILD = """
import os, signal, sys
from pathlib import Path
from dakm.cli import main

def replace(self, target, original=Path.replace):
    if str(target).endswith("distances/x/c/2/1"):
        os.kill(os.getpid(), signal.SIGKILL)
    return original(self, target)

Path.replace = replace
main(sys.argv[1:])
"""


def test_a_killed_build_resumes_to_the_same_store(monkeypatch):
    arguments = "--features x.npy --labels y.npy --kernel rbf"
    command = [sys.executable, "-c", KILLED_BUILD, "build", "s.zarr", *arguments.split(), "--n-jobs=1", "--scratch=."]
    assert subprocess.run(command).returncode == -signal.SIGKILL
    with pytest.raises(DamagedError, match="did not finish"):
        Store("s.zarr")
    marks = [int(mark.parent.name) for mark in Path("s.zarr/progress").glob("*/c/*/0")]
    assert build(arguments, "whole.zarr") == 0
    written, original = [], tiles._write_panel
    monkeypatch.setattr(tiles, "_write_panel", lambda job, item: written.append(item[1]) or original(job, item))
    assert build(arguments) == 0
    assert sorted(marks + written) == [0, 1, 2]
    assert contents("s.zarr") == contents("whole.zarr")


@pytest.mark.parametrize(
    "arguments",
    [
        "--features x.npy --labels y.npy --overwrite",
        "--features x=other.npy --labels y.npy --overwrite",
        "--features other.npy --add",
        "--features x=other.npy --add --overwrite",
    ],
)
def test_the_store_is_whole_after_every_write(monkeypatch, arguments):
    """So a kill at any moment leaves the old store or the new one."""
    save(x=X[:30], other=X[30:60], y=Y[:30])
    assert build("--features x.npy --labels y.npy") == 0
    old, moments, one_at_a_time = Store("s.zarr").fingerprint, [], threading.Lock()

    def watched(original):
        def change(*args, **kwargs):
            with one_at_a_time:
                original(*args, **kwargs)
                moments.append(
                    shutil.copytree("s.zarr", f"moment{len(moments)}", ignore=shutil.ignore_patterns("*.partial"))
                )

        return change

    with monkeypatch.context() as patch:
        for method in ("replace", "unlink"):
            patch.setattr(os, method, watched(getattr(os, method)))
        assert build(arguments) == 0
    assert len(moments) > 5
    for moment in moments:
        assert faults(moment) == []
        assert Store(moment).fingerprint in (old, Store("s.zarr").fingerprint)


def test_verify_names_every_damaged_chunk_and_overwrite_mends_them(capsys):
    assert build("--features x.npy --labels y.npy") == 0
    whole = contents("s.zarr")
    chunks = [path for path in whole if "c" in path.parts]
    for path, lost in zip(chunks, itertools.cycle([True, False])):
        flipped = bytes([whole[path][0] ^ 1]) + whole[path][1:]
        ("s.zarr" / path).unlink() if lost else ("s.zarr" / path).write_bytes(flipped)
    assert sorted(fault.partition("the chunk ")[2].split()[0] for fault in faults()) == sorted(map(str, chunks))
    assert main(["verify", "s.zarr"]) == 1
    assert f"{len(chunks)} faults in {len(chunks)} chunks" in capsys.readouterr().err
    assert build("--features x.npy --labels y.npy --overwrite") == 0
    assert contents("s.zarr") == whole


def test_a_changed_or_newer_manifest_is_refused():
    assert build("--features x.npy --labels y.npy") == 0
    root = json.loads(Path("s.zarr/zarr.json").read_text())
    root["attributes"]["dakm"]["manifest"]["shape"][0] -= 1
    Path("s.zarr/zarr.json").write_text(json.dumps(root))
    with pytest.raises(DamagedError, match="does not match its checksum"):
        Store("s.zarr")
    root["attributes"]["dakm"]["format"] += 1
    Path("s.zarr/zarr.json").write_text(json.dumps(root))
    with pytest.raises(InputError, match="Upgrade dakm"):
        Store("s.zarr")
