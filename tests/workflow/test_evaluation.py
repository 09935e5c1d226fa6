from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from dakm import InputError
from dakm.readers import Labels, read_dataset
from dakm.tasks import TASKS
from dakm.workflow.class_outcomes import ClassOutcomes


def scored(kind, classes, values, logits, names=None, groups=None, positive=None, cv=5):
    model = SimpleNamespace(task_=TASKS[kind], classes_=np.array(classes), cv=cv)
    outcomes = ClassOutcomes(model, Labels(values, names, np.ones(len(values), bool)), np.arange(len(values)), positive)
    return outcomes.evaluate(logits, None, groups, intervals=True)


@pytest.mark.parametrize("count", [2, 4])
def test_classes_against_sklearn(count):
    rng = np.random.default_rng(count)
    y = rng.integers(count, size=90)
    truth = np.eye(count)[y][:, 1:] if count == 2 else np.eye(count)[y]
    logits = rng.normal(size=truth.shape) + truth
    predicted = logits[:, 0] > 0 if count == 2 else logits.argmax(axis=1)
    found = scored("binary" if count == 2 else "multiclass", list(range(count)), y, logits)
    assert found.accuracy == pytest.approx(metrics.accuracy_score(y, predicted))
    assert found.mean_class_accuracy == pytest.approx(metrics.balanced_accuracy_score(y, predicted))
    assert found.macro_f1 == pytest.approx(metrics.f1_score(y, predicted, average="macro"))
    assert found.map == pytest.approx(metrics.average_precision_score(truth, logits))
    chances = TASKS["binary" if count == 2 else "multiclass"].probabilities(logits)
    own = chances[:, 1] if count == 2 else chances
    assert found.roc_auc == pytest.approx(metrics.roc_auc_score(y, own, multi_class="ovr"))
    assert found.log_loss == pytest.approx(metrics.log_loss(y, chances))
    assert found.brier == pytest.approx(((own.reshape(truth.shape) - truth) ** 2).sum(axis=1).mean())
    assert all(low < getattr(found, name) < high for name, (low, high) in found.intervals.items())


@pytest.mark.parametrize("positive", [0, 1])
def test_roc_and_calibration_are_about_the_positive_class(positive):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=150)
    logits = np.round(rng.normal(size=(150, 1)) + y[:, None], 1) - 0.45  # with ties
    found = scored("binary", [0, 1], y, logits, positive=positive)
    yes, chance = y == positive, TASKS["binary"].probabilities(logits)[:, positive]
    (curve,) = found.roc
    assert curve.name == found.positive == positive
    assert found.roc_auc == pytest.approx(metrics.roc_auc_score(yes, chance))
    assert found.roc_auc == pytest.approx(metrics.auc(curve.false_positive_rate, curve.true_positive_rate))
    assert found.map == pytest.approx(metrics.average_precision_score(yes, chance))
    assert found.brier == pytest.approx(metrics.brier_score_loss(yes, chance))
    observed, predicted = calibration_curve(yes, chance, n_bins=10)
    assert [one.observed for one in found.calibration] == pytest.approx(observed)
    assert [one.predicted for one in found.calibration] == pytest.approx(predicted)
    claims = [one.claims for one in found.calibration]
    assert found.calibration_error == pytest.approx(np.average(abs(observed - predicted), weights=claims))


def test_raw_scores_have_no_calibration():
    found = scored("binary", [0, 1], np.array([0, 1, 1]), np.array([[-1.0], [1], [2]]), cv=None)
    assert (found.roc_auc, found.calibration) == (1, [])
    assert np.isnan([found.brier, found.log_loss, found.calibration_error]).all()


@pytest.mark.parametrize("samples", [300, 50_000])
def test_intervals_agree_with_wilson_and_delong(samples):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=samples)
    scores = rng.normal(size=samples) + y - 0.5
    found = scored("binary", [0, 1], y, scores[:, None])
    wilson = stats.binomtest(round(found.accuracy * samples), samples).proportion_ci(method="wilson")
    assert np.ptp(found.intervals["accuracy"]) == pytest.approx(wilson.high - wilson.low, rel=0.1)
    sides = scores[y == 0], scores[y == 1]
    placements = [np.searchsorted(np.sort(other), own) / len(other) for own, other in (sides, sides[::-1])]
    delong = np.sqrt(sum(one.var(ddof=1) / len(one) for one in placements))
    assert np.ptp(found.intervals["roc_auc"]) == pytest.approx(2 * 1.96 * delong, rel=0.1)


def test_copies_in_a_group_do_not_narrow_the_intervals():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=80)
    logits, rows = rng.normal(size=(80, 1)) + y[:, None] - 0.5, np.repeat(np.arange(80), 9)
    once, grouped = scored("binary", [0, 1], y, logits), scored("binary", [0, 1], y[rows], logits[rows], groups=rows)
    assert grouped.sample_groups == 80
    for name in ("accuracy", "roc_auc", "log_loss"):
        assert grouped.intervals[name] == pytest.approx(once.intervals[name], abs=0.003)


def test_a_perfect_score_on_few_samples_is_still_uncertain():
    y = np.arange(20) % 2
    low, high = scored("binary", [0, 1], y, y[:, None] - 0.5).intervals["accuracy"]
    assert (low, high) == (pytest.approx(stats.binomtest(20, 20).proportion_ci().low, abs=0.02), 1)


def test_tags_are_matched_by_name_and_difficult_samples_do_not_count():
    rng = np.random.default_rng(0)
    signs = rng.integers(-1, 2, (90, 2))
    logits = rng.normal(size=(90, 2)) + signs
    found = scored("multilabel", ["a", "b"], signs[:, ::-1], logits, ("b", "a"))
    for one, own, scores in zip(found.classes, signs.T, logits.T, strict=True):
        assert one.ap == pytest.approx(metrics.average_precision_score(own[own != 0], scores[own != 0]))
        assert one.f1 == pytest.approx(metrics.f1_score(own[own != 0] > 0, scores[own != 0] > 0))


def test_a_class_that_training_never_saw_is_missed():
    found = scored("binary", ["a", "b"], np.array(["a", "b", "c"]), np.array([[-1.0], [1], [1]]))
    assert [one.accuracy for one in found.classes] == [1, 1, 0]
    with pytest.raises(InputError, match="The samples have the classes"):
        scored("binary", ["a", "b"], np.array([0, 1]), np.ones((2, 1)))


def test_voc_score_file(data_dir, tmp_path):
    folder = data_dir / "voc2007"
    files = {"features": [str(folder / "comp1_cls_val_aeroplane.txt")], "labels": [str(folder / "aeroplane_val.txt")]}
    dataset = read_dataset(**files, scratch=tmp_path)
    logits, labels = dataset.matrices[0].read(slice(None))[:, -1:], dataset.labels
    assert scored("multilabel", ["aeroplane"], labels.values, logits, labels.names).map_voc == pytest.approx(
        0.2022384388
    )
