"""`dakm evaluate`: a model's scores on test samples."""

from pathlib import Path

from dakm.cli.display import as_json, percent, say, table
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
    """Score a model on a split's test samples.

    Parameters
    ----------
    model
        The model file.
    store
        Path or URL of the store.
    split
        Default: the one that the model was trained on.
    positive
        Of two classes, the one that average precision is about. Default: 1 or True, or else the rarer.
    json
        Print JSON, with scores between 0 and 1.
    """
    from dakm.estimators.persistence import load
    from dakm.storage.store import Store
    from dakm.workflow import evaluation
    from dakm.workflow.stored import default_split

    estimator, opened = load(model), Store(store)
    chosen = default_split(estimator, opened, split)
    with where.runtime() as runtime:
        found = evaluation.evaluate(estimator, opened, chosen, runtime, positive)
    if json:
        return as_json(found)
    rows = [(one.name, one.samples, *map(percent, (one.accuracy, one.ap, one.ap_voc, one.f1))) for one in found.classes]
    table(["class", "samples", "accuracy %", "AP %", "11-point AP %", "F1 %"], rows)
    say(f"{found.samples:,} test samples{f' of the split {found.split}' if found.split else ''}")
    of = "" if found.positive is None else f" of the class {found.positive}"
    names = {
        "all labels right" if opened.labels.names else "accuracy": found.accuracy,
        "mean per-class accuracy": found.mean_class_accuracy,
        f"MAP{of}": found.map,
        f"MAP{of}, VOC 11-point": found.map_voc,
        "macro F1": found.macro_f1,
    }
    table(["score", "%"], [(name, f"{100 * value:.2f}") for name, value in names.items()])
