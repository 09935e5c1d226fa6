import pytest
from scipy import stats

from dakm.methods.intervals import student


@pytest.mark.parametrize("freedom", [1, 2, 3, 9, 40, 41, 499, 10**6])
def test_students_point_is_scipys(freedom):
    assert student(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-7)
