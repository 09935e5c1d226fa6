"""The second paper's comparison methods. The trial's kernels are Gaussians of several widths on one view.

The Laplacian and the transductive SVM also see the features of every sample that they are not trained on.
"""

from typing import Any

import numpy as np
from scipy.sparse.csgraph import laplacian
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph

from papers.svm import normalised, one_vs_all, solve, solver_for
from papers.trials import Scorer, Trial

NEIGHBOURS = (1, 3, 5, 7, 9, 15)
GRAPH_NEIGHBOURS = 6
SMOOTHING = (0.001, 0.01, 0.1, 1.0)
UNLABELLED_WEIGHTS = (0.01, 0.1, 1.0)


def svm_scorer(trial: Trial) -> Scorer:
    """Its setting is a kernel's name."""
    return lambda name, train, new, Cs: one_vs_all(
        normalised(trial.kernels[name], trial.fitted), trial.signs(train), train, new, Cs
    )


def _by_width(trial: Trial) -> list[str]:
    """From the middle width outwards, which is the order in which ties are settled."""
    names = list(trial.kernels)
    return sorted(names, key=lambda name: abs(names.index(name) - (len(names) - 1) // 2))


def _best_svm(trial: Trial) -> tuple[str, float]:
    if "best SVM" not in trial.memo:
        trial.memo["best SVM"] = trial.tune(svm_scorer(trial), _by_width(trial))
    return trial.memo["best SVM"]


def _distances(trial: Trial) -> Any:
    """They order neighbours as the features do. The first Gaussian is the widest, so it does not round to 0."""
    return np.maximum(1 - next(iter(trial.kernels.values())), 0)


def svm(trial: Trial) -> Any:
    return trial.predict(svm_scorer(trial), *_best_svm(trial))


def nearest_neighbours(trial: Trial) -> Any:
    distances = _distances(trial)

    def scorer(k: int, train: Any, new: Any, _: Any) -> Any:
        model = KNeighborsClassifier(min(k, len(train)), metric="precomputed")
        return model.fit(distances[np.ix_(train, train)], trial.y[train]).predict_proba(distances[np.ix_(new, train)])[
            None
        ]

    return trial.predict(scorer, *trial.tune(scorer, NEIGHBOURS, [1]))


def deformed(kernel: Any, penalty: Any) -> Any:
    """(I + KM)⁻¹K, the kernel whose norm is ‖f‖² + fᵀMf (Sindhwani, Niyogi and Belkin 2005)."""
    found = np.linalg.solve(np.eye(len(kernel)) + kernel @ penalty, kernel)
    return (found + found.T) / 2


def laplacian_svm(trial: Trial) -> Any:
    """At the SVM's width, with the Laplacian of the symmetrised nearest-neighbour graph as the penalty."""
    kernel = normalised(trial.kernels[_best_svm(trial)[0]].astype(float), trial.fitted)
    graph = kneighbors_graph(_distances(trial), GRAPH_NEIGHBOURS, metric="precomputed")
    penalty = laplacian(graph.maximum(graph.T)).toarray()
    kernels = {weight: normalised(deformed(kernel, weight * penalty), trial.fitted) for weight in SMOOTHING}

    def scorer(weight: float, train: Any, new: Any, Cs: Any) -> Any:
        return one_vs_all(kernels[weight], trial.signs(train), train, new, Cs)

    return trial.predict(scorer, *trial.tune(scorer, SMOOTHING))


def transduce(solver: Any, signs: Any, C: float, weights: Any) -> Any:
    """Joachims's (1999) label switching: scores (weights, samples) from signs of ±1, and 0 for unlabelled samples.

    The unlabelled samples get the labelled ones' share of positives. Their cost rises through C · weights, and at each
    step pairs of them trade labels while that lowers the hinge loss.
    """
    everyone, free = np.arange(len(signs)), np.flatnonzero(signs == 0)
    guess = np.where(signs == 0, -1.0, signs)
    solve(solver, guess, C * np.abs(signs))
    positives = round(len(free) * np.mean(signs[signs != 0] > 0))
    guess[free[np.argsort(-solver.scores(free))[:positives]]] = 1
    found = []
    for weight in weights:
        while True:
            solve(solver, guess, C * np.where(signs == 0, weight, 1))
            scores = solver.scores(everyone)
            gain = np.maximum(1 - guess * scores, 0) - np.maximum(1 + guess * scores, 0)
            sides = [side[np.argsort(-gain[side])] for side in (free[guess[free] > 0], free[guess[free] < 0])]
            pairs = np.array([side[: min(map(len, sides))] for side in sides])
            pairs = pairs[:, gain[pairs].sum(axis=0) > 0.01]  # well above the solver's tolerance, so this ends
            if not pairs.size:
                break
            guess[pairs] *= -1
        found.append(scores)
    return np.array(found)


def transductive_svm(trial: Trial) -> Any:
    """One-vs-all at the SVM's width and C. What is tuned is the weight of the unlabelled samples."""
    name, C = _best_svm(trial)
    solver = solver_for(normalised(trial.kernels[name], trial.fitted))

    def scorer(_: None, train: Any, new: Any, weights: Any) -> Any:
        signs = np.zeros((len(trial.y), trial.y.max() + 1))
        signs[train] = trial.signs(train)
        # A sample's cost starts far below C, where the first guesses are easily overturned.
        steps = [1e-5, 1e-4, 1e-3, *(weight for weight in UNLABELLED_WEIGHTS if weight <= weights[-1])]
        return np.stack([transduce(solver, column, C, steps)[-len(weights) :, new] for column in signs.T], axis=2)

    return trial.predict(scorer, *trial.tune(scorer, [None], UNLABELLED_WEIGHTS))
