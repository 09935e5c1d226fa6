"""What `build`, `train` and `info` say about a store or a model."""

from typing import TYPE_CHECKING, Any

import numpy as np
from dask.utils import format_bytes

from dakm.cli.display import as_json, percent, say, table
from dakm.errors import listing
from dakm.kernels.automatic import AUTO
from dakm.readers import Labels
from dakm.tasks import Regression

if TYPE_CHECKING:  # A model is described without zarr.
    from dakm.storage.manifest import Manifest
    from dakm.storage.store import Store

SHOWN = 20


def describe_store(store: "Store", json: bool) -> None:
    from dakm.storage.manifest import FORMAT

    manifest, labels = store.manifest, store.labels
    outcomes, counted, listed = (_targets if labels.continuous else _classes)(labels)
    splits = {name: store.split(name) for name in manifest.splits}
    facts: dict[str, Any] = {
        "store": store.location,
        "format": FORMAT,
        "fingerprint": store.fingerprint,
        "samples": store.n_samples,
        "labelled": int(labels.known.sum()),
        **outcomes,
        "missing": manifest.missing,
        "bytes": 4 * manifest.shape[0] * manifest.shape[1] * len(manifest.matrices)
        + sum(4 * store.n_samples * view.width for view in manifest.views.values() if not view.sparse),
        "kernels": [
            {
                "name": kernel.name,
                "source": _source(kernel.matrix, manifest),
                "array": (manifest.matrices.get(kernel.matrix) or manifest.views[kernel.matrix]).ref.path,
            }
            for kernel in manifest.kernels
        ],
        "splits": {
            name: {"train": len(split.train), "validation": len(split.validation), "test": len(split.test)}
            for name, split in splits.items()
        },
    }
    if json:
        return as_json(facts)
    unlabelled, groups = store.n_samples - facts["labelled"], store.vector("sample_groups")
    parts = [
        f"{store.n_samples:,} samples" + f" ({unlabelled:,} unlabelled)" * bool(unlabelled),
        *([] if groups is None else [f"{len(np.unique(groups)):,} sample groups"]),
        counted,
        f"{len(manifest.kernels)} kernel" + "s" * (len(manifest.kernels) > 1),
        format_bytes(facts["bytes"]),
    ]
    say(f"{store.location}: {', '.join(parts)}")
    say(", ".join(listed[:SHOWN]) + ", ..." * (len(listed) > SHOWN))
    if manifest.missing:
        say(f"Samples that lack a view: {listing(f'{name} {count:,}' for name, count in manifest.missing.items())}.")
    table(["kernel", "from"], [(kernel["name"], kernel["source"]) for kernel in facts["kernels"]], left=2)
    if splits:
        rows = [
            (name, *sizes.values(), (~labels.known[splits[name].test]).sum()) for name, sizes in facts["splits"].items()
        ]
        table(["split", "train", "validation", "test", "of them unlabelled"], rows)


def _classes(labels: Labels) -> tuple[dict[str, Any], str, list[str]]:
    """Facts for JSON, their number in words, and a few words on each."""
    known = labels.values[labels.known]
    names, counts = (labels.names, (known > 0).sum(axis=0)) if labels.names else np.unique(known, return_counts=True)
    listed = [f"{name} ({count:,})" for name, count in zip(names, counts, strict=True)]
    counted = f"{len(names)} {'labels' if labels.names else 'classes'}"
    return {"multilabel": labels.names is not None, "classes": names}, counted, listed


def _targets(labels: Labels) -> tuple[dict[str, Any], str, list[str]]:
    """The same for continuous targets."""
    names = labels.names or ("target",)
    columns = labels.values[labels.known].reshape(-1, len(names)).T
    listed = [f"{name} ({one.min():.4g} to {one.max():.4g})" for name, one in zip(names, columns, strict=True)]
    return {"targets": names}, _counted(names, Regression.noun), listed


def _counted(names: Any, plural: str) -> str:
    return f"{len(names)} {plural if len(names) > 1 else plural.removesuffix('s')}"


def _source(name: str, manifest: "Manifest") -> str:
    entry = manifest.matrices.get(name)
    if entry and entry.function is None:
        return "distances" if entry.distance else "a kernel"
    view = manifest.views[entry.function.view if entry and entry.function else name]
    kind, standardised = (
        (entry.function.name, entry.standardized_on) if entry and entry.function else (AUTO, view.standardize)
    )
    columns = f", {view.column_names[0]} to {view.column_names[-1]}" if view.column_names else ""
    return f"{kind} on {view.width:,} {'standardised ' if standardised else ''}features{columns}"


def describe_model(estimator: Any, json: bool, **more: Any) -> None:
    summary, origin, validation = estimator.summary_, estimator.inputs_.origin, estimator.summary_.validation
    if json:
        return as_json(
            {
                **more,
                "method": estimator.method,
                "parameters": estimator.parameters(),
                "store": origin and origin.location,
                "split": origin and origin.split,
                "samples": estimator.inputs_.samples,
                "targets" if estimator.task_ is Regression else "classes": estimator.outcome_names(),
                "kernels": summary.kernel_names,
                "dropped": summary.dropped,
                "screening_note": summary.screening_note,
                "notes": summary.notes,
                "missing": summary.missing,
                "preparations": summary.preparations,
                "groups": summary.groups,
                "kernel_weights": summary.kernel_weights,
                "blocks": summary.blocks,
                "support_vectors": len(estimator.support_),
                "C": summary.C,
                "scoring": validation and validation.scoring,
                "positive": estimator.scored_class(),
                "validation_score": validation and validation.score,
            }
        )
    kind = _counted(estimator.outcome_names(), estimator.task_.noun)
    say(f"{estimator.method.upper()}{estimator.kind} for {kind}, trained on {estimator.inputs_}")
    for name, why in summary.dropped.items():
        say(f"Dropped {name}: {why}")
    for note in filter(None, (*summary.notes, summary.screening_note)):
        say(note)
    weights = dict(zip(summary.kernel_names, summary.kernel_weights.mean(axis=0), strict=True))
    rows: list[Any] = [
        (name, ", ".join(members), percent(sum(weights[one] for one in members)))
        for name, members in summary.groups.items()
    ]
    table(["group", "kernels", "weight %"], rows, left=2)
    if chosen := [
        (name, summary.chosen_for(name), percent(weights[name]))
        for name in summary.preparations
        if name not in summary.dropped
    ]:
        table(["view", "prepared as", "weight %"], chosen, left=2)
    columns = {"support vectors": "support"}
    if summary.blocks[0].selected is not None:
        columns = {"rows kept": "selected", "added by repair": "added", **columns}
    rows = [
        (block.name, percent(block.weight), *(f"{getattr(block, part).mean():.1f}" for part in columns.values()))
        for block in summary.blocks
    ]
    table(["block", "weight %", *columns], rows)
    say(f"Counts are means per {estimator.task_.column_noun}. The model keeps {estimator.model_.rows_kept:,} rows.")
    if summary.C is not None:
        say(f"C = {summary.C:g}")
    if validation:
        folds = f"{validation.folds} folds" if validation.folds > 1 else "one validation set"
        say(f"Validation {estimator.scoring_name()}: {validation.score:.4f} ({folds})")
