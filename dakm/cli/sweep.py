"""`dakm sweep`: compare methods and parameters over a store's splits."""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from dakm.cli.display import as_json, note, percent, say, table
from dakm.cli.options import ANYWHERE, Flag, Where
from dakm.errors import InputError

if TYPE_CHECKING:
    from dakm.sweep import Results
    from dakm.sweep.folder import Index


def sweep(
    file: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    dry_run: Flag = False,
    json: Flag = False,
    where: Where = ANYWHERE,
) -> int:
    """Train and score every run of a sweep file on every split.

    A sweep that was stopped or extended keeps its finished rows, and computes only the rest.

    Parameters
    ----------
    file
        A TOML file with store = "PATH" and [[run]] tables of the estimators' parameters. A list is an axis, except
        for C.
    output
        The folder for results.csv, the models and the per-class scores.
    dry_run
        List the runs, and compute nothing.
    json
        Print JSON, with scores between 0 and 1.
    """
    from dakm.sweep.plan import make_plan
    from dakm.sweep.runner import carry_out

    plan = make_plan(file)
    if dry_run:
        _list_runs(plan.index, output, json)
        return 0
    if output is None:
        raise InputError("Give a folder for the results with -o DIR, or list the runs with --dry-run.")
    # A terminal has progress bars, and a log gets a line per row.
    log = (lambda line: None) if sys.stderr.isatty() else note
    results = carry_out(plan, output, where.n_jobs, True, where.cluster(), log)
    if json:
        as_json(vars(results) | {"table": results.table.to_dict("records")})
    else:
        _show(results)
        say(f"Every row is in {output / 'results.csv'}.")
    failed = results.table[results.table["status"] == "failed"]
    for error, rows in failed.groupby("error", sort=False):
        run, split = rows.iloc[0][["run", "split"]]
        others = f" and {len(rows) - 1} more" * (len(rows) > 1)
        note(f"Error in {run}{f' on {split}' if split else ''}{others}: {error}")
    return int(len(failed) > 0)


def _list_runs(index: "Index", output: Path | None, json: bool) -> None:
    from dakm.sweep.folder import inspect

    folder = output and inspect(output, index)
    left = [sum(not (folder and folder.finished(run, split)) for split in index.splits) for run in index.runs]
    if json:
        runs = [vars(run) | {"to_compute": count} for run, count in zip(index.runs, left, strict=True)]
        return as_json({"store": index.store, "splits": index.splits, "runs": runs})
    table(["run", "splits to compute"], zip((run.name for run in index.runs), left, strict=True))
    say(f"Splits: {', '.join(name or 'none, so validation scores only' for name in index.splits)}")
    say(f"Runs: {len(left)}. Rows to compute: {sum(left)} of {len(left) * len(index.splits)}.")


def _show(results: "Results") -> None:
    # Losses and other scorers are not shares.
    shares = all(not run.parameters["scoring"].startswith("neg_") for run in results.summary)

    def spread(mean: float, deviation: float, share: bool) -> str:
        known = [value for value in (mean, deviation) if not math.isnan(value)]
        return " ± ".join(percent(value) if share else f"{value:.3f}" for value in known) or "-"

    header = ["run", "splits", f"validation {results.scoring}{' %' * shares}", f"test {results.metric} %"]
    rows = [
        (
            run.name,
            f"{run.splits}{f' ({run.failed} failed)' if run.failed else ''}",
            spread(run.validation_mean, run.validation_std, shares),
            spread(run.test_mean, run.test_std, True),
        )
        for run in results.summary
    ]
    table(header, rows)
    if results.winner:
        say(f"Best on validation: {results.winner}")
    if results.note:
        say(results.note)
