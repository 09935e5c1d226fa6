import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.inspection import permutation_importance
from sklearn.metrics.pairwise import rbf_kernel

from dakm import AKMClassifier, InputError, MKLClassifier, explain
from dakm.methods.group_testing import search

QUICK = {"C": 1, "cv": 2}


def planted(samples, width, columns, seed=0):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(samples, width)), rng.integers(2, size=samples)
    X[:, columns] += 2 * y[:, None]
    return X, y


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_against_sklearn(form):
    X, y = planted(300, 4, [1])
    model = AKMClassifier(**QUICK).fit(form(X[:150]), y[:150])
    found = explain(model, form(X[150:]), y[150:])
    assert list(found.columns) == ["view", "feature", "importance", "error"]
    assert found["feature"].tolist()[:2] == [None, 1]
    slow = permutation_importance(model, X[150:], y[150:], scoring="neg_log_loss", n_repeats=20, random_state=0)
    assert found[1:].sort_values("feature")["importance"].tolist() == pytest.approx(slow.importances_mean, 0.1, 0.01)


def test_planted_columns_are_found_among_many_and_noise_is_within_its_error():
    X, y = planted(400, 600, [7, 311, 598])
    found = explain(AKMClassifier(**QUICK).fit(X[:250], y[:250]), X[250:], y[250:], top=8)[1:]
    assert (set(found["feature"][:3]), len(found)) == ({7, 311, 598}, 600)
    assert (found["importance"] > found["error"])[:3].all()
    assert (found["importance"].abs() <= found["error"])[3:].mean() > 0.95


def test_the_search_finds_columns_that_come_last_in_few_trials():
    effects, counts = np.full(20_000, 1e-5), []
    effects[[4321, 15_000, 19_999]] = 1

    def move(sets):
        counts.append(len(sets))
        return [effects[one].sum() for one in sets]

    trials = search(np.arange(20_000), move, 50)
    assert sorted(np.concatenate([one.columns for one in trials])) == list(range(20_000))
    assert sorted(one.columns.tolist() for one in trials if one.movement > 0.9) == [[4321], [15_000], [19_999]]
    assert sum(counts) <= 300


def test_a_column_in_several_views_is_shuffled_in_all():
    X, y = planted(200, 4, [1])
    X = pd.DataFrame(X, columns=list("abcd"))
    views = {"left": ["a", "b"], "right": ["b", "c", "d"]}
    cut = {name: X[columns] for name, columns in views.items()}
    one = explain(AKMClassifier(views=views, **QUICK).fit(X[:100], y[:100]), X[100:], y[100:])
    model = AKMClassifier(**QUICK).fit({name: table[:100] for name, table in cut.items()}, y[:100])
    pd.testing.assert_frame_equal(one, explain(model, [table[100:] for table in cut.values()], y[100:]))
    shared = one[one["feature"] == "b"]
    assert (len(shared), shared["importance"].nunique()) == (2, 1)
    assert shared["importance"].min() > one["importance"][:2].max()


def test_kernels_and_groups():
    X, y = planted(160, 6, [4])
    K = {f"k{at}": rbf_kernel(X[:, [at]]) for at in range(6)}
    labels = np.column_stack([y, 1 - y])
    model = MKLClassifier("precomputed", **QUICK).fit({name: k[:100, :100] for name, k in K.items()}, labels[:100])
    found = explain(model, [k[100:, :100] for k in K.values()], labels[100:], top=2)
    assert (found["view"][0], len(found), found["feature"].isna().all()) == ("k4", 6, True)
    rows = np.repeat(np.arange(100, 160), 9)
    repeated = {name: k[rows, :100] for name, k in K.items()}
    grouped, naive = (explain(model, repeated, labels[rows], groups=groups)["error"][0] for groups in (rows, None))
    assert grouped > 2 * naive


def test_refusals():
    X, y = planted(60, 3, [0])
    model = AKMClassifier(**QUICK).fit(X, y)
    for message, arguments in {
        "y has 59 entries": (model, X, y[1:]),
        "have the classes": (model, X, y + 5),
        "at least two": (model, X[:1], y[:1]),
        "fitted dakm model": (None, X, y),
    }.items():
        with pytest.raises(InputError, match=message):
            explain(*arguments)


def test_albinism_is_on_chromosome_7(data_dir):
    mice = np.load(data_dir / "omics" / "mice.npz")
    X, y, chromosome = mice["X_snps"][:900, ::4], mice["albino"][:900], mice["chromosome"][::4]
    model = AKMClassifier(views={name: chromosome == name for name in set(chromosome)}, **QUICK).fit(X[::2], y[::2])
    found = explain(model, X[1::2], y[1::2], top=5)
    assert found["view"][0] == found["view"][20] == "7"
