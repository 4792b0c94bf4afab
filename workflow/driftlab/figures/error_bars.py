"""What an error bar means. A study has one meaning, and each figure states it."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.transforms import offset_copy
from scipy.special import stdtrit

from driftlab.figures import style
from driftlab.figures.amounts import estimate
from driftlab.simulation.replicates import central, drawn_keys, fewest_for
from driftlab.study.fit import MISFIT

MOST_BARS = 16  # along a line; more become a band
APART = 3.5  # points between the bars of neighbouring series


class ErrorBars(NamedTuple):
    kind: str = "confidence"  # of the mean, or else the spread of the `replicates`
    level: float = 95  # per cent

    def of_mean(self, runs: xr.Dataset | xr.DataArray) -> bool:
        """Where replicates are draws of a posterior, the mean's interval would hide the fit's doubt."""
        return self.kind == "confidence" and not drawn_keys(runs)

    def meaning(self, runs: xr.Dataset | xr.DataArray) -> str:
        """What the intervals are, and whether the fit behind them is in doubt."""
        count, fewest = runs.sizes["replicate"], fewest_for(self.level / 100)
        what = "draws of the posterior" if drawn_keys(runs) else "replicates"
        if count == 1:
            words = "One replicate, so there are no intervals."
        elif self.of_mean(runs):
            words = f"Intervals are {self.level:g}% confidence intervals of the mean of {count:,} replicates."
        elif count < fewest:
            words = f"Means of {count:,} {what}, with no intervals: {self.level:g}% ones need {fewest:,}."
        else:
            words = f"Intervals cover the central {self.level:g}% of {count:,} {what}, around their mean."
        if MISFIT in runs.coords:
            words += f" The fitted model misses its census by {runs[MISFIT].item():g} standard deviations."
        return words

    def spread(self, runs: xr.DataArray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean over replicates, and the ends of its bar."""
        values, share = runs.transpose("replicate", ...).values.astype(np.float64), 0.5 + self.level / 200
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # where all are missing
            mean, count = np.nanmean(values, axis=0), np.isfinite(values).sum(axis=0)
            if not self.of_mean(runs):
                return mean, *central(values, self.level / 100)
            reach = np.nanstd(values, axis=0, ddof=1) / np.sqrt(count) * stdtrit(count - 1, share)
        return mean, mean - reach, mean + reach

    def in_words(self, runs: xr.DataArray) -> str:
        """Of one value in each replicate."""
        mean, low, high = map(float, self.spread(runs))
        return estimate(mean, low, high)

    def draw(
        self,
        axes: Axes,
        x: Any,
        runs: xr.DataArray,
        colour: Any,
        name: str,
        among: tuple[int, int] = (0, 1),
        joined: bool = True,
    ) -> None:
        """Means with their bars. Series `among` others, by place and count, are set a little apart.

        Set the axes' scales first: on a logarithmic one, a line ends where it reaches 0.
        """
        x, mean, low, high = np.broadcast_arrays(np.atleast_1d(x), *self.spread(runs))
        if axes.get_yscale() == "log":
            floor = np.min(mean, where=mean > 0, initial=np.inf) / 2
            mean, low = np.where(mean > 0, mean, np.nan), np.maximum(low, floor)
        x, mean, low, high = (each[np.isfinite(mean) & np.isfinite(x)] for each in (x, mean, low, high))
        look = {"color": colour, "label": style.literal(name)}
        if joined and len(x) > MOST_BARS:
            axes.plot(x, mean, **look)
            axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
            return
        shift = min(APART, 5 * APART / among[1]) * (among[0] - (among[1] - 1) / 2)
        shifted = offset_copy(axes.transData, axes.get_figure(), shift, units="points")  # type: ignore[arg-type]
        crowded = len(x) > 100
        shared: dict[str, Any] = {"transform": shifted, "rasterized": crowded}
        axes.vlines(x, low, high, color=colour, linewidth=1.2, alpha=0.4 if crowded else 1, **shared)
        axes.plot(x, mean, "o-" if joined else "o", markersize=2.5 if crowded else 4.5, **look, **shared)
        for ends in mean, low, high:  # what is shifted does not set the limits by itself
            axes.update_datalim(np.column_stack([x, ends])[np.isfinite(ends)])
        axes.autoscale_view()
