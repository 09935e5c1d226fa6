"""Computing the rows that a sweep's folder lacks."""

import math
import os
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from dakm import cancel
from dakm.errors import DakmError, InputError
from dakm.estimators.base import Estimator
from dakm.progress import progress_bars
from dakm.runtime import Runtime, open_runtime
from dakm.storage.atomic import replacing
from dakm.storage.model_file import as_bytes
from dakm.storage.store import Split
from dakm.storage.tables import write_csv
from dakm.sweep.folder import Folder, claim, row_file
from dakm.sweep.parameters import VALIDATION
from dakm.sweep.plan import Plan, make_plan
from dakm.sweep.results import Results, Run
from dakm.workflow.evaluation import evaluate
from dakm.workflow.outcomes import Evaluation
from dakm.workflow.stored import fit_split

# Runs in flight. While one calibrates in this process or waits for a shared result, the others feed the workers.
MOST_AT_ONCE = 8


@dataclass(frozen=True)
class Attempt:
    run: Run
    seconds: float
    estimator: Estimator | None = None
    evaluation: Evaluation | None = None
    model_file: bytes = b""  # compressed in the run's own thread, or all runs would queue for one core
    error: str | None = None


def run_sweep(
    sweep: str | os.PathLike[str] | Mapping[str, Any],
    output: str | os.PathLike[str],
    *,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Results:
    """Run a sweep file, or a dict of the same form, into the folder `output`, keeping the rows that it already has.

    `n_jobs` is as for the estimators: None is the active Dask client, or else threads on all cores. A run that fails
    gives a warning and a row with the status "failed".
    """
    if n_jobs is not None and (not isinstance(n_jobs, int) or n_jobs == 0):
        raise InputError(f"n_jobs is {n_jobs!r}, but must be None or a count other than 0.")
    results = carry_out(make_plan(sweep), Path(output), n_jobs, verbose, nullcontext(), lambda line: None)
    if len(errors := results.table["error"][results.table["status"] == "failed"]):
        warnings.warn(f"{len(errors)} of {len(results.table)} rows failed. The first: {errors.iloc[0]}", stacklevel=2)
    return results


def carry_out(
    plan: Plan,
    output: Path,
    n_jobs: int | None,
    bars: bool,
    cluster: AbstractContextManager[Any],
    log: Callable[[str], None],
) -> Results:
    """`cluster` is entered only if there is work to do."""
    index = plan.index
    with claim(output, index) as folder:
        todo = {split: [run for run in index.runs if not folder.finished(run, split)] for split in index.splits}
        total = len(folder.rows)
        done = total - sum(map(len, todo.values()))
        if done:
            log(f"{done} of {total} rows are already in {output}.")
        if any(row.get("status") == "ok" and row["versions"] != index.versions for row in folder.rows.values()):
            warnings.warn(
                f"Some rows in {output} were computed with other versions of dakm or its libraries.", stacklevel=3
            )
        if done == total:
            return folder.results()
        with cluster, progress_bars() if bars else nullcontext(lambda *_: None) as progress:
            progress("rows", done, total)
            for split, runs in todo.items():
                if not runs:
                    continue
                # A split's runs share work through one runtime. The pool's threads are daemons and write no file, so
                # an interrupt need not wait for them.
                with (
                    open_runtime(n_jobs, progress) as runtime,
                    ThreadPool(min(2 * runtime.slots - 1, MOST_AT_ONCE)) as pool,
                ):
                    for attempt in pool.imap_unordered(partial(_attempt, plan, plan.split(split), runtime), runs):
                        _keep(attempt, split, folder)
                        progress("rows", done := done + 1, total)
                        where = f" on {split}" if split else ""
                        log(f"[{done}/{total}] {attempt.run.name}{where}: {'failed' if attempt.error else 'ok'}")
        return folder.results()


def _attempt(plan: Plan, split: Split, runtime: Runtime, run: Run) -> Attempt:
    started, store = time.perf_counter(), plan.store
    try:
        with cancel.working_for(runtime.job):
            estimator = plan.resolver.estimator(run.parameters)
            fit_split(estimator, store, split, runtime, use_validation=run.parameters["cv"] == VALIDATION)
            tested = store.labels.known[split.test].any()
            evaluation = evaluate(estimator, store, split, runtime, intervals=False) if tested else None
            model_file = as_bytes(estimator.saved())
    except Exception as error:  # Whatever stops one run, the others go on.
        message = str(error) if isinstance(error, DakmError) else f"{type(error).__name__}: {error}"
        return Attempt(run, time.perf_counter() - started, error=message)
    return Attempt(run, time.perf_counter() - started, estimator, evaluation, model_file)


def _keep(attempt: Attempt, split: str | None, folder: Folder) -> None:
    run, estimator, evaluation = attempt.run, attempt.estimator, attempt.evaluation
    row: dict[str, Any] = {"status": "failed", "error": attempt.error, "seconds": round(attempt.seconds, 3)}
    if estimator is not None:
        with replacing(folder.file(run, split, ".dakm")) as file:
            file.write_bytes(attempt.model_file)
        row |= {
            "status": "ok",
            "model": row_file(run, split, ".dakm"),
            "validation_score": _finite(getattr(estimator, "validation_score_", math.nan)),
            "positive_class": estimator.scored_class(),
            "chosen_C": estimator.summary_.C,
            "support_vectors": len(estimator.support_),
            "unconverged": int(estimator.summary_.unconverged),
        }
    if evaluation is not None:
        write_csv(evaluation.by_column(), folder.file(run, split, ".csv"))
        row |= {name: _finite(getattr(evaluation, name)) for name in evaluation.measures()}
        row[evaluation.columns_are] = row_file(run, split, ".csv")
    folder.add(run, split, row)


def _finite(score: float) -> float | None:
    return float(score) if math.isfinite(score) else None
