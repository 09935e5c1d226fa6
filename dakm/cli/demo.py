"""`dakm demo`: the main job on data that ships with scikit-learn."""

from typing import Any

from dakm.cli.display import as_json, percent, say, table
from dakm.cli.options import ANYWHERE, Flag, Where


def demo(*, json: Flag = False, where: Where = ANYWHERE) -> None:
    """Train on six views of handwritten digits, and compare the result with each view alone.

    Parameters
    ----------
    json
        Print JSON.
    """
    import numpy as np
    from sklearn.datasets import load_digits

    from dakm.cli.describe import describe_model
    from dakm.estimators.classifiers import AKMClassifier
    from dakm.readers import read_dataset
    from dakm.storage.build import BuildOptions, build_store
    from dakm.workflow.evaluation import evaluate
    from dakm.workflow.stored import fit_split

    digits = load_digits()
    with where.runtime() as runtime:
        folder = runtime.scratch.folder()
        files: dict[str, Any] = {}
        train, test = np.split(np.random.default_rng(0).permutation(len(digits.target)), [500])
        for part, rows in {"": train, "test_": test[:1000]}.items():
            np.savez(features := folder / f"{part}views.npz", **_views(digits.images[rows]))
            np.save(labels := folder / f"{part}labels.npy", digits.target[rows])
            files |= {f"{part}features": [str(features)], f"{part}labels": [str(labels)]}
        store = build_store(str(folder / "digits.zarr"), read_dataset(**files, scratch=folder), BuildOptions(), runtime)
        split, kernels, y = store.split(None), store.kernels(), store.labels.values
        model = fit_split(AKMClassifier(), store, split, runtime)
        together, alone = vars(evaluate(model, store, split, runtime, intervals=False))["accuracy"], {}
        for at, name in enumerate(kernels.names):
            single = AKMClassifier("precomputed")
            single.fit_in(runtime, kernels[split.train][:, split.train, at], y[split.train])
            alone[name] = single.score(kernels[split.test][:, split.train, at], y[split.test])
    if json:
        return as_json({"accuracy": together, "single_kernels": alone})
    describe_model(model, json=False)
    scores = [(name, percent(score)) for name, score in {**alone, "all together": together}.items()]
    table(["kernel", f"test accuracy % ({len(split.test):,} digits)"], scores)
    say("Next: `dakm build --help` shows how to make a store from your own files.")


def _views(images: Any) -> dict[str, Any]:
    """Each sees only part of an 8 × 8 digit."""
    import numpy as np

    views = {
        "top_half": images[:, :4],
        "bottom_half": images[:, 4:],
        "row_sums": images.sum(axis=2),
        "column_sums": images.sum(axis=1),
        "edges": np.abs(np.diff(images, axis=2)).reshape(-1, 4, 2, 7).sum(axis=2),
        "spectrum": np.sqrt(np.abs(np.fft.rfft2(images))),
    }
    return {name: view.reshape(len(images), -1) for name, view in views.items()}
