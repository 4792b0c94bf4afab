"""Numbers of species as figures and the report both state them."""

import math

import numpy as np
import xarray as xr

from driftlab.figures import layout
from driftlab.study.names import counted


def amount(value: float, finest: float | None = None) -> str:
    """A mean count, with as many decimals as the size of `finest` calls for."""
    size = abs(value if finest is None else finest)
    decimals = 0 if size >= 100 else 1 if size >= 0.1 or not size else min(6, -math.floor(math.log10(size)))
    return f"{round(float(value), decimals) + 0:,.{decimals}f}".replace("-", "−")


def estimate(mean: float, low: float, high: float) -> str:
    """With its interval, if it has one. An end near 0 keeps its sign."""
    if not low < high:
        return amount(mean)
    finest = min(max(abs(each), 0.01) for each in (mean, low, high) if each)
    return f"{amount(mean, finest)} ({amount(low, finest)} to {amount(high, finest)})"


def may_be_chance(one: xr.Dataset, name: str) -> bool:
    """Whether the confidence interval of a mean difference holds 0, or is missing."""
    return not one[f"{name}_low"] * one[f"{name}_high"] > 0


def when(one: xr.Dataset) -> str:
    """Of a dataset at one time."""
    time, unit = layout.times_of(one)
    if np.isinf(time):
        return "in the long run"
    if time and (years := layout.calendar_of(one)):
        return f"by the year {years[0]}"
    return f"after {counted(time.item(), unit)}" if time else "at once"


def telling_time(forecast: xr.Dataset) -> int:
    """Where in `after` the futures of one setting are nearest to their highest costs.

    In the end all species go anyway. Futures whose highest cost may be chance have no say, and with no
    others it is the last time.
    """
    times = forecast.sizes["after"]
    means, lows = (
        forecast[f"excess_extinctions_{end}"].transpose(..., "after").values.reshape(-1, times)
        for end in ("mean", "low")
    )
    clear = means[lows[np.arange(len(means)), means.argmax(axis=1)] > 0]
    nearness = (clear / clear.max(axis=1, keepdims=True)).sum(axis=0)
    return times - 1 - int(nearness[::-1].argmax())
