"""Steps 5 to 7: a representative for each group, its SVMs, and the problem that joins the groups."""

from dataclasses import dataclass, replace

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.digest import digest
from dakm.methods.folds import inner_fold
from dakm.methods.weightings import Weighting, to_unit_sum, weigh
from dakm.training.combining import validation_curve
from dakm.training.groups import Groups
from dakm.training.plans import Atoms, Block, Expert, Job, Outcome, Plan, Study
from dakm.training.profiles import Profile, with_products, with_sums
from dakm.training.solving import solve

AVERAGE_BLOCK = "all kernels"
# within="best" chooses among these. Ties go to the first.
CANDIDATES: tuple[Weighting, ...] = ("average", 2.0, 1.0)


@dataclass(frozen=True)
class Representative:
    block: Block
    learned_by: Weighting | None = None  # a p or "best", if the weights come from the solver


def represent(measured: Profile, groups: Groups, job: Job) -> tuple[Atoms, list[Representative]]:
    atoms, settings, fits = measured.atoms, job.settings, len(job.study.fits)
    members, within = groups.members, settings.within
    if within == "product" and (several := [name for name in members if len(members[name]) > 1]):
        first, single = len(atoms), [int(own[0]) for own in members.values() if len(own) == 1]
        exponents = np.array([atoms.row(members[name], 1 / len(members[name])) for name in several])
        atoms = with_products(atoms, exponents, job, beside=single)
        members = members | {name: np.array([first + at]) for at, name in enumerate(several)}
    found = []
    for name, own in members.items():
        block = Block.average(name, own, fits)
        if len(own) == 1 or within == "average":
            found.append(Representative(block))
        elif within == "best" or not isinstance(within, str):
            found.append(Representative(block, within))
        else:
            found.append(Representative(replace(block, weights=_weigh(within, atoms, _singletons(own, fits))[:, own])))
    kept = np.sort(np.concatenate(list(groups.members.values())))
    if settings.between == "learned" and len(kept) > 1 and (len(found) > 1 or within != "average"):
        found.append(Representative(Block.average(AVERAGE_BLOCK, kept, fits)))
    return atoms, found


def select(atoms: Atoms, representatives: list[Representative], job: Job) -> list[Block]:
    """Solve each block alone, where its support vectors, scores or learned weights are wanted."""
    between, fits = job.settings.between, len(job.study.fits)
    wanted = [one for one in representatives if one.learned_by or between in ("learned", "equal")]
    keep = between != "learned" and (len(representatives) > 1 or any(one.learned_by for one in wanted))
    options = [CANDIDATES if one.learned_by == "best" else [one.learned_by] for one in wanted]
    plans = [
        [_alone(one.block, option, fits, keep) for option in own] for one, own in zip(wanted, options, strict=True)
    ]
    outcomes = iter(solve(atoms, job.study, [plan for own in plans for plan in own], job.runtime, "select"))
    solved = {}
    for one, own in zip(wanted, plans, strict=True):
        found = [next(outcomes) for _ in own]
        outcome = _best(atoms, one.block, own, found, job) if one.learned_by == "best" else found[0]
        solved[id(one)] = replace(one.block, weights=None if one.learned_by else one.block.weights, earlier=outcome)
    return [solved.get(id(one), one.block) for one in representatives]


def gather(atoms: Atoms, blocks: list[Block], job: Job) -> tuple[Atoms, list[Expert]]:
    between = job.settings.between
    alone = between == "learned" or (between == "equal" and len(blocks) == 1 and blocks[0].weights is not None)
    if alone:
        return atoms, [Expert(block.name, Plan((block,)), block.earlier) for block in blocks if block.earlier]
    if between == "product" and len(blocks) > 1:
        atoms, blocks = _multiplied(atoms, blocks, job)
    if between != "equal":
        # Only learned weights are taken over, so fixed blocks can be shared with runs that never solved them alone.
        blocks = [block if block.weights is None else replace(block, earlier=None) for block in blocks]
        if len(blocks) == 1:
            between = "average"
        elif isinstance(between, str) and all(block.weights is not None for block in blocks):
            members = np.sort(np.concatenate([block.members for block in blocks]))
            between, blocks = "average", [Block(AVERAGE_BLOCK, members, _weigh(between, atoms, blocks)[:, members])]
    plan = Plan(tuple(blocks), between)
    return atoms, [
        Expert("AKM" if between == "equal" else "MKL", plan, *solve(atoms, job.study, [plan], job.runtime, "gather"))
    ]


