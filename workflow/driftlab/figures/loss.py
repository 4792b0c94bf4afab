"""Figures of a loss of habitat: the species that it costs, and the maps before and after."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from driftlab.figures import series, style
from driftlab.figures.landscape import BARE, HABITAT, coarsened, densities, with_other_maps

PANELS = {
    "fraction_lost": "Share of species lost",
    "species_lost": "Species lost",
    "extinction_debt": "Extinction debt (species)",
}
MOST_ROWS = 4
MOST_TICKS = 7
CHANGE = LinearSegmentedColormap.from_list("change", [style.PALETTE[1], BARE, style.PALETTE[0]])


def figure(name: str, results: series.Results, interval: float) -> Figure:
    dataset = results("loss")
    if name == "loss":
        return draw_loss(dataset)
    points = with_other_maps(dataset, MOST_ROWS)
    pairs = [
        (coarsened(results(f"{at}loss/baseline/scenario")), coarsened(results(f"{at}scenario")))
        for at in points
    ]
    return draw_habitat(pairs, list(points.values()))


def draw_loss(dataset: xr.Dataset) -> Figure:
    """A line for each value of the last setting that varies, and a row for each of the others'."""
    keys = [key for key in series.settings_of(dataset) if dataset.sizes[key] > 1] or ["speciation"]
    dataset = dataset.isel({key: 0 for key in series.settings_of(dataset) if key not in keys})
    rows = series.split(dataset, keys[:-1])
    rows = [rows[at] for at in np.unique(np.linspace(0, len(rows) - 1, MOST_ROWS).round().astype(int))]
    figure = plt.figure(figsize=(12.6, 3.4 * len(rows) + 0.9))
    grid = figure.subplots(len(rows), len(PANELS), squeeze=False)
    for (name, row), panels in zip(rows, grid, strict=True):
        lines = series.split(row, keys[-1:])
        for axes, (variable, title) in zip(panels, PANELS.items(), strict=True):
            places = _time_axis(axes, row)
            for (label, line), colour in zip(lines, series.colours(len(lines)), strict=True):
                _curve(axes, places, line, variable, colour, label)
            axes.axhline(0, color="0.8", linewidth=0.8, zorder=0)
            axes.set_ylabel(title)
            series.title(axes, name)
        panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    series.legend(figure, grid[0, 0])
    count, total = len(rows) * len(lines), math.prod(dataset.sizes[key] for key in keys)
    shown = f"\n{count} of {total} settings, evenly spaced" * (count < total)
    figure.suptitle(
        dataset.attrs["comment"] * bool(dataset.attrs.get("sampled", 1)) + shown,
        fontsize="x-small",
        color="0.35",
    )
    return figure


def _time_axis(axes: Axes, dataset: xr.Dataset) -> np.ndarray:
    """Where each time goes: on a logarithmic axis, with 0 and the equilibrium set apart at its ends."""
    after = dataset["after"].values
    between = (after > 0) & np.isfinite(after)
    logs = np.log(after[between])
    places = np.where(after > 0, 1.35, -0.25)
    places[between] = (logs - logs[0]) / np.ptp(logs) if len(logs) > 1 else 0.5
    ticks = [0]
    for at in range(1, len(after)):
        if places[at] - places[ticks[-1]] > 1.4 / MOST_TICKS:
            ticks.append(at)
    in_years = "years" in dataset.coords and dataset["years"].ndim == 1

    def words(times: np.ndarray) -> list[str]:
        return ["∞" if math.isinf(time) else f"{time:,.6g}" for time in times[ticks]]

    axes.set_xticks(places[ticks], words(after), fontsize="small")
    axes.set_xlabel("Generations since the loss")
    axes.set_xlim(places[0] - 0.1, places[-1] + 0.1)
    if in_years:
        top = axes.secondary_xaxis("top")
        top.set_xticks(places[ticks], words(dataset["years"].values), fontsize="small")
        top.set_xlabel("Years", fontsize="small")
    return places


def _curve(axes: Axes, places: np.ndarray, line: xr.Dataset, variable: str, colour: Any, label: str) -> None:
    mean, low, high = (line[f"{variable}_{end}"].values for end in ("mean", "low", "high"))
    finite = np.isfinite(line["after"].values)
    axes.fill_between(places[finite], low[finite], high[finite], color=colour, alpha=0.15, linewidth=0)
    axes.vlines(places, low, high, color=colour, alpha=0.5, linewidth=1.2)
    axes.plot(places[finite], mean[finite], "o-", color=colour, markersize=4.5, label=label)
    if not finite.all():
        axes.plot(places[-2:], mean[-2:], ":", color=colour)
        axes.plot(places[-1], mean[-1], "o", color=colour, markerfacecolor="white", markersize=5.5)


def draw_habitat(pairs: Sequence[tuple[xr.DataArray, xr.DataArray]], names: Sequence[str]) -> Figure:
    rows, columns = pairs[0][0].shape
    height = float(np.clip(3.3 * rows / columns, 1.5, 5)) + 0.6
    figure, grid = plt.subplots(len(pairs), 3, figsize=(12.6, height * len(pairs)), squeeze=False)
    for pair, name, panels in zip(pairs, names, grid, strict=True):
        (before, after), label = densities(pair)
        most, change = float(max(before.max(), after.max())), after.values - before.values
        reach = float(np.abs(change).max()) or 1
        totals = [each.attrs["individuals"] for each in (before, after)]
        layers = [
            (before.values, HABITAT, 0, most, f"Before: {totals[0]:,} individuals"),
            (after.values, HABITAT, 0, most, f"After: {totals[1]:,} individuals"),
            (change, CHANGE, -reach, reach, f"Change: {totals[1] / totals[0] - 1:+.1%}".replace("-", "−")),
        ]
        for axes, (values, colours, least, greatest, title) in zip(panels, layers, strict=True):
            image = axes.imshow(values, colours, vmin=least, vmax=greatest, origin=before.attrs["origin"])
            axes.set(xticks=[], yticks=[], frame_on=False)
            series.title(axes, title)
            if axes is not panels[0]:
                ticks = MaxNLocator(4, integer=True)
                figure.colorbar(image, ax=axes, label=label, shrink=0.8, ticks=ticks)
        panels[0].set_ylabel(name, fontsize="small", wrap=True)
    return figure
