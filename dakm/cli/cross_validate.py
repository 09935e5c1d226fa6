"""`dakm cross-validate`: how well a method does on a store, without a test split."""

import sys
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from cyclopts import Parameter, validators

from dakm.cli.display import as_json, note, say, table
from dakm.cli.method import DEFAULTS, MethodOptions
from dakm.cli.options import ANYWHERE, Flag, Where


def cross_validate(
    store: str,
    /,
    *,
    folds: int = 5,
    repeats: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 2,
    split: str | None = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    json: Flag = False,
    method: MethodOptions = DEFAULTS,
    where: Where = ANYWHERE,
) -> None:
    """Score a method by repeated nested cross-validation, with 95% intervals.

    Each fold is tested on a model that was trained, tuned and calibrated on the other folds alone.

    Parameters
    ----------
    store
        Path or URL of the store.
    folds
        Outer folds. --cv sets the inner ones.
    repeats
        How often the samples are dealt into folds.
    split
        Use only this split's training and validation samples. Default: all labelled samples.
    output
        A folder that keeps each fold's model and scores, and from which a stopped run goes on.
    json
        Print JSON, with scores between 0 and 1.
    """
    from dakm.storage.store import Store
    from dakm.sweep.cross_validation import OuterFolds
    from dakm.sweep.runner import carry_out

    opened = Store(store)
    estimator = method.estimator(opened.labels)
    outer = OuterFolds(opened, {"method": method.method, **estimator.get_params()}, folds, repeats, split)
    if outer.folds < folds:
        note(f"Warning: the samples and their groups allow only {outer.folds} folds.")
    # A terminal has progress bars, and a log gets a line per fold.
    log = (lambda line: None) if sys.stderr.isatty() else note
    if where.scratch:
        where.scratch.mkdir(parents=True, exist_ok=True)
    with nullcontext(output) if output else TemporaryDirectory(prefix="dakm-folds-", dir=where.scratch) as folder:
        found = outer.summarise(carry_out(outer.plan, Path(folder), where.n_jobs, True, where.cluster(), log))
    if json:
        return as_json(found)
    groups = f" in {found.independent:,} groups" * (found.independent < found.samples)
    say(f"{found.repeats} × {found.folds} folds of {found.samples:,} samples{groups}")
    rows = [
        (measure.title, measure.show(found.scores[name]), measure.show_interval(found.intervals[name]))
        for name, measure in outer.measures.items()
        if name in found.scores
    ]
    table(["score", "mean", "95% interval"], rows)
    if output:
        say(f"Each fold's scores are in {output / 'results.csv'}.")
