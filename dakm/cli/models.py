"""Commands about models: train, evaluate and predict."""

import time
from pathlib import Path
from typing import Any

from dakm.cli.display import as_json, percent, say, table
from dakm.cli.method import DEFAULTS, Method
from dakm.cli.options import ANYWHERE, Flag, Output, Several, Where
from dakm.errors import InputError


def train(
    store: str,
    /,
    *,
    output: Output,
    split: str | None = None,
    json: Flag = False,
    method: Method = DEFAULTS,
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
    from dakm.storage.atomic import check_writable, refuse_other
    from dakm.storage.model_file import is_model
    from dakm.storage.store import Store
    from dakm.workflow.stored import fit_split

    started, opened = time.perf_counter(), Store(store)
    chosen, labels = opened.split(split), opened.labels
    estimator = method.estimator([0, 1] if labels.names else list(set(labels.values.tolist())))
    check_writable(output)
    refuse_other(output, is_model, "is not a dakm model")
    with where.runtime() as runtime:
        fit_split(estimator, opened, chosen, runtime, use_validation=method.cv is None).save(output)
    seconds = time.perf_counter() - started
    describe_model(estimator, json, model=str(output), seconds=seconds)
    if not json:
        say(f"Saved {output} after {seconds:.1f} s.")


def evaluate(
    model: Path, store: str, /, *, split: str | None = None, json: Flag = False, where: Where = ANYWHERE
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
        found = evaluation.evaluate(estimator, opened, chosen, runtime)
    if json:
        return as_json(found)
    rows = [(one.name, one.samples, *map(percent, (one.accuracy, one.ap, one.ap_voc, one.f1))) for one in found.classes]
    table(["class", "samples", "accuracy %", "AP %", "11-point AP %", "F1 %"], rows)
    say(f"{found.samples:,} test samples{f' of the split {found.split}' if found.split else ''}")
    names = {
        "all labels right" if opened.labels.names else "accuracy": found.accuracy,
        "mean per-class accuracy": found.mean_class_accuracy,
        "MAP": found.map,
        "MAP, VOC 11-point": found.map_voc,
        "macro F1": found.macro_f1,
    }
    table(["score", "%"], [(name, f"{100 * value:.2f}") for name, value in names.items()])


def predict(
    model: Path,
    store: str | None = None,
    /,
    *,
    output: Output,
    split: str | None = None,
    all: Flag = False,
    kernels: Several = None,
    distances: Several = None,
    features: Several = None,
    json: Flag = False,
    where: Where = ANYWHERE,
) -> None:
    """Write predictions and probabilities for a store's samples, or for new ones.

    Parameters
    ----------
    model
        The model file.
    store
        Predict this store's test samples and unlabelled samples.
    output
        The CSV file to write.
    split
        Predict only this split's test samples.
    all
        Predict every sample of the store.
    kernels
        Files of kernels, new samples x training samples, named as in training.
    distances
        Files of distances, likewise.
    features
        Files of the new samples' features, named as in training.
    json
        Print JSON.
    """
    import numpy as np

    from dakm.estimators.persistence import load
    from dakm.storage.atomic import check_writable, first_line, refuse_other
    from dakm.storage.formats import read_new_samples
    from dakm.storage.store import Store
    from dakm.storage.tables import write_csv
    from dakm.workflow.new_samples import file_logits, prediction_table
    from dakm.workflow.stored import rows_to_predict, store_logits

    files = [*(kernels or ()), *(distances or ()), *(features or ())]
    if bool(store) == bool(files) or (files and (split or all)) or (split and all):
        raise InputError(
            "Give a STORE, with --split or --all if you like, or else --kernels, --distances or --features."
        )
    check_writable(output)
    refuse_other(output, lambda old: b"prediction" in first_line(old).split(b","), "has no column 'prediction'")
    estimator = load(model)
    with where.runtime() as runtime:
        if store:
            opened = Store(store)
            rows = np.arange(opened.n_samples) if all else rows_to_predict(estimator, opened, split)
            logits, ids = store_logits(estimator, opened, rows, runtime), opened.vector("ids")
            keys = {"row": rows + 1} if ids is None else {"id": ids[rows]}
        else:
            with runtime.local() as local:
                given: dict[str, Any] = {
                    "kernels": kernels or (),
                    "distances": distances or (),
                    "features": features or (),
                }
                dataset = read_new_samples(**given, scratch=runtime.scratch.folder(), n_train=estimator._inputs.samples)
                logits = file_logits(estimator, dataset, local)
                keys = {} if dataset.ids is None else {"id": dataset.ids}
    write_csv(prediction_table(estimator, logits, keys), output)
    if json:
        return as_json({"predictions": str(output), "samples": len(logits)})
    say(f"Wrote {len(logits):,} predictions to {output}.")
