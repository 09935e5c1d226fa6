import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from dakm import AKMClassifier, MKLClassifier, OutlierWarning

pytestmark = pytest.mark.filterwarnings("error::dakm.OutlierWarning")
Y = np.arange(160) % 2
QUICK = {"C": 1, "cv": 2}


def noise(columns, seed=0):
    return np.random.default_rng(seed).normal(size=(160, columns)) + 0.7 * Y[:, None]


@pytest.fixture(scope="module")
def cohort():
    views = {"mrna": 8 + 1.5 * noise(40), "clinic": pd.DataFrame(noise(3, 1) * [1, 1, 1e-3], columns=list("abc"))}
    model = AKMClassifier(**QUICK).fit({name: table[:80] for name, table in views.items()}, Y[:80])
    return model, {name: table[80:] for name, table in views.items()}


@pytest.mark.parametrize("rows", [1, 80])
def test_a_missing_logarithm_is_named(cohort, rows):
    model, new = cohort
    with pytest.warns(OutlierWarning, match=rf"In 'mrna', {rows} of {rows} samples are [\d,]+ times as far") as caught:
        model.predict([2 ** new["mrna"][:rows], new["clinic"][:rows]])
    assert "clinic" not in str(caught[0].message)
    assert caught[0].filename == __file__


def test_smaller_values_and_one_column_in_another_unit(cohort):
    model, new = cohort
    with pytest.warns(OutlierWarning, match=r"In 'mrna', the values are (9\d|10\d) times smaller"):
        model.predict(new | {"mrna": new["mrna"] / 100})
    with pytest.warns(OutlierWarning, match="In 'clinic', 1 of 3 columns are off: column 'c'"):
        model.predict(new | {"clinic": new["clinic"] * [1, 1, 1000]})


@pytest.mark.parametrize(
    "X",
    [noise(1), noise(300), np.exp(2 * noise(2)), np.exp(2 * noise(200)), sp.csr_array(np.maximum(noise(300) - 2, 0))],
    ids=["one column", "wide", "long tail", "wide with long tails", "sparse"],
)
def test_ordinary_samples_raise_no_alarm_and_others_do(X):
    model = AKMClassifier(**QUICK, screen=False).fit(X[:40], Y[:40])
    for rows in [slice(40, None), slice(41, None, 2), *(slice(at, at + 1) for at in range(40, 70))]:
        model.predict(X[rows])
    with pytest.warns(OutlierWarning):
        model.predict(X[40:] * 1e5)


def test_support_vectors_in_a_thin_band_raise_no_alarm():
    X = np.random.default_rng(0).uniform(-1, 1, (600, 1))
    model = MKLClassifier("linear", C=1000, cv=2).fit(X[:500], X[:500, 0] > 0)
    assert np.ptp(X[model.support_]) < 0.2
    assert model.score(X[500:], X[500:, 0] > 0) > 0.9


def test_ready_distances():
    X = noise(5)
    model = AKMClassifier("distance", **QUICK).fit({"shape": cdist(X[:80], X[:80])}, Y[:80])
    model.predict([cdist(X[80:], X[:80])])
    with pytest.warns(OutlierWarning, match="In 'shape', .* from the nearest training sample"):
        model.predict([cdist(100 * X[80:], X[:80])])
