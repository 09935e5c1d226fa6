"""`dakm predict`: a model's answers for a store's samples, or for new ones."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

from dakm.cli.display import as_json, say
from dakm.cli.options import ANYWHERE, Flag, Output, Several, Where
from dakm.errors import InputError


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
    without: Several = None,
    id_column: str | None = None,
    coverage: float | None = None,
    json: Flag = False,
    where: Where = ANYWHERE,
) -> None:
    """Write predictions, with probabilities or intervals, for a store's samples, or for new ones.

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
    without
        Views or kernels of the model that these samples lack.
    id_column
        The column of sample ids, where dakm cannot tell.
    coverage
        For regression: the share of samples whose value lies between the lower and upper limit. Default: 0.9.
    json
        Print JSON.
    """
    import numpy as np

    from dakm import readers
    from dakm.estimators.fitted import read_to_predict
    from dakm.estimators.new_scores import scores_of
    from dakm.storage.outputs import PREDICTIONS, check_output
    from dakm.storage.store import Store
    from dakm.storage.tables import write_columns
    from dakm.workflow.predictions import in_parts, prediction_columns
    from dakm.workflow.stored_samples import rows_to_predict, store_logits

    files = [*(kernels or ()), *(distances or ()), *(features or ())]
    if bool(store) == bool(files) or (files and (split or all)) or (split and all):
        raise InputError(
            "Give a STORE, with --split or --all if you like, or else --kernels, --distances or --features."
        )
    check_output(output, PREDICTIONS, inputs=[model, *(readers.parse(file)[1] for file in files)])
    estimator = read_to_predict(model)
    columns = prediction_columns(estimator, coverage)
    with where.runtime() as runtime, runtime.local() if files else nullcontext(runtime) as used:
        if store:
            opened = Store(store)
            rows = np.arange(opened.n_samples) if all else rows_to_predict(estimator, opened, split)
            count, ids = len(rows), opened.vector("ids")
            keys = {"row": rows + 1} if ids is None else {"id": ids[rows]}

            def score(some: Any) -> Any:
                return store_logits(estimator, opened, rows[some], used, without or ())
        else:
            from dakm.workflow.files import file_samples

            given: dict[str, Any] = {"kernels": kernels or (), "distances": distances or (), "features": features or ()}
            dataset = readers.read_new_samples(
                **given, scratch=runtime.scratch.folder(), id_column=id_column, **estimator.inputs_.reading_hints()
            )
            new = file_samples(estimator, dataset, without or ())
            count, keys = dataset.n_samples, {} if dataset.ids is None else {"id": dataset.ids}

            def score(some: Any) -> Any:
                return scores_of(estimator, new.on_rows(some), used)

        write_columns(in_parts(columns, score, keys, count), output)
    if json:
        return as_json({"predictions": str(output), "samples": count})
    say(f"Wrote {count:,} predictions to {output}{columns.remark}.")
