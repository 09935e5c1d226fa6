import json
import subprocess
import sys
import zipfile
from datetime import date

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold

from dakm import AKMClassifier, DamagedError, InputError, MKLClassifier, load
from dakm.limits import LIMITS


@pytest.fixture
def saved(problem, tmp_path):
    model = AKMClassifier("precomputed", C=1, cv=2, n_jobs=1).fit(problem.train, problem.y_train)
    model.save(tmp_path / "model.dakm")
    return model, tmp_path / "model.dakm"


def test_a_new_process_gives_identical_scores(saved, problem, tmp_path):
    np.save(tmp_path / "test.npy", np.dstack(problem.test))
    code = "import dakm, numpy as np; np.save('p.npy', dakm.load('model.dakm').predict_proba(np.load('test.npy')))"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert_array_equal(np.load(tmp_path / "p.npy"), saved[0].predict_proba(problem.test))


@pytest.mark.parametrize("form", [np.array, sp.csr_array, lambda X: pd.DataFrame(X, columns=list("rstuvwxyz"))])
@pytest.mark.parametrize(
    "labels", [["b", "a", "c"], np.array(["é", "a", "a"], object), [True, False, False], np.eye(3)]
)
def test_round_trip(make, problem, tmp_path, form, labels):
    X, y = form(np.abs(problem.X)), np.asarray(labels)[problem.y]
    kinds = {"a": ["rbf", "poly"], "b": "chi2", "c": "linear"}
    model = make(kinds, views=problem.views | {"c": [6, 7, 8]}, standardize=True, C=1, cv=2).fit(X, y)
    model.save(tmp_path / "m")
    again = load(tmp_path / "m")
    assert_array_equal(again.predict_proba(X), model.predict_proba(X))
    assert_array_equal(again.predict(X), model.predict(X), strict=True)
    assert set(vars(again)) == set(vars(model))


@pytest.mark.parametrize(
    "given",
    [
        {"cv": list(KFold(2).split(range(60))), "class_weight": {0: 2}, "weighting": np.inf},
        {"cv": KFold(2), "scoring": get_scorer("f1_macro"), "random_state": np.random.RandomState(0)},
    ],
)
def test_a_loaded_model_can_be_fitted_again(problem, tmp_path, given):
    model = MKLClassifier("precomputed", C=np.array([1.0]), n_jobs=1, **given).fit(problem.train, problem.y_train)
    model.save(tmp_path / "m")
    again = clone(load(tmp_path / "m")).fit(problem.train, problem.y_train)
    assert_allclose(again.predict_proba(problem.test), model.predict_proba(problem.test), atol=0.1)


def test_size_follows_the_support_vectors(tmp_path):
    y = np.arange(600) % 2
    X = np.random.default_rng(0).normal(size=(600, 2)) + 9 * y[:, None]
    model = MKLClassifier("precomputed", C=1, cv=None).fit([X @ X.T], y)
    model.save(tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 5000 + 50 * len(model.support_) < 600**2 / 20


def test_what_cannot_be_saved_leaves_the_old_file(saved, problem):
    model, path = saved
    before = path.read_bytes()
    with pytest.raises(NotFittedError):
        clone(model).save(path)
    with pytest.raises(InputError, match="cannot be saved"):
        model.fit(problem.train, [date(2020, 1, 1 + day) for day in problem.y_train]).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_truncated_file_is_a_clear_error(saved):
    whole = saved[1].read_bytes()
    for size in range(0, len(whole), 61):
        saved[1].write_bytes(whole[:size])
        with pytest.raises(DamagedError, match=r"model\.dakm is damaged"):
            load(saved[1])


def test_a_flipped_bit_is_an_error_or_harmless(saved):
    model, path = saved
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for at in rng.choice(len(whole), 400, replace=False):
        spoilt = bytearray(whole)
        spoilt[at] ^= 1 << rng.integers(8)
        path.write_bytes(spoilt)
        try:
            again = load(path)
        except InputError:
            refused += 1
        else:
            np.testing.assert_equal([vars(t) for t in again.model_.terms], [vars(t) for t in model.model_.terms])
    assert refused > 200


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header.update(format=3, contents=None), "format version 3.*Upgrade dakm"),
        (lambda header: header.update(format="one"), "damaged"),
        (lambda header: header.update(contents=[]), "damaged"),
        (lambda header: header["contents"]["model"].update(task="multilabel"), "damaged"),
        (lambda header: header["contents"]["model"]["kernels"][0].update(rate=2.0), "damaged"),
        (lambda header: header["contents"].update(method="other"), "damaged"),
        (lambda header: header["contents"].update(type="Path"), "damaged"),
        (lambda header: header["contents"]["attributes"]["classes_"]["data"].update(shape=[10**12]), "damaged"),
        (lambda header: header["contents"]["attributes"]["classes_"]["data"].update(dtype="O"), "damaged"),
    ],
)
def test_other_headers(saved, change, message):
    with zipfile.ZipFile(saved[1]) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    change(header := json.loads(entries["dakm.json"]))
    with zipfile.ZipFile(saved[1], "w") as archive:
        for name, data in (entries | {"dakm.json": json.dumps(header)}).items():
            archive.writestr(name, data)
    with pytest.raises(InputError, match=message):
        load(saved[1])


@pytest.mark.parametrize("what", ["bytes of model header", "bytes in one array that must be read whole"])
def test_limits(saved, monkeypatch, what):
    monkeypatch.setitem(LIMITS, what, 100)
    with pytest.raises(InputError, match="limit is 100"):
        load(saved[1])


def test_files_that_are_no_model(tmp_path):
    np.savez(tmp_path / "arrays.npz", K=np.eye(2))
    for name, message in {"arrays.npz": "not a dakm model", "absent": "does not exist", ".": "is a folder"}.items():
        with pytest.raises(InputError, match=message):
            load(tmp_path / name)
