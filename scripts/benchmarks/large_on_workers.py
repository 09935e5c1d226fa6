"""One fit on two small workers, as a process of its own so that its memory can be watched; and what it projects to."""

import json
import math
import sys
import time
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from distributed import Client, get_task_stream

from benchmarks.tables import duration, header, row
from dakm import AKMClassifier
from dakm.kernels.tables import chunk_slices
from dakm.large.cells import MOST_TASKS

BLOCK, BLOCKS, WIDTH = 250_000, 40, 10
PROJECTED_ROWS, CORES = 100_000_000, 512


def features(seed: int) -> Any:
    return np.random.default_rng(seed).standard_normal((BLOCK, WIDTH), np.float32)


def logits(X: Any) -> Any:
    return 2 * np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 2] * X[:, 3] + X[:, 4] / 2


def labels(seed: int) -> Any:
    return logits(features(seed)) + np.random.default_rng([1, seed]).logistic(size=BLOCK) > 0


def made_up() -> tuple[Any, ...]:
    X = da.concatenate([da.from_delayed(dask.delayed(features)(at), (BLOCK, WIDTH), "f4") for at in range(BLOCKS)])
    return X, np.concatenate([labels(at) for at in range(BLOCKS)]), features(BLOCKS), labels(BLOCKS)


def from_parquet(folder: Path) -> tuple[Any, ...]:
    rest = np.load(folder / "rest.npz")
    return folder / "X", rest["y"], pd.DataFrame(rest["new"]).add_prefix("x"), rest["truth"]


def main(folder: str | None = None) -> None:
    X, y, new, truth = from_parquet(Path(folder)) if folder else made_up()
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(memory_limit="1GB" if folder else "2GB", **cluster), get_task_stream() as stream:
        start = time.perf_counter()
        model = AKMClassifier().fit(X, y)
        seconds = time.perf_counter() - start
    error = f"{100 - 100 * model.score(new, truth):.2f}"
    error += "" if folder else f"; the best rule has {100 * np.mean((logits(new) > 0) != truth):.2f}"
    tasks = [
        (dask.utils.key_split(task["key"]).partition("-")[0], span["start"], span["stop"], task.get("nbytes") or 0)
        for task in stream.data
        for span in task["startstops"]
        if span["action"] == "compute"
    ]
    print(json.dumps({"error": error, "seconds": seconds, "rows": len(y), "tasks": tasks}))


def projection(run: dict[str, Any], client_gb: float) -> None:
    """All work, bytes and time without a running task are taken to grow with the rows, and graphs not to overlap."""
    tasks, factor = pd.DataFrame(run["tasks"], columns=["name", "start", "stop", "bytes"]), PROJECTED_ROWS / run["rows"]
    tasks = tasks.sort_values("start").assign(seconds=lambda table: table["stop"] - table["start"])
    reached = tasks["stop"].cummax()
    alone = run["seconds"] - (reached - np.maximum(tasks["start"], reached.shift(fill_value=0))).clip(lower=0).sum()
    chunks = len(chunk_slices({"X": np.broadcast_to(0, (PROJECTED_ROWS, WIDTH))}))
    cuts = {name.removesuffix("_split") for name in tasks["name"] if name.endswith("_split")}
    passes = tasks["name"].isin(["read", "check", "sample", "landmarks"]).sum()
    passes = math.ceil(passes / len(chunk_slices({"X": np.broadcast_to(0, (run["rows"], WIDTH))})))
    work = tasks.groupby("name")["seconds"].sum() * factor
    # What is learned on the sample has few tasks, and is counted as serial. It grows only as the sample does.
    sampled = work.index.isin(["weights", "ridge", "prepare", "kernels", "align", "screen", "represent"])
    widths = np.where(work.index.isin(cuts), min(MOST_TASKS, CORES), min(chunks, CORES))
    spread, few = (work / widths)[~sampled].sum(), work[sampled].sum() / factor
    header(f"Projection to {PROJECTED_ROWS:,} such rows on {CORES} cores", "", "measured", "projected")
    row("tasks", f"{len(tasks):,}", f"{chunks * passes + len(cuts) * (chunks + 1) * (MOST_TASKS + 1):,}")
    row("time in tasks, over all cores", duration(work.sum() / factor), duration(work.sum()))
    row("time on the client and scheduler alone", duration(alone), duration(alone * factor))
    row("critical path", duration(run["seconds"]), duration(spread + few + alone * factor))
    shuffled = tasks.loc[tasks["name"] == "piece", "bytes"].sum() / 1e9
    row("GB shuffled between workers", f"{shuffled:.1f}", f"{shuffled * factor:.0f}")
    row("GB on the client, with the scheduler", f"{client_gb:.1f}", f"{client_gb * factor:.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
