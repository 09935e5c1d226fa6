"""Fits that compute only the rows that they need, against LIBSVM on the whole kernel."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from dakm import InputError, MKLClassifier
from dakm.engine import placement, working_kernels
from dakm.engine.computed_rows import ComputedRows
from dakm.solver import products, rows
from tests.oracles import gaussian, one_vs_all, spread, svc, views

M = 2100
RAW = {"C": 3, "cv": None, "tol": 1e-5}


@pytest.fixture
def made(monkeypatch):
    """The sources of rows that fits make."""
    found = []
    monkeypatch.setattr(placement, "ComputedRows", lambda *args: found.append(ComputedRows(*args)) or found[-1])
    return found


def problem(classes, d=5):
    [X], y = views(classes, M + 50, 1, classes, d, signal=1.5)
    return X[:M], y[:M], X[M:]


def libsvm(X, y, new, normalize, **fit):
    K, T = gaussian(X), gaussian(new, X)
    scale = spread(K) if normalize else 1
    return np.transpose([T / scale @ a + b for a, b in (svc(K / scale, one, 3, **fit) for one in one_vs_all(y).T)])


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize(("classes", "normalize"), [(2, True), (2, False), (4, False)])
def test_scores_are_libsvms_from_a_part_of_the_rows(made, classes, normalize, n_jobs):
    X, y, new = problem(classes)
    model = MKLClassifier("rbf", normalize=normalize, n_jobs=n_jobs, **RAW).fit(X, y)
    assert_allclose(model.decision_function(new).reshape(50, -1), libsvm(X, y, new, normalize), atol=1e-3)
    assert len(model.support_) <= made[0]._count < 0.8 * M


def test_sparse_features_with_some_samples_left_out(made):
    X, y, new = problem(2, d=80)
    X, new = X * (X > 1), new * (new > 1)
    kept = np.arange(M) % 40 > 0
    model = MKLClassifier("rbf", **RAW).fit(sp.csr_array(X), y, sample_weight=kept)
    assert_allclose(model.decision_function(new)[:, None], libsvm(X[kept], y[kept], new, True), atol=1e-3)
    assert made[0].shape == (kept.sum(),) * 2


def test_rows_beyond_the_memory_are_computed_again(monkeypatch):
    monkeypatch.setattr(placement, "ComputedRows", lambda source, rate, _: ComputedRows(source, rate, 50))
    monkeypatch.setattr(working_kernels, "ROW_SHARE", 0)
    X, y, new = problem(2)
    assert_allclose(
        MKLClassifier("rbf", **RAW).fit(X, y).decision_function(new)[:, None], libsvm(X, y, new, True), atol=1e-3
    )


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_error_in_a_row_ends_the_fit(monkeypatch, n_jobs):
    def fail(*_):
        raise InputError("no such row")

    monkeypatch.setattr(ComputedRows, "_compute", fail)
    with pytest.raises(InputError, match="no such row"):
        MKLClassifier("rbf", normalize=False, n_jobs=n_jobs, **RAW).fit(*problem(4)[:2])


def test_a_constant_kernel_is_noticed_without_normalising():
    with pytest.warns(UserWarning, match="each is constant"):
        MKLClassifier("rbf", normalize=False, **RAW).fit(np.ones((M, 3)), np.arange(M) % 2)


@pytest.mark.parametrize("weighting", ["l1", "l2", "average"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_widths_made_by_rows_equal_the_kernels_given_whole(weighting, dtype):
    X, y, new = (part[:300] for part in problem(2))
    whole = MKLClassifier("precomputed", weighting=weighting, screen=False, **RAW)
    whole.fit([gaussian(X, width=2.0**j).astype(dtype) for j in range(-3, 6)], y)
    model = MKLClassifier("multiscale", weighting=weighting, screen=False, **RAW).fit(X.astype(dtype), y)
    expected = whole.decision_function([gaussian(new, X, 2.0**j) for j in range(-3, 6)])
    assert_allclose(model.decision_function(new), expected, atol=5e-3)


def test_idle_threads_share_a_problems_products_and_change_no_bit(monkeypatch):
    X, y = views(0, 1200, 8, signal=0.3)
    kernels, spans = list(map(gaussian, X)), []
    monkeypatch.setattr("dakm.solver.svm.add_rows", lambda *args: spans.append(args[3:]) or products.add_rows(*args))
    alone, shared = (MKLClassifier("precomputed", n_jobs=n, **RAW).fit(kernels, y) for n in (1, 3))
    assert {(0, 400), (400, 800), (800, 1200)} <= set(spans)
    assert_array_equal(alone.model_.terms[0].coef, shared.model_.terms[0].coef)


def test_helpers_raise_what_any_thread_raised():
    with pytest.raises(ZeroDivisionError):
        rows.Helpers(2).map(lambda part: 1 / part, [1, 0])
