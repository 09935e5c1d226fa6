"""Changes to the default method, tried on the same splits and folds. Blocks are solved once and recombined."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from benchmarks.problems import Problem, real
from benchmarks.tables import header, row
from dakm import alignment
from dakm.estimators.classifiers import C_GRID
from dakm.methods.calibration import calibrate
from dakm.tasks.folds import stratified_folds
from dakm.methods.grouping import cluster
from dakm.methods.targets import Targets
from dakm.solver import Effort, Rows, Solver
from data_sets import MULTI_VIEW

SPLITS = 5
# The penalty on a class's own departure from the shared weights.
SHRINK = 30.0


def block_scores(K: Any, T: Any, targets: Targets) -> tuple[Any, Any]:
    """Held-out and test scores, (Cs, samples, classes), of the SVMs on one kernel."""
    spread, grid = np.float32(K.diagonal().mean() - K.mean()), np.array(C_GRID)
    solver, folds = Solver(Rows([K / spread]), Effort()), stratified_folds(targets, 5, 0)
    held, new = (np.empty((len(grid), count, targets.signs.shape[1]), np.float32) for count in (len(K), len(T)))
    for label, signs in enumerate(targets.signs.T):
        solver.set_labels(signs)
        for rows in (*(fold.held for fold in folds), np.zeros(0, np.int64)):
            solver.set_costs(grid[0] * ~np.isin(np.arange(len(K)), rows))
            path = solver.follow(grid, rows, keep=not len(rows))
            held[:, rows, label] = path.scores
        new[:, :, label] = path.coef[:, 0].astype(np.float32) @ T.T / spread + path.status[:, [1]]
    return held, new


def per_class(held: Any, new: Any, targets: Targets) -> Any:
    """Test logits when each class may depart from the shared weights, and has an intercept."""
    shared, truth = calibrate(held, targets), targets.signs > 0
    base, inputs = shared.apply(held), np.concatenate([held - held.mean(axis=1, keepdims=True), np.ones_like(held[:1])])

    def loss(flat: Any) -> tuple[float, Any]:
        logs = log_softmax(base + np.einsum("sc,smc->mc", flat.reshape(len(inputs), -1), inputs), axis=1)
        slope = np.einsum("smc,mc->sc", inputs, np.exp(logs) - truth).ravel()
        return SHRINK * flat @ flat - logs[truth].sum(), slope + 2 * SHRINK * flat

    own = minimize(loss, np.zeros(len(inputs) * truth.shape[1]), jac=True, method="L-BFGS-B", tol=1e-6).x
    outputs = np.concatenate([new - held.mean(axis=1, keepdims=True), np.ones_like(new[:1])])
    return shared.apply(new) + np.einsum("sc,smc->mc", own.reshape(len(inputs), -1), outputs)


def accuracies(problem: Problem) -> dict[str, float]:
    classes, codes = np.unique(problem.y, return_inverse=True)
    targets, distances = Targets.of_codes(codes, len(classes)), 1 - alignment(problem.train, n_jobs=1)
    everything = tuple(range(len(problem.train)))

    @cache
    def block(members: tuple[int, ...], power: float = 1, product: bool = False) -> tuple[Any, Any]:
        """A power of a Gaussian is another width."""
        sides = [[np.maximum(side[at], 1e-15) for at in members] for side in (problem.train, problem.test)]
        if product:
            return block_scores(*(np.exp(power * np.log(side).mean(axis=0)) for side in sides), targets)
        spreads = [np.mean(K.diagonal() ** power) - np.mean(K**power) for K in sides[0]]
        return block_scores(
            *(sum(K**power / own for K, own in zip(side, spreads, strict=True)) for side in sides), targets
        )

    def groups(count: int, power: float = 1) -> list[tuple[Any, Any]]:
        return [block(tuple(members), power) for members in (*cluster(distances, count), everything)]

    ideas = {
        "4 groups and the average": groups(4),
        "2 groups": groups(2),
        "8 groups": groups(8),
        "no grouping": groups(len(everything)),
        "a product block": [*groups(4), block(everything, product=True)],
        "the average at 3 widths": [*groups(4), block(everything, 0.25), block(everything, 3)],
        "every block at 3 widths": [*groups(4), *groups(4, 0.25), *groups(4, 3)],
    }
    stacked = {name: [np.concatenate(part) for part in zip(*blocks, strict=True)] for name, blocks in ideas.items()}
    logits = {name: calibrate(held, targets).apply(new) for name, (held, new) in stacked.items()}
    logits["weights per class, shrunk"] = per_class(*next(iter(stacked.values())), targets)
    return {name: 100 * np.mean(classes[found.argmax(axis=1)] == problem.truth) for name, found in logits.items()}


def ideas(folder: Path) -> None:
    means: dict[str, list[float]] = {}
    for name in MULTI_VIEW:
        found = [accuracies(real(name, folder, seed)) for seed in range(SPLITS)]
        for idea in found[0]:
            means.setdefault(idea, []).append(float(np.mean([one[idea] for one in found])))
    header("Accuracy % of changes to the default", "", *MULTI_VIEW, "mean")
    for idea, scores in means.items():
        row(idea, *(f"{score:.2f}" for score in (*scores, np.mean(scores))))


CASES = {"ideas": ideas}
