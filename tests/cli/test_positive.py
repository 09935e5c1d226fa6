"""Binary scores are about the positive class, however the classes are spelt."""

import numpy as np
import pandas as pd
import pytest

from dakm import AKMClassifier, InputError

ILL = np.random.default_rng(0).random(300) < 0.2
X = np.random.default_rng(1).normal(size=(300, 3)) + ILL[:, None]


@pytest.mark.parametrize("scoring", [None, "f1"])
@pytest.mark.parametrize(("no", "yes"), [("control", "case"), ("a", "b"), (2, 1), (False, True)])
def test_validation_scores(no, yes, scoring):
    expected = AKMClassifier("rbf", scoring=scoring).fit(X, ILL.astype(int)).validation_score_
    model = AKMClassifier("rbf", scoring=scoring).fit(X, np.where(ILL, yes, no))
    assert (model.positive_class_, model.validation_score_) == (yes, pytest.approx(expected, abs=0.02))


def test_one_is_positive_even_if_it_is_common_and_the_parameter_overrides_it():
    assert AKMClassifier("rbf").fit(X, 1 - ILL).positive_class_ == 1
    assert AKMClassifier("rbf", positive=0).fit(X, 1 - ILL).validation_score_ < 0.85
    with pytest.raises(InputError, match="classes are"):
        AKMClassifier(positive="ill").fit(X, ILL)


def test_the_commands_name_the_class(dakm):
    np.save("x.npy", X)
    pd.DataFrame({"label": np.where(ILL, "case", "control"), "s": ["train", "test"] * 150}).to_csv("y.csv", index=False)
    dakm("build s.zarr --features x.npy --labels y.csv:label --splits y.csv:s")
    assert "positive class case" in dakm("train s.zarr -o m.dakm")
    assert "MAP of the class case" in dakm("evaluate m.dakm s.zarr")
    default, other = (dakm.json(f"evaluate m.dakm s.zarr{more}") for more in ("", " --positive control"))
    assert [(one["positive"], one["map"]) for one in (default, other)] == [
        (one["name"], one["ap"]) for one in other["classes"]
    ]
    assert "classes are" in dakm.refuses("evaluate m.dakm s.zarr --positive ill")
