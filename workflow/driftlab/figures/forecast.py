"""Figures of a forecast: species through time, the differences between futures, and the zones."""

import itertools
from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driftlab.figures import layout, settings, style
from driftlab.figures.amounts import amount, telling_time, when
from driftlab.figures.error_bars import ErrorBars
from driftlab.forecast.summary import baseline_of
from driftlab.study.forecast import UNCHANGED
from driftlab.study.names import listing
from driftlab.study.plans import without_references

MOST_ROWS, MOST_PAIRS, MOST_ZONES = 4, 10, 30


def figure(name: str, results: layout.Results, bars: ErrorBars) -> Figure:
    dataset = results("forecast_zones" if name == "forecast_zones" else "forecast")
    dataset = dataset.sel(future=without_references(dataset["future"].values.tolist()))
    rows, futures = settings.split(dataset, most=MOST_ROWS), dataset.sizes["future"]
    kinds: dict[str, tuple[Callable[..., str], int, float]] = {
        "forecast": (_species, 1 + (futures > 1), 3.3),
        "forecast_differences": (_differences, 2, 3.5),
        "forecast_zones": (_zones, 1, 1.2 + 0.13 * min(dataset.sizes.get("zone", 0), MOST_ZONES) * futures),
    }
    draw, columns, height = kinds[name]
    size = layout.inches(4 + 2.8 * columns, max(height, 2.4) * len(rows) + 0.7)
    drawn, grid = plt.subplots(len(rows), columns, figsize=size, squeeze=False)
    findings = [draw(row, bars, *panels) for (_, row), panels in zip(rows, grid, strict=True)]
    for (title, _), panels in zip(rows, grid, strict=True):
        layout.title(panels[0], title)
    if futures > 1:
        layout.legend(drawn, grid[0, 0])
    layout.note(drawn, bars.meaning(dataset), settings.omitted(dataset, len(rows)))
    layout.finding(drawn, findings[0], rows[0][0])
    return drawn


def _colours(dataset: xr.Dataset) -> dict[str, Any]:
    futures = dataset["future"].values.tolist()
    return dict(zip(futures, ["0.4", *layout.colours(len(futures) - 1)], strict=True))


def _extinctions(dataset: xr.Dataset) -> str:
    return "local extinctions" if dataset.attrs["scope"] == "local" else "extinctions"


def _curves(axes: Axes, dataset: xr.Dataset, runs: xr.DataArray, bars: ErrorBars, label: str) -> None:
    """A line for each future that the runs have."""
    (times, unit), colours = layout.times_of(dataset), _colours(dataset)
    years = layout.calendar_of(dataset)
    layout.time_axis(axes, times, years)
    for at, future in enumerate(runs["future"].values.tolist()):
        bars.draw(axes, times, runs.sel(future=future), colours[future], future, (at, runs.sizes["future"]))
    axes.set(
        xlabel="Year (logarithmic from the start)" if years else f"{unit.capitalize()}s from now",
        ylabel=layout.wrapped(label, 30),
    )


def _species(dataset: xr.Dataset, bars: ErrorBars, left: Axes, right: Axes | None = None) -> str:
    _curves(left, dataset, dataset["original_species"], bars, "Today's species still present")
    left.set_ylim(bottom=0)
    if right:
        excess = dataset["excess_extinctions"].drop_sel(future=UNCHANGED)
        _curves(right, dataset, excess, bars, f"Excess {_extinctions(dataset)}\nover “{UNCHANGED}”")
        right.axhline(0, color="0.4", linewidth=1, zorder=0)
    then = dataset.isel(after=-1)
    baseline, left_then = baseline_of(dataset), then["original_species_mean"]
    others = left_then.drop_sel(future=[UNCHANGED, baseline]).values
    clauses = [f"{amount(left_then.sel(future=UNCHANGED).item())} are left {when(then)} if nothing changes"]
    if baseline != UNCHANGED:
        clauses.append(f"{amount(left_then.sel(future=baseline).item())} in “{baseline}”")
    if len(others):
        ends = " to ".join(dict.fromkeys(map(amount, [min(others), max(others)])))
        clauses.append(f"{ends} in the other future{'s' if len(others) > 1 else ''}")
    return f"of today's {amount(dataset['starting_richness_mean'].item())} species, {listing(clauses)}."


