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
def test_bars_are_students_interval_or_else_quantiles(count, level, seed):
    values = np.random.default_rng(seed).gamma(2, size=count)
    runs = xr.DataArray(values, dims="replicate")
    expected = stats.ttest_1samp(values, 0).confidence_interval(level / 100)
    np.testing.assert_allclose(ErrorBars("confidence", level).spread(runs)[1:], expected, atol=1e-9)
    central = np.percentile(values, [50 - level / 2, 50 + level / 2])
    np.testing.assert_allclose(ErrorBars("replicates", level).spread(runs)[1:], central)
    drawn = runs.assign_coords(drawn_speciation=("replicate", values))
    np.testing.assert_allclose(ErrorBars("confidence", level).spread(drawn)[1:], central)
    assert "draws of the posterior" in ErrorBars().meaning(drawn)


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
