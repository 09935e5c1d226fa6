import numpy as np
import pytest
from sklearn import metrics

from dakm import InputError
from dakm.readers import Labels, read_dataset
from dakm.tasks import TASKS
from dakm.workflow.evaluation import score


def scored(kind, classes, values, logits, names=None):
    return score(
        None, TASKS[kind], classes, Labels(values, names, np.ones(len(values), bool)), np.arange(len(values)), logits
    )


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
    with pytest.raises(InputError, match="The store has the classes"):
        scored("binary", ["a", "b"], np.array([0, 1]), np.ones((2, 1)))


def test_voc_score_file(data_dir, tmp_path):
    folder = data_dir / "voc2007"
    files = {"features": [str(folder / "comp1_cls_val_aeroplane.txt")], "labels": [str(folder / "aeroplane_val.txt")]}
    dataset = read_dataset(**files, scratch=tmp_path)
    logits, labels = dataset.matrices[0].read(slice(None))[:, -1:], dataset.labels
    assert scored("multilabel", ["aeroplane"], labels.values, logits, labels.names).map_voc == pytest.approx(
        0.2022384388
    )
