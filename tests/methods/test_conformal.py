import numpy as np
import pytest

from dakm import InputError
from dakm.methods.conformal import KEPT, Residuals


def errors_up_to(count):
    errors = np.random.default_rng(0).permutation(count)[:, None] + 1.0
    return Residuals.of(errors * (-1) ** errors, np.zeros((count, 1)))


def test_the_width_has_the_rank_that_counts_the_new_sample_too():
    assert [errors_up_to(count).half_width(0.9)[0] for count in (9, 10, 99, 100)] == [9, 10, 90, 91]
    with pytest.raises(InputError, match="needs 9 held-out samples, and training had 8"):
        errors_up_to(8).half_width(0.9)


def test_keeping_few_of_many_errors_only_widens_and_hardly():
    residuals = errors_up_to(99_999)
    assert len(residuals.sizes) == KEPT
    assert 90_000 <= residuals.half_width(0.9)[0] <= 90_101
