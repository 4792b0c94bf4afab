import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from driftlab.figures.amounts import estimate
from driftlab.figures.error_bars import ErrorBars
from driftlab.study.model import Figures


@given(st.integers(2, 50), st.floats(50, 99.9), st.integers(0, 2**32))
def test_bars_are_students_interval_or_else_the_spread(count, level, seed):
    values = np.random.default_rng(seed).gamma(2, size=count)
    runs = xr.DataArray(values, dims="replicate")
    expected = stats.ttest_1samp(values, 0).confidence_interval(level / 100)
    np.testing.assert_allclose(ErrorBars("confidence", level).spread(runs)[1:], expected, atol=1e-9)
    drawn = runs.assign_coords(drawn_speciation=("replicate", values))
    ends = ErrorBars("replicates", level).spread(runs)[1:]
    np.testing.assert_array_equal(ErrorBars("confidence", level).spread(drawn)[1:], ends)
    assert "draws of the posterior" in ErrorBars().meaning(drawn)
    assert ("no intervals" in ErrorBars("replicates", level).meaning(runs)) == np.isnan(ends[0])


@pytest.mark.parametrize("count, level", [(39, 95), (50, 95), (200, 95), (9, 80), (12, 50)])
def test_an_interval_of_replicates_holds_a_further_one_as_often_as_it_says(count, level):
    runs = xr.DataArray(np.random.default_rng(0).random((count, 20_000)), dims=["replicate", "trial"])
    _, low, high = ErrorBars("replicates", level).spread(runs)
    held = high - low  # of the uniform distribution
    assert held.mean() == pytest.approx(level / 100, abs=4 * stats.sem(held))


def test_too_few_replicates_give_no_interval_unless_their_range_is_asked_for():
    runs = xr.DataArray(np.arange(38), dims="replicate")
    assert np.isnan(ErrorBars("replicates", 95).spread(runs)[1:]).all()
    assert "95% ones need 39" in ErrorBars("replicates", 95).meaning(runs)
    assert ErrorBars("replicates", 100).spread(runs)[1:] == (0, 37)


def test_a_study_that_sets_only_the_interval_keeps_the_spread_of_its_replicates():
    assert (Figures().error_bars, Figures(interval=80).error_bars) == ("confidence", "replicates")
    with pytest.raises(ValueError, match="has no ends"):
        Figures(interval=100, error_bars="confidence")


def test_a_line_ends_before_infinity_and_before_0_on_a_logarithmic_axis():
    figure, axes = plt.subplots(subplot_kw={"yscale": "log"})
    runs = xr.DataArray([[8, 4, 0, 2], [6, 2, 0, 2]], dims=["replicate", "x"])
    ErrorBars().draw(axes, [1, 2, 3, np.inf], runs, "black", "")
    plt.close(figure)
    assert axes.lines[0].get_xydata().tolist() == [[1, 7], [2, 3]]


@pytest.mark.parametrize(
    ("numbers", "words"),
    [
        ((1234.4, 1100.2, 1368.6), "1,234 (1,100 to 1,369)"),
        ((2, -0.03, 4.03), "2.00 (−0.03 to 4.03)"),
        ((5, np.nan, np.nan), "5.0"),
    ],
)
def test_an_estimate_keeps_the_sign_of_each_end(numbers, words):
    assert estimate(*numbers) == words
