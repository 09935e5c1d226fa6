"""What must not change the scores, given the same folds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import PredefinedSplit

from dakm import AKMClassifier, MKLClassifier

METHODS = {
    "akm": (AKMClassifier, {"kernel_groups": 2}),
    "paper": (AKMClassifier, {"kernel_groups": 2, "blocks": "equal", "within": "l2"}),
    **{name: (MKLClassifier, {"weighting": name}) for name in ("l1", "l2", "product", "alignf")},
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", METHODS)
def test_order_scale_and_names_leave_the_scores_unchanged(problem, method, seed):
    rng, (cls, given) = np.random.default_rng(seed), METHODS[method]
    train, test, y, folds = problem.train, problem.test, problem.y_train, np.arange(60) // 20

    def scores(train=train, test=test, y=y, folds=folds):
        model = cls("precomputed", C=[0.3, 2], cv=PredefinedSplit(folds), tol=1e-6, n_jobs=1, **given)
        return model.fit(train, y).predict_proba(test)

    order, factors, names = rng.permutation(60), 10 ** rng.uniform(-12, 12, 3), np.array(["z", "x", "y"])
    changes = {
        "samples": scores(
            [K[np.ix_(order, order)] for K in train], [T[:, order] for T in test], y[order], folds[order]
        ),
        "kernels": scores(train[::-1], test[::-1]),
        "scale": scores(np.dstack(train) * factors, np.dstack(test) * factors),
        "classes": scores(y=names[y])[:, [2, 0, 1]],
    }
    expected = scores()
    for change, found in changes.items():
        assert_allclose(found, expected, atol=3e-3, err_msg=change)


@pytest.mark.parametrize("seed", range(3))
def test_swapping_two_classes_flips_the_score(make, problem, seed):
    y = problem.y_train == seed
    one, other = (
        make(tol=1e-6, scoring="roc_auc").fit(problem.train, labels).decision_function(problem.test)
        for labels in (y, ~y)
    )
    assert_allclose(one, -other, atol=1e-2)
