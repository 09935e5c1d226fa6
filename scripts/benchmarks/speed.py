"""Users' own calls against the peers' fastest, all on one core. The script stops if the answers differ."""

import importlib.util
import pickle
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import gmean
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.metrics import average_precision_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.problems import Problem, fashion, real, synthetic
from benchmarks.tables import duration, header, row, timed, times
from dakm import AKMClassifier, MKLClassifier
from dakm.solver.mkl import gap_goal
from data_sets import fashion_mnist, load

RAW: dict[str, Any] = {"kernel": "precomputed", "C": 10, "cv": None, "screen": False, "n_jobs": 1}
Result = tuple[str, float, float, str]  # input, dakm's seconds, the peer's, a remark
CASES: dict[str, Callable[[Path], None]] = {}


def case(title: str, peer: str) -> Callable[[Callable[[Path], Iterator[Result]]], None]:
    def register(measure: Callable[[Path], Iterator[Result]]) -> None:
        def run(folder: Path) -> None:
            header(title, "input", "dakm", peer, "ratio", "")
            ratios = []
            (
                one_svm_on("rbf").fit(*made_up(100, 20)[:2]),
                one_svm_on().fit(np.eye(2), [0, 1]),
            )  # Loads the compiled code.
            with threadpool_limits(1):
                for name, ours, theirs, remark in measure(folder):
                    ratios.append(theirs / ours)
                    row(name, duration(ours), duration(theirs), times(ratios[-1]), remark)
            if ratios:
                row("geometric mean", "", "", times(gmean(ratios)), "")

        CASES[measure.__name__] = run

    return register


def agree(ours: Any, theirs: Any, tolerance: float = 0.02) -> str:
    difference = np.abs(np.squeeze(ours) - np.squeeze(theirs)).max()
    if not difference <= tolerance:
        raise SystemExit(f"The answers differ by {difference:g}.")
    return f"differ by {difference:.0e}"


def scored(ours: float, theirs: float) -> str:
    return f"test score {100 * ours:.1f} against {100 * theirs:.1f}"


def one_svm_on(kernel: str = "precomputed", **parameters: float) -> MKLClassifier:
    """The very problem that `SVC` solves."""
    return MKLClassifier(
        **RAW | {"kernel": kernel}, kernel_params=parameters or None, weighting="average", normalize=False
    )


def pixels(m: int, new: int = 2000) -> tuple[Any, Any, Any, Any]:
    images, y = fashion_mnist()
    X, later = (part.reshape(-1, 784).astype(np.float32) / 255 for part in (images[:m], images[-new:]))
    return X, y[:m], later, y[-new:]


