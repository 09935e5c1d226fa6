"""AnnData, MuData and polars' frames: as objects in Python, and as .h5ad and .h5mu files."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dakm.errors import InputError, listing
from dakm.readers.text import as_text
from dakm.readers.variables import Variable, Variables, check_whole, in_memory


def as_tables(X: Any) -> Any:
    """An AnnData or a polars frame as a DataFrame or a sparse matrix, and a MuData as a dict of them by modality.

    Modalities come in the order of the MuData's samples. Anything else is returned as it is.
    """
    if _is(X, "mudata"):
        return {name: as_tables(_in_order(modality, X.obs_names, name)) for name, modality in X.mod.items()}
    if _is(X, "anndata") and hasattr(X, "obs_names"):
        if X.X is None:
            raise InputError("The AnnData has no X. Pass one of its layers, or an entry of its obsm.")
        values = X.to_memory().X if X.isbacked else X.X
        if sparse.issparse(values):
            return sparse.csr_array(values)
        return pd.DataFrame(np.asarray(values), X.obs_names, X.var_names)
    if _is(X, "polars"):
        return (X.collect() if hasattr(X, "collect") else X).to_pandas()
    return X


def sample_index(X: Any) -> pd.Index | None:
    """The ids of an AnnData's or a MuData's samples, which a sparse matrix from `as_tables` cannot carry."""
    return getattr(X, "obs_names", None) if _is(X, "anndata") or _is(X, "mudata") else None


def _is(X: Any, library: str) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(X).__mro__)


def _in_order(modality: Any, ids: pd.Index, name: str) -> Any:
    if modality.obs_names.equals(ids):
        return modality
    if len(lacking := ids.difference(modality.obs_names)):
        raise InputError(f"The modality {name!r} lacks the samples {listing(lacking, 5)}. Keep those that all have.")
    if not (ids.is_unique and modality.obs_names.is_unique):
        raise InputError(f"The modality {name!r} repeats ids, so it cannot be joined. Give every sample its own.")
    return modality[ids]


def read_annotated(path: Path, scratch: Path) -> Variables:
    """X, or each modality's X, is what a file gives unasked. The rest is chosen by name, as in obs/cell_type."""
    import anndata
    import mudata

    from dakm.readers.hdf5 import read_hdf5

    for name, variable in read_hdf5(path, scratch).items():
        check_whole(variable.shape, f"{path}:{name}")
    with warnings.catch_warnings(action="ignore"):  # about the libraries' coming versions
        data = mudata.read_h5mu(path) if path.suffix.lower() == ".h5mu" else anndata.read_h5ad(path)
    variables = _variables(data, "")
    for name, modality in getattr(data, "mod", {}).items():
        variables |= _variables(modality, name)
    return variables


def _variables(data: Any, modality: str) -> Variables:
    ids, features, prefix = as_text(data.obs_names), tuple(data.var_names), f"{modality}/" * bool(modality)

    def variable(values: Any, names: tuple[str, ...] | None = None) -> Variable:
        if isinstance(values, pd.Series) and values.dtype.kind not in "if":
            values = as_text(values)
        return in_memory(values if sparse.issparse(values) else np.asarray(values), ids=ids, column_names=names)

    slots = {slot: getattr(data, slot, None) for slot in ("obs", "obsm", "obsp", "layers")}
    variables = {
        f"{prefix}{slot}/{key}": replace(variable(values, features if slot == "layers" else None), spare=True)
        for slot, members in slots.items()
        for key, values in (() if members is None else members.items())
        if key is not None
    }
    return variables if data.X is None else {modality or "X": variable(data.X, features)} | variables
