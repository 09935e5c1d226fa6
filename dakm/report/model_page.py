"""The page about a model."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd

from dakm.estimators.base import Estimator
from dakm.methods.grouping import SIMILARITIES
from dakm.methods.screening import CUT
from dakm.model.summary import Summary
from dakm.report.fitted import group_of, is_grouped, scored_classes, summary_of, weights_vary
from dakm.report.held_out import evaluation_section, importance_section
from dakm.report.kernels import plot_alignment, plot_block_weights, plot_kernel_weights, plot_support
from dakm.report.parts import Page, Section, Table, count, number, picture
from dakm.report.validation import plot_confusion, plot_precision_recall, plot_predictions, plot_validation
from dakm.workflow.evaluation import outcomes_for
from dakm.workflow.outcomes import Evaluation

COMMONEST_MISTAKES = 10


def model_page(
    model: Estimator, name: str | None, evaluation: Evaluation | None, importance: pd.DataFrame | None
) -> Page:
    summary, subtitle = summary_of(model), f"{type(model).__name__}, trained on {model.inputs_}"
    figures, tested = {}, []
    if evaluation is not None:
        figures = {f"test {title}": value for title, value, _ in evaluation.score_rows()[:2]}
        tested.append(evaluation_section(evaluation))
    if importance is not None:
        tested.append(importance_section(importance, outcomes_for(model.task_).loss))
    if summary.validation:
        figures[f"validation {model.scoring_name()}"] = number(summary.validation.score)
    kernels = len(summary.kernel_names)
    figures[model.task_.noun] = f"{len(model.outcome_names()):,}"
    figures["kernels kept"] = f"{kernels - len(summary.dropped):,} of {kernels:,}"
    figures["rows in the model"] = f"{model.model_.rows_kept:,}"
    if summary.C is not None:
        figures["C"] = f"{summary.C:g}"
    # A model of the priors alone has no weights or support vectors to show.
    learned = [_weights(model), _support(model), _top_samples(model)] if not model.model_.is_constant else []
    sections = [*tested, _kernels(model), *learned, *_validation(model), _details(model)]
    return Page(name or "Model report", subtitle, figures, _notes(model), sections)


def _notes(model: Estimator) -> list[str]:
    summary, notes = model.summary_, []
    if model.model_.is_constant:
        notes.append(model.nothing_learned)
    if summary.validation is None:
        notes.append("No samples were held out in training, so there are no validation scores.")
    if summary.unconverged:
        notes.append(f"The solver stopped short of its tolerance on {count(summary.unconverged, 'problem')}.")
    return [*notes, *summary.notes, *filter(None, [summary.screening_note])]


def _kernels(model: Estimator) -> Section:
    summary = model.summary_
    if len(summary.kernel_names) == 1:
        text = f"There is one kernel, {summary.kernel_names[0]}, so nothing to compare or group."
        return Section("Kernels", text, tables=[_preparation_table(summary)])
    caption = "Alignment between the kernels: at 1, two say the same about the samples."
    if summary.linkage is not None:
        by = "closest by KL divergence" if SIMILARITIES[model.get_params()["similarity"]].divergences else "most alike"
        caption += f" The tree joins the {by} first.{' Boxes mark the groups.' * is_grouped(summary)}"
    tables = [Table("Dropped kernels", ["kernel", "why"], list(summary.dropped.items()))]
    tables += [_kernel_table(summary), _preparation_table(summary)]
    text = f"{count(len(summary.dropped), 'kernel was', 'kernels were')} dropped." if summary.dropped else ""
    text = text or "No kernel was dropped."
    if summary.z is not None:
        text += f" Screening's z says how clearly a kernel is related to the labels; noise stays below {CUT:g}."
    return Section("Kernels", text, [picture(plot_alignment, model, caption)], tables)


def _kernel_table(summary: Summary) -> Table:
    groups = group_of(summary)
    columns: dict[str, Any] = {"kernel": summary.kernel_names}
    if is_grouped(summary):
        columns["group"] = [groups.get(name, "–") for name in summary.kernel_names]
    first_number = len(columns)
    if summary.z is not None:
        columns["z"] = [number(z, ".1f") for z in summary.z]
    if any(block.support.any() for block in summary.blocks):
        columns["mean weight"] = [f"{weight:.1%}" for weight in summary.kernel_weights.mean(axis=0)]
    return _table("All kernels", columns, first_number)


def _preparation_table(summary: Summary) -> Table:
    rows = [(view, chosen) for view in summary.preparations if (chosen := summary.chosen_for(view))]
    return Table("What was chosen for each view", ["view", "prepared as, with shares of its weight"], rows)


def _table(title: str, columns: dict[str, Any], first_number: int = 1) -> Table:
    return Table(title, list(columns), list(zip(*columns.values(), strict=True)), range(first_number, len(columns)))


def _weights(model: Estimator) -> Section:
    summary, pictures, noun = model.summary_, [], model.task_.column_noun
    if len(summary.kernel_names) > 1:
        whose = f"for each {noun}, in percent" if weights_vary(summary) else f"the same for every {noun}"
        pictures.append(picture(plot_kernel_weights, model, f"Each kernel's share of the model, {whose}."))
    if len(summary.blocks) > 1:
        pictures.append(picture(plot_block_weights, model, f"Each block's share, the same for every {noun}."))
    text = (
        "Weights say how the model is put together, not what matters: a group's members can share one, whatever each "
        "is worth. For importance, which needs test samples, add --store to dakm report."
    )
    return Section("Weights", text if pictures else "", pictures)


def _support(model: Estimator) -> Section:
    blocks, noun = model.summary_.blocks, model.task_.column_noun
    columns = {"block": [block.name for block in blocks], "weight": [f"{block.weight:.1%}" for block in blocks]}
    parts = {"rows kept": "selected", "added by repair": "added"} if blocks[0].selected is not None else {}
    for title, part in {**parts, "support vectors": "support"}.items():
        columns[title] = [f"{getattr(block, part).mean():,.1f}" for block in blocks]
    dots = f" Bars are means, and each dot is a {noun}." * (len(blocks[0].support) > 1)
    return Section(
        "Support vectors",
        pictures=[picture(plot_support, model, f"Support vectors in each block.{dots}")],
        tables=[_table(f"Blocks, with means per {noun}", columns)],
    )


def _top_samples(model: Estimator) -> Section:
    blocks, inputs = model.summary_.blocks, model.inputs_
    if inputs.ids is not None:
        samples, named = inputs.ids, "id"
    elif inputs.origin is not None:
        samples, named = inputs.origin.rows + 1, "row of the store, counted from 1"
    else:
        samples, named = np.arange(1, inputs.samples + 1), "row of X, counted from 1"
    top = [
        (
            block.name,
            {samples[at]: f"{share:.2%}" for at, share in zip(block.top_samples, block.top_shares, strict=True)},
        )
        for block in blocks
        if len(block.top_samples)
    ]
    text = "The samples with the largest coefficients are the hardest ones, and the first to check for a wrong label."
    header = ["block", f"{named}, and share of the block's coefficients"]
    return Section("Samples that matter most", text if top else "", tables=[Table("By block", header, top)])


def _validation(model: Estimator) -> list[Section]:
    validation = model.summary_.validation
    if validation is None:
        return []
    caption = "Held-out score against C. A dot's area is its weight in the model."
    pictures, tables = [picture(plot_validation, model, caption)], []
    if validation.precision is not None:
        pictures.append(picture(plot_precision_recall, model, "Interpolated precision on held-out samples."))
    if validation.residuals is not None:
        pictures.append(picture(plot_predictions, model, "Held-out predictions. Perfect ones lie on the diagonal."))
    if validation.confusion is not None:
        pictures.append(picture(plot_confusion, model, "Confusion matrix of the held-out samples."))
        wrong = validation.confusion[validation.confusion[:, 0] != validation.confusion[:, 1]]
        worst = wrong[np.argsort(-wrong[:, 2], kind="stable")[:COMMONEST_MISTAKES]]
        names = model.outcome_names()
        rows = [(names[true], names[found], f"{times:,}") for true, found, times in worst]
        tables.append(Table("Commonest mistakes", ["true class", "predicted class", "samples"], rows, [2]))
    held = f"{validation.folds} folds" if validation.folds > 1 else "one validation set"
    text = f"From {held} within the training samples. For scores on test samples, run dakm evaluate."
    return [Section("Validation", text, pictures, tables)]


def _details(model: Estimator) -> Section:
    parameters = [
        (name, textwrap.shorten(str(value), 300, placeholder=" …")) for name, value in model.get_params(False).items()
    ]
    return Section("Details", tables=[_class_table(model), Table("Parameters", ["parameter", "value"], parameters)])


def _class_table(model: Estimator) -> Table:
    summary, validation, names = model.summary_, model.summary_.validation, scored_classes(model)
    noun = model.task_.column_noun
    columns: dict[str, Any] = {noun: names}
    if weights_vary(summary):
        columns["heaviest kernel"] = [summary.kernel_names[at] for at in summary.kernel_weights.argmax(axis=1)]
    first_number = len(columns)
    if validation and validation.confusion is not None:
        true, found, times = validation.confusion.T
        held, predicted, right = (
            np.bincount(which, weights, len(model.outcome_names()))[np.isin(model.outcome_names(), names)]
            for which, weights in ((true, times), (found, times), (true, times * (true == found)))
        )
        columns["held out"] = [f"{samples:,.0f}" for samples in held]
        for title, totals in (("recall", held), ("precision", predicted)):
            columns[title] = [
                f"{hits / total:.1%}" if total else "–" for hits, total in zip(right, totals, strict=True)
            ]
    elif validation and validation.precision is not None:
        columns["mean interpolated precision"] = [number(area, ".1%") for area in validation.precision.mean(axis=1)]
    columns["support vectors, all blocks"] = [f"{n:,}" for n in np.sum([one.support for one in summary.blocks], axis=0)]
    return _table(f"By {noun}", columns, first_number)