def _singletons(members: Indices, fits: int) -> list[Block]:
    return [Block.average("", members[[at]], fits) for at in range(len(members))]


def _weigh(name: str, atoms: Atoms, blocks: list[Block]) -> Floats:
    """The atoms' weights (fits, atoms) when blocks with fixed weights are combined. A fit sees only its own labels."""
    found = []
    for fit, targets in enumerate(atoms.targets_for(name)):
        within = np.array(
            [atoms.row(block.members, block.weights[fit]) for block in blocks if block.weights is not None]
        )
        found.append(weigh(name, within @ targets, within @ atoms.products @ within.T) @ within)
    return np.array(found)


def _alone(block: Block, weighting: Weighting | None, fits: int, keep_folds: bool) -> Plan:
    if weighting is None or weighting == "average":
        return Plan((block,), keep_folds=keep_folds)
    return Plan(tuple(_singletons(block.members, fits)), weighting, keep_folds)


def _best(atoms: Atoms, block: Block, plans: list[Plan], candidates: list[Outcome], job: Job) -> Outcome:
    """Each fit takes the candidate that validates best without the rows that it holds out."""
    study, choices = job.study, dict[int, int]()
    # The final fit can go by the folds. A fold needs a split of its own training rows.
    if outer := [fit for fit in study.asked_fits if fit < study.final or not study.final]:
        splits = tuple(inner_fold(study.targets, study.fits[fit].train, job.settings.seed) for fit in outer)
        inner, whole = Study.whole(study.targets, splits, job.settings), Block.average("", block.members, len(outer))
        trials = solve(
            atoms, inner, [_alone(whole, one, len(outer), False) for one in CANDIDATES], job.runtime, "choose"
        )
        choices = {fit: _winner(trials, inner, span, job) for fit, span in zip(outer, inner.spans, strict=True)}
    if study.final and study.final in study.asked_fits:
        on_folds = candidates if outer else solve(atoms, study.only_folds(), plans, job.runtime, "select")
        choices[study.final] = _winner(on_folds, study, slice(None), job)
    scores = np.zeros_like(candidates[0].scores)
    for fit, at in choices.items():
        scores[:, study.spans[fit]] = candidates[at].scores[:, study.spans[fit]]
    solutions = {key: candidates[choices[key[1]]].solutions[key] for key in candidates[0].solutions}
    return Outcome(
        digest([candidate.identity for candidate in candidates], list(choices.values())),
        scores,
        solutions,
        sum(candidate.steps for candidate in candidates),
        sum(candidates[at].unconverged for at in set(choices.values())),
    )


def _winner(outcomes: list[Outcome], study: Study, span: slice, job: Job) -> int:
    held = study.targets[study.held[span]]
    if not len(held):
        return 0
    return int(
        np.argmax(
            [np.nan_to_num(validation_curve(one.scores[:, span], held, job), nan=-np.inf).max() for one in outcomes]
        )
    )


def _multiplied(atoms: Atoms, blocks: list[Block], job: Job) -> tuple[Atoms, list[Block]]:
    """The geometric mean of the blocks as one block: a new atom for each fit whose weights differ.

    A product cannot differ by class without a matrix per class, so learned weights are averaged over the classes, at
    the C nearest 1.
    """
    fits, classes, at_one = (
        range(len(job.study.fits)),
        range(job.targets.signs.shape[1]),
        job.settings.by_closeness_to_one[0],
    )

    def weights(block: Block, fit: int) -> Floats:
        if block.weights is not None:
            return block.weights[fit]
        assert block.earlier is not None
        return np.mean(
            [to_unit_sum(block.earlier.solutions[label, fit, at_one].weights[block.members]) for label in classes],
            axis=0,
        )

    by_fit = np.array([[atoms.row(block.members, weights(block, fit)) for block in blocks] for fit in fits])
    distinct, which = np.unique(by_fit, axis=0, return_inverse=True)
    if all(len(block.members) == 1 for block in blocks):
        exponents = distinct.mean(axis=1)
    else:
        exponents = np.hstack(
            [np.zeros((len(distinct), len(atoms))), np.repeat(np.eye(len(distinct)), len(blocks), axis=1) / len(blocks)]
        )
        atoms = with_sums(atoms, distinct.reshape(-1, len(atoms)))
    members = len(atoms) + np.arange(len(distinct))
    return with_products(atoms, exponents, job), [Block("product", members, np.eye(len(distinct))[which.ravel()])]
