"""Classification sets as raw features, with seeded splits: what a user would hand to `fit` unprepared."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.io import loadmat
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

from data_sets import load

MATLAB = ("100Leaves", "3Sources", "Handwritten", "MSRC-v5", "Reuters-1200", "Scene-15", "Wikipedia")
UCI = ("ionosphere", "pima", "sonar", "wdbc")
TABLES = (*MATLAB, *UCI, "breast_tcga", "mice", "rosmap", "flower17", "protein_fold", "wine")
MOST_TRAINING, MOST_TEST = 800, 1500
Views = dict[str, Any]


def raw_features(name: str, folder: Path) -> tuple[Views, Any]:
    if name == "wine":
        X, y = load_wine(return_X_y=True)
        return {"features": X}, y
    if name in MATLAB:
        found = loadmat(folder / "multi_view" / f"{name}.mat")
        y = found["y" if "y" in found else "Y"].ravel()
        views = [view.toarray() if sp.issparse(view) else view for view in found["X"].ravel()]
        return {f"view_{at}": view.astype(float) for at, view in enumerate(views, 1)}, y
    if name == "mice":
        found = np.load(folder / "omics" / "mice.npz")
        snps, chromosomes = found["X_snps"].astype(np.float32), found["chromosome"]
        return {f"chr{one}": snps[:, chromosomes == one] for one in dict.fromkeys(chromosomes)}, found["albino"]
    if name in ("breast_tcga", "rosmap"):
        found = np.load(folder / "omics" / f"{name}.npz")
        layers = {key[2:]: found[key] for key in found if key.startswith("X_")}
        return {key: layer for key, layer in layers.items() if not np.isnan(layer).any()}, found["y"]
    data = load(name, folder)
    return data.views, data.y


def split(views: Views, y: Any, seed: int) -> tuple[Views, Any, Views, Any]:
    """Stratified: half of the samples to train on, up to MOST_TRAINING, and up to MOST_TEST others."""
    train, test = train_test_split(
        np.arange(len(y)), train_size=min(len(y) // 2, MOST_TRAINING), stratify=y, random_state=seed
    )
    test = test[:MOST_TEST]
    return (
        {name: X[train] for name, X in views.items()},
        y[train],
        {name: X[test] for name, X in views.items()},
        y[test],
    )
