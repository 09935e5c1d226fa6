"""Solving formulations: their working kernels are written, their columns dealt out, and the results put together."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import numpy as np
from dask.utils import format_bytes

from dakm.arrays import Floats
from dakm.digest import digest
from dakm.engine.buffers import shared_buffer
from dakm.engine.placement import lasting_name
from dakm.engine.working_kernels import lies_in_memory, materialise, run_beside
from dakm.errors import ResourceError
from dakm.training.basis import Basis
from dakm.training.formulations import Paths, Svm
from dakm.training.job import Grid, Job
from dakm.training.paths import Batch, BatchResult, Layout, solve_batch

# Enough tasks per thread to even out classes of different difficulty, and few enough to cost nothing.
TASKS_PER_SLOT = 8
# Problems times samples² that outweigh what a task costs to start.
TASK_SIZE = 2**25
# And as many as take some seconds. A task is given no more, as workers may yet join, and a kill loses it.
LONG_TASK = 2**35
FEW_SAMPLES = 2000


def solve(basis: Basis, formulations: Sequence[Svm], job: Job, label: str) -> list[Paths]:
    """All that the job's grid asks of each formulation, in one graph. What a sweep has solved before is reused."""
    grid, runtime = job.grid, job.runtime
    context = digest(str(basis.kernels.identity), basis.scale, grid.identity)
    keys = [digest(context, one.identity) for one in formulations]
    with ExitStack() as locks:
        for key in sorted(set(keys)):
            locks.enter_context(runtime.lock(key))
        if new := {key: one for key, one in zip(keys, formulations, strict=True) if key not in runtime.shared}:
            _require_memory(wanted := list(new.values()), job)
            results = _results(basis, wanted, job, label)
            for at, key in enumerate(new):
                runtime.shared[key] = _joined(key, grid, [pair for pair in results if pair[0].layout == at])
        return [runtime.shared[key] for key in keys]


def _results(basis: Basis, formulations: list[Svm], job: Job, label: str) -> list[tuple[Batch, BatchResult]]:
    """Solve the batches that the journal lacks."""
    grid, runtime, journal = job.grid, job.runtime, job.runtime.journal
    kernels = journal.folder and lasting_name(basis.kernels, runtime)
    name = digest(kernels, basis.scale, grid.identity, [one.identity for one in formulations])
    # A resumed command cuts the work as the first did, whatever its number of workers.
    batches = _batches(grid, formulations, journal.once(lambda: name, lambda: runtime.slots))
    names = [f"{name} {batch.layout} {batch.columns} {batch.fits}" for batch in batches]
    results = list(map(journal.get, names))
    if left := [at for at, result in enumerate(results) if result is None]:

        def arrived(at: int, result: BatchResult) -> None:
            results[left[at]] = result
            journal.put(names[left[at]], result)

        layouts, items = _lay_out(basis, formulations, job), [batches[at] for at in left]
        needs = [[one for fit in batch.fits for one in layouts[batch.layout].working[fit]] for batch in items]
        task = partial(
            solve_batch, grid, layouts, runtime.task_memory, shared_buffer(runtime), runtime.threads_for(len(items))
        )
        # One small problem takes less time than starting a thread. Any other must leave this one free for Ctrl-C.
        entries = 0 if grid.has_one_problem and len(items) == 1 and len(grid.task) <= FEW_SAMPLES else None
        run_beside(basis.kernels, needs, task, items, label, arrived, runtime, entries)
    return list(zip(batches, results, strict=True))


def _require_memory(formulations: list[Svm], job: Job) -> None:
    (m, columns), runtime = job.task.y.shape, job.runtime
    kernels = max(sum(len(block.members) for block in one.blocks) for one in formulations)
    blocks = max(len(one.blocks) for one in formulations)
    # The solver's vectors get what its rows and its submatrix leave.
    runtime.require_memory(10 * m * (20 * kernels + 100 * blocks), f"Solving for {m:,} samples")
    scores = 3 * 4 * len(formulations) * len(job.grid.Cs) * len(job.grid.held) * columns
    if scores > runtime.client_memory:
        raise ResourceError(
            f"The held-out scores of {columns:,} classes need {format_bytes(scores)} in this process, which has "
            f"{format_bytes(runtime.client_memory)}. Use fewer values of C or fewer groups, or a validation set."
        )


