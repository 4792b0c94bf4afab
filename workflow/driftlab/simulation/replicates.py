"""Means over replicates with their intervals, and times in years."""

import math
from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from driftlab.simulation.sweeps import Places
from driftlab.study.fit import DRAWN

CONFIDENCE = 0.95
ESTIMATES = {
    "mean": "mean over replicates",
    "low": f"lower end of the mean's {CONFIDENCE:.0%} confidence interval",
    "high": f"upper end of the mean's {CONFIDENCE:.0%} confidence interval",
}
OUTCOMES = {
    "least": f"lower end of the central {CONFIDENCE:.0%} of outcomes over the posterior",
    "most": f"upper end of the central {CONFIDENCE:.0%} of outcomes over the posterior",
}


def drawn_keys(results: xr.Dataset | xr.DataArray) -> list[str]:
    """The keys that each replicate has from a posterior."""
    return [name.removeprefix(DRAWN) for name in map(str, results.coords) if name.startswith(DRAWN)]


def fewest_for(level: float) -> int:
    """The replicates whose range holds a further one with this chance. A level of 1 means just the range."""
    return math.ceil((1 + level) / (1 - level) - 1e-9) if level < 1 else 2


def central(values: np.ndarray, level: float) -> np.ndarray:
    """The ends between which a further replicate lies with this chance, or NaN if there are too few.

    Replicates run along the first axis. On average, k / (n + 1) of a distribution is below the k-th of n.
    """
    quantile = np.nanquantile if np.isnan(values).any() else np.quantile  # the first is far slower
    ends = quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0, method="weibull")
    return np.where(np.isfinite(values).sum(axis=0) >= fewest_for(level), ends, np.nan)


def intervals(name: str, meaning: str, runs: xr.DataArray) -> dict[str, xr.DataArray]:
    """NAME_mean, NAME_low and NAME_high, by Student's t. One replicate gives no interval."""
    count, mean = runs.sizes["replicate"], runs.mean("replicate")
    reach: xr.DataArray | float = math.nan
    if count > 1:
        reach = runs.std("replicate", ddof=1) / math.sqrt(count) * stdtrit(count - 1, (1 + CONFIDENCE) / 2)
    found = dict(zip(ESTIMATES, (mean, mean - reach, mean + reach), strict=True))
    if drawn_keys(runs):  # more replicates pin down the mean, but not the keys
        ends = central(runs.transpose("replicate", ...).values, CONFIDENCE)
        found |= {suffix: mean.copy(data=end) for suffix, end in zip(OUTCOMES, ends, strict=True)}
    for suffix, values in found.items():
        values.attrs = {"long_name": f"{meaning}: {(ESTIMATES | OUTCOMES)[suffix]}"}
    return {f"{name}_{suffix}": values for suffix, values in found.items()}


def in_years(
    dataset: xr.Dataset,
    places: Places,
    lengths: Sequence[float | None],
    meaning: str,
    start_year: float | None = None,
) -> xr.Dataset:
    """With the coordinate `years` beside `after`, if every point has the length of a generation.

    With a `start_year`, the coordinate `year` is the calendar's.
    """
    if not all(lengths):
        return dataset
    shape = [dataset.sizes[key] for key in places[0]]
    length = xr.DataArray(np.reshape(np.array(lengths), shape), dims=list(places[0]))
    years = (length.values.flat[0] if len(set(lengths)) == 1 else length) * dataset["after"]
    if start_year is not None:
        years = years.round(6)  # so that a year that the study names can be selected
        calendar = (start_year + years.values).round(6)
        dataset = dataset.assign_coords(year=(years.dims, calendar, {"long_name": "calendar year"}))
    return dataset.assign_coords(years=(years.dims, years.values, {"long_name": meaning}))
