import math

import numpy as np
import pytest
from scipy import stats

from driftlab.validation.comparisons import of_mean, of_means, of_share


def test_skewed_values_raise_false_alarms_at_the_normal_rate_on_either_side():
    random = np.random.default_rng(0)
    z = np.array([of_mean("", "", 1.0, values).z for values in random.exponential(size=(8000, 100))])
    expected = len(z) * stats.norm.sf(2)  # Student's t would give 1.6 times this below, and half above
    for alarms in ((z < -2).sum(), (z > 2).sum()):
        assert abs(alarms - expected) < 3 * math.sqrt(expected)


@pytest.mark.parametrize("shift", [-30, -10, 10, 30])
def test_skew_never_hides_a_gross_difference(shift):
    values = np.random.default_rng(0).exponential(size=100) ** 2
    found = of_mean("", "", values.mean() - shift * stats.sem(values), values)
    assert found.z / shift > 0.5


def test_symmetric_values_give_students_t_with_the_expectations_own_error():
    values = np.array([1.0, 2, 3, 4, 5])
    assert of_mean("", "", 2.0, values).z == pytest.approx(stats.ttest_1samp(values, 2).statistic)
    assert of_mean("", "", 2.0, values, expected_error=math.sqrt(3.5)).z == pytest.approx(0.5)


def test_values_that_never_vary_must_be_exact():
    assert [of_mean("", "", expected, np.full(9, 5)).z for expected in (5, 5.001)] == [0, -math.inf]


def test_two_samples_are_compared_by_their_difference_even_if_unsigned():
    found = of_means("", "", np.array([3, 4, 5], np.uint32), np.array([1, 3, 5], np.uint32))
    assert (found.expected, found.observed, found.z) == pytest.approx((4, 3, -math.sqrt(3)))


@pytest.mark.parametrize(("hits", "side"), [(0, "less"), (2, "less"), (19, "greater"), (100, "greater")])
def test_a_share_has_its_exact_binomial_tail(hits, side):
    z = of_share("", "", 0.1, np.arange(100) < hits).z
    tail = stats.norm.cdf(z) if side == "less" else stats.norm.sf(z)
    assert tail == pytest.approx(stats.binomtest(hits, 100, 0.1, alternative=side).pvalue, rel=1e-9, abs=0)
