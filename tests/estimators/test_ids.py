"""pandas' indexes are ids: inputs are joined by them, or refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from dakm import InputError, MKLClassifier, target_alignment
from tests.oracles import gaussian, views

[X], Y = views(0, 60, 1, signal=2)
WEIGHTS, GROUPS, SHUFFLE = np.linspace(0.1, 2, 60), np.arange(60) // 3, np.random.default_rng(0).permutation(60)
INDEXES = {
    "text": pd.Index([f"s{at}" for at in range(60)]),
    "numbers": pd.RangeIndex(1, 61),
    "named": pd.RangeIndex(60, name="id"),
    "levels": pd.MultiIndex.from_product([list("abc"), range(20)]),
}


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_labels_weights_and_groups_follow_the_index_of_x(index, kernel):
    ids, plain, model = INDEXES[index], X if kernel == "rbf" else gaussian(X), MKLClassifier(kernel, C=1)
    expected = model.fit(plain, Y, WEIGHTS, GROUPS).predict_proba(plain)
    table = pd.DataFrame(plain, ids)
    y, weights, groups = pd.Series(Y, ids).iloc[SHUFFLE], pd.Series(WEIGHTS, ids)[::-1], pd.Series(GROUPS, ids)[::-1]
    assert_allclose(model.fit(table, y, weights, groups).predict_proba(table), expected, atol=1e-6)
    assert model.score(table, y) == model.score(plain, Y) > 0.8


def test_alignment_with_labels_follows_the_index():
    ids, K = INDEXES["text"], gaussian(X)
    assert_allclose(target_alignment([pd.DataFrame(K, ids, ids)], pd.Series(Y, ids)[::-1]), target_alignment([K], Y))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (lambda T, y: (T, y.rename({"s3": "other"})), "lacks 1 of the 60 samples of X, such as 's3'"),
        (lambda T, y: (T, y[::-1], WEIGHTS), "sample_weight has no index"),
        (lambda T, y: (X, y, y[::-1] + 1), "another order"),
        (lambda T, y: (pd.DataFrame(X), pd.Series(Y)[::-1]), "another order"),
        (lambda T, y: ([T, T[::-1]], y), "another order"),
        (lambda T, y: ([T, T.rename({"s3": "other"})], y), "lacks 1"),
    ],
)
def test_what_cannot_be_joined_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        MKLClassifier().fit(*given(pd.DataFrame(X, INDEXES["text"]), pd.Series(Y, INDEXES["text"])))


def test_an_index_that_only_counts_rows_goes_by_position():
    model = MKLClassifier("rbf", C=1)
    expected = model.fit(X, Y).predict_proba(X)
    assert_allclose(model.fit(pd.DataFrame(X), pd.Series(Y, 7 * SHUFFLE)).predict_proba(X), expected)
