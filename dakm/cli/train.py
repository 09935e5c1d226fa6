"""`dakm train`: from a store to a model."""

import time

from dakm.cli.display import say
from dakm.cli.method import DEFAULTS, MethodOptions
from dakm.cli.options import ANYWHERE, Flag, Output, Where


def train(
    store: str,
    /,
    *,
    output: Output,
    split: str | None = None,
    json: Flag = False,
    method: MethodOptions = DEFAULTS,
    where: Where = ANYWHERE,
) -> None:
    """Train a model on a store.

    Parameters
    ----------
    store
        Path or URL of the store.
    output
        The model file to write.
    split
        Needed if the store has several.
    json
        Print JSON.
    """
    from dakm.cli.describe import describe_model
    from dakm.runtime.journal import Journal
    from dakm.storage.outputs import MODEL, check_output
    from dakm.storage.store import Store
    from dakm.workflow.stored import fit_split

    started, opened = time.perf_counter(), Store(store)
    chosen, estimator = opened.split(split), method.estimator(opened.labels)
    check_output(output, MODEL)
    journal = Journal(output.parent / f".{output.name}.unfinished", [opened.fingerprint, chosen.name, repr(method)])
    with where.runtime() as runtime:
        runtime.journal = journal
        fit_split(estimator, opened, chosen, runtime, use_validation=method.cv is None).save(output)
    journal.remove()
    seconds = time.perf_counter() - started
    describe_model(estimator, json, model=str(output), seconds=seconds)
    if not json:
        say(f"Saved {output} after {seconds:.1f} s.")
