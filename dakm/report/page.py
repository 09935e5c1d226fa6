"""Writing the page about a model or a sweep."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import pandas as pd

from dakm.errors import InputError
from dakm.estimators.persistence import load, read_without_code
from dakm.report.fitted import summary_of
from dakm.report.model_page import model_page
from dakm.report.sweeps import sweep_page
from dakm.runtime import Runtime, open_runtime
from dakm.storage.atomic import replacing
from dakm.storage.outputs import REPORT, check_output, sealed
from dakm.storage.store import Store
from dakm.sweep import Results, read_results
from dakm.workflow.evaluation import evaluate
from dakm.workflow.importance import explain_split
from dakm.workflow.stored_samples import default_split

PathLike = str | os.PathLike[str]


def write_report(
    source: Any,
    path: PathLike,
    *,
    store: PathLike | None = None,
    split: str | None = None,
    importance: pd.DataFrame | None = None,
) -> None:
    """Write one HTML file that needs no other.

    `source` is a fitted estimator, a model file, a sweep's results or a sweep's folder. With a `store`, a model's page
    also has its scores and its importance on the test samples. `importance` is a table from `explain` to show.
    """
    write_page(source, path, store, split, importance, None)


def write_page(
    source: Any,
    path: PathLike,
    store: PathLike | None,
    split: str | None,
    importance: pd.DataFrame | None,
    where: AbstractContextManager[Runtime] | None,
) -> None:
    """`where` is entered only if there are test samples to score."""
    name, source = _opened(source, read_without_code if store is None else load)  # Only scoring runs a user's kernel.
    if split is not None and store is None:
        raise InputError("A split needs its store: add --store.")
    check_output(path, REPORT)
    if isinstance(source, Results):
        if store is not None or importance is not None:
            raise InputError("A store and importance are for a model's report. A sweep has its test scores already.")
        page = sweep_page(source, name)
    else:
        summary_of(source)
        evaluation = None
        if store is not None:
            chosen = default_split(source, opened := Store(store), split)
            with where or open_runtime(source.n_jobs) as runtime:
                evaluation = evaluate(source, opened, chosen, runtime)
                importance = explain_split(source, opened, chosen, runtime) if importance is None else importance
        page = model_page(source, name, evaluation, importance)
    with replacing(path) as partial:
        partial.write_bytes(sealed(page.html().encode(errors="replace")))


def _opened(source: Any, read_model: Callable[[Path], Any]) -> tuple[str | None, Any]:
    """What a path holds, with its name."""
    if not isinstance(source, str | os.PathLike):
        return None, source
    path = Path(source)
    if not path.exists():
        raise InputError(f"{source} does not exist. Give a model file or a sweep's folder.")
    return path.resolve().name, read_results(path) if path.is_dir() else read_model(path)
