"""The rules that keep results honest."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import recall_score
from sklearn.model_selection import PredefinedSplit

from dakm import AKMClassifier, InputError, Kernels, MKLClassifier
from dakm.combiners import WEIGHTINGS
from dakm.methods.alignment import Alignments
from dakm.readers import read_dataset
from dakm.runtime import open_runtime
from dakm.storage.build import BuildOptions, build_store
from dakm.workflow.stored import fit_split
from tests.oracles import gaussian, kernel_problem, spread, svc, views

PRIORS = "ignore:No kernel predicts"


def test_without_a_usable_fold_c_is_one_and_blocks_are_equal():
    train, _, test, _ = kernel_problem(0, 12)
    y = np.arange(12) == 0
    model = AKMClassifier("precomputed").fit(train, y)
    assert model.C_ == 1
    raw = AKMClassifier("precomputed", blocks="equal", C=1, cv=None).fit(train, y)
    np.testing.assert_allclose(model.decision_function(test), raw.decision_function(test))


def test_a_validation_set_is_the_one_fold_and_the_final_fit_takes_both():
    [K], y, [T], _ = kernel_problem(1, 100, n=1)
    model = MKLClassifier("precomputed", C=1, cv=PredefinedSplit(np.repeat([-1, 0], 50)), tol=1e-5).fit([K], y)
    coef, _ = svc(K / spread(K), 2.0 * y - 1, 1)
    assert model.summary_.validation.folds == 1
    assert np.corrcoef(model.decision_function([T]), T @ coef)[0, 1] > 1 - 1e-6


@pytest.mark.filterwarnings(PRIORS)
def test_samples_of_one_patient_do_not_validate_each_other():
    rng = np.random.default_rng(2)
    patient = np.repeat(np.arange(60), 5)
    X, y = rng.normal(size=(60, 10))[patient] + 0.1 * rng.normal(size=(300, 10)), patient % 3
    assert AKMClassifier().fit(X, y).validation_score_ > 0.95
    assert AKMClassifier().fit(X, y, groups=patient).validation_score_ < 0.55


@pytest.mark.filterwarnings(PRIORS)
@pytest.mark.parametrize(
    "model",
    [
        AKMClassifier(within="best", kernel_groups=3),
        AKMClassifier(within="alignf", blocks="equal"),
        MKLClassifier(weighting="alignf"),
        MKLClassifier(weighting="polarization"),
        MKLClassifier(weighting="l1"),
        MKLClassifier(weighting="product", kernel_groups=3, within="align"),
    ],
    ids=str,
)
def test_validation_on_pure_noise_stays_at_chance(model):
    model.set_params(kernel_params={"gamma": 0.1}, C=(1, 10), cv=3, scoring="accuracy")
    scores = [model.fit(*views(seed, 48, 30, d=2, signal=0)).validation_score_ for seed in range(4)]
    assert np.mean(scores) < 0.62


@pytest.mark.filterwarnings(PRIORS)
def test_the_defaults_validation_on_pure_noise_stays_near_chance():
    model = AKMClassifier(C=(0.1, 1), scoring="accuracy")
    assert np.mean([model.fit(*views(seed, 200, 30, d=10, signal=0)).validation_score_ for seed in range(10)]) < 0.57


@pytest.mark.parametrize("standardize", [False, True])
def test_test_labels_and_test_features_change_no_model(tmp_path, standardize):
    [X], y = views(3, 120, 1, classes=3, d=80)
    (tmp_path / "splits.csv").write_text("\n".join(["one", *["train"] * 80, *["test"] * 40]))
    models = []
    for name in ("first", "second"):
        np.save(tmp_path / "X.npy", X)
        np.save(tmp_path / "y.npy", y)
        files = {
            "features": [f"{tmp_path}/X.npy"],
            "labels": [f"{tmp_path}/y.npy"],
            "splits": [f"{tmp_path}/splits.csv"],
        }
        with open_runtime(1) as runtime:
            options = BuildOptions(["multiscale", "linear"], standardize=standardize)
            store = build_store(f"{tmp_path}/{name}", read_dataset(**files, scratch=tmp_path), options, runtime)
            models.append(fit_split(AKMClassifier(), store, store.split(None), runtime))
        X, y = np.vstack([X[:80], 9 * X[80:] + 5]), np.r_[y[:80], y[:79:-1]]
    np.testing.assert_allclose(*(model.decision_function(X) for model in models), atol=1e-9)


def test_the_mean_distance_comes_from_the_training_rows():
    [X], y = views(4, 100, 1)
    X[60:] *= 5
    D, train = ((X[:, None] - X) ** 2).sum(axis=2), np.arange(60)
    lazy = Kernels([D], distance=True)
    found = (
        MKLClassifier("precomputed", tol=1e-6).fit(lazy[np.ix_(train, train)], y[:60]).decision_function(lazy[:, :60])
    )
    expected = MKLClassifier("precomputed", tol=1e-6).fit([gaussian(X[:60])], y[:60])
    np.testing.assert_allclose(found, expected.decision_function([gaussian(X, X[:60])]), atol=1e-3)


@pytest.mark.parametrize("multilabel", [False, True])
def test_class_weights_reach_the_calibration(multilabel):
    rng = np.random.default_rng(5)
    y = rng.uniform(size=1500) < 0.06
    X = rng.normal(size=(1500, 3)) + 0.7 * y[:, None]
    Y = np.c_[y, X[:, 0] > 0] if multilabel else y

    def recall(**weights):
        predicted = AKMClassifier(C=(0.1, 1), **weights).fit(X[:600], Y[:600]).predict(X[600:])
        return recall_score(y[600:], predicted[:, 0] if multilabel else predicted)

    assert recall() < 0.3
    assert recall(class_weight="balanced") > 0.55


def test_rows_of_weight_zero_are_dropped_before_anything_else():
    [X], y = views(6, 100, 1)
    X[:20] *= 100
    weighted = AKMClassifier(standardize=True).fit(X, y, sample_weight=np.arange(100) >= 20)
    dropped = AKMClassifier(standardize=True).fit(X[20:], y[20:])
    np.testing.assert_allclose(weighted.decision_function(X), dropped.decision_function(X), atol=1e-6)
    np.testing.assert_array_equal(weighted.support_, dropped.support_ + 20)


@pytest.mark.parametrize(("classes", "scoring"), [(2, "average_precision"), (3, "accuracy")])
def test_ties_go_to_the_c_nearest_one(classes, scoring):
    X, y = views(7, 90, 2, classes=classes, signal=10)
    model = MKLClassifier(C=(0.01, 2, 1000)).fit(X, y)
    assert (model.summary_.validation.scoring, model.C_) == (scoring, 2)


def test_a_tiny_c_on_twenty_rows_still_predicts_both_classes():
    X, y = views(8, 20, 2, signal=3)
    assert MKLClassifier(C=1e-3).fit(X, y).score(X, y) > 0.9


def test_constant_kernels_are_dropped():
    train, y, _, _ = kernel_problem(9, 40, n=2)
    model = AKMClassifier("precomputed", screen=False).fit([*train, np.full((40, 40), 7.0), np.zeros((40, 40))], y)
    assert model.dropped_kernels_ == {"kernel_3": "constant", "kernel_4": "constant"}
    assert (model.alignment_[2:] == 0).all()


@pytest.mark.parametrize("name", ["polarization", "align", "alignf"])
def test_all_zero_kernel_weights_become_uniform(name):
    np.testing.assert_allclose(WEIGHTINGS[name]().weigh(Alignments(-np.ones(4), -np.ones(4), np.eye(4))), 0.25)


@pytest.mark.parametrize("sizes", [(30, 10), (20, 10, 10)])
def test_all_zero_calibration_predicts_the_priors(sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    with pytest.warns(UserWarning, match="No kernel predicts"):
        model = AKMClassifier().fit(np.ones((40, 3)), y)
    np.testing.assert_allclose(model.predict_proba(np.zeros((2, 3))), [np.array(sizes) / 40] * 2)


def test_a_negative_mean_is_refused_but_a_centred_kernel_is_not():
    [K], y, _, _ = kernel_problem(10, 40, n=1)
    with pytest.raises(InputError, match="'shifted'.*mean"):
        AKMClassifier("precomputed").fit({"fine": K, "shifted": K - 0.9}, y)
    centred = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()
    assert AKMClassifier("precomputed").fit([centred], y).score([centred], y) > 0.7
    with pytest.raises(InputError, match="'centred' has the negative entry"):
        MKLClassifier("precomputed", weighting="product").fit({"fine": K, "centred": centred}, y)


@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel"])
def test_predict_agrees_with_predict_proba(kind):
    train, y, test, _ = kernel_problem(11, 90, new=200, classes=3, signal=0.7)
    model = AKMClassifier("precomputed").fit(
        train, {"binary": y == 0, "multiclass": y, "multilabel": np.c_[y == 0, y < 2]}[kind]
    )
    chances = model.predict_proba(test)
    np.testing.assert_array_equal(
        model.predict(test), chances > 0.5 if kind == "multilabel" else model.classes_[chances.argmax(1)]
    )


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        MKLClassifier(max_iter=3).fit(*views(12))


@pytest.mark.filterwarnings(PRIORS)
def test_copies_of_a_sample_do_not_validate_each_other():
    train, y, _, _ = kernel_problem(13, 200, signal=0, d=20)
    drawn = np.random.default_rng(0).integers(0, 200, 300)
    model = AKMClassifier("precomputed", scoring="accuracy").fit(Kernels(train)[np.ix_(drawn, drawn)], y[drawn])
    assert model.validation_score_ < 0.65


@pytest.mark.parametrize("multilabel", [False, True])
def test_a_label_that_validation_never_sees_is_still_predicted(multilabel):
    train, y, _, _ = kernel_problem(14, 120, classes=3, signal=2)
    validation = PredefinedSplit(np.where((y > 0) & (np.arange(120) < 60), 0, -1))
    model = AKMClassifier("precomputed", cv=validation).fit(train, np.c_[y == 0, y == 1] if multilabel else y == 0)
    assert recall_score(y == 0, model.predict(train).reshape(120, -1)[:, 0]) > 0.9


def test_weights_that_sum_to_one_still_learn():
    train, y, test, truth = kernel_problem(15, 600, signal=2)
    assert AKMClassifier("precomputed").fit(train, y, sample_weight=np.full(600, 1e-4)).score(test, truth) > 0.9


@pytest.mark.parametrize("scale", [1e-25, 1e19, 1e30])
def test_a_kernel_may_have_any_scale_that_float32_holds(scale):
    train, y, _, _ = kernel_problem(16)
    scaled, model = [train[0] * np.float32(scale), *train[1:]], AKMClassifier("precomputed", tol=1e-5)
    expected = model.fit(train, y).decision_function(train)
    np.testing.assert_allclose(model.fit(scaled, y).decision_function(scaled), expected, atol=1e-2)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_that_stops_short_is_the_one_that_was_validated():
    X, y = load_digits(return_X_y=True)
    bands = {f"band_{at}": slice(8 * at, 8 * at + 16) for at in range(7)}
    model = AKMClassifier(views=bands, blocks="equal", max_iter=20).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > model.validation_score_ - 0.08
