"""The short way for a few samples gives what the long way does, warnings and errors included."""

import gc
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from dakm import AKMClassifier, AKMRegressor, InputError, MKLClassifier, OutlierWarning
from dakm.estimators import base, few_samples
from tests.oracles import gaussian, views

PARTS, Y = views(0, 150, 2, classes=3, d=12)
X = np.hstack(PARTS) + 9
NAMES = [f"c{at}" for at in range(24)]
KERNELS = [gaussian(x, x[:120]) for x in PARTS]
CASES = {
    "auto": (AKMClassifier(), lambda X, rows: X[rows]),
    "views": (AKMClassifier(views={"a": slice(12), "b": list(range(23, 11, -1))}), lambda X, rows: X[rows]),
    "dict": (MKLClassifier("multiscale", cv=2), lambda X, rows: {"b": X[rows, 12:], "a": X[rows, :12]}),
    "list": (AKMClassifier(["chi2", "linear"]), lambda X, rows: [X[rows, :12], X[rows, 12:]]),
    "frame": (AKMRegressor(), lambda X, rows: pd.DataFrame(X[rows], columns=NAMES)),
    "whole numbers": (MKLClassifier("rbf"), lambda X, rows: np.nan_to_num(X[rows], posinf=0).astype(int)),
    "cells": (AKMClassifier(cell_size=50), lambda X, rows: X[rows]),
    "kernels": (
        AKMClassifier("precomputed", within="product", kernel_groups=1),
        lambda X, rows: [K[rows] + X[rows, :1] * 0 for K in KERNELS],
    ),
}


def outcome(model, new):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return model._scores(new), [str(one.message) for one in caught]
        except InputError as error:
            return 0, [str(error)]


@pytest.mark.parametrize("name", CASES)
def test_both_ways_agree(name, monkeypatch):
    model, given = CASES[name]
    model.fit(given(X, slice(120)), Y[:120])
    gap, endless = X.copy(), X.copy()
    gap[120, 0], endless[120, 0] = np.nan, np.inf
    changed = X, X * 1000, X / 1000, -X, X + 300 * np.eye(24)[0], gap, endless
    with np.errstate(invalid="ignore"):
        new = [given(one, slice(120, 120 + count)) for one in changed for count in (1, 3, 30)]
    assert name == "cells" or few_samples.quick_scores(model, new[0]) is not None
    quick = [outcome(model, one) for one in new]
    monkeypatch.setattr(base, "quick_scores", lambda *_: None)
    for (scores, messages), one in zip(quick, new, strict=True):
        expected, expected_messages = outcome(model, one)
        assert messages == expected_messages
        assert_allclose(scores, expected, rtol=1e-9, atol=1e-9)


def test_other_columns_take_the_long_way():
    model = MKLClassifier("rbf").fit(pd.DataFrame(X, columns=NAMES), Y)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(pd.DataFrame(X[:1], columns=NAMES[::-1]))
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(X[:1])
    with pytest.warns(OutlierWarning):
        model.predict(pd.DataFrame(X[:1] * 1e4, columns=NAMES))


def test_what_is_kept_follows_the_fit_and_is_not_saved():
    model = MKLClassifier("rbf").fit(X, Y)
    size, first = len(pickle.dumps(model)), model.predict(X[:20])
    assert len(pickle.dumps(model)) == size
    assert (model.fit(X, (Y + 1) % 3).predict(X[:20]) == (first + 1) % 3).all()
    count = len(few_samples._ways)
    del model
    gc.collect()
    assert len(few_samples._ways) < count
