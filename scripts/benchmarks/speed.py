"""dakm against its peers, all on one core. A row is printed only if both give the same answer, or equal accuracy."""

import importlib.util
import pickle
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import gmean
from sklearn.metrics import average_precision_score
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.problems import Problem, fashion, real, synthetic
from benchmarks.tables import duration, header, row, timed, times
from dakm import AKMClassifier, MKLClassifier
from dakm.engine.placement import upper_tiles
from dakm.estimators.classifiers import C_GRID
from dakm.kernels.feature_source import FeatureSource
from dakm.kernels.functions import ChiSquared
from dakm.kernels.preparation import Preparation
from dakm.runtime import open_runtime
from dakm.solver import Effort, Rows, Solver
from dakm.solver.mkl import gap_goal
from data_sets import fashion_mnist, load

RAW: dict[str, Any] = {"kernel": "precomputed", "cv": None, "screen": False, "n_jobs": 1}
# A peer is stopped once it has taken this many times as long as dakm.
PATIENCE = 60
Result = tuple[str, float, float, str]  # input, dakm's seconds, the peer's, a remark
CASES: dict[str, Callable[[Path], None]] = {}


def case(title: str, peer: str, target: int) -> Callable[[Callable[[Path], Iterator[Result]]], None]:
    def register(measure: Callable[[Path], Iterator[Result]]) -> None:
        def run(folder: Path) -> None:
            header(f"{title} (target {target}×)", "input", "dakm", peer, "ratio", "")
            ratios = []
            with threadpool_limits(1):
                for name, ours, theirs, remark in measure(folder):
                    ratios.append(theirs / ours)
                    row(name, duration(ours), duration(theirs), times(ratios[-1]), remark)
            if ratios:
                row("geometric mean", "", "", times(gmean(ratios)), "met" if gmean(ratios) >= target else "missed")

        CASES[measure.__name__] = run

    return register


def agree(ours: Any, theirs: Any, tolerance: float = 0.02) -> str:
    difference = np.abs(np.squeeze(ours) - np.squeeze(theirs)).max()
    if not difference <= tolerance:
        raise SystemExit(f"The answers differ by {difference:g}.")
    return f"differ by {difference:.0e}"


def solver_scores(problem: Problem, signs: Any, grid: tuple[float, ...]) -> list[tuple[Any, float]]:
    solver, found = Solver(Rows(problem.train), Effort()), []
    for own in signs:
        solver.set_linear(own)
        solver.set_bounds(grid[0] * np.minimum(own, 0), grid[0] * np.maximum(own, 0))
        path = solver.follow(np.array(grid), np.zeros(0, np.int64), keep=True)
        found += zip(path.coef[:, 0], path.status[:, 1], strict=True)
    return found


def against_svc(problem: Problem, signs: Any, grid: tuple[float, ...]) -> tuple[float, float, str]:
    ours, found = timed(partial(solver_scores, problem, signs, grid))
    K, T = problem.train[0].astype(float), problem.test[0].astype(float)
    theirs, expected = timed(lambda: [peers.svc(K, own, C) for own in signs for C in grid])
    return (
        ours,
        theirs,
        agree(*([T @ coef + bias for coef, bias in side] for side in (found, expected)), tolerance=0.05),
    )


@case("One SVM at C = 10, the solver alone", "`SVC`", 10)
def one_svm(folder: Path) -> Iterator[Result]:
    inputs = {
        "synthetic, 1,000": partial(synthetic, 1000),
        "synthetic, 3,000, 30% of labels flipped": partial(synthetic, 3000, noise=0.3),
        "Corel5k, 4,500": lambda: real("corel5k", folder).averaged(),
        "synthetic, 10,000": partial(synthetic, 10_000),
        "Fashion-MNIST, 10,000": partial(fashion, 10_000),
        "Fashion-MNIST, 30,000": partial(fashion, 30_000),
    }
    for name, make in inputs.items():
        problem = make()
        signs = problem.signs[::3]
        ours, theirs, remark = against_svc(problem, signs, (10.0,))
        model = MKLClassifier(weighting="average", C=10, **RAW)
        whole = [
            times(theirs / sum(timed(partial(model.fit, given, own), 0.2)[0] for own in signs))
            for given in (problem.train, problem.as_float64().train)
        ]
        remark += "; the whole `fit`: {}, or {} on float64".format(*whole)
        yield name, ours / len(signs), theirs / len(signs), remark


