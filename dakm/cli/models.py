"""Commands about models: train, evaluate and predict."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from dakm.cli.display import as_json, percent, say, table
from dakm.cli.options import ANYWHERE, Flag, Output, Several, Where, number, pairs
from dakm.errors import InputError


@Parameter(name="*", group="Method")
@dataclass(frozen=True)
class Method:
    """The estimators' parameters.

    Parameters
    ----------
    method
        The two-stage AKM, or an SVM on one weighted kernel.
    kernel_groups
        A count, none, or NAME=KERNEL,KERNEL for each group. Default: 4 for akm, none for mkl.
    similarity
        What kernels are grouped by. Default: centered.
    within
        Weighting of a group's members, or best. Default: average.
    weighting
        For mkl: l1, l2 (default), any p >= 1, average, product, polarization, align or alignf.
    blocks
        For akm: weights learned on held-out scores (default), or the paper's equal blocks.
    screen
        Drop kernels that are unrelated to the labels. Default: on.
    normalize
        Divide each kernel by its spread. Default: on.
    C
        One value or a grid. Default: 0.01 0.1 1 10 100 1000.
    cv
        Number of folds, or none for raw scores. Default: the split's validation part, or else 5.
    scoring
        A scikit-learn scorer's name. Default: accuracy for multi-class, else average_precision.
    class_weight
        balanced, or CLASS=WEIGHT for some classes. For the class -1, write --class-weight=-1=WEIGHT.
    tol
        The solver's tolerance. Default: 0.001.
    max_iter
        The solver's steps per problem.
    random_state
        Seed of the folds. Default: 0.
    """

    method: Literal["akm", "mkl"] = "akm"
    kernel_groups: Several = None
    similarity: Literal["centered", "alignment", "kl"] | None = None
    within: str | None = None
    weighting: str | None = None
    blocks: Literal["learned", "equal"] | None = None
    screen: bool | None = None
    normalize: bool | None = None
    C: Annotated[Several, Parameter(name=["--C", "--c", "-C"])] = None
    cv: Several = None
    scoring: str | None = None
    class_weight: Several = None
    tol: float | None = None
    max_iter: int | None = None
    random_state: int | None = None

    def estimator(self, classes: list[Any]) -> Any:
        from dakm.estimators.classifiers import METHODS
        from dakm.estimators.parameters import make_settings

        given = {name: value for name, value in vars(self).items() if value is not None and name != "method"}
        other = {"akm": "weighting", "mkl": "blocks"}[self.method]
        if other in given:
            raise InputError(f"--{other} needs --method {'mkl' if self.method == 'akm' else 'akm'}.")
        if self.C:
            given["C"] = [number(value, "--C") for item in self.C for value in item.split(",")]
        for name in ("cv", "kernel_groups"):
            text = " ".join(given.get(name, ()))
            if name in given and (name == "cv" or "=" not in text):
                given[name] = None if text.lower() == "none" else number(text, f"--{name.replace('_', '-')}")
        if isinstance(given.get("kernel_groups"), list):
            groups = pairs(given["kernel_groups"], "--kernel-groups", "NAME=KERNEL,KERNEL")
            given["kernel_groups"] = {name: members.split(",") for name, members in groups.items()}
        if self.class_weight == ["balanced"]:
            given["class_weight"] = "balanced"
        elif self.class_weight:
            by_text = {str(name): name for name in classes}
            weights = pairs(self.class_weight, "--class-weight", "balanced or CLASS=WEIGHT")
            given["class_weight"] = {
                by_text.get(name, name): number(value, "--class-weight") for name, value in weights.items()
            }
        estimator = METHODS[self.method](**given)
        make_settings(estimator.get_params())
        return estimator


DEFAULTS = Method()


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
    from dakm.storage.atomic import check_writable
    from dakm.storage.model_file import refuse_other_file
    from dakm.storage.store import Store
    from dakm.workflow.stored import fit_split

    started, opened = time.perf_counter(), Store(store)
    chosen, labels = opened.split(split), opened.labels
    estimator = method.estimator([0, 1] if labels.names else list(set(labels.values.tolist())))
    check_writable(output)
    refuse_other_file(output)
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
    from dakm.storage.atomic import check_writable
    from dakm.storage.formats import read_new_samples
    from dakm.storage.store import Store
    from dakm.storage.tables import refuse_other_table, write_csv
    from dakm.workflow.new_samples import file_logits, prediction_table
    from dakm.workflow.stored import rows_to_predict, store_logits

    files = [*(kernels or ()), *(distances or ()), *(features or ())]
    if bool(store) == bool(files) or (files and (split or all)) or (split and all):
        raise InputError(
            "Give a STORE, with --split or --all if you like, or else --kernels, --distances or --features."
        )
    check_writable(output)
    refuse_other_table(output, "prediction")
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
