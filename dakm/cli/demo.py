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
    from dakm.storage.build import BuildOptions, build_store
    from dakm.storage.formats import read_dataset
    from dakm.storage.formats.dataset import TEST, TRAIN
    from dakm.workflow.evaluation import evaluate
    from dakm.workflow.stored import fit_split

    digits = load_digits()
    with where.runtime() as runtime:
        folder = runtime.scratch.folder()
        np.savez(folder / "views.npz", **_views(digits.images))
        np.save(folder / "labels.npy", digits.target)
        dataset = read_dataset(
            features=[str(folder / "views.npz")], labels=[str(folder / "labels.npy")], scratch=folder
        )
        parts = np.where(np.random.default_rng(0).permutation(dataset.n_samples) < 600, TRAIN, TEST)
        dataset.splits["demo"] = parts.astype(np.int8)
        store = build_store(str(folder / "digits.zarr"), dataset, BuildOptions(), runtime)
        split, kernels = store.split("demo"), store.kernels()
        model = fit_split(AKMClassifier(), store, split, runtime)
        together, alone = evaluate(model, store, split, runtime).accuracy, {}
        for at, name in enumerate(kernels.names):
            single = AKMClassifier("precomputed")
            single._fit(kernels[split.train][:, split.train, at], digits.target[split.train], None, None, runtime)
            alone[name] = single.score(kernels[split.test][:, split.train, at], digits.target[split.test])
    if json:
        return as_json({"accuracy": together, "single_kernels": alone})
    describe_model(model, json=False)
    rows = [(name, percent(score)) for name, score in {**alone, "all together": together}.items()]
    table(["kernel", f"test accuracy % ({len(split.test):,} digits)"], rows)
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
