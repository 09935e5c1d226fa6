"""Labels, kernels and features that break other kernel tools."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from dakm import AKMClassifier, InputError, Kernels, MKLClassifier
from dakm.kernels.choice import KernelChoice
from dakm.kernels.sources import TILE, ArraySource
from dakm.limits import LIMITS

pytestmark = pytest.mark.filterwarnings("ignore:No kernel predicts", "error::RuntimeWarning")


@pytest.mark.parametrize(
    "names", [["a", "b", "c"], [10, 1, 7], [True, False, False], [-1.0, 1.0, 1.0], [b"x", b"y", b"z"]]
)
def test_the_same_labels_come_back(make, problem, names):
    y = np.array(names)[problem.y]
    model = make().fit(problem.train, y[:60].tolist())
    found = model.predict(problem.test)
    assert found.dtype == y.dtype
    assert (found == y[60:]).mean() > 0.8
    assert_array_equal(found, model.classes_[model.predict_proba(problem.test).argmax(axis=1)])


@pytest.mark.parametrize("no", [0, -1, False])
def test_the_same_tags_come_back(make, problem, no):
    tags = problem.y[:, None] == np.arange(3)
    y = tags if no is False else np.where(tags, 1, no)
    model = make().fit(problem.train, y[:60])
    found = model.predict(problem.test)
    assert found.dtype == y.dtype
    assert (found == y[60:]).mean() > 0.8
    assert_array_equal(found == 1, model.predict_proba(problem.test) > 0.5)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.linspace(0, 1, 60), "continuous"),
        (["a"] * 60, "only one class, 'a'"),
        ([0, 1, np.nan] * 20, "missing label .* position 2"),
        (["a", "b", None] * 20, "missing label .* position 2"),
        (["a", "b", np.nan] * 20, "missing label .* position 2"),
        (pd.array([0, 1, None] * 20, "Int64"), "missing label .* position 2"),
        (pd.array(["a", "b", None] * 20, "string"), "missing label .* position 2"),
        (["a", 1] * 30, "mixes text and numbers"),
        ([0, 1] * 20, r"shape \(40,\), but X has 60"),
        ([[0, 1], [2, 0]] * 30, "has 2 at row 1, column 0"),
        ([[0, 1], [np.nan, 0]] * 30, "has nan at row 1, column 0"),
        (np.zeros((60, 2)), "only one class"),
    ],
)
def test_bad_labels(problem, y, message):
    with pytest.raises(InputError, match=message):
        AKMClassifier("precomputed").fit(problem.train, y)


def test_rare_classes_and_tags(make, problem):
    y = problem.y_train.copy()
    y[:3] = 3, 4, 4
    tags = np.column_stack([y == 0, y == 3, y == 9, y >= 0])
    for labels, width in ((y, 5), (tags, 4), (y == 3, 2)):
        found = make(cv=5).fit(problem.train, labels).predict_proba(problem.test)
        assert found.shape == (20, width)
        assert np.isfinite(found).all()


def test_a_row_of_weight_zero_is_dropped(make):
    x = np.array([9.0, -1, 1])
    K = np.outer(x, x)
    weighted = make().fit([K], [1, 0, 1], sample_weight=[0, 1, 1])
    dropped = make().fit([K[1:, 1:]], [0, 1])
    assert_allclose(weighted.decision_function([K]), dropped.decision_function([K[:, 1:]]))
    assert_array_equal(weighted.predict([K]), [1, 0, 1])


def changed(K, value):
    K = K.copy()
    K[3, 7] = value
    return K


@pytest.mark.parametrize(
    ("kernel", "spoil", "message"),
    [
        ("precomputed", lambda K: [K[:20, :20], K[:12, :12]], r"'kernel_2' has shape \(12, 12\).*\(20, 20\)"),
        ("precomputed", lambda K: [[[1, 2], [3]]], "'kernel_1' is not a rectangular matrix.* list"),
        ("precomputed", lambda K: np.stack([K, K]), r"\(2, 60, 60\).*list\(X\)"),
        ("precomputed", lambda K: [K[:, :50]], "square"),
        ("precomputed", lambda K: [], "no kernels"),
        ("precomputed", lambda K: "store.zarr", r"Kernels\.open"),
        ("precomputed", lambda K: [K + 0j], "real numbers"),
        ("precomputed", lambda K: {"good": K, "D": 1 - K}, "'D' .*kernel='distance'"),
        ("distance", lambda K: {"K": K}, "'K' .*kernel='precomputed'"),
        ("precomputed", lambda K: [K, changed(K, 2)], r"'kernel_2' is not symmetric: entry \(3, 7\)"),
        ("precomputed", lambda K: [K, changed(K, np.nan)], "'kernel_2' has NaN at row 3, column 7"),
        ("precomputed", lambda K: [changed(K, -np.inf)], "infinity at row 3, column 7"),
        ("precomputed", lambda K: [changed(K, 1e40)], "beyond float32's range, at row 3, column 7"),
        ("precomputed", lambda K: {"minus": -K}, "'minus' .*negative of a kernel"),
        ("precomputed", lambda K: [K.mean() - K], "negative of a kernel"),
        ("rbf", lambda K: [K, K], "kernel='precomputed'"),
        ("rbf", lambda K: K, "kernel='precomputed'"),
        ("rbf", lambda K: [K.tolist()], "kernel='precomputed'"),
        ("rbf", lambda K: np.dstack([K, K]), "kernel='precomputed'"),
        ("chi2", lambda K: Kernels([K]), "kernel='chi2' is for features"),
        ("rbf", lambda K: {"v": changed(K[:, :9], np.inf)}, "View 'v' has infinity at row 3, column 7"),
        ("chi2", lambda K: {"v": changed(K[:, :9], -1)}, "View 'v' has the negative value -1 in column 7"),
        ("chi2", lambda K: sp.csr_array(changed(K[:, :9], -1)), "negative value -1 in column 7"),
        ("rbf", lambda K: [K[:, :3], K[:50, :3]], "same samples"),
    ],
)
def test_bad_training_input(problem, kernel, spoil, message):
    with pytest.raises(InputError, match=message):
        AKMClassifier(kernel, n_jobs=1).fit(spoil(problem.train[0]), problem.y_train)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda T: [K[:, :20] for K in T], r"\(20, 20\).*\(new samples, 60\)"),
        (lambda T: [K.T for K in T], r"\(new samples, 60\).*transposed"),
        (np.stack, r"list\(X\)"),
        (lambda T: T[:2], "2 kernels, but the model was trained on 3"),
        (lambda T: dict(zip("abx", T, strict=True)), "NAME=FILE, such as c=FILE"),
        (lambda T: [T[0], T[1], np.where(np.eye(20, 60), np.nan, T[2])], "'c' has NaN"),
        (lambda T: Kernels(T, distance=True), "given as distances"),
        (lambda T: Kernels(T)[:0], "no samples"),
    ],
)
def test_bad_test_kernels(problem, spoil, message):
    model = MKLClassifier("precomputed", C=1, cv=None).fit(
        dict(zip("abc", problem.train, strict=True)), problem.y_train
    )
    with pytest.raises(InputError, match=message):
        model.predict(spoil(problem.test))


@pytest.mark.parametrize(("value", "message"), [(-5, "negative entry"), (np.inf, "infinity"), (np.nan, "NaN")])
def test_bad_test_distances(problem, value, message):
    D = problem.distances[0]
    model = MKLClassifier("distance", C=1, cv=None).fit([D[:60, :60]], problem.y_train)
    D[63, model.support_[5]] = value
    with pytest.raises(InputError, match=f"{message}.* row 3, column {model.support_[5]}"):
        model.predict([D[60:, :60]])


def test_a_product_refuses_negative_test_entries(problem):
    model = MKLClassifier("precomputed", weighting="product", C=1, cv=None).fit(problem.train, problem.y_train)
    with pytest.raises(InputError, match="negative"):
        model.predict([T - 0.5 for T in problem.test])


def test_kernels_are_matched_by_name(make, problem):
    model = make().fit(dict(zip("abc", problem.train, strict=True)), problem.y_train)
    backwards = dict(zip("cba", problem.test[::-1], strict=True))
    assert_array_equal(model.predict_proba(backwards), model.predict_proba(problem.test))


def test_dataframes_are_matched_by_id(problem):
    ids = [f"s{at}" for at in range(60)]
    train, test = [pd.DataFrame(K, ids, ids) for K in problem.train], [pd.DataFrame(T, None, ids) for T in problem.test]
    model = MKLClassifier("precomputed", C=1, cv=None).fit(train, problem.y_train)
    assert_allclose(model.decision_function([T[ids[::-1]] for T in test]), model.decision_function(problem.test))
    with pytest.raises(InputError, match="such as 's3'"):
        model.predict([T.rename(columns={"s3": "other"}) for T in test])
    with pytest.raises(InputError, match="another order"):
        model.fit([train[0], train[1].iloc[::-1, ::-1]], problem.y_train)
    with pytest.raises(InputError, match="another order"):
        MKLClassifier().fit([train[0][ids[:5]], train[1][ids[:5]][::-1]], problem.y_train)


def test_a_model_of_features_refuses_kernels(problem):
    model = MKLClassifier(C=1, cv=None).fit(problem.X[:60], problem.y_train)
    with pytest.raises(InputError, match="takes the features"):
        model.predict(Kernels(problem.test[:1]))


def test_features_distances_and_kernels_give_one_model(make, problem):
    y, D = problem.y_train, problem.distances
    expected = make(tol=1e-6).fit(problem.train, y).predict_proba(problem.test)
    distances = make("distance", tol=1e-6).fit([d[:60, :60] for d in D], y).predict_proba([d[60:, :60] for d in D])
    features = make("rbf", views=problem.views, tol=1e-6).fit(problem.X[:60], y).predict_proba(problem.X[60:])
    assert_allclose(distances, expected, atol=1e-3)
    assert_allclose(features, expected, atol=1e-3)


def test_an_indefinite_kernel_trains(make, data_dir):
    K = pd.read_csv(data_dir / "formats/kinship.csv", index_col=0).to_numpy()[:300, :300]
    values, vectors = np.linalg.eigh(K)
    assert values[0] < 0
    y = vectors[:, -2] > np.median(vectors[:, -2])
    assert make().fit([K], y).score([K], y) > 0.8


def test_a_repeated_kernel_and_more_groups_than_kernels(make, problem):
    model = make(kernel_groups=9).fit(problem.train[:1] * 2, problem.y_train)
    assert len(model.kernel_groups_) <= 2
    assert model.score(problem.test[:1] * 2, problem.y_test) > 0.6


def test_a_huge_polynomial_kernel_ends(make):
    X = [[1, 99999], [2, 99999]]
    with pytest.warns(UserWarning, match="each is constant"):
        assert np.isfinite(make("poly").fit(X, [0, 1]).predict_proba(X)).all()
    assert_array_equal(make("poly", standardize=True).fit(X, [0, 1]).predict(X), [0, 1])


def test_stopping_short_warns(make, problem):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        make(max_iter=2).fit(problem.train, problem.y_train)


def kernel_of(X, kind):
    choice = KernelChoice.of(["v"], kind, None, False)
    return np.asarray(choice.kernels({"v": X}, np.arange(X.shape[0])), float)[:, :, 0]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("width", [1, 100])
def test_gaussians_far_from_the_origin(form, width):
    X = np.random.default_rng(0).uniform(500, 501, (513, width)).astype(np.float32)
    D, K = cdist(X, X, "sqeuclidean"), kernel_of(form(X), "rbf")
    assert_allclose(K, np.exp(-D / D.mean()), atol=2e-6)
    assert np.linalg.eigvalsh(K)[0] > -1e-5


def test_chi2_counts_empty_bins_as_zero():
    X = np.array([[0, 0, 0, 0], [1, 0, 3, 0], [0, 0, 2, 0], [5, 1, 0, 0]])
    H = X / np.maximum(X.sum(axis=1, keepdims=True), 1)
    D = np.array([[sum((a - b) ** 2 / (a + b) for a, b in zip(x, z, strict=True) if a + b) for z in H] for x in H])
    assert_allclose(kernel_of(X, "chi2"), np.exp(-D / D.mean()), atol=1e-6)


@pytest.mark.parametrize("form", [np.float32, np.asfortranarray, sp.csr_matrix, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize("kernel", ["precomputed", "rbf"])
def test_any_layout_gives_the_same_result_and_is_left_alone(problem, form, kernel):
    train, test = (problem.train[0], problem.test[0]) if kernel == "precomputed" else (problem.X[:60], problem.X[60:])
    model = AKMClassifier(kernel, C=1, cv=3, tol=1e-6, n_jobs=1)
    expected = model.fit(train.copy(), problem.y_train).predict_proba(test)
    given = form(train), form(test)
    for array in given:
        if isinstance(array, np.ndarray) or sp.issparse(array):
            (array.data if sp.issparse(array) else array).flags.writeable = False
    assert_allclose(model.fit(given[0], problem.y_train).predict_proba(given[1]), expected, atol=1e-3)
    assert_allclose(given[0].toarray() if sp.issparse(given[0]) else given[0], train, rtol=1e-6)


def test_100000_samples_are_predicted_in_blocks_from_support_columns(problem, monkeypatch):
    model = MKLClassifier("precomputed", C=10, cv=None, n_jobs=1).fit(problem.train[:1], problem.y_train == 0)
    expected, reads, original = model.predict(problem.test[:1]), [], ArraySource.original
    monkeypatch.setattr(ArraySource, "original", lambda *given: reads.append(given[2:]) or original(*given))
    assert_array_equal(model.predict([np.tile(np.float32(problem.test[0]), (5000, 1))]), np.tile(expected, 5000))
    assert len(model.support_) < 60
    assert all(len(rows) <= TILE and set(columns) == set(model.support_) for rows, columns in reads)


@pytest.mark.parametrize(
    "given",
    [
        *({"C": value} for value in (0, [], "1", [1, np.nan])),
        *({"cv": value} for value in (1, "5", 2.5, None)),
        *({"kernel_groups": value} for value in (0, "four", {"g": ["other"]})),
        *({"views": value} for value in ([0, 1], {"v": slice(0, 99)}, {"v": [9]}, {"v": ["age"]}, {"v": []})),
        *({"kernel_params": value} for value in ({"gamma": -1}, {"degree": 2}, {"other": {"gamma": 1}})),
        *({"class_weight": value} for value in ("even", {7: 2}, {0: -1})),
        {"kernel": "gauss"},
        {"similarity": "cosine"},
        {"within": "l0"},
        {"scoring": "best"},
        {"screen": "no"},
        {"tol": 0},
        {"max_iter": 0},
        {"n_jobs": 0},
    ],
    ids=str,
)
def test_bad_parameters_are_refused_by_name(problem, given):
    with pytest.raises(InputError, match=f"(?i){next(iter(given)).rstrip('s')}"):
        AKMClassifier(**given).fit(problem.X, problem.y)


@pytest.mark.parametrize("what", ["training samples", "kernels", "classes", "features"])
def test_limits(problem, monkeypatch, what):
    monkeypatch.setitem(LIMITS, what, 2)
    with pytest.raises(InputError, match=f"{what}; dakm's limit is 2"):
        AKMClassifier(views=problem.views).fit(problem.X, problem.y)


def test_fitted_attributes(make, problem):
    model = make("rbf", views=problem.views, kernel_groups=2).fit(problem.X, problem.y)
    assert model.kernel_names_ == sorted(name for names in model.kernel_groups_.values() for name in names) == [*"abc"]
    assert model.alignment_.shape == model.kernel_weights_.shape == (3, 3)
    assert_allclose(model.kernel_weights_.sum(axis=1), 1)
    assert model.fit(problem.X, problem.y > 0).kernel_weights_.shape == (1, 3)
