"""The first paper's claim that the groups' own support vectors are enough for the AKM."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit

from dakm import AKMClassifier
from dakm.methods.intervals import Resamples
from dakm.methods.metrics import mean_defined
from dakm.methods.ranking import Ranking
from data_sets import DataSet
from papers.corel import SPLIT, corel, tag_names
from papers.flowers import AS_PUBLISHED
from papers.output import table
from papers.svm import normalised, solve, solver_for


def akm_on(blocks: list[Any], signs: Any, kept: Any, C: float) -> tuple[Any, float]:
    """The paper's reduced AKM, with no repair: an SVM on the block-diagonal matrix of the rows `kept` (blocks, m)."""
    block, rows = np.nonzero(kept)
    augmented = np.zeros((len(rows), len(rows)), np.float32)
    for at, kernel in enumerate(blocks):
        span = slice(*np.searchsorted(block, [at, at + 1]))
        augmented[span, span] = kernel[np.ix_(rows[span], rows[span])]
    coef = np.zeros(kept.shape)
    (coef[kept],), bias = solve(solver_for(augmented), signs[rows], C)
    return coef, bias


def _representative(data: DataSet, members: list[str], fitted: Any) -> Any:
    """The members' average, (samples, fitted). They are computed one at a time, to save memory."""
    kernels = (replace(data, views={name: data.views[name]}).kernels(fitted)[name] for name in members)
    return sum(normalised(kernel, fitted)[:, fitted] for kernel in kernels) / len(members)


def support_vectors(data: Path, samples: int | None = None) -> str:
    images = corel(data, samples)
    parts, signs = images.splits[SPLIT], np.where(images.y > 0, 1.0, -1.0)
    fitted, test = np.flatnonzero(parts != "test"), np.flatnonzero(parts == "test")
    cv = PredefinedSplit(np.where(parts[fitted] == "val", 0, -1))
    model = AKMClassifier("chi2", blocks="equal", cv=cv, **AS_PUBLISHED)
    model.fit({name: view[fitted] for name, view in images.views.items()}, images.y[fitted])
    logits = model.decision_function({name: view[test] for name, view in images.views.items()})

    groups = (_representative(images, members, fitted) for members in model.kernel_groups_.values())
    blocks, tests = zip(*((kernel[fitted], kernel[test]) for kernel in groups), strict=True)
    found = []
    for label, (own, truth) in enumerate(zip(signs[fitted].T, signs[test].T, strict=True)):
        kept = np.vstack([solve(solver_for(block), own, model.C_)[0] != 0 for block in blocks])
        solutions = solve(solver_for(*blocks), own, model.C_), akm_on(list(blocks), own, kept, model.C_)
        full, reduced = (np.mean(list(map(np.matmul, tests, coef)), axis=0) + bias for coef, bias in solutions)
        support = solutions[0][0] != 0
        rankings = (Ranking.of(truth, one, Resamples.whole(len(truth))) for one in (full, reduced, logits[:, label]))
        precisions = [ranking.average_precisions()[1][0] for ranking in rankings]
        shares = [kept.mean(), (support & ~kept).sum() / support.sum(), *precisions]
        found.append([*(100 * share for share in shares), np.abs(full - reduced).max()])

    found.append([mean_defined(column) for column in np.transpose(found)])
    header = ["tag", "rows kept (%)", "support vectors missed (%)", "AP, full AKM", "AP, kept rows only"]
    rows = [
        [name, *(f"{value:.{digits}f}" for value, digits in zip(values, (1, 2, 3, 3, 3, 4), strict=True))]
        for name, values in zip([*tag_names(data), "mean"], found, strict=True)
    ]
    note = f"{len(fitted)} training images, {len(blocks)} groups, C = {model.C_:g} chosen on validation."
    return f"{table([*header, 'AP, dakm', 'largest change of a score, kept rows only'], rows)}\n\n{note}"
