"""The comparison methods, each against a known answer."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from papers.boosting import cg_boost, column_kernel, lp_b, lp_beta, mixing_weights
from papers.single_view import deformed, laplacian_svm, nearest_neighbours, svm, transduce, transductive_svm
from papers.svm import normalised, one_vs_all, solver_for
from papers.trials import Trial


@pytest.fixture(scope="module")
def blobs():
    X, y = make_blobs(90, centers=[[0, 0], [3, 0], [0, 3]], random_state=0)
    kernels = {str(gamma): rbf_kernel(X, gamma=gamma) for gamma in (0.02, 0.2, 2)}
    return X, Trial(kernels, y, np.arange(60), np.arange(60, 90))


def svc_scores(kernel, train, new, signs, C):
    return SVC(C=C, kernel=kernel, tol=1e-6).fit(train, signs).decision_function(new)


def test_one_vs_all_is_svc_along_the_grid(blobs):
    _, trial = blobs
    kernel, signs = trial.kernels["0.2"], trial.signs(trial.fitted)
    for C, found in zip([1, 10], one_vs_all(kernel, signs, trial.fitted, trial.test, [1, 10]), strict=True):
        expected = [svc_scores("precomputed", kernel[:60, :60], kernel[60:, :60], column, C) for column in signs.T]
        np.testing.assert_allclose(found.T, expected, atol=0.02)


def test_cg_boost_is_a_linear_svm_on_the_kernels_columns(blobs):
    _, trial = blobs
    kernels, signs = list(trial.kernels.values()), trial.signs(trial.fitted)[:, :1]
    columns = np.hstack([kernel[:, :60] for kernel in kernels])
    found = one_vs_all(column_kernel(kernels, trial.fitted), signs, trial.fitted, trial.test, [0.5])
    np.testing.assert_allclose(
        found.ravel(), svc_scores("linear", columns[:60], columns[60:], signs[:, 0], 0.5), atol=0.02
    )


def soft_margin(scores, y, weights, nu):
    """The programs' objective for given weights, at the best ρ, which is one of the margins."""
    mixed = (scores * weights).sum(axis=2)
    margins = np.array([row[own] - np.delete(row, own).max() for row, own in zip(mixed, y, strict=True)])
    return max(rho - np.maximum(rho - margins, 0).mean() / nu for rho in margins)


@pytest.mark.parametrize("per_class", [False, True])
@pytest.mark.parametrize("nu", [0.1, 0.6])
def test_mixing_weights_reach_the_optimum_of_the_program_written_in_full(per_class, nu):
    random, (m, classes, n) = np.random.default_rng(1), (30, 4, 3)
    y = np.arange(m) % classes
    scores = random.normal(size=(m, classes, n)) + np.eye(classes)[y][:, :, None] * random.uniform(0, 2, (classes, n))
    rows, limits = classes if per_class else 1, []
    for i, c in zip(*np.nonzero(1 - np.eye(classes)[y]), strict=True):
        row = np.zeros((rows, n))
        row[c % rows] += scores[i, c]
        row[y[i] % rows] -= scores[i, y[i]]
        limits.append([*row.ravel(), *-np.eye(m)[i], 1])
    sums = np.pad(np.repeat(np.eye(rows), n, axis=1), ((0, 0), (0, m + 1)))
    cost = [0] * (rows * n) + [1 / (nu * m)] * m + [-1]
    best = linprog(cost, limits, [0] * len(limits), sums, [1] * rows, [(0, None)] * (rows * n + m) + [(None, None)])

    weights = mixing_weights(scores, y, nu, per_class)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert soft_margin(scores, y, weights, nu) == pytest.approx(-best.fun, abs=1e-6)


def test_lp_b_gives_each_class_the_kernel_that_knows_it_and_lp_beta_cannot():
    y = np.arange(12) % 3
    scores = (2 * np.eye(3)[y] - 1)[:, :, None] * np.eye(3)
    np.testing.assert_allclose(mixing_weights(scores, y, 0.5, True), np.eye(3), atol=1e-7)
    np.testing.assert_allclose(mixing_weights(scores, y, 0.1, False), np.full((3, 3), 1 / 3), atol=1e-7)


def test_nearest_neighbours_are_a_grid_search_on_the_features(blobs):
    X, trial = blobs
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3, 5, 7, 9, 15]}, cv=trial.folds)
    np.testing.assert_array_equal(nearest_neighbours(trial), search.fit(X[:60], trial.y[:60]).predict(X[60:]))


def test_the_deformed_kernel_adds_the_penalty_to_the_norm():
    random = np.random.default_rng(0)
    kernel, penalty = rbf_kernel(random.normal(size=(8, 3))), np.cov(random.normal(size=(8, 5)))
    np.testing.assert_allclose(np.linalg.inv(deformed(kernel, penalty)), np.linalg.inv(kernel) + penalty, atol=1e-8)


def test_the_laplacian_svm_follows_two_moons_from_one_end_of_each():
    X, y = make_moons(160, noise=0.02, shuffle=False, random_state=0)
    # The inner tips train, and the middles validate. The outer ends are nearer to the other moon's labels.
    train, validation = np.array([0, 80]), np.array([20, 30, 40, 100, 110, 120])
    fitted = np.union1d(train, validation)
    trial = Trial({"rbf": rbf_kernel(X, gamma=2)}, y, fitted, np.setdiff1d(np.arange(160), fitted), validation)
    assert trial.accuracy(laplacian_svm(trial)) == 100 > trial.accuracy(svm(trial))


def test_transduction_moves_the_boundary_into_the_gap():
    # Two upright bars. The labelled points lie at opposite ends, so the SVM's boundary cuts both.
    X = np.array([[side, height] for side in (1, -1) for height in np.linspace(-1.1, 1.1, 15)])
    truth, signs = X[:, 0], np.zeros(30)
    signs[[14, 15]] = truth[[14, 15]]
    assert (np.sign(svc_scores("linear", X[[14, 15]], X, signs[[14, 15]], 10)) != truth).any()
    scores = transduce(solver_for(X @ X.T), signs, 10, np.logspace(-5, 0, 6))[-1]
    np.testing.assert_allclose(scores, truth, atol=0.01)


@pytest.mark.parametrize("method", [svm, nearest_neighbours, laplacian_svm, transductive_svm, cg_boost, lp_beta, lp_b])
def test_every_method_learns_and_none_sees_a_test_label(blobs, method):
    trial = replace(blobs[1], validation=np.arange(40, 60), memo={})
    predicted = method(trial)
    assert trial.accuracy(predicted) > 75
    scrambled = np.r_[trial.y[:60], (trial.y[60:] + 1) % 3]
    np.testing.assert_array_equal(method(replace(trial, y=scrambled, memo={})), predicted)


def test_tuning_takes_the_best_on_validation_and_then_the_c_nearest_one(blobs):
    trial = blobs[1]

    def scorer(good, train, new, Cs):
        return np.array([trial.signs(new) * (1 if good and C >= 10 else -1) for C in Cs])

    assert trial.tune(scorer, [False, True]) == (True, 10)


def test_normalising_uses_the_training_rows_only():
    x = np.array([1.0, 5.0, 100.0])
    np.testing.assert_allclose(normalised(np.outer(x, x), [0, 1]), np.outer(x, x) / np.var(x[:2]))
