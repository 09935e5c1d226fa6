"""`dakm evaluate`: a model's scores on test samples."""

from pathlib import Path

from dakm.cli.display import as_json, say, table
from dakm.cli.options import ANYWHERE, Flag, Where


def evaluate(
    model: Path,
    store: str,
    /,
    *,
    split: str | None = None,
    positive: str | None = None,
    json: Flag = False,
    where: Where = ANYWHERE,
) -> None:
    """Score a model on a split's test samples, with 95% intervals.

    Parameters
    ----------
    model
        The model file.
    store
        Path or URL of the store.
    split
        Default: the one that the model was trained on.
    positive
        Of two classes, the one that ROC, average precision and calibration are about. Default: as in training.
    json
        Print JSON, with scores between 0 and 1.
    """
    from dakm.estimators.fitted import read_to_predict
    from dakm.storage.store import Store
    from dakm.workflow import evaluation
    from dakm.workflow.stored_samples import default_split

    estimator, opened = read_to_predict(model), Store(store)
    chosen = default_split(estimator, opened, split)
    with where.runtime() as runtime:
        found = evaluation.evaluate(estimator, opened, chosen, runtime, positive)
    if json:
        return as_json(found)
    table(*found.column_rows())
    say(str(found))
    table(["score", "value", "95% interval"], found.score_rows())
