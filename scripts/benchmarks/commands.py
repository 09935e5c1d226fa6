"""Whole commands, start-up included, on all cores."""

import itertools
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from benchmarks.processes import dakm, python
from benchmarks.tables import duration, header, row, timed, times
from dakm.methods.grouping import SIMILARITIES
from dakm.runtime import open_runtime
from dakm.storage.store import Store
from dakm.workflow.alignment import align_store

PEER = """
import sys, numpy as np
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from dakm import Kernels
kernels, y = Kernels.open(sys.argv[1])[:4500, :4500], np.loadtxt(sys.argv[2], delimiter=",", skiprows=1)[:4500]
stack = [np.asarray(kernels[:, :, at], float)[:, :, 0] for at in range(20)]
OneVsRestClassifier(SVC(kernel="precomputed", C=10)).fit(sum(stack) / 20, y[:, :2])
"""


def build_arguments(name: str, folder: Path) -> list[Any]:
    own = folder / name
    inputs = (
        ["--kernels", own / "kernels.npz"]
        if name == "flower102"
        else ["--features", own / "features.npz", "--kernel", "chi2"]
    )
    return [*inputs, "--labels", own / "labels.csv", "--splits", own / "splits.csv"]


def start_up(folder: Path) -> None:
    header("Start-up", "command", "time")
    quiet = partial(subprocess.run, check=True, capture_output=True)
    row("`dakm --help`", duration(timed(partial(quiet, [sys.executable, "-m", "dakm", "--help"]), 3)[0]))
    with tempfile.TemporaryDirectory() as cache:
        first, later = (dakm("demo", env=os.environ | {"NUMBA_CACHE_DIR": cache}).seconds for _ in range(2))
    row("`dakm demo`", duration(later))
    row("Numba's first compile, on top of that", duration(first - later))


def small_input(folder: Path) -> None:
    header("Commands on 200 samples, best of three", "command", "time")
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        store, model, kernels, labels, out = (
            Path(scratch, name) for name in ("s.zarr", "m.dakm", "k.npz", "y.npy", "p.csv")
        )
        np.save(labels, y := np.arange(200) % 4)
        np.savez(kernels, **{f"k{at}": (X := rng.normal(size=(200, 8)) + y[:, None]) @ X.T for at in range(200)})
        splits = Path(scratch, "splits.npy")
        np.save(splits, np.repeat(["train", "test"], [150, 50]))
        build = "build", store, "--kernels", kernels, "--labels", labels, "--splits", splits, "--overwrite"
        row("`build`, 200 kernels", duration(min(dakm(*build).seconds for _ in range(3))))
        np.savez(kernels, **dict(itertools.islice(np.load(kernels).items(), 2)))
        dakm(*build)
        commands = (
            ("train", store, "-o", model),
            ("info", model),
            ("evaluate", model, store),
            ("predict", model, store, "-o", out),
        )
        for command in commands:
            row(f"`{command[0]}`, 2 kernels", duration(min(dakm(*command).seconds for _ in range(3))))


def real_data(folder: Path) -> None:
    header(
        "Commands on real data",
        "data set",
        "where",
        "build",
        "train",
        "evaluate",
        "test score %",
        "peak GB",
        "model MB",
    )
    splits = {"flower102": "split1", "flower17": "split2", "corel5k": "standard"}
    for (name, split), where in itertools.product(splits.items(), ([], ["--workers", 2])):
        with tempfile.TemporaryDirectory() as scratch:
            store, model = Path(scratch, "store.zarr"), Path(scratch, "model.dakm")
            runs = [
                dakm("build", store, *build_arguments(name, folder), *where),
                dakm("train", store, "-o", model, "--split", split, *where),
                dakm("evaluate", model, store, "--json", *where),
            ]
            score = 100 * runs[2].json["map" if name == "corel5k" else "accuracy"]
            peak = max(runs[1].client, runs[1].worker)
            cells = (
                *(duration(run.seconds) for run in runs),
                f"{score:.1f}",
                f"{peak:.2f}",
                f"{model.stat().st_size / 1e6:.1f}",
            )
            row(name, "2 workers" if where else "threads", *cells)


def corel_store(folder: Path) -> None:
    header("Corel5k from a store", "what", "measured", "against", "ratio")
    with tempfile.TemporaryDirectory() as scratch:
        store, model = Path(scratch, "store.zarr"), Path(scratch, "model.dakm")
        dakm("build", store, *build_arguments("corel5k", folder))
        opened, arrays = Store(store), [array for _, array in zarr.open_group(store, mode="r")["distances"].arrays()]

        def align() -> None:
            with open_runtime(-1) as runtime:
                align_store(opened, opened.split(None), SIMILARITIES["centered"], 4, runtime)

        ours, reading = timed(align, 8)[0], timed(lambda: [np.size(array[:]) for array in arrays], 8)[0]
        row(
            "alignment against zarr reading the store",
            duration(ours),
            duration(reading),
            times(ours / reading),
        )
        one, two = (dakm("train", store, "-o", model, "--workers", count).seconds for count in (1, 2))
        row("`train` on one worker against two", duration(one), duration(two), f"{one / two:.2f}×")
        own, peer = (
            dakm("train", store, "-o", model).client,
            python("-c", PEER, store, folder / "corel5k/labels.csv").client,
        )
        row(
            "peak memory against `SVC` with the kernels loaded",
            f"{own:.2f} GB",
            f"{peer:.2f} GB",
            f"{own / peer:.2f}×",
        )


CASES = {"start_up": start_up, "small_input": small_input, "real_data": real_data, "corel_store": corel_store}
