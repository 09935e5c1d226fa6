import copy
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.cluster import hierarchy
from sklearn.exceptions import NotFittedError

from dakm import AKMClassifier, InputError, report
from dakm.methods.grouping import cluster, linkage
from dakm.sweep import read_results


def ticks(ax, which="y"):
    return [text.get_text().replace(r"\$", "$") for text in getattr(ax, f"get_{which}ticklabels")()]


def legend(ax):
    return [text.get_text().strip().replace(r"\$", "$") for text in ax.get_legend().get_texts()]


def with_summary(model, **changes):
    changed = copy.copy(model)
    changed.summary_ = replace(model.summary_, **changes)
    return changed


def test_alignment_cells_follow_their_names_with_dropped_kernels_last(awkward):
    ax = report.plot_alignment(awkward, Figure())
    order = [awkward.kernel_names_.index(name) for name in ticks(ax)]
    assert ticks(ax) == ticks(ax, "x")
    assert ticks(ax)[-1] == "flat"
    np.testing.assert_allclose(ax.images[0].get_array(), awkward.alignment_[np.ix_(order, order)])
    assert {"_first", "dropped"} <= {text.get_text() for text in ax.texts}


def test_200_kernels_have_scipys_tree_their_groups_and_the_heaviest_bars(awkward):
    rng, names = np.random.default_rng(0), tuple(f"k{at}" for at in range(200))
    alignment = np.corrcoef(rng.normal(size=(200, 5))) ** 2
    tree, weights = linkage(1 - alignment), rng.dirichlet(np.ones(200), 1)
    groups = {f"g{n}": tuple(names[at] for at in part) for n, part in enumerate(cluster(1 - alignment, 5))}
    changes = {"alignment": alignment, "linkage": tree, "groups": groups, "kernel_weights": weights}
    model = with_summary(awkward, kernel_names=names, dropped={}, **changes)
    ax = report.plot_alignment(model, Figure())
    expected = (np.array(hierarchy.dendrogram(tree, no_plot=True)["icoord"]) - 5) / 10
    assert sorted(link[:, 0].tolist() for link in ax.collections[0].get_segments()) == sorted(expected.tolist())
    assert sorted(box.get_width() for box in ax.patches) == sorted(map(len, groups.values()))
    assert 20 < len(ticks(ax)) < 200
    assert ticks(report.plot_kernel_weights(model, Figure())) == [names[at] for at in np.argsort(-weights[0])[:30]]


def test_weights_and_support_are_the_models(awkward, many_classes):
    heat = report.plot_kernel_weights(awkward, Figure())
    np.testing.assert_allclose(heat.images[0].get_array(), awkward.kernel_weights_.T)
    shared = report.plot_kernel_weights(many_classes, Figure())
    np.testing.assert_allclose([bar.get_width() for bar in shared.patches], 1 / 3)
    blocks = report.plot_block_weights(awkward, Figure())
    assert ticks(blocks) == awkward.block_names_
    np.testing.assert_allclose([bar.get_width() for bar in blocks.patches], awkward.block_weights_)
    dots = report.plot_support(awkward, Figure()).collections[0].get_offsets()
    np.testing.assert_array_equal(dots[:, 0], np.ravel([block.support for block in awkward.summary_.blocks]))


def test_validation_curves_run_along_c_and_name_every_block(awkward):
    ax, summary = report.plot_validation(awkward, Figure()), awkward.summary_
    assert legend(ax) == ["the whole model", *awkward.block_names_]
    for line, curve in zip(ax.lines[1:], summary.validation.curves, strict=True):
        assert list(map(tuple, line.get_xydata())) == sorted(zip(summary.Cs, curve, strict=True))


def test_confusion_names_102_classes_and_its_diagonal_is_the_accuracy(many_classes):
    ax = report.plot_confusion(many_classes, Figure())
    assert ticks(ax) == ticks(ax, "x") == [str(name) for name in range(102)]
    shares = np.asarray(ax.images[0].get_array())
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert shares.diagonal().mean() == pytest.approx(many_classes.validation_score_)


def test_1000_classes_share_cells_with_true_classes_in_rows(awkward):
    cells = np.column_stack([np.arange(1000), np.zeros(1000, int), np.ones(1000, int)])
    model = with_summary(awkward, validation=replace(awkward.summary_.validation, confusion=cells))
    model.classes_ = np.arange(1000)
    ax = report.plot_confusion(model, Figure())
    np.testing.assert_array_equal(ax.images[0].get_array(), np.tile(np.eye(250)[0], (250, 1)))
    assert "4 to a cell" in ax.get_ylabel()


def test_many_labels_name_the_best_and_worst_that_have_a_positive(multilabel):
    ranked = [str(at) for at in np.argsort(-multilabel.summary_.validation.precision[:11].mean(axis=1), kind="stable")]
    names = legend(report.plot_precision_recall(multilabel, Figure()))
    assert names == ["mean", *ranked[:3], "5 labels between", *ranked[-3:]]


def test_comparison_ranks_by_validation_and_not_by_test(sweep_folder):
    results = read_results(sweep_folder)
    scores = {"failed": (np.nan, np.nan), "lucky": (0.5, 0.9), "chosen": (0.7, 0.6)}
    runs = [replace(results.summary[0], name=k, validation_mean=v, test_mean=t) for k, (v, t) in scores.items()]
    ax = report.plot_comparison(replace(results, summary=runs, winner="chosen"), Figure())
    assert ticks(ax) == ["chosen", "lucky"]
    assert [list(marks.lines[0].get_xdata()) for marks in ax.containers] == [[0.7, 0.5], [0.6, 0.9]]
    with pytest.raises(InputError, match="No run"):
        report.plot_comparison(replace(results, summary=runs[:1], winner=None), Figure())


def test_given_axes_are_used_and_their_figure_keeps_its_size(awkward):
    figure = Figure(figsize=(3, 2))
    ax = figure.add_subplot()
    assert report.plot_alignment(awkward, ax) is ax
    assert figure.get_size_inches().tolist() == [3, 2]


def test_a_plot_that_does_not_apply_says_why(awkward, multilabel):
    for plot, subject, error, message in [
        (report.plot_confusion, multilabel, InputError, "plot_precision_recall"),
        (report.plot_precision_recall, awkward, InputError, "plot_confusion"),
        (report.plot_validation, with_summary(awkward, validation=None), InputError, "cv=None"),
        (report.plot_support, AKMClassifier(), NotFittedError, "not fitted"),
        (report.plot_alignment, "model.dakm", InputError, "dakm.load"),
        (report.plot_comparison, awkward, InputError, "read_results"),
    ]:
        with pytest.raises(error, match=message):
            plot(subject, Figure())


def test_matplotlibs_settings_are_left_alone_and_pyplot_is_used_only_without_axes(multilabel, tmp_path):
    multilabel.save(tmp_path / "model.dakm")
    script = """if True:
        import sys, matplotlib
        matplotlib.use("pdf")
        matplotlib.rcParams["text.usetex"] = True
        before = dict(matplotlib.rcParams)
        import dakm.report
        dakm.report.write_report("model.dakm", "page.html")
        assert dict(matplotlib.rcParams) == before and "matplotlib.pyplot" not in sys.modules
        ax = dakm.report.plot_validation(dakm.load("model.dakm"))
        assert sys.modules["matplotlib.pyplot"].gcf() is ax.figure
    """
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
