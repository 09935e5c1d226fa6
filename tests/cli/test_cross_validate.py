import numpy as np
import pandas as pd
import pytest
from scipy import stats

from dakm import load


@pytest.fixture
def patients(dakm):
    """30 patients with two samples each. The first two patients' first samples are copies."""
    rng, patient = np.random.default_rng(0), np.arange(60) // 2
    sick = patient >= 16
    X = rng.normal(size=(60, 4)) + 0.8 * sick[:, None]
    X[2] = X[0]
    np.save("X.npy", X)
    pd.DataFrame({"label": np.where(sick, "sick", "well")}).to_csv("y.csv", index=False)
    pd.DataFrame({"patient": patient}).to_csv("patients.csv", index=False)
    dakm("build s.zarr --features X.npy --labels y.csv --sample-groups patients.csv")


def test_folds_keep_groups_and_copies_and_resume(dakm, patients):
    line = "cross-validate s.zarr --folds 3 --C 1 --cv 2 -o folds"
    found, table = dakm.json(line), pd.read_csv("folds/results.csv")
    assert [found[key] for key in ("samples", "independent", "folds", "repeats", "positive")] == [60, 29, 3, 2, "sick"]
    trained = np.array([np.isin(range(60), load(f"folds/{file}").inputs_.origin.rows) for file in table["model"]])
    assert (trained[:3].sum(axis=0) == 2).all()
    assert (trained[:, ::2] == trained[:, 1::2]).all()
    assert (trained[:, 0] == trained[:, 2]).all()
    assert (trained[:3] != trained[3:]).any()
    assert found["scores"]["roc_auc"] == pytest.approx(table["roc_auc"].mean())
    corrected = np.sqrt((1 / 6 + 1 / 2) * table["log_loss"].var())
    assert found["intervals"]["log_loss"] == pytest.approx(
        stats.t.interval(0.95, 5, table["log_loss"].mean(), corrected)
    )
    status, out, err = dakm.run(line)
    assert (status, "6 of 6 rows are already" in err, "ROC AUC of the class sick" in out) == (0, True, True)


def test_refusals(dakm, patients):
    assert "at least 2" in dakm.refuses("cross-validate s.zarr --folds 1")
    assert "the classes are" in dakm.refuses("cross-validate s.zarr --positive ill")
    dakm("build z.zarr --features X.npy --labels y.csv --kernel rbf --standardize")
    assert "without --standardize" in dakm.refuses("cross-validate z.zarr")


def test_a_split_keeps_its_test_samples_out(dakm, store):
    found = dakm.json("cross-validate s.zarr --split one --folds 2 --repeats 1 --method mkl --weighting average --C 1")
    assert (found["samples"], len(found["by_fold"]), found["parameters"]["weighting"]) == (45, 2, "average")
