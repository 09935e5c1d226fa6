"""Kernels larger than the workers' memory, on Fashion-MNIST. Stores and scratch go to the temporary directory."""

import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.processes import GB, Run, dakm
from benchmarks.tables import duration, header, row
from dakm import load
from data_sets import fashion_mnist

TEST = 2000
COLUMNS = "run", "time", "client GB", "worker GB", "workers started", "GB read", "GB from disk", ""


def four_views(images: Any) -> dict[str, Any]:
    images = images.astype(np.float32)

    def pooled(values: Any, size: int) -> Any:
        return values.reshape(len(values), 28 // size, size, 28 // size, size).mean(axis=(2, 4))

    down, across = np.gradient(np.sqrt(images), axis=(1, 2))
    edges = [np.maximum(sign * slope, 0) for slope in (down, across) for sign in (1, -1)]
    return {
        "pixels": images,
        "outline": pooled((images > 20).astype(np.float32), 2),
        "edges": np.stack([pooled(edge, 4) for edge in edges], axis=1),
        "spectrum": np.log1p(np.abs(np.fft.rfft2(images))[:, :, :8]).astype(np.float32),
    }


def projections(images: Any, count: int) -> dict[str, Any]:
    """`count` views of 60 random pixels each."""
    rng, flat = np.random.default_rng(0), images.reshape(len(images), -1)
    return {f"view_{at}": flat[:, rng.choice(784, 60, replace=False)].astype(np.float32) for at in range(count)}


@contextmanager
def store_of(m: int, make_views: Any, where: list[Any], test: int = TEST) -> Iterator[Path]:
    """Build a store of the first m training images, and some of the test set's."""
    (images, y), (new, truth) = fashion_mnist(), fashion_mnist("t10k")
    views = make_views(np.concatenate([images[:m], new[:test]]))
    with tempfile.TemporaryDirectory() as scratch:
        folder, need = Path(scratch), 4 * (m + test) * m * (len(views) + min(len(views), 5))
        if shutil.disk_usage(folder).free < 1.1 * need:
            raise SystemExit(f"This case needs {1.1 * need / GB:.0f} GB free in {folder.parent}.")
        for part, rows in {"train": slice(m), "test": slice(m, None)}.items():
            np.savez(
                folder / f"{part}.npz",
                **{name: view[rows].reshape(len(view[rows]), -1) for name, view in views.items()},
            )
        np.save(folder / "labels.npy", y[:m])
        np.save(folder / "truth.npy", truth[:test])
        files = {
            "features": "train.npz",
            "test-features": "test.npz",
            "labels": "labels.npy",
            "test-labels": "truth.npy",
        }
        options = [part for name, file in files.items() for part in (f"--{name}", folder / file)]
        report(
            f"build, {m:,} × {len(views)}", dakm("build", folder / "store.zarr", *options, "--kernel", "rbf", *where)
        )
        yield folder / "store.zarr"


def report(name: str, run: Run, remark: str = "") -> None:
    row(
        name,
        duration(run.seconds),
        f"{run.client:.2f}",
        f"{run.worker:.2f}",
        run.workers,
        f"{run.read:.0f}",
        f"{run.from_disk:.0f}",
        remark,
    )


def train(name: str, store: Path, where: list[Any], baseline: Any = None) -> Any:
    """Returns the test samples' probabilities."""
    model, predictions = store.with_name("model.dakm"), store.with_name("predictions.csv")
    run = dakm("train", store, "-o", model, *where)
    dakm("predict", model, store, "-o", predictions, *where)
    table, fitted = pd.read_csv(predictions), load(model)
    remark = f"accuracy {100 * np.mean(table['prediction'] == np.load(store.with_name('truth.npy'))):.1f}%"
    chances = table.filter(like="p_").to_numpy()
    if baseline is not None:
        logits = [np.log(one) - np.log(one).mean(axis=1, keepdims=True) for one in (chances, baseline)]
        remark += f"; scores within {np.abs(logits[0] - logits[1]).max():.0e}"
    else:
        support = np.mean([block.support.mean() for block in fitted.summary_.blocks])
        remark += f"; {support:.0f} support vectors per class and block"
    report(name, run, remark)
    return chances


def evict(folder: Path) -> None:
    """Ask the kernel to drop a folder's files from the page cache. Pages that are not yet written go the next time."""
    with suppress(FileNotFoundError):  # Scratch files come and go.
        for path in filter(Path.is_file, folder.rglob("*")):
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextmanager
def evicting(folder: Path, seconds: float) -> Iterator[None]:
    def keep_evicting() -> None:
        while not ended.wait(seconds):
            evict(folder)

    ended = threading.Event()
    os.sync()
    evict(folder)
    (thread := threading.Thread(target=keep_evicting)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def workers(limit: str) -> list[Any]:
    return ["--workers", 2, "--memory-limit", limit]


def four_kernels(folder: Path) -> None:
    header("30,000 samples × 4 kernels, default method", *COLUMNS)
    with store_of(30_000, four_views, workers("1.5GB")) as store:
        baseline = train("train, two workers of 11 GB", store, workers("11GB"))
        train("train, two workers of 1.5 GB", store, workers("1.5GB"), baseline)


def uncached(m: int, limit: str, folder: Path) -> None:
    """A host with no memory to spare has no page cache, so that every row that is read again comes from disk."""
    header(f"{m:,} samples × 4 kernels, two workers of {limit}", *COLUMNS)
    with store_of(m, four_views, workers("1.5GB")) as store:
        scratch = store.with_name("scratch")
        run = partial(dakm, "train", store, "-o", store.with_name("model.dakm"), *workers(limit), "--scratch", scratch)
        report("train, with the page cache", run())
        with evicting(scratch, 0.05), evicting(store, 2):
            report("train, with the page cache kept empty", run())


def two_workers(folder: Path) -> None:
    header("30,000 samples × 4 kernels, workers of 11 GB", *COLUMNS)
    with store_of(30_000, four_views, workers("1.5GB")) as store:
        train = partial(dakm, "train", store, "-o", store.with_name("model.dakm"), "--memory-limit", "11GB")
        report("train, one worker", one := train("--workers", 1))
        two = train("--workers", 2)
        report("train, two workers", two, f"{one.seconds / two.seconds:.2f} times as fast")


def sizing(folder: Path) -> None:
    """The formula of docs/clusters.md, on a size that it was not fitted to."""
    m, n, classes = 15_000, 8, 10
    header(f"{m:,} samples × {n} kernels, two workers of 1.5 GB", *COLUMNS)
    with store_of(m, partial(projections, count=n), workers("1.5GB"), test=500) as store:
        run = dakm("train", store, "-o", model := store.with_name("model.dakm"), *workers("1.5GB"))
        blocks = len(load(model).summary_.blocks)
        formula = 3 + (6 * n + 4 * blocks) * m**2 / 1.1e9 + 4e-9 * classes * blocks * m**2 / 2
        report("train", run, f"{run.seconds / formula - 1:+.0%} from the formula's {duration(formula)}")


def one_kernel(folder: Path) -> None:
    header("60,000 samples × 1 kernel, default method", *COLUMNS)
    with store_of(60_000, lambda images: {"pixels": images}, workers("2GB")) as store:
        train("train, two workers of 2 GB", store, workers("2GB"))


def growth(folder: Path) -> None:
    header("Samples and kernels, two workers of 1.5 GB", *COLUMNS)
    with store_of(3000, four_views, workers("1.5GB"), test=500) as store:
        train("train", store, workers("1.5GB"))
    for count in (20, 200):
        with store_of(
            3000, lambda images, count=count: projections(images, count), workers("1.5GB"), test=500
        ) as store:
            report("align", dakm("align", store, *workers("1.5GB")))
            train("train", store, workers("1.5GB"))


CASES = {
    "four_kernels": four_kernels,
    "one_kernel": one_kernel,
    "growth": growth,
    "two_workers": two_workers,
    "sizing": sizing,
    # A kernel is five times a task's memory in both.
    "uncached": partial(uncached, 30_000, "1.5GB"),
    "uncached_small": partial(uncached, 10_000, "620MB"),
}
