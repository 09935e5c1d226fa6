"""A store's kernels compared with each other and with the labels, without training."""

from dataclasses import dataclass

import numpy as np

from dakm.arrays import Floats, ratio
from dakm.engine.measuring import measure
from dakm.engine.placement import place
from dakm.kernels.mixed import MixedKernels
from dakm.methods.alignment import cosine_with_labels, spreads
from dakm.methods.grouping import Similarity, cluster
from dakm.methods.screening import relevance
from dakm.runtime import Runtime
from dakm.steps.group import divergences
from dakm.steps.method import MOST_EXACT
from dakm.storage.store import Split, Store
from dakm.tasks.folds import sample_rows
from dakm.workflow.stored import labelled_rows


@dataclass(frozen=True)
class Aligned:
    split: str | None
    samples: int
    kernels: list[str]
    alignment: Floats
    target_alignment: Floats  # centred
    z: Floats | None  # screening's statistic
    groups: list[list[str]]


def align_store(store: Store, split: Split, similarity: Similarity, count: int, runtime: Runtime) -> Aligned:
    labelled = labelled_rows(store.labels, split.fitted)
    task, some = labelled.task, np.arange(len(labelled.rows))
    if not store.manifest.matrices:  # A sample, since such a store may have millions of rows.
        some = np.sort(sample_rows(task, some, MOST_EXACT, 0))
    rows, labels = split.fitted[labelled.rows[some]], task[some].centred()
    kernels = place(store.kernels()[np.ix_(rows, rows)], runtime).kernels
    sums = measure(MixedKernels(kernels), range(len(kernels.kernels)), labels, runtime)
    alignment = sums.alignment(similarity.centred)
    distances = 1 - alignment
    if similarity.divergences:
        distances = divergences(similarity, kernels, ratio(np.ones(1), spreads(sums.diagonals, sums.means)), 0, runtime)
    groups = [[kernels.names[at] for at in members] for members in cluster(distances, count)]
    z = relevance(sums, sums.forms, labels).z if len(rows) > 3 else None
    return Aligned(split.name, len(rows), kernels.names, alignment, cosine_with_labels(sums, labels), z, groups)
