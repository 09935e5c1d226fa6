import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from dakm.methods.intervals import Resamples
from dakm.methods.metrics import average_precision
from dakm.methods.ranking import Ranking


def voc_average_precision(signs, scores):
    return Ranking.of(signs, scores, Resamples.whole(len(signs))).average_precisions()[1][0]


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_with_ties_weights_and_neither(seed):
    rng = np.random.default_rng(seed)
    signs, weights = rng.choice([-1, -1, 0, 1], 80), rng.uniform(0.1, 2, 80)
    scores, known = (signs + rng.normal(size=80)).round(1), signs != 0
    expected = average_precision_score(signs[known], scores[known], sample_weight=weights[known])
    assert average_precision(signs, scores, weights) == pytest.approx(expected)


def test_eleven_points_by_hand():
    # Recall 0.5 at precision 1, then recall 1 at precision 0.5. The second sample counts as neither.
    assert voc_average_precision(np.array([1, 0, -1, -1, 1]), -np.arange(5.0)) == pytest.approx((6 + 5 * 0.5) / 11)


def test_no_positive_is_undefined():
    assert np.isnan(average_precision(-np.ones(3), np.arange(3.0)))
    assert np.isnan(voc_average_precision(np.zeros(3), np.arange(3.0)))
