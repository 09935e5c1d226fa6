"""Samples that lack a view, in training and among new samples."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from dakm import AKMClassifier, AKMRegressor, Kernels, MKLClassifier, explain, load
from dakm.errors import InputError
from dakm.kernels.gaps import filled
from dakm.kernels.imputation import Donors

TRAIN, NEW = slice(0, 120), slice(120, None)


def study(samples=200):
    """Three noisy views of the same hidden values, the classes, and a target."""
    rng, y = np.random.default_rng(0), np.arange(samples) % 3
    hidden = 3 * np.eye(3)[y] + 0.6 * rng.normal(size=(samples, 3))
    views = {name: hidden @ rng.normal(size=(3, 8)) + 0.5 * rng.normal(size=(samples, 8)) for name in "abc"}
    return views, y, hidden[:, 0]


def lacks(name, samples=200):
    """One sample in four lacks each view, and none lacks two."""
    return np.arange(samples) % 4 == "abc".index(name)


def gapped(views):
    return {name: np.where(lacks(name, len(view))[:, None], np.nan, view) for name, view in views.items()}


def rows(views, some):
    return {name: view[some] for name, view in views.items()}


def matrices(kind):
    views, y, _ = study()
    distances = {name: cdist(view, view) for name, view in gapped(views).items()}
    return {name: D if kind == "distance" else np.exp(-D / np.nanmean(D)) for name, D in distances.items()}, y


@pytest.mark.parametrize("model", [AKMClassifier(), AKMClassifier("rbf"), MKLClassifier("linear")], ids=repr)
def test_rows_of_nan_train_and_predict_and_are_counted(model, tmp_path):
    views, y, _ = study()
    model.fit(rows(gapped(views), TRAIN), y[TRAIN]).save(tmp_path / "m.dakm")
    new = rows(gapped(views), NEW)
    assert model.score(new, y[NEW]) > 0.9
    assert model.summary_.missing == {"a": 30, "b": 30, "c": 30}
    assert model.summary_.notes == ("Training samples that lack a view: a 30, b 30, c 30.",)
    scores = model.decision_function(new)
    np.testing.assert_allclose(load(tmp_path / "m.dakm").decision_function(new), scores, atol=1e-4)
    np.testing.assert_allclose(model.decision_function(rows(new, slice(1))), scores[:1], atol=1e-3)


def test_none_is_a_view_of_nan():
    views, y, _ = study()
    model, new = AKMClassifier().fit(rows(views, TRAIN), y[TRAIN]), rows(views, NEW)
    expected = model.decision_function(new | {"a": new["a"] * np.nan})
    for given in (new | {"a": None}, [None, new["b"], new["c"]]):
        np.testing.assert_allclose(model.decision_function(given), expected, atol=1e-4)
    assert model.score(new | {"a": None, "b": None}, y[NEW]) > 0.85
    with pytest.raises(InputError, match="trained on the inputs"):
        model.predict({"b": new["b"], "c": new["c"]})
    with pytest.raises(InputError, match="has no view 'd'"):
        model.predict(new | {"d": None})
    with pytest.raises(InputError, match="'a' is None"):
        AKMClassifier().fit(views | {"a": None}, y)


def test_a_sample_with_no_view_is_refused():
    views, y, _ = study()
    model, bad = AKMClassifier("rbf", C=1).fit(views, y), gapped(views)
    for view in bad.values():
        view[7] = np.nan
    for call in (model.predict, lambda X: AKMClassifier().fit(X, y)):
        with pytest.raises(InputError, match=r"row 7 .* has no view at all"):
            call(bad)
    with pytest.raises(InputError, match="no view at all"):
        model.predict(dict.fromkeys(views))


def test_a_view_is_predicted_from_related_views_and_else_stands_near_its_mean():
    views, _, _ = study()
    views["noise"] = np.random.default_rng(1).normal(size=(200, 8))
    present = dict.fromkeys(views, np.zeros(200, bool))
    donors = Donors(rows(views, TRAIN), rows(present, TRAIN))
    found = {name: donors.predicted(name, rows(views, NEW), rows(present, NEW)) for name in ("a", "noise")}
    assert np.var(found["a"] - views["a"][NEW]) < 0.2 * views["a"].var(axis=0).mean()
    assert found["noise"].std(axis=0).max() < 0.2


def test_sparse_views_and_histograms():
    views, y, _ = study()
    views = {name: sp.csr_array(view.clip(0)) for name, view in gapped(views).items()}
    model = AKMClassifier("chi2").fit(rows(views, TRAIN), y[TRAIN])
    assert model.score(rows(views, NEW), y[NEW]) > 0.85
    assert model.score(rows(views, slice(123, None, 4)) | {"a": None}, y[123::4]) > 0.8


@pytest.mark.parametrize("kind", ["precomputed", "distance"])
def test_ready_matrices_with_a_row_and_column_of_nan(kind):
    ready, y = matrices(kind)
    model = AKMClassifier(kind).fit({name: K[TRAIN, TRAIN] for name, K in ready.items()}, y[TRAIN])
    new = {name: K[NEW, TRAIN] for name, K in ready.items()}
    assert model.summary_.missing == {"a": 30, "b": 30, "c": 30}
    assert model.score(new, y[NEW]) > 0.9
    without = model.decision_function(new | {"a": None})
    np.testing.assert_allclose(without[::4], model.decision_function(new)[::4], atol=1e-4)
    with pytest.raises(InputError, match="no view at all"):
        model.predict(new | {"a": None, "b": None})


def test_a_filled_kernel_has_the_means_and_is_still_a_kernel():
    ready, y = matrices("precomputed")
    K, absent = np.asarray(filled(Kernels(ready), np.arange(200)))[:, :, 0], lacks("a")
    np.testing.assert_allclose(K[0, ~absent], np.nanmean(ready["a"][:, ~absent], axis=0), rtol=1e-5)
    assert np.array_equal(K, K.T)
    assert np.linalg.eigvalsh(K).min() > -1e-4
    model = AKMClassifier("precomputed", C=1).fit(ready, y)
    np.testing.assert_allclose(model.inputs_.means["a"], np.r_[K[4, 0], K[0, 1:]][model.support_], rtol=1e-4)
    model = AKMClassifier("precomputed", C=1).fit(ready | {"a": K}, y)
    np.testing.assert_allclose(model.inputs_.means["a"], K.mean(axis=0)[model.support_], rtol=1e-4)
    ready["a"][1, 2] = ready["a"][2, 1] = np.nan
    with pytest.raises(InputError, match="NaN at row 1, column 2"):
        AKMClassifier("precomputed").fit(ready, y)


def test_intervals_hold_as_views_were_missing_in_training_and_else_are_warned_of():
    views, _, target = study(600)
    model = AKMRegressor().fit(rows(gapped(views), TRAIN), target[TRAIN])
    low, high = model.predict_interval(rows(gapped(views), NEW)).T
    assert model.score(rows(gapped(views), NEW), target[NEW]) > 0.85
    assert np.mean((low <= target[NEW]) & (target[NEW] <= high)) > 0.85
    with pytest.warns(UserWarning, match=r"'a' \(100% against 25%\).* intervals too narrow"):
        model.predict_interval(rows(views, NEW) | {"a": None})


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array], ids=["arrays", "Dask"])
def test_cells(wrap):
    views, y, _ = study(1200)
    train, new = slice(900), slice(900, None)
    model = AKMClassifier(cell_size=100).fit({n: wrap(v) for n, v in rows(gapped(views), train).items()}, y[train])
    assert model.summary_.missing["a"] == 225
    assert model.score({name: wrap(view) for name, view in rows(gapped(views), new).items()}, y[new]) > 0.9
    assert model.score(rows(views, new) | {"b": None}, y[new]) > 0.9


def test_explain_gives_an_absent_view_no_importance():
    views, y, _ = study()
    model = AKMClassifier("rbf").fit(rows(gapped(views), TRAIN), y[TRAIN])
    found = explain(model, rows(gapped(views), NEW) | {"a": None}, y[NEW])
    assert np.allclose(found[found.view == "a"].importance.astype(float), 0, atol=1e-4)
    assert found[found.view == "b"].importance.max() > 0