def _lay_out(basis: Basis, formulations: list[Svm], job: Job) -> list[Layout]:
    by_rows = job.grid.has_one_problem and lies_in_memory(basis.kernels, job.runtime)
    drafts = [_draft(one, basis, len(job.grid.fits), by_rows) for one in formulations]
    wanted = {row.tobytes(): row for _, rows in drafts for own in rows for row in own}
    made = materialise(basis.kernels, np.array(list(wanted.values())), job.runtime, by_rows)
    working, layouts = dict(zip(wanted, made, strict=True)), []
    for layout, rows in drafts:
        keys = [tuple(row.tobytes() for row in own) for own in rows]
        distinct = {own: tuple(working[key] for key in own) for own in keys}  # Equal fits get the same object.
        layouts.append(replace(layout, working=[distinct[own] for own in keys]))
    return layouts


def _draft(formulation: Svm, basis: Basis, fits: int, by_rows: bool) -> tuple[Layout, list[list[Floats]]]:
    """A layout that lacks its working kernels, and for each fit their weights over the basis.

    With `by_rows` no sum is written: the solver adds up the rows that it asks for.
    """
    blocks, rows = formulation.blocks, [list[Floats]() for _ in range(fits)]
    block_of, member_of = list[int](), list[int]()
    for at, block in enumerate(blocks):
        # A block's sum is written once per distinct weighting, unless those outnumber its members.
        if block.weights is not None and not by_rows and len(set(map(bytes, block.weights))) <= len(block.members):
            own, wanted = [-1], [[basis.row(block.members, weights)] for weights in block.weights]
        else:
            own, wanted = list(block.members), [[basis.row(member, 1.0) for member in block.members]] * fits
        block_of, member_of = block_of + [at] * len(own), member_of + own
        for row, new in zip(rows, wanted, strict=True):
            row += new
    if guided := formulation.learns_weights and all(block.weights is not None for block in blocks):
        guide = np.mean([basis.row(block.members, 1 / len(block.members)) for block in blocks], axis=0)
        rows = rows if by_rows else [[*own, guide] for own in rows]
    bare = replace(formulation, blocks=tuple(replace(block, alone=None) for block in blocks))
    alignments = basis.alignments if formulation.weigh else None
    layout = Layout(bare, [], guided, np.array(block_of), np.array(member_of), len(basis), alignments)
    return layout, [[row * basis.scale for row in own] for own in rows]


def _batches(grid: Grid, formulations: list[Svm], slots: int) -> list[Batch]:
    count, columns, fits = len(formulations), grid.task.columns, len(grid.asked_fits)
    size = count * columns * fits * len(grid.asked_Cs) * len(grid.task) ** 2
    tasks = max(min(max(size // TASK_SIZE, 2 * slots - 1), TASKS_PER_SLOT * slots), size // LONG_TASK)
    # A column's fits stay together unless that would leave threads idle, or make a task long.
    fit_parts = min(fits, -(-max(2 * slots if slots > 1 else 1, size // LONG_TASK) // (columns * count)))
    batches = []
    for at, formulation in enumerate(formulations):
        for some in np.array_split(np.arange(columns), min(columns, -(-tasks // count))):
            for part in np.array_split(grid.asked_fits, fit_parts):
                keys = list(itertools.product(some.tolist(), part.tolist(), grid.asked_Cs))
                alone = [
                    {key: block.alone.solutions[key] for key in keys} if block.alone else {}
                    for block in formulation.blocks
                ]
                batches.append(Batch(at, some.tolist(), part.tolist(), alone))
    return batches


def _joined(identity: str, grid: Grid, parts: list[tuple[Batch, BatchResult]]) -> Paths:
    scores = np.zeros((len(grid.Cs), len(grid.held), grid.task.columns), np.float32)
    for batch, result in parts:
        for fit, found in result.scores.items():
            scores[:, grid.spans[fit], batch.columns[0] : batch.columns[-1] + 1] = found.transpose(0, 2, 1)
    solutions = {key: solution for _, result in parts for key, solution in result.solutions.items()}
    steps = sum(result.steps for _, result in parts)
    return Paths(identity, scores, solutions, steps, sum(result.unconverged for _, result in parts))
