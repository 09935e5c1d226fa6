"""The method, step by step. Each step has a file in `steps/`."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.engine.placement import Demand, place_once
from dakm.kernels.functions import KernelFunction
from dakm.large import look
from dakm.large.candidates import large_candidates, with_cells
from dakm.large.chunks import Chunks
from dakm.model.expansion import Model
from dakm.model.spaces import take
from dakm.model.summary import Summary
from dakm.portfolio.candidates import portfolio_candidates, with_rows_to_look_at
from dakm.runtime import Runtime
from dakm.steps.align import align
from dakm.steps.assemble import assemble
from dakm.steps.combine import combine
from dakm.steps.gather import gather
from dakm.steps.group import group
from dakm.steps.method import Method
from dakm.steps.normalise import normalise
from dakm.steps.prepare import TrainingSet, prepare
from dakm.steps.represent import represent
from dakm.steps.screen import ALL_CONSTANT, NONE_PASSED, screen
from dakm.steps.select import select
from dakm.steps.summarise import summarise
from dakm.tasks import Task
from dakm.tasks.folds import Fold
from dakm.training.job import Grid, Job, Settings


def make_job(task: Task, folds: list[Fold], method: Method, settings: Settings, runtime: Runtime) -> tuple[Method, Job]:
    """The folds, followed by the final fit. With nothing to validate on, C is 1 unless the user gave just one."""
    everyone = np.arange(len(task))
    fits = (*folds, Fold(everyone, everyone[:0]))
    if not task[np.concatenate([fit.held for fit in fits])].varies.any():
        fits, method = fits[-1:], replace(method, between=method.between.without_validation())
        settings = replace(settings, Cs=settings.Cs if len(settings.Cs) == 1 else (1.0,))
    return method, Job(Grid.whole(task, fits, settings), settings, runtime)


@dataclass(frozen=True)
class Trained:
    model: Model
    summary: Summary
    functions: dict[str, KernelFunction]  # of the model's matrices that come from features
    means: dict[str, Floats] = field(default_factory=dict)  # by ready matrix, a row for a new sample that lacks it


def train(given: TrainingSet, method: Method, job: Job) -> Trained:
    if given.ranks is not None:
        return train_on_many(given, given.ranks, method, job)
    prepared = prepare(given, job)  # a kernel for each view that leaves the choice to dakm
    kernels, portfolio = prepared.kernels, prepared.portfolio
    weighs_portfolio = bool(portfolio.views) and not method.between.chooses_C
    job, looked_at = with_rows_to_look_at(job) if weighs_portfolio else (job, job.grid.held)
    working = method.working_kernels(len(kernels.kernels))
    placed = place_once(
        kernels, Demand(working, len(job.grid.fits), job.task.columns, job.settings.normalize), job.runtime
    )

    aligned = align(placed, method, job)  # 2, whose one pass over the kernels serves 1 as well
    basis = normalise(aligned, method, job)  # 1
    screened = screen(aligned, basis, method, job)  # 3 drop the kernels that are unrelated to the labels
    groups = group(aligned, basis, screened.kept, method, job)  # 4 cluster the rest
    basis, blocks = represent(basis, groups, method, job)  # 5 one kernel for each group
    trial = job.only_folds() if method.refits(job) else job
    selected = select(basis, blocks, method, trial)  # 6 one SVM for each class and block
    basis, validated = gather(basis, selected, method, trial)  # 7 the reduced AKM, MKL, or the blocks as they are
    if weighs_portfolio:  # and the other kernels of the views that were kept
        kept = portfolio.only(screened.best_first(kernels.names), related=screened.note != NONE_PASSED)
        validated += portfolio_candidates(kept, looked_at, job)
    combined = combine(validated, method, job, screened.note == ALL_CONSTANT)  # 8 one calibrated score

    final = validated
    if method.refits(job):  # 6 and 7 on all rows, at the C that the folds chose
        last = job.only_final(combined.chosen or 0)
        basis, final = gather(basis, select(basis, blocks, method, last), method, last)

    assembled = assemble(basis, final, combined, job)
    summary = summarise(screened, groups, validated, final, combined, assembled, portfolio, job)
    ready = given.kernels.matrices if given.has_stored_matrices or not given.only_features else []
    means = {name: row for name, row in aligned.row_means().items() if name in ready}
    return Trained(assembled.model, summary, prepared.functions | assembled.functions, means)


def train_on_many(given: TrainingSet, ranks: Indices, method: Method, job: Job) -> Trained:
    """The same steps, in time and memory linear in the samples. Steps 1 to 5 see only a few of them."""
    chunks = Chunks(given.views, job.task, job.grid.fits[0], ranks, job.runtime)
    sample = look.Sample.draw(chunks, ranks, given.column_names, job)
    views, few = take(sample.views, some := sample.some(job)), job.on_rows(sample.rows[some])
    prepared = prepare(
        TrainingSet(look.over(given.kernels, given.functions, views), views, given.functions, given.automatic), few
    )

    aligned = align(place_once(prepared.kernels, Demand(), job.runtime), method, few)  # 2
    basis = normalise(aligned, method, few)  # 1
    screened = screen(aligned, basis, method, few)  # 3, with a second chance on the whole sample
    screened = screened.keeping(basis.kernels.base.names, partial(look.matters, basis, prepared.functions, sample))
    groups = group(aligned, basis, screened.kept, method, few)  # 4
    portfolio = prepared.portfolio.only(screened.best_first(prepared.kernels.names), related=False)
    automatic = len(portfolio.views) == len(screened.kept)
    # 5: kernels over all views
    kernels = (
        look.best_kernels(portfolio, few) if automatic else [look.average_of(basis, screened.kept, prepared.functions)]
    )
    cell_size = method.cell_size if isinstance(method.cell_size, int) else None
    # 6 and 7: landmarks, cells, and the support vectors that those select
    candidates = large_candidates(kernels, portfolio if automatic else None, sample, cell_size, chunks, ranks, job)
    combined = combine(candidates, method, job, screened.note == ALL_CONSTANT)  # 8

    assembled = assemble(basis, candidates, combined, job)
    summary = summarise(screened, groups, candidates, candidates, combined, assembled, prepared.portfolio, job)
    model, summary = with_cells(assembled.model, summary, candidates, combined.weights, job)
    return Trained(model, summary, prepared.functions | assembled.functions)
