"""The first paper's Table 1, as one sweep: four ways to combine groups, by four ways to weight their members."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from dakm.readers import read_dataset
from dakm.runtime import open_runtime
from dakm.storage.build import BuildOptions, build_store
from dakm.sweep import run_sweep
from papers.corel import corel, tag_names
from papers.flowers import AS_PUBLISHED
from papers.output import table

BETWEEN = {
    "linear ℓ1": {"method": "mkl", "weighting": "l1"},
    "linear ℓ2": {"method": "mkl", "weighting": "l2"},
    "linear ℓ∞": {"method": "mkl", "weighting": "average"},
    "AKM": {"method": "akm", "blocks": "equal"},
}
WITHIN = {
    "no grouping": {"kernel_groups": "none"},
    "linear ℓ1": {"kernel_groups": 4, "within": "l1"},
    "linear ℓ2": {"kernel_groups": 4, "within": "l2"},
    "linear ℓ∞": {"kernel_groups": 4, "within": "average"},
}
CELLS = [between | within for between in BETWEEN.values() for within in WITHIN.values()]


def build(data: Path, samples: int | None, store: Path) -> None:
    images = corel(data, samples)
    with TemporaryDirectory() as folder, open_runtime(None) as runtime:
        features, labels, splits = (f"{folder}/{name}" for name in ("features.npz", "labels.csv", "splits.csv"))
        np.savez(features, **images.views)
        pd.DataFrame(images.y, columns=tag_names(data)).to_csv(labels, index=False)
        pd.DataFrame(images.splits).to_csv(splits, index=False)
        dataset = read_dataset(features=[features], labels=[labels], splits=[splits], scratch=runtime.scratch.folder())
        build_store(str(store), dataset, BuildOptions(images.kernel, overwrite=True), runtime)


def _sweep(store: Path, cells: list[dict[str, Any]], output: Path) -> tuple[pd.DataFrame, float]:
    """The cells' rows in their order, and the seconds taken."""
    started = time.perf_counter()
    results = run_sweep({"store": store, "run": cells, **AS_PUBLISHED}, output)
    rows = results.table.set_index("run").loc[[run.name for run in results.summary]]
    if len(failed := rows["error"][rows["status"] != "ok"]):
        raise SystemExit(f"The cell '{failed.index[0]}' failed: {failed.iloc[0]}")
    return rows, time.perf_counter() - started


def table_1(data: Path, output: Path, samples: int | None = None, one_by_one: bool = False) -> str:
    suffix = f"-{samples}" if samples else ""
    store, folder = output / f"corel5k{suffix}.zarr", output / f"table-1{suffix}"
    if one_by_one and folder.exists():
        raise SystemExit(f"The sweep would resume from {folder}, which spoils its timing. Choose another --output.")
    build(data, samples, store)
    rows, together = _sweep(store, CELLS, folder)
    cells = np.reshape([f"{100 * row.map_voc:.1f} (C = {row.chosen_C:g})" for row in rows.itertuples()], (4, 4))
    text = table(
        ["between \\ within groups", *WITHIN], [[name, *row] for name, row in zip(BETWEEN, cells, strict=True)]
    )
    down, across = divmod(int(rows["validation_score"].argmax()), len(WITHIN))
    text += f"\n\nBest on validation: {[*BETWEEN][down]} between groups, {[*WITHIN][across]} within."
    if not one_by_one:
        return text
    with TemporaryDirectory(dir=output) as scratch:
        alone, seconds = zip(
            *(_sweep(store, [cell], Path(scratch, str(at))) for at, cell in enumerate(CELLS)), strict=True
        )
    difference = 100 * np.abs(pd.concat(alone)["map_voc"].to_numpy() - rows["map_voc"].to_numpy()).max()
    by_cell = np.reshape([f"{one:.1f}" for one in seconds], (4, 4))
    text += "\n\n" + table(
        ["seconds alone", *WITHIN], [[name, *row] for name, row in zip(BETWEEN, by_cell, strict=True)]
    )
    return (
        f"{text}\n\nAs one sweep: {together:.1f} s. One by one: {sum(seconds):.1f} s. "
        f"Ratio: {together / sum(seconds):.2f}. Largest difference in MAP: {difference:.3f}."
    )
