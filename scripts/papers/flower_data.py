"""The Flower 17 and Flower 102 splits: from Oxford's MATLAB files if they are there, else from the stand-ins."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from data_sets import load
from papers.trials import Trial

ORIGINALS = {
    "flower17": ("distancematrices17gcfeat06.mat", "distancematrices17itfeat08.mat", "datasplits.mat"),
    "flower102": ("distancematrices102.mat", "imagelabels.mat", "setid.mat"),
}


def originals(name: str, folder: Path) -> Path | None:
    """The folder with Oxford's distances: `folder` or `folder/name`."""
    files = ORIGINALS[name]
    for place in (folder, folder / name):
        if any((place / file).exists() for file in files if file.startswith("distance")):
            if missing := [file for file in files if not (place / file).exists()]:
                raise SystemExit(f"{place} has some of Oxford's files, but lacks {', '.join(missing)}. Put them there.")
            return place
    return None


def flower_trials(name: str, folder: Path) -> Iterator[Trial]:
    if place := originals(name, folder):
        yield from _oxford(name, place)
        return
    data = load(name, folder)
    y = np.unique(data.y, return_inverse=True)[1]
    for parts in data.splits.values():
        fitted, test, validation = (np.flatnonzero(np.isin(parts, one)) for one in (["train", "val"], "test", "val"))
        yield Trial(data.kernels(fitted), y, fitted, test, validation)


def from_distances(distances: Any, fitted: Any) -> Any:
    return np.exp(-distances / distances[np.ix_(fitted, fitted)].mean()).astype(np.float32)


def _oxford(name: str, place: Path) -> Iterator[Trial]:
    found = {key: value for file in ORIGINALS[name] for key, value in loadmat(place / file).items()}
    distances = {key: found[key] for key in sorted(found) if key.startswith("D")}
    if name == "flower17":
        splits = [(f"trn{at}", f"val{at}", f"tst{at}") for at in (1, 2, 3)]
    else:
        splits = [("trnid", "valid", "tstid")]
    wanted = [key for split in splits for key in split] + ["labels"] * (name == "flower102")
    if missing := [key for key in wanted if key not in found] + ["D*"] * (not distances):
        raise SystemExit(f"The MATLAB files in {place} lack {', '.join(missing)}. Use Oxford's files as they come.")
    samples = len(next(iter(distances.values())))
    # Flower 17's files hold no labels: its images come in 17 equal runs.
    y = np.arange(samples) * 17 // samples if name == "flower17" else found["labels"].ravel().astype(int) - 1
    for split in splits:
        train, validation, test = (np.sort(found[key].ravel().astype(int)) - 1 for key in split)
        fitted = np.union1d(train, validation)
        yield Trial({key: from_distances(one, fitted) for key, one in distances.items()}, y, fitted, test, validation)
