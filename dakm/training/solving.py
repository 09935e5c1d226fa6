"""Turning plans into working kernels and tasks, and the tasks' results into outcomes."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import numpy as np
from dask.utils import format_bytes

from dakm.arrays import Floats, Indices
from dakm.digest import digest
from dakm.errors import ResourceError
from dakm.runtime import Runtime
from dakm.training.paths import Batch, BatchOutcome, Layout, solve_batch
from dakm.training.plans import Atoms, Block, Outcome, Plan, Study
from dakm.training.workspace import materialise

# Enough tasks per thread to even out classes of different difficulty, and few enough to cost nothing.
TASKS_PER_SLOT = 8


def solve(atoms: Atoms, study: Study, plans: Sequence[Plan], runtime: Runtime, label: str) -> list[Outcome]:
    """Every class, fit and C of every plan, in one graph. A plan that the job has solved before is not solved again."""
    context = digest(str(atoms.stack.identity), atoms.scale, study.identity)
    keys = [digest(context, plan.identity) for plan in plans]
    with ExitStack() as locks:
        for key in sorted(set(keys)):
            locks.enter_context(runtime.lock(key))
        new = {key: plan for key, plan in zip(keys, plans, strict=True) if key not in runtime.shared}
        if new:
            _require_memory(study, list(new.values()), runtime)
            layouts = _lay_out(atoms, study, list(new.values()), runtime)
            batches = _batches(study, list(new.values()), runtime.slots)
            results = runtime.map(partial(solve_batch, study, layouts, runtime.task_memory), batches, label)
            for at, key in enumerate(new):
                own = [(batch, result) for batch, result in zip(batches, results, strict=True) if batch.layout == at]
                runtime.shared[key] = _outcome(key, study, own)
        return [runtime.shared[key] for key in keys]


def _require_memory(study: Study, plans: list[Plan], runtime: Runtime) -> None:
    m, classes = study.targets.signs.shape
    matrices = max(sum(len(block.members) for block in plan.blocks) for plan in plans)
    # The solver's vectors get what its rows and its sub-block leave.
    runtime.require_memory(
        10 * m * (20 * matrices + 100 * max(len(plan.blocks) for plan in plans)), f"Solving for {m:,} samples"
    )
    scores = 3 * 4 * len(plans) * len(study.Cs) * len(study.held) * classes
    if scores > runtime.client_memory:
        raise ResourceError(
            f"The held-out scores of {classes:,} classes need {format_bytes(scores)} in this process, which has "
            f"{format_bytes(runtime.client_memory)}. Use fewer values of C or fewer groups, or a validation set."
        )


def _lay_out(atoms: Atoms, study: Study, plans: list[Plan], runtime: Runtime) -> list[Layout]:
    wanted: dict[bytes, Floats] = {}

    def want(members: Indices | int, weights: Floats | float) -> bytes:
        row = np.zeros(len(atoms))
        row[members] = weights * atoms.scale[members]
        wanted[key := row.tobytes()] = row
        return key

    drafts = []
    for plan in plans:
        keys: list[list[bytes]] = [[] for _ in study.fits]
        block_of, atom_of = [], []
        for at, block in enumerate(plan.blocks):
            own = [-1] if _merges(block) else list(block.members)
            block_of += [at] * len(own)
            atom_of += own
            for fit, row in enumerate(keys):
                row += [want(block.members, block.weights[fit]) if atom < 0 else want(atom, 1.0) for atom in own]  # type: ignore[index]
        if not isinstance(plan.weighting, str):
            members = np.concatenate([block.members for block in plan.blocks])
            shares = [np.full(len(block.members), 1 / len(block.members) / len(plan.blocks)) for block in plan.blocks]
            guide = want(members, np.concatenate(shares))
            keys = [[*row, guide] for row in keys]
        drafts.append(([tuple(row) for row in keys], np.array(block_of), np.array(atom_of)))
    handles = dict(zip(wanted, materialise(atoms.stack, np.array(list(wanted.values())), runtime), strict=True))
    layouts = []
    for plan, (rows, blocks, singles) in zip(plans, drafts, strict=True):
        distinct = {row: tuple(handles[key] for key in row) for row in rows}  # Equal fits get the same object.
        layouts.append(
            Layout(
                plan.weighting,
                plan.keep_folds,
                [distinct[row] for row in rows],
                blocks,
                singles,
                [block.members for block in plan.blocks],
                [block.weights for block in plan.blocks],
                atoms.targets_for(plan.weighting),
                atoms.products,
            )
        )
    return layouts


def _merges(block: Block) -> bool:
    """Whether to write the block's sum, once per distinct weighting, rather than have the solver add up its members."""
    return block.weights is not None and len({row.tobytes() for row in block.weights}) <= len(block.members)


def _batches(study: Study, plans: list[Plan], slots: int) -> list[Batch]:
    classes, fits = study.targets.signs.shape[1], len(study.fits)
    wanted = -(-TASKS_PER_SLOT * slots // len(plans))
    # A class's fits stay together unless that would leave threads idle.
    fit_parts = min(fits, -(-2 * slots // (classes * len(plans)))) if slots > 1 else 1
    batches = []
    for at, plan in enumerate(plans):
        for labels in np.array_split(np.arange(classes), min(classes, wanted)):
            for part in np.array_split(np.arange(fits), fit_parts):
                keys = [
                    (label, fit, c) for label in labels.tolist() for fit in part.tolist() for c in range(len(study.Cs))
                ]
                earlier = [
                    {key: block.earlier.solutions[key] for key in keys} if block.earlier else {}
                    for block in plan.blocks
                ]
                batches.append(Batch(at, labels.tolist(), part.tolist(), earlier))
    return batches


def _outcome(identity: str, study: Study, parts: list[tuple[Batch, BatchOutcome]]) -> Outcome:
    scores = np.empty((len(study.Cs), len(study.held), study.targets.signs.shape[1]), np.float32)
    for batch, result in parts:
        for fit, found in result.scores.items():
            scores[:, study.spans[fit], batch.classes[0] : batch.classes[-1] + 1] = found.transpose(0, 2, 1)
    solutions = {key: solution for _, result in parts for key, solution in result.solutions.items()}
    steps = sum(result.steps for _, result in parts)
    return Outcome(identity, scores, solutions, steps, sum(result.unconverged for _, result in parts))
