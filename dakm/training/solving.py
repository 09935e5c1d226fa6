"""Turning plans into working kernels and tasks, and the tasks' results into outcomes."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import numpy as np
from dask.utils import format_bytes

from dakm.arrays import Floats
from dakm.digest import digest
from dakm.errors import ResourceError
from dakm.runtime import Runtime
from dakm.training.buffers import shared_buffer
from dakm.training.paths import Batch, BatchOutcome, Layout, solve_batch
from dakm.training.plans import Atoms, Outcome, Plan, Study
from dakm.training.workspace import lies_in_memory, materialise

# Enough tasks per thread to even out classes of different difficulty, and few enough to cost nothing.
TASKS_PER_SLOT = 8
# Problems times samples² that outweigh what a task costs to start.
TASK_SIZE = 2**25


def solve(atoms: Atoms, study: Study, plans: Sequence[Plan], runtime: Runtime, label: str) -> list[Outcome]:
    """What the study asks of every plan, in one graph. A plan that the job has solved before is not solved again."""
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
            task = partial(solve_batch, study, layouts, runtime.task_memory, shared_buffer(runtime))
            results = runtime.map(task, batches, label)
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
    # A lone problem wants only some rows, so it adds up and converts just those.
    lazy = study.is_single and all(isinstance(plan.weighting, str) for plan in plans) and lies_in_memory(atoms.stack)
    drafts = [_draft(plan, atoms, len(study.fits), lazy) for plan in plans]
    wanted = {row.tobytes(): row for _, rows in drafts for own in rows for row in own}
    handles = dict(zip(wanted, materialise(atoms.stack, np.array(list(wanted.values())), runtime, lazy), strict=True))
    layouts = []
    for layout, rows in drafts:
        keys = [tuple(row.tobytes() for row in own) for own in rows]
        distinct = {own: tuple(handles[key] for key in own) for own in keys}  # Equal fits get the same object.
        layouts.append(replace(layout, handles=[distinct[own] for own in keys]))
    return layouts


def _draft(plan: Plan, atoms: Atoms, fits: int, lazy: bool) -> tuple[Layout, list[list[Floats]]]:
    """A layout without handles, and for each fit the weights of the stack's kernels in each matrix that it wants."""
    rows: list[list[Floats]] = [[] for _ in range(fits)]
    block_of, atom_of = list[int](), list[int]()
    for at, block in enumerate(plan.blocks):
        # A block's sum is written once per distinct weighting, unless those outnumber its members.
        if block.weights is not None and not lazy and len(set(map(bytes, block.weights))) <= len(block.members):
            own, matrices = [-1], [[atoms.row(block.members, weights)] for weights in block.weights]
        else:
            own, matrices = list(block.members), [[atoms.row(atom, 1.0) for atom in block.members]] * fits
        block_of, atom_of = block_of + [at] * len(own), atom_of + own
        for row, new in zip(rows, matrices, strict=True):
            row += new
    guided = not isinstance(plan.weighting, str) and all(block.weights is not None for block in plan.blocks)
    if guided:
        guide = np.mean([atoms.row(block.members, 1 / len(block.members)) for block in plan.blocks], axis=0)
        rows = [[*own, guide] for own in rows]
    layout = Layout(
        weighting=plan.weighting,
        keep_folds=plan.keep_folds,
        handles=[],
        guided=guided,
        block_of=np.array(block_of),
        atom_of=np.array(atom_of),
        members=[block.members for block in plan.blocks],
        weights=[block.weights for block in plan.blocks],
        targets=atoms.targets_for(plan.weighting),
        products=atoms.products,
    )
    return layout, [[row * atoms.scale for row in own] for own in rows]


def _batches(study: Study, plans: list[Plan], slots: int) -> list[Batch]:
    classes, fits = study.targets.signs.shape[1], len(study.asked_fits)
    problems = len(plans) * classes * fits * len(study.asked_Cs)
    tasks = np.clip(problems * len(study.targets) ** 2 // TASK_SIZE, 2 * slots - 1, TASKS_PER_SLOT * slots)
    wanted = -(-tasks // len(plans))
    # A class's fits stay together unless that would leave threads idle.
    fit_parts = min(fits, -(-2 * slots // (classes * len(plans)))) if slots > 1 else 1
    batches = []
    for at, plan in enumerate(plans):
        for labels in np.array_split(np.arange(classes), min(classes, wanted)):
            for part in np.array_split(study.asked_fits, fit_parts):
                keys = list(itertools.product(labels.tolist(), part.tolist(), study.asked_Cs))
                earlier = [
                    {key: block.earlier.solutions[key] for key in keys} if block.earlier else {}
                    for block in plan.blocks
                ]
                batches.append(Batch(at, labels.tolist(), part.tolist(), earlier))
    return batches


def _outcome(identity: str, study: Study, parts: list[tuple[Batch, BatchOutcome]]) -> Outcome:
    scores = np.zeros((len(study.Cs), len(study.held), study.targets.signs.shape[1]), np.float32)
    for batch, result in parts:
        for fit, found in result.scores.items():
            scores[:, study.spans[fit], batch.classes[0] : batch.classes[-1] + 1] = found.transpose(0, 2, 1)
    solutions = {key: solution for _, result in parts for key, solution in result.solutions.items()}
    steps = sum(result.steps for _, result in parts)
    return Outcome(identity, scores, solutions, steps, sum(result.unconverged for _, result in parts))