def made_up(m: int, width: int, classes: int = 2) -> tuple[Any, Any, Any, Any]:
    X, y = make_classification(m + 2000, width, n_informative=width // 2, n_classes=classes, random_state=m)
    return X[:m], y[:m], X[m:], y[m:]


def digits(m: int, folder: Path) -> tuple[Any, Any, Any, Any]:
    usps = load("usps", folder)
    return usps.views["pixels"][:m], usps.y[:m], usps.views["pixels"][-2000:], usps.y[-2000:]


def gamma_of(X: Any) -> float:
    return 1 / (2 * float(X.var(axis=0).sum()))


@case("One SVM on a ready kernel, per class", "`SVC`")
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
        problem, model, seconds = make(), one_svm_on(), []
        [K], [wide], [new] = problem.train, problem.as_float64().train, problem.test
        for signs in problem.signs[::3]:
            theirs, (coef, bias) = timed(partial(peers.svc, wide, signs, 10))
            seconds.append([theirs, *(timed(partial(model.fit, given, signs), 0.3)[0] for given in (K, wide))])
            remark = agree(model.decision_function(new), new @ coef + bias, 0.05)
        theirs, ours, on_float64 = np.mean(seconds, axis=0)
        yield name, ours, theirs, f"{remark}; {times(theirs / on_float64)} on float64"


@case("Two-stage AKM", "scikit-learn")
def two_stage(folder: Path) -> Iterator[Result]:
    inputs = {name: partial(real, name, folder) for name in ("corel5k", "flower102", "flower17", "handwritten")}
    inputs["synthetic, 4,500, 3 kernels, 20 classes"] = partial(synthetic, 4500, views=3, classes=20)
    inputs["Fashion-MNIST, 4,500, 3 kernels"] = partial(fashion, 4500, views=3)
    for name, make in inputs.items():
        problem = make()
        ours, model = timed(partial(AKMClassifier(blocks="equal", **RAW).fit, problem.train, problem.y))
        theirs, scorer = timed(partial(peers.two_stage, problem.as_float64(), 10))
        yield name, ours, theirs, agree(model.decision_function(problem.test), scorer())


def mkl(p: float, folder: Path) -> Iterator[Result]:
    inputs = {
        "Corel5k, 1,500, 2 labels": lambda: real("corel5k", folder).labels(slice(None, None, 10)).every(3),
        "Fashion-MNIST, 1,500, 10 classes": partial(fashion, 1500, views=20),
        "synthetic, 1,000, 5 classes": partial(synthetic, 1000, views=20, classes=5, d=6),
    }
    for name, make in inputs.items():
        problem = make()
        ours, model = timed(partial(MKLClassifier(weighting=p, **RAW).fit, problem.train, problem.y))
        loop = partial(peers.alternating_mkl, stack := np.array(problem.train, float), p, 10, gap_goal(model.tol, p))
        theirs, objectives = timed(lambda loop=loop, problem=problem: list(map(loop, problem.signs)))
        for signs, weights, objective in zip(problem.signs, model.kernel_weights_, objectives, strict=True):
            coef, _ = peers.svc(K := np.tensordot(weights / np.linalg.norm(weights, p), stack, 1), signs, 10)
            remark = agree((np.abs(coef).sum() - coef @ K @ coef / 2) / objective, 1, 1e-3)
        yield name, ours, theirs, f"objectives {remark}"


@case("ℓ1-MKL on 20 kernels", "loop around `SVC`")
def l1_mkl(folder: Path) -> Iterator[Result]:
    return mkl(1, folder)


@case("ℓ2-MKL on 20 kernels", "loop around `SVC`")
def l2_mkl(folder: Path) -> Iterator[Result]:
    return mkl(2, folder)


@case("ℓ2-MKL from features, nine widths, two classes", "loop around `SVC`")
def nine_widths(folder: Path) -> Iterator[Result]:
    for name, (X, y, new, truth) in {
        "synthetic, 4,000 × 20": made_up(4000, 20),
        "USPS, 5,000, one digit": digits(5000, folder),
        "Fashion-MNIST, 5,000, one class": pixels(5000),
    }.items():
        model = MKLClassifier(**RAW | {"kernel": "multiscale"})
        ours, _ = timed(partial(model.fit, X, y == y[0]))
        theirs, _ = timed(partial(peers.multiscale_mkl, X, np.where(y == y[0], 1.0, -1.0), 10, gap_goal(model.tol, 2)))
        yield name, ours, theirs, f"test score {100 * model.score(new, truth == y[0]):.1f}"


def default_against(problem: Problem, peer: Callable[[Problem], Any]) -> tuple[float, float, str]:
    model = AKMClassifier("precomputed", cv=peers.folds(problem), n_jobs=1)
    ours, _ = timed(partial(model.fit, problem.train, problem.y))
    theirs, found = timed(partial(peer, problem.as_float64()))
    if problem.y.ndim == 2:
        both = [average_precision_score(problem.truth, one) for one in (model.decision_function(problem.test), found)]
    else:
        both = [np.mean(one == problem.truth) for one in (model.predict(problem.test), found)]
    return ours, theirs, scored(*both)


@case("The default on ready kernels", "`GridSearchCV`, average kernel")
def default_fit(folder: Path) -> Iterator[Result]:
    def search(problem: Problem) -> Any:
        found, T = peers.average_kernel_search(problem, one_vs_rest=problem.y.ndim == 2), problem.averaged().test[0]
        return found.predict(T) if problem.y.ndim == 1 else found.decision_function(T)

    for name in ("msrc", "protein_fold", "flower102", "flower17", "handwritten", "scene15"):
        yield name, *default_against(real(name, folder), search)
    yield "corel5k, 4 labels", *default_against(real("corel5k", folder).labels(slice(None, None, 5)), search)
    yield "synthetic, 200, 2 kernels", *default_against(synthetic(200, views=2), search)
    yield "synthetic, 1,000, 200 kernels", *default_against(synthetic(1000, views=200, classes=5, d=4), search)


@case("The default on ready kernels", "tuned MKL peer")
def mkl_peers(folder: Path) -> Iterator[Result]:
    for package, peer in {"MKLpy": peers.easy_mkl, "himalaya": peers.himalaya_ridge}.items():
        if importlib.util.find_spec(package):
            importlib.import_module(f"{package}.{'algorithms' if package == 'MKLpy' else 'kernel_ridge'}")
            with threadpool_limits(1):  # They bring their own thread pools.
                for name in ("msrc", "flower17", "handwritten"):
                    yield f"{name}, {package}", *default_against(real(name, folder), peer)


@case("One Gaussian SVM from features", "scikit-learn-intelex's `SVC`")
def from_features(folder: Path) -> Iterator[Result]:
    from sklearnex.svm import SVC

    for name, (X, y, new, truth) in {
        "Fashion-MNIST, 5,000": pixels(5000),
        "Fashion-MNIST, 20,000": pixels(20_000),
        "USPS, 7,000": digits(7000, folder),
        "synthetic, 10,000 × 100, 5 classes": made_up(10_000, 100, 5),
        "synthetic, 20,000 × 20, 2 classes": made_up(20_000, 20),
    }.items():
        X, new = X.astype(np.float32), new.astype(np.float32)
        ours, model = timed(partial(one_svm_on("rbf", gamma=gamma_of(X)).fit, X, y), 3)
        theirs, peer = timed(partial(SVC(C=10, gamma=gamma_of(X), cache_size=4000, n_jobs=1).fit, X, y), 3)
        yield name, ours, theirs, scored(model.score(new, truth), peer.score(new, truth))


@case("One χ² SVM from histograms", "scikit-learn")
def chi2(folder: Path) -> Iterator[Result]:
    corel, flowers = load("corel5k", folder), load("flower17", folder)
    for name, (X, y) in {
        "corel5k, 4,999 × 128": (corel.views["sift_1x1"], corel.y[:, 0]),
        "corel5k, 2,000 × 512": (corel.views["hsv_2x2"][:2000], corel.y[:2000, 0]),
        "flower17, 1,360 × 432": (flowers.views["hog"], flowers.y == flowers.y[0]),
    }.items():
        X = (X / np.maximum(X.sum(axis=1, keepdims=True), 1e-30)).astype(np.float32)
        ours, model = timed(partial(one_svm_on("chi2", gamma=1).fit, X, y))
        theirs, scores = timed(partial(peers.chi2_svm, X, y, 10))
        yield name, ours, theirs, agree(model.decision_function(X), scores())


def predictions(count: int, folder: Path) -> Iterator[Result]:
    """Of a model whose features are in memory. The peer is `SVC`, with its own way for several classes."""
    cancer, sick = load_breast_cancer(return_X_y=True)
    for name, (X, y, new, _) in {
        "Fashion-MNIST, 3,000": pixels(3000),
        "synthetic, 5,000 × 20": made_up(5000, 20),
        "breast cancer, 569 × 30": (scale(cancer), sick, np.tile(scale(cancer), (4, 1)), None),
    }.items():
        model, peer = one_svm_on("rbf", gamma=gamma_of(X)).fit(X, y), SVC(C=10, gamma=gamma_of(X)).fit(X, y)
        yield name, *predicting(model, peer, new[:count])
    for name in ("flower17", "corel5k"):
        problem = real(name, folder).averaged()
        peer = SVC(kernel="precomputed", C=10)
        model, peer = one_svm_on(), peer if problem.y.ndim == 1 else OneVsRestClassifier(peer)
        fitted = (one.fit(problem.train[0], problem.y) for one in (model, peer))
        yield f"{name}, ready kernel", *predicting(*fitted, np.tile(problem.test[0], (8, 1))[:count])


def predicting(model: Any, peer: Any, new: Any) -> tuple[float, float, str]:
    with tempfile.TemporaryDirectory() as scratch:
        model.save(path := Path(scratch, "model.dakm"))
        sizes = f"model of {path.stat().st_size / 1e6:.2f} MB against {len(pickle.dumps(peer)) / 1e6:.2f} MB"
    calls, wide = max(1, 100 // len(new)), new.astype(float)
    ours, theirs = (
        timed(lambda one=one, X=X: [one.predict(X) for _ in range(calls)])[0] for one, X in ((model, new), (peer, wide))
    )
    return ours / calls, theirs / calls, sizes


@case("`predict` of 2,000 rows", "`SVC`")
def predict(folder: Path) -> Iterator[Result]:
    return predictions(2000, folder)


@case("`predict` of one row", "`SVC`")
def one_row(folder: Path) -> Iterator[Result]:
    return predictions(1, folder)
