"""Corel5k, which stands in for PASCAL VOC 2007, with a seeded validation part."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from data_sets import DataSet, load

VALIDATION_SHARE = 1 / 3
SPLIT = "standard"


def corel(data: Path, samples: int | None = None) -> DataSet:
    """`samples` takes a seeded subset, for a quick try."""
    whole, random = load("corel5k", data), np.random.default_rng(0)
    rows = np.sort(random.permutation(len(whole.y))[:samples])
    parts = whole.splits[SPLIT][rows]
    train = np.flatnonzero(parts == "train")
    parts[random.permutation(train)[: round(VALIDATION_SHARE * len(train))]] = "val"
    views = {name: view[rows] for name, view in whole.views.items()}
    return replace(whole, views=views, y=whole.y[rows], splits={SPLIT: parts})


def tag_names(data: Path) -> list[str]:
    with (data / "corel5k" / "labels.csv").open(encoding="utf-8") as file:
        return file.readline().strip().split(",")