@case("Six values of C, one-vs-all, the solver alone", "`SVC`", 25)
def c_grid(folder: Path) -> Iterator[Result]:
    for name in ("corel5k", "flower102", "flower17", "handwritten", "scene15"):
        problem = real(name, folder).averaged()
        yield name, *against_svc(problem, problem.signs, C_GRID)


@case("Two-stage AKM at C = 10, through `fit`", "scikit-learn", 25)
def two_stage(folder: Path) -> Iterator[Result]:
    for name in ("corel5k", "flower102", "flower17", "handwritten"):
        problem = real(name, folder)
        ours, model = timed(partial(AKMClassifier(blocks="equal", C=10, **RAW).fit, problem.train, problem.y))
        theirs, scorer = timed(partial(peers.two_stage, problem.as_float64(), 10))
        yield name, ours, theirs, agree(model.decision_function(problem.test), scorer())


def mkl(p: float, folder: Path) -> Iterator[Result]:
    inputs = {
        "corel5k, 20 kernels, 5 labels": lambda: real("corel5k", folder).labels(slice(None, None, 4)),
        "flower102, 4 kernels": partial(real, "flower102", folder),
        "flower17, 7 kernels": partial(real, "flower17", folder),
        "synthetic, 1,000, 20 kernels": partial(synthetic, 1000, views=20, classes=5, d=6),
    }
    for name, make in inputs.items():
        problem = make()
        ours, model = timed(partial(MKLClassifier(weighting=p, C=10, **RAW).fit, problem.train, problem.y))
        stack, start = np.array(problem.train, float), time.perf_counter()
        expected = [
            peers.alternating_mkl(stack, signs, p, 10, gap_goal(model.tol, p), start + PATIENCE * ours)
            for signs in problem.signs
        ]
        theirs, done = time.perf_counter() - start, [at for at, found in enumerate(expected) if found]
        remark = (
            ""
            if len(done) == len(expected)
            else f"at least: the loop was stopped after {len(done)} of {len(expected)} classes"
        )
        for at in done[:2]:
            K = np.tensordot(model.kernel_weights_[at] / np.linalg.norm(model.kernel_weights_[at], p), stack, 1)
            coef, _ = peers.svc(K, problem.signs[at], 10)
            agree((np.abs(coef).sum() - coef @ K @ coef / 2) / expected[at], 1, 1e-3)
        yield name, ours, theirs, remark


@case("ℓ1-MKL at C = 10, through `fit`", "loop around `SVC`", 30)
def l1_mkl(folder: Path) -> Iterator[Result]:
    return mkl(1, folder)


@case("ℓ2-MKL at C = 10, through `fit`", "loop around `SVC`", 30)
def l2_mkl(folder: Path) -> Iterator[Result]:
    return mkl(2, folder)


def default_against(problem: Problem, peer: Callable[[Problem], Any]) -> tuple[float, float, str]:
    model = AKMClassifier("precomputed", cv=peers.folds(problem), n_jobs=1)
    ours, _ = timed(partial(model.fit, problem.train, problem.y))
    theirs, found = timed(partial(peer, problem.as_float64()))
    if problem.y.ndim == 2:
        both = [average_precision_score(problem.truth, one) for one in (model.decision_function(problem.test), found)]
    else:
        both = [np.mean(one == problem.truth) for one in (model.predict(problem.test), found)]
    return ours, theirs, f"test score {100 * both[0]:.1f} against {100 * both[1]:.1f}"


@case("The default `fit`", "`GridSearchCV`, average kernel", 2)
def default_fit(folder: Path) -> Iterator[Result]:
    def search(problem: Problem) -> Any:
        found, T = peers.average_kernel_search(problem), problem.averaged().test[0]
        return found.predict(T) if problem.y.ndim == 1 else found.decision_function(T)

    for name in ("msrc", "protein_fold", "flower102", "flower17", "handwritten", "scene15"):
        yield name, *default_against(real(name, folder), search)
    yield "corel5k, 4 labels", *default_against(real("corel5k", folder).labels(slice(None, None, 5)), search)
    yield "synthetic, 200, 2 kernels", *default_against(synthetic(200, views=2), search)
    yield "synthetic, 1,000, 200 kernels", *default_against(synthetic(1000, views=200, classes=5, d=4), search)