def _differences(dataset: xr.Dataset, bars: ErrorBars, left: Axes, right: Axes) -> str:
    """Each future against the baseline through time, and each pair at one time.

    The figure `forecast` compares them with the unchanged future already, so the worst then takes its place.
    """
    kept, then = dataset["original_species"], dataset.isel(after=telling_time(dataset))
    ranked = then["future"].sortby(-then["original_species_mean"]).values.tolist()
    worst = ranked[-1]
    against = worst if baseline_of(dataset) == UNCHANGED else baseline_of(dataset)
    saved = kept.drop_sel(future=against) - kept.sel(future=against, drop=True)
    _curves(left, dataset, saved, bars, f"Species saved\nagainst “{against}”")
    left.axhline(0, color=_colours(dataset)[against], linewidth=1, zorder=0, label=style.literal(against))
    choices = [name for name in ranked if name != UNCHANGED] if len(ranked) > 3 else ranked
    pairs = sorted(itertools.combinations(choices, 2), key=lambda pair: against not in pair)[:MOST_PAIRS]
    clear = 0
    for place, (better, worse) in enumerate(pairs):
        runs = then["original_species"]
        mean, low, high = bars.spread(runs.sel(future=better, drop=True) - runs.sel(future=worse, drop=True))
        colour = _colours(dataset)[better]
        right.hlines(place, low, high, color=colour, linewidth=1.5)
        right.plot(mean, place, "o", color=colour, markerfacecolor=colour if low > 0 else "white")
        clear += bool(low > 0)
    layout.rows(right, [f"{better}\nagainst {worse}" for better, worse in pairs])
    right.axvline(0, color="0.4", linewidth=1, zorder=0)
    right.set_xlabel(f"Species saved {when(then)}")
    return (
        f"the future “{worst}” keeps the fewest of today's species {when(then)}. The interval excludes 0 "
        f"for {clear} of the {len(pairs)} pairs of futures shown."
    )


def _zones(dataset: xr.Dataset, bars: ErrorBars, axes: Axes) -> str:
    richest = np.argsort(-dataset["starting_richness_mean"].values, kind="stable")[:MOST_ZONES]
    then, colours = dataset.isel(after=telling_time(dataset), zone=richest), _colours(dataset)
    places = np.arange(then.sizes["zone"])
    for at, (future, colour) in enumerate(colours.items()):
        mean, low, high = bars.spread(then["extinctions"].sel(future=future))
        shifted = places + 0.7 * ((at + 0.5) / len(colours) - 0.5)
        axes.hlines(shifted, low, high, color=colour, linewidth=1.5)
        axes.plot(
            mean, shifted, "o", color=colour, markersize=4.5, label=style.literal(future), clip_on=False
        )
    for place in places[1::2]:
        axes.axhspan(place - 0.5, place + 0.5, color="0.95", linewidth=0, zorder=0)
    zones, starting = then["zone"].values.tolist(), then["starting_richness_mean"].values
    names = [zone if isinstance(zone, str) else f"zone {zone}" for zone in zones]
    layout.rows(
        axes, [f"{name}\n{amount(count)} species today" for name, count in zip(names, starting, strict=True)]
    )
    further = f", in the {len(places)} richest of {dataset.sizes['zone']:,} zones"
    axes.set(xlabel=f"Local extinctions {when(then)}" + further * (len(places) < dataset.sizes["zone"]))
    axes.set_xlim(left=0)
    lost = then["extinctions_mean"].transpose("future", "zone").values
    worst, zone = np.unravel_index(lost.argmax(), lost.shape)
    return (
        f"the largest mean loss {when(then)} is that of {names[zone]} in “{list(colours)[worst]}”: "
        f"{amount(lost.max())} of its {amount(starting[zone])} species."
    )
