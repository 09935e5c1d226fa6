"""`dakm explain`: which views and columns a model needs."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from dakm.cli.display import as_json, say, table
from dakm.cli.options import ANYWHERE, Flag, Where

SHOWN = 20


def explain(
    model: Path,
    store: str,
    /,
    *,
    split: str | None = None,
    top: int = 50,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    json: Flag = False,
    where: Where = ANYWHERE,
) -> None:
    """Show how much each view and column adds on a split's test samples.

    Importance is the rise in the loss when that input is shuffled among the samples, and importance +- error is its 95%
    interval.

    Parameters
    ----------
    model
        The model file.
    store
        Path or URL of the store.
    split
        Default: the one that the model was trained on.
    top
        How many views, and how many columns, are measured in full.
    output
        A CSV file for every view and column.
    json
        Print JSON.
    """
    from dakm.estimators.persistence import load
    from dakm.storage.outputs import check_output
    from dakm.storage.store import Store
    from dakm.storage.tables import write_csv
    from dakm.workflow.evaluation import outcomes_for
    from dakm.workflow.importance import HOW_LISTED, IMPORTANCE, explain_split, views_and_columns
    from dakm.workflow.stored_samples import default_split

    if output:
        check_output(output, IMPORTANCE, inputs=[model])
    estimator, opened = load(model), Store(store)
    chosen, loss = default_split(estimator, opened, split), outcomes_for(estimator.task_).loss
    with where.runtime() as runtime:
        found = explain_split(estimator, opened, chosen, runtime, top)
    if output:
        write_csv(found, output)
    if json:
        return as_json({"split": chosen.name, "loss": loss, "importance": found.to_dict("records")})
    say(f"Rise in {loss} on the test samples when an input is shuffled; ± error is its 95% interval.")
    for part in views_and_columns(found):
        if len(part):
            rows = [(*names, f"{value:.4f}", f"{error:.4f}") for *names, value, error in part[:SHOWN].to_numpy()]
            table(list(part.columns), rows, left=len(part.columns) - 2)
        if len(part) > SHOWN:
            say(f"and {len(part) - SHOWN:,} more{'' if output else ', which -o FILE writes'}.")
    say(HOW_LISTED)
    if output:
        say(f"Wrote {output}.")
