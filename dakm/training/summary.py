"""What training found, for fitted attributes, `dakm info` and reports. Prediction needs none of it."""

from dataclasses import dataclass

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.methods.grouping import linkage
from dakm.methods.metrics import decide, interpolated_precision
from dakm.methods.weightings import to_unit_sum
from dakm.training.combining import Combined
from dakm.training.groups import Groups
from dakm.training.model import Model
from dakm.training.plans import Atoms, Expert, Job
from dakm.training.profiles import Profile
from dakm.training.screen import Screened

TOP_SAMPLES = 10
RECALL_LEVELS = np.linspace(0, 1, 51)


@dataclass(frozen=True)
class BlockSummary:
    name: str
    weight: float  # the blocks' weights sum to 1
    support: Indices  # (classes,) support vectors in the model
    selected: Indices | None  # (classes,) rows kept from the block's own SVM; only for the AKM with equal blocks
    added: Indices | None  # (classes,) support vectors that those rows lacked, and the repair added
    top_samples: Indices  # training samples with the largest coefficients, summed over the classes
    top_shares: Floats  # their shares of the block's total


@dataclass(frozen=True)
class Validation:
    scoring: str
    score: float  # of the whole model, with the calibration cross-fitted
    folds: int
    experts: tuple[str, ...]  # the blocks if their weights are learned, else the one joint problem
    curves: Floats  # (experts, Cs) each one's own score
    weights: Floats  # (experts, Cs) in the model
    confusion: Indices | None  # (cells, 3): true class, predicted class, count. None for multi-label targets.
    precision: Floats | None  # (classes, RECALL_LEVELS), interpolated. None for multi-class targets.


@dataclass(frozen=True)
class Summary:
    kernel_names: tuple[str, ...]
    alignment: Floats  # (n, n); plain if similarity="alignment", else centred
    z: Floats | None  # (n,) screening's statistic
    dropped: dict[str, str]  # name → why
    screening_note: str | None
    groups: dict[str, tuple[str, ...]]
    linkage: Floats | None  # SciPy's tree over the kernels that were kept, in their order
    kernel_weights: Floats  # (classes, n), rows summing to 1
    blocks: tuple[BlockSummary, ...]
    Cs: tuple[float, ...]
    C: float | None  # where one is chosen
    validation: Validation | None
    steps: int  # of the solver, over all classes, folds and Cs
    unconverged: int  # problems that stopped short of the tolerance


def summarise(
    measured: Profile,
    screened: Screened,
    groups: Groups,
    atoms: Atoms,
    tried: list[Expert],
    experts: list[Expert],
    combined: Combined,
    model: Model,
    job: Job,
) -> Summary:
    """`tried` holds the folds, and `experts` the final fit. They may be the same."""
    names, sums, distances = measured.atoms.stack.base.names, measured.sums, groups.distances
    earlier = [block.earlier for expert in tried + experts for block in expert.plan.blocks if block.earlier]
    outcomes = {outcome.identity: outcome for outcome in (*earlier, *(expert.outcome for expert in tried + experts))}
    return Summary(
        kernel_names=tuple(names),
        alignment=np.ones((1, 1)) if sums is None else sums.alignment(centred=job.settings.similarity != "alignment"),
        z=screened.z,
        dropped=screened.dropped,
        screening_note=screened.note,
        groups={name: tuple(names[at] for at in members) for name, members in groups.members.items()},
        linkage=linkage(distances) if distances is not None and len(distances) > 1 else None,
        kernel_weights=_kernel_weights(atoms, experts, combined, job),
        blocks=_blocks(experts, combined, model, job),
        Cs=job.study.Cs,
        C=None if combined.chosen is None else job.study.Cs[combined.chosen],
        validation=_validation(experts, combined, job),
        steps=sum(outcome.steps for outcome in outcomes.values()),
        unconverged=sum(outcome.unconverged for outcome in outcomes.values()),
    )


def _kernel_weights(atoms: Atoms, experts: list[Expert], combined: Combined, job: Job) -> Floats:
    classes = range(job.targets.signs.shape[1])
    used = combined.weights if combined.chosen is None else np.eye(1, len(job.study.Cs), combined.chosen)
    shares = to_unit_sum(used.ravel()).reshape(used.shape)
    total = np.zeros((len(classes), atoms.origin.shape[1]))
    for position, at in zip(*np.nonzero(shares), strict=True):
        solutions = experts[position].outcome.solutions
        weights = to_unit_sum(np.array([solutions[label, job.study.final, at].weights for label in classes]))
        total += shares[position, at] * weights @ atoms.origin[: weights.shape[1]]
    return total


def _blocks(experts: list[Expert], combined: Combined, model: Model, job: Job) -> tuple[BlockSummary, ...]:
    classes, found = job.targets.signs.shape[1], []
    for expert, weight in zip(experts, to_unit_sum(combined.weights.sum(axis=1)), strict=True):
        joint = expert.plan.weighting == "equal"
        for position, name in enumerate([block.name for block in expert.plan.blocks] if joint else [expert.name]):
            own_terms = (np.abs(term.coef) for term in model.terms if term.block == name)
            sizes = sum(own_terms, np.zeros((len(model.support), classes)))
            selected = added = None
            if job.settings.between == "equal":
                selected, added = _repair(expert, position, combined.chosen or 0, job)
            totals = sizes.sum(axis=1)
            top = np.argsort(-totals, kind="stable")[: min(TOP_SAMPLES, np.count_nonzero(totals))]
            share = float(weight) / (len(expert.plan.blocks) if joint else 1)
            counts = np.count_nonzero(sizes, axis=0)
            found.append(
                BlockSummary(
                    name, share, counts, selected, added, model.support[top], totals[top] / (totals.sum() or 1)
                )
            )
    return tuple(found)


def _repair(expert: Expert, position: int, chosen: int, job: Job) -> tuple[Indices, Indices]:
    """Per class, how many rows a block's own SVM kept, and how many others the AKM needed."""
    m, classes = job.targets.signs.shape
    alone = expert.plan.blocks[position].earlier or expert.outcome
    kept, used = np.zeros((classes, m), bool), np.zeros((classes, len(expert.plan.blocks) * m), bool)
    for marks, outcome in ((kept, alone), (used, expert.outcome)):
        supports = [outcome.solutions[label, job.study.final, chosen].support for label in range(classes)]
        marks[np.repeat(np.arange(classes), list(map(len, supports))), np.concatenate(supports)] = True
    return kept.sum(axis=1), (used[:, position * m : (position + 1) * m] & ~kept).sum(axis=1)


def _validation(experts: list[Expert], combined: Combined, job: Job) -> Validation | None:
    if combined.logits is None or combined.curves is None:
        return None
    held, logits, scoring = job.targets[job.study.held], combined.logits, job.settings.scoring
    confusion = precision = None
    if held.kind != "multilabel":
        classes = max(2, logits.shape[1])
        cells, counts = np.unique(
            decide(held.kind, held.signs) * classes + decide(held.kind, logits), return_counts=True
        )
        confusion = np.column_stack([*np.divmod(cells, classes), counts])
    if held.kind != "multiclass":
        precision = np.array(
            [interpolated_precision(*column, RECALL_LEVELS) for column in zip(held.signs.T, logits.T, strict=True)]
        )
    names = tuple(expert.name for expert in experts)
    score = scoring.function(held, logits)
    return Validation(
        scoring.name, score, job.study.final, names, combined.curves, combined.weights, confusion, precision
    )
