"""After step 8: what the steps found, for fitted attributes and reports."""

import numpy as np

from dakm.arrays import to_unit_sum
from dakm.methods.grouping import linkage
from dakm.model.expansion import Model
from dakm.model.summary import BlockSummary, Summary, Validation
from dakm.portfolio.views import Portfolio
from dakm.portfolio.weighted_blocks import WEIGHTED
from dakm.steps.assemble import Assembled
from dakm.steps.combine import Combined
from dakm.steps.group import Groups
from dakm.steps.screen import Screened
from dakm.training.candidates import Candidate
from dakm.training.job import Job

TOP_SAMPLES = 10


def summarise(
    screened: Screened,
    groups: Groups,
    validated: list[Candidate],
    final: list[Candidate],
    combined: Combined,
    assembled: Assembled,
    portfolio: Portfolio,
    job: Job,
) -> Summary:
    """`validated` holds the folds, and `final` the final fit. They may be the same."""
    names, distances = groups.kernel_names, groups.distances
    solved = {paths.identity: paths for candidate in validated + final for paths in candidate.solved}.values()
    return Summary(
        kernel_names=tuple(names),
        alignment=groups.alignment,
        z=screened.z,
        dropped=screened.dropped,
        screening_note=screened.note,
        groups={name: tuple(names[at] for at in members) for name, members in groups.members.items()},
        linkage=linkage(distances) if len(distances) > 1 else None,
        kernel_weights=assembled.kernel_weights,
        blocks=_blocks(final, combined, assembled.model),
        preparations=_preparations(portfolio, assembled, names),
        Cs=job.grid.Cs,
        C=None if combined.chosen is None else job.grid.Cs[combined.chosen],
        validation=_validation(final, combined, job),
        steps=int(sum(paths.steps for paths in solved)),
        unconverged=int(sum(paths.unconverged for paths in solved)),
    )


def _preparations(portfolio: Portfolio, assembled: Assembled, names: list[str]) -> dict[str, dict[str, float]]:
    """What the composites do not account for of a view's weight is that of its Gaussian in steps 1 to 7."""
    found = {}
    for view in portfolio.views:
        shares = {view.chosen: 0.0}
        for name, share in assembled.preparations.get(view.name, {}).items():
            own = name if name == WEIGHTED else view.closest(name)
            shares[own] = shares.get(own, 0) + share
        shares[view.chosen] += max(assembled.kernel_weights[:, names.index(view.name)].mean() - sum(shares.values()), 0)
        total = sum(shares.values())
        used = {name: float(share / total) for name, share in shares.items() if share > 1e-6}
        found[view.name] = dict(sorted(used.items(), key=lambda item: -item[1])) or {view.chosen: 1.0}
    return found


def _blocks(candidates: list[Candidate], combined: Combined, model: Model) -> tuple[BlockSummary, ...]:
    found = []
    shown = _shown(candidates, combined)
    for candidate, weight in zip(
        [candidates[at] for at in shown], to_unit_sum(combined.weights[shown].sum(axis=1)), strict=True
    ):
        for position, name in enumerate(candidate.block_names):
            own_terms = (np.abs(term.coef) for term in model.terms if term.block == name)
            sizes = sum(own_terms, np.zeros((len(model.support), len(model.intercepts))))
            totals, counts = sizes.sum(axis=1), np.count_nonzero(sizes, axis=0)
            top = np.argsort(-totals, kind="stable")[: min(TOP_SAMPLES, np.count_nonzero(totals))]
            top = top if candidate.marks_hard_samples else top[:0]
            share, repair = float(weight) / len(candidate.block_names), candidate.repair(position, combined.chosen or 0)
            found.append(
                BlockSummary(
                    name, share, counts, repair[0], repair[1], model.support[top], totals[top] / (totals.sum() or 1)
                )
            )
    return tuple(found)


def _shown(candidates: list[Candidate], combined: Combined) -> list[int]:
    """The blocks that the user asked for, and those of the many others that have weight."""
    pairs = enumerate(zip(candidates, combined.weights, strict=True))
    blocks = [at for at, (one, weights) in pairs if one.block_names and (one.asked_for or weights.any())]
    return blocks or [0]


def _validation(candidates: list[Candidate], combined: Combined, job: Job) -> Validation | None:
    if combined.calibrated is None or combined.curves is None:
        return None
    held, calibrated, scoring = job.task[job.grid.held], combined.calibrated, job.settings.scoring
    shown = _shown(candidates, combined)
    return Validation(
        scoring=scoring.name,
        score=scoring.function(held, calibrated),
        folds=job.grid.final,
        candidates=tuple(candidates[at].name for at in shown),
        curves=combined.curves[shown],
        weights=combined.weights[shown],
        confusion=held.confusion(calibrated),
        precision=held.precision(calibrated),
        residuals=held.residuals(calibrated),
    )
