"""Each method, through the estimators, against the same steps written with LIBSVM and dense matrices."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.model_selection import KFold

from dakm import AKMClassifier, InputError, MKLClassifier
from dakm.steps.method import Method
from tests.oracles import centred, gaussian, kernel_problem, one_vs_all, spread, svc, views

RAW = {"kernel": "precomputed", "cv": None, "screen": False, "tol": 1e-5}
GROUPS = {"a": [0, 2], "b": [1, 3, 4], "c": [5]}


def normalised(train, test):
    return (np.array([K / spread(own) for K, own in zip(part, train, strict=True)], float) for part in (train, test))


def by_group(kernels, combine=lambda members: members.mean(axis=0)):
    return np.array([combine(kernels[members]) for members in GROUPS.values()])


def svc_scores(K, T, y, C):
    return np.transpose([T @ coef + bias for coef, bias in (svc(K, signs, C) for signs in one_vs_all(y).T)])


def akm_scores(K, T, signs, C, rows=None):
    """From the dense augmented matrix, or from some of its rows."""
    dense, repeated = block_diag(*K), np.tile(signs, len(K))
    rows = np.arange(len(dense)) if rows is None else rows
    coef = np.zeros(len(dense))
    coef[rows], bias = svc(dense[np.ix_(rows, rows)], repeated[rows], C)
    return np.hstack(T) @ coef / len(K) + bias


@pytest.mark.parametrize("C", [0.05, 1, 100])
def test_the_repaired_akm_is_the_full_akm(C):
    train, y, test, _ = kernel_problem(0, 150, n=6, classes=3)
    model = AKMClassifier(blocks="equal", kernel_groups=GROUPS, C=C, **RAW).fit(train, y)
    K, T = map(by_group, normalised(train, test))
    expected = np.transpose([akm_scores(K, T, signs, C) for signs in one_vs_all(y).T])
    np.testing.assert_allclose(model.decision_function(test), expected, atol=2e-3)


def test_the_repair_adds_rows_where_support_vectors_alone_fall_short():
    X, y = views(1, 240, 2, classes=6, signal=1, d=20)
    y = (y == 0).astype(int)
    train, test = (
        [gaussian(x[part], x[:200], width) for x, width in zip(X, (0.5, 4), strict=True)]
        for part in (slice(200), slice(200, None))
    )
    model = AKMClassifier(blocks="equal", kernel_groups=None, C=10, **RAW).fit(train, y[:200])
    (K, T), signs = normalised(train, test), one_vs_all(y[:200])[:, 0]
    union = np.flatnonzero(np.concatenate([svc(one, signs, 10)[0] for one in K]))
    full = akm_scores(K, T, signs, 10)
    assert abs(akm_scores(K, T, signs, 10, union) - full).max() > 0.01
    np.testing.assert_allclose(model.decision_function(test), full, atol=2e-3)
    assert sum(block.added.sum() for block in model.summary_.blocks) > 0
    assert sum(block.selected.sum() for block in model.summary_.blocks) == pytest.approx(len(union), abs=2)


def closed_form(name, K, y):
    Y, H = one_vs_all(y), np.array([centred(one) for one in K])
    t, M = np.einsum("kij,ij->k", H, Y @ Y.T), np.einsum("kij,lij->kl", H, H)
    if name == "polarization":
        Yc, off = Y - Y.mean(axis=0), ~np.eye(len(y), dtype=bool)
        weights = np.maximum([((one - one[off].mean()) * (Yc @ Yc.T))[off].sum() for one in K], 0)
    elif name == "align":
        weights = t / np.sqrt(M.diagonal())
    elif name == "alignf":
        weights = minimize(
            lambda v: (v @ M @ v - 2 * v @ t) / M.max(), np.ones(len(t)), bounds=[(0, None)] * len(t), tol=1e-14
        ).x
    else:
        weights = np.ones(len(K))
    return weights / weights.sum()


@pytest.mark.parametrize("within", ["average", "align", "alignf", "polarization"])
@pytest.mark.parametrize("weighting", ["average", "align", "alignf", "polarization"])
def test_closed_form_weightings_within_and_between_groups(within, weighting):
    train, y, test, _ = kernel_problem(2, 90, n=6, classes=3)
    model = MKLClassifier(kernel_groups=GROUPS, within=within, weighting=weighting, C=1, **RAW).fit(train, y)
    K, T = normalised(train, test)
    mix = np.zeros((3, 6))
    for row, members in zip(mix, GROUPS.values(), strict=True):
        row[members] = closed_form(within, K[members], y)
    weights = closed_form(weighting, np.tensordot(mix, K, 1), y) @ mix
    np.testing.assert_allclose(model.kernel_weights_, [weights] * 3, atol=1e-4)
    expected = svc_scores(np.tensordot(weights, K, 1), np.tensordot(weights, T, 1), y, 1)
    np.testing.assert_allclose(model.decision_function(test), expected, atol=2e-3)


def geometric(kernels):
    return np.exp(np.log(kernels).mean(axis=0))


@pytest.mark.parametrize(
    ("within", "weighting"), [("product", "average"), ("average", "product"), ("product", "product")]
)
def test_products_are_geometric_means_normalised_again(within, weighting):
    train, y, test, _ = kernel_problem(3, 90, n=6, classes=3)
    model = MKLClassifier(kernel_groups=GROUPS, within=within, weighting=weighting, C=1, **RAW).fit(train, y)
    K, T = normalised(train, test)
    K, T = (
        normalised(by_group(K, geometric), by_group(T, geometric))
        if within == "product"
        else (by_group(K), by_group(T))
    )
    [K], [T] = normalised([geometric(K)], [geometric(T)]) if weighting == "product" else ([K.mean(0)], [T.mean(0)])
    np.testing.assert_allclose(model.decision_function(test), svc_scores(K, T, y, 1), atol=2e-3)


@pytest.mark.parametrize("within", ["l1", "l2"])
def test_learned_representatives_are_each_groups_mkl_weights(within):
    train, y, test, _ = kernel_problem(4, 100, n=6, classes=3)
    model = AKMClassifier(blocks="equal", kernel_groups=GROUPS, within=within, C=1, **RAW).fit(train, y)
    K, T = normalised(train, test)
    own = [
        MKLClassifier(weighting=within, C=1, **RAW).fit([train[at] for at in members], y) for members in GROUPS.values()
    ]
    for label, signs in enumerate(one_vs_all(y).T):
        blocks = (
            [
                np.tensordot(one.kernel_weights_[label], part[members], 1)
                for one, members in zip(own, GROUPS.values(), strict=True)
            ]
            for part in (K, T)
        )
        np.testing.assert_allclose(model.decision_function(test)[:, label], akm_scores(*blocks, signs, 1), atol=5e-3)


def test_the_default_is_a_calibrated_sum_over_blocks_and_values_of_c():
    train, y, test, _ = kernel_problem(5, 120, n=6, classes=3)
    folds, grid = list(KFold(3).split(y)), (0.1, 10)
    model = AKMClassifier("precomputed", kernel_groups=GROUPS, screen=False, C=grid, cv=folds, tol=1e-5).fit(train, y)
    K, T = ([*by_group(part), part.mean(axis=0)] for part in normalised(train, test))
    held = np.array(
        [
            np.vstack([svc_scores(one[np.ix_(a, a)], one[np.ix_(b, a)], y[a], C) for a, b in folds])
            for one in K
            for C in grid
        ]
    )

    def loss(weights):
        return weights @ weights - log_softmax(np.tensordot(weights, held, 1), axis=1)[np.arange(120), y].sum()

    weights = minimize(loss, np.zeros(8), bounds=[(0, None)] * 8, tol=1e-13).x
    new = [svc_scores(one, other, y, C) for one, other in zip(K, T, strict=True) for C in grid]
    np.testing.assert_allclose(model.decision_function(test), np.tensordot(weights, new, 1), atol=1e-2)
    np.testing.assert_allclose(model.block_weights_, weights.reshape(4, 2).sum(axis=1) / weights.sum(), atol=5e-3)


@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel"])
@pytest.mark.parametrize("within", [None, "l1", "l2", "average", "best", "product", "alignf"])
def test_every_cell_of_table_1_and_beyond_learns(kind, within):
    train, y, test, truth = kernel_problem(6, 60, n=4, classes=3, signal=3)
    relabel = {"binary": lambda y: y == 0, "multiclass": lambda y: y, "multilabel": lambda y: np.c_[y == 0, y < 2]}[
        kind
    ]
    shared = {
        "kernel_groups": within and 2,
        "within": within or "average",
        "C": (1, 10),
        "cv": 2,
        "similarity": "alignment",
    }
    models = [
        MKLClassifier("precomputed", weighting=one, **shared) for one in ("l1", "l2", "average", "product", "align")
    ]
    for model in (*models, *(AKMClassifier("precomputed", blocks=one, **shared) for one in ("equal", "learned"))):
        assert model.fit(train, relabel(y)).score(test, relabel(truth)) > 0.85
        np.testing.assert_allclose(model.kernel_weights_.sum(axis=1), 1)


@pytest.mark.parametrize("similarity", ["centered", "alignment", "kl"])
def test_kernels_of_one_view_are_grouped_together(similarity):
    X, y = views(7, 100, 3)
    kernels = {f"{at}{width}": gaussian(x, width=width) for at, x in enumerate(X) for width in (1, 1.3)}
    model = AKMClassifier("precomputed", kernel_groups=3, similarity=similarity, screen=False, C=1).fit(kernels, y)
    assert list(model.kernel_groups_.values()) == [["01", "01.3"], ["11", "11.3"], ["21", "21.3"]]


@pytest.mark.parametrize(
    ("groups", "message"),
    [({"a": [0]}, "no group"), ({"a": [0, 1], "b": "kernel_*"}, "several groups"), ({"a": ["hog"]}, "'hog'")],
)
def test_bad_groups_are_refused(groups, message):
    train, y, _, _ = kernel_problem(8, 30, n=2)
    with pytest.raises(InputError, match=message):
        AKMClassifier("precomputed", kernel_groups=groups).fit(train, y)


def test_multiscale_is_nine_gaussians_weighted_by_polarization():
    [X], y = views(9, 140, 1, classes=3)
    raw = {**RAW, "kernel": "multiscale"}
    model = MKLClassifier(weighting="polarization", C=1, **raw).fit(X[:100], y[:100])
    K, T = normalised(*([gaussian(part, X[:100], 2.0**j) for j in range(-3, 6)] for part in (X[:100], X[100:])))
    weights = closed_form("polarization", K, y[:100])
    expected = svc_scores(np.tensordot(weights, K, 1), np.tensordot(weights, T, 1), y[:100], 1)
    np.testing.assert_allclose(model.decision_function(X[100:]), expected, atol=2e-3)


def test_a_product_is_weighed_against_a_group_of_one():
    train, y, _, _ = kernel_problem(10, 90, n=3, classes=3)
    model = MKLClassifier(weighting="alignf", within="product", kernel_groups={"a": [0, 1], "b": [2]}, C=1, **RAW)
    blocks = [geometric(np.array(train[:2], float)), train[2]]
    product, single = closed_form("alignf", next(normalised(blocks, blocks)), y)
    np.testing.assert_allclose(model.fit(train, y).kernel_weights_[0], [product / 2, product / 2, single], atol=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        MKLClassifier(weighting="alignf"),
        MKLClassifier(weighting="l2", kernel_groups=2, within="l2"),
        AKMClassifier(blocks="equal", kernel_groups=2, within="best"),
        AKMClassifier(blocks="equal", kernel_groups=1, within="l2"),
    ],
    ids=repr,
)
def test_the_final_fit_is_solved_only_at_the_chosen_c(model, monkeypatch):
    train, y, test, _ = kernel_problem(11, 120)
    model = clone(model).set_params(kernel="precomputed", cv=2, tol=1e-5)
    once = clone(model).fit(train, y)
    monkeypatch.setattr(Method, "refits", lambda method, job: False)
    at_every_c = model.fit(train, y)
    assert (once.C_, once.validation_score_) == (at_every_c.C_, at_every_c.validation_score_)
    np.testing.assert_allclose(once.decision_function(test), at_every_c.decision_function(test), atol=2e-3)
    assert once.n_iter_ < at_every_c.n_iter_