@case("The default `fit`", "tuned MKL peer", 5)
def mkl_peers(folder: Path) -> Iterator[Result]:
    for package, peer in {"MKLpy": peers.easy_mkl, "himalaya": peers.himalaya_ridge}.items():
        if importlib.util.find_spec(package):
            importlib.import_module(f"{package}.{'algorithms' if package == 'MKLpy' else 'kernel_ridge'}")
            with threadpool_limits(1):  # They bring their own thread pools.
                for name in ("msrc", "flower17", "handwritten"):
                    yield f"{name}, {package}", *default_against(real(name, folder), peer)


@case("One Gaussian SVM from features, one-vs-all, C = 10", "the faster peer", 2)
def from_features(folder: Path) -> Iterator[Result]:
    images, y = fashion_mnist()
    X, kinds = images.reshape(-1, 784).astype(np.float32) / 255, {"scikit-learn": SVC}
    if importlib.util.find_spec("sklearnex"):
        kinds = {"intelex": partial(importlib.import_module("sklearnex.svm").SVC, n_jobs=1), **kinds}
    for m in (5000, 20_000):
        gamma, new = 1 / (2 * float(X[:m].var(axis=0).sum())), X[-500:]
        model = MKLClassifier(
            weighting="average", C=10, normalize=False, kernel_params={"gamma": gamma}, **RAW | {"kernel": "rbf"}
        )
        ours, _ = timed(partial(model.fit, X[:m], y[:m]))
        found = {
            name: timed(partial(OneVsRestClassifier(kind(C=10, gamma=gamma)).fit, X[:m], y[:m]))
            for name, kind in kinds.items()
        }
        kinds = {(fastest := min(found, key=lambda name: found[name][0])): kinds[fastest]}
        remark = agree(model.decision_function(new), found[fastest][1].decision_function(new))
        yield f"Fashion-MNIST, {m:,}", ours, found[fastest][0], f"{fastest}; {remark}"


@case("χ² distances", "scikit-learn", 100)
def chi2(folder: Path) -> Iterator[Result]:
    corel, flowers = load("corel5k", folder).views, load("flower17", folder).views
    for name, X in {
        "corel5k, 4,999 × 128": corel["sift_1x1"],
        "corel5k, 2,000 × 512": corel["hsv_2x2"][:2000],
        "flower17, 1,360 × 432": flowers["hog"],
    }.items():
        X = (X / np.maximum(X.sum(axis=1, keepdims=True), 1e-30)).astype(np.float32)
        with open_runtime(1) as runtime:
            ours, found = timed(
                partial(
                    upper_tiles,
                    FeatureSource({"D": ChiSquared("X", Preparation(), {})}, views := {"X": X}, views),
                    runtime,
                )
            )
        theirs, expected = timed(partial(additive_chi2_kernel, X))
        yield name, ours, theirs, agree(found.read("D", np.arange(len(X)), np.arange(len(X))), -expected, 1e-4)


@case("`predict`, one-vs-all", "scikit-learn", 5)
def predict(folder: Path) -> Iterator[Result]:
    def compare(model: Any, peer: Any, X: Any, y: Any, new: Any) -> tuple[float, float, str]:
        model.fit(X, y)
        peer, wide = OneVsRestClassifier(peer).fit(X, y), new.astype(float)
        with tempfile.TemporaryDirectory() as scratch:
            model.save(path := Path(scratch, "model.dakm"))
            sizes = f"model of {path.stat().st_size / 1e6:.2f} MB against {len(pickle.dumps(peer)) / 1e6:.2f} MB"
        agree(model.decision_function(new[:200]), peer.decision_function(wide[:200]))
        return timed(partial(model.predict, new))[0], timed(partial(peer.predict, wide))[0], sizes

    raw = {**RAW, "weighting": "average", "C": 10, "normalize": False}
    for name in ("flower17", "corel5k"):
        problem = real(name, folder).averaged()
        new = np.tile(problem.test[0], (8, 1))
        yield (
            f"{name}, {len(new):,} new rows of a kernel",
            *compare(MKLClassifier(**raw), SVC(kernel="precomputed", C=10), problem.train[0], problem.y, new),
        )
    images, y = fashion_mnist()
    X = images.reshape(-1, 784).astype(np.float32) / 255
    model = MKLClassifier(**raw | {"kernel": "rbf"}, kernel_params={"gamma": 0.01})
    yield "Fashion-MNIST, 2,000 new images", *compare(model, SVC(C=10, gamma=0.01), X[:3000], y[:3000], X[-2000:])
