"""Figures of a forecast: species through time, the differences between futures, and where it happens."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure

from driftlab.figures import series, style
from driftlab.figures.landscape import BARE
from driftlab.maps.grid import Grid
from driftlab.study.forecast import UNCHANGED

MOST_ROWS, MOST_PAIRS, MOST_MAPS, MOST_ZONES, MOST_TICKS = 4, 10, 8, 30, 8
MOST_PIXELS = 400  # along a map's side
INTERVALS = "Means of {count:,} replicates, with 95% confidence intervals"
SPECIES = LinearSegmentedColormap.from_list("species", [BARE, "#F2C879", style.PALETTE[1], "#4A0D00"])


def figure(name: str, results: series.Results, interval: float) -> Figure:
    if name == "forecast_map":
        return _maps(results(name))
    dataset = results("forecast_zones" if name == "forecast_zones" else "forecast")
    rows = _settings(dataset, MOST_ROWS)
    draw: Callable[..., None] = (
        _species if name == "forecast" else _zones if "zone" in dataset.dims else _differences
    )
    columns = 2 if draw is _species else 1
    height = (
        1.2 + 0.12 * min(dataset.sizes["zone"], MOST_ZONES) * dataset.sizes["future"]
        if draw is _zones
        else 3.8
    )
    drawn = plt.figure(figsize=(3 + 4.2 * columns, max(height, 2.8) * len(rows) + 0.9))
    grid = drawn.subplots(len(rows), columns, squeeze=False)
    for (title, row), panels in zip(rows, grid, strict=True):
        draw(row, *panels)
        series.title(panels[0], title)
    series.legend(drawn, grid[0, 0])
    count, total = (
        dataset.sizes["replicate"],
        math.prod(dataset.sizes[key] for key in series.settings_of(dataset)),
    )
    notes = [
        INTERVALS.format(count=count) if count > 1 else "One replicate",
        f"{len(rows)} of {total} settings" * (len(rows) < total),
    ]
    drawn.suptitle("; ".join(filter(None, notes)), fontsize="x-small", color="0.35")
    return drawn


def _settings(dataset: xr.Dataset, most: int) -> list[series.Series]:
    keys = series.settings_of(dataset)
    varied = [key for key in keys if dataset.sizes[key] > 1]
    rows = series.split(dataset.isel({key: 0 for key in keys if key not in varied}), varied)
    return [rows[at] for at in np.unique(np.linspace(0, len(rows) - 1, most).round().astype(int))]


def _colours(dataset: xr.Dataset) -> dict[str, Any]:
    futures = dataset["future"].values.tolist()
    return dict(zip(futures, ["0.45", *series.colours(len(futures) - 1)], strict=True))


def _extinctions(dataset: xr.Dataset) -> str:
    return "local extinctions" if dataset.attrs["scope"] == "local" else "extinctions"


def _when(dataset: xr.Dataset) -> str:
    """Of a dataset at one time."""
    years = "years" in dataset.coords
    return f"after {dataset['years' if years else 'after'].item():,.6g} {'years' if years else 'generations'}"


def _time_axis(axes: Axes, dataset: xr.Dataset) -> np.ndarray:
    """Logarithmic, with 0 one step before the first other time."""
    years = "years" in dataset.coords
    times = dataset["years" if years else "after"].values
    axes.set_xscale("symlog", linthresh=times[times > 0].min() if times.any() else 1, linscale=0.7)
    ticks = times[:: -(-len(times) // MOST_TICKS)]
    axes.set_xticks(ticks, [f"{time:,.6g}" for time in ticks], fontsize="small")
    axes.minorticks_off()
    axes.set_xlabel(f"{'Years' if years else 'Generations'} from now")
    return times


def _curve(axes: Axes, times: np.ndarray, line: xr.Dataset, variable: str, colour: Any, label: str) -> None:
    mean, low, high = (line[f"{variable}_{end}"].values for end in ("mean", "low", "high"))
    axes.fill_between(times, low, high, color=colour, alpha=0.15, linewidth=0)
    axes.vlines(times, low, high, color=colour, alpha=0.6, linewidth=1.2)
    axes.plot(times, mean, "o-", color=colour, markersize=4.5, label=style.literal(label).lstrip("_"))


def _species(dataset: xr.Dataset, left: Axes, right: Axes) -> None:
    times, _ = _time_axis(left, dataset), _time_axis(right, dataset)
    for future, colour in _colours(dataset).items():
        line = dataset.sel(future=future)
        _curve(left, times, line, "original_species", colour, future)
        _curve(right, times, line, "excess_extinctions", colour, future)
        if (half := line["half_excess_after"].item()) > 0:
            level = float(line["excess_extinctions_mean"].max()) / 2
            right.plot(
                half * times[-1] / dataset["after"].values[-1],
                level,
                "D",
                color=colour,
                markerfacecolor="white",
            )
    left.set(ylabel="Today's species still present", ylim=(0, None))
    right.set_ylabel(f"Excess {_extinctions(dataset)}")


def _differences(dataset: xr.Dataset, axes: Axes) -> None:
    futures = [name for name in dataset["future"].values.tolist() if name != UNCHANGED]
    pairs = [*itertools.combinations(futures, 2), *((UNCHANGED, name) for name in futures)][:MOST_PAIRS]
    times = _time_axis(axes, dataset)
    for pair, colour in zip(pairs, series.colours(len(pairs)), strict=True):
        ahead = dataset["saved_mean"].sel(future=pair[0], against=pair[1]).sum() >= 0
        better, worse = pair if ahead else pair[::-1]
        _curve(
            axes,
            times,
            dataset.sel(future=better, against=worse),
            "saved",
            colour,
            f"{better} against {worse}",
        )
    axes.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    axes.set_ylabel("Today's species saved")


def _zones(dataset: xr.Dataset, axes: Axes) -> None:
    richest = np.argsort(-dataset["starting_richness_mean"].values, kind="stable")[:MOST_ZONES]
    last, colours = dataset.isel(after=-1, zone=richest), _colours(dataset)
    places = np.arange(last.sizes["zone"])
    for at, (future, colour) in enumerate(colours.items()):
        mean, low, high = (last[f"extinctions_{end}"].sel(future=future) for end in ("mean", "low", "high"))
        shifted = places + 0.7 * ((at + 0.5) / len(colours) - 0.5)
        axes.hlines(shifted, low, high, color=colour, linewidth=1.5)
        axes.plot(mean, shifted, "o", color=colour, markersize=4.5, label=style.literal(future).lstrip("_"))
    starting = zip(last["zone"].values.tolist(), last["starting_richness_mean"].values, strict=True)
    axes.set_yticks(
        places,
        [style.literal(f"{zone!s:.40} ({count:,.0f} species)") for zone, count in starting],
        fontsize="small",
    )
    axes.set(xlabel=f"Local extinctions {_when(last)}", ylim=(len(places) - 0.5, -0.5), xlim=(0, None))


def _maps(dataset: xr.Dataset) -> Figure:
    """For the first setting, at the last time."""
    title, chosen = _settings(dataset, 1)[0]
    grid, last = Grid.of(dataset), chosen.isel(after=-1)
    layers = {"Today's species": last["endemism"].values}
    for future in last["future"].values.tolist()[:MOST_MAPS]:
        layers[f"{future}: {_extinctions(dataset)} {_when(last)}"] = (
            last["extinctions"].sel(future=future).values
        )
    rows, columns = (np.flatnonzero(last["endemism"].values.any(axis=axis)) for axis in (1, 0))
    window = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    height, width = last["endemism"].values[window].shape
    block, size = -(-max(height, width) // MOST_PIXELS), grid.square_size
    step = size / 1000 if size else 1
    images = [
        xr.DataArray(each[window]).coarsen(dim_0=block, dim_1=block, boundary="pad").mean().values / step**2
        for each in layers.values()
    ]
    norm = PowerNorm(0.5, 0, np.quantile(images[0][images[0] > 0], 0.99))
    drawn, panels = series.grid(len(layers))
    origin: Any = "lower" if grid.transform and grid.transform[4] > 0 else "upper"  # north is up
    for axes, (name, values), image in zip(panels, layers.items(), images, strict=True):
        shown = axes.imshow(
            image, SPECIES, norm=norm, origin=origin, extent=(0, width * step, 0, height * step)
        )
        axes.set(xlabel="km" if size else "Cells", frame_on=False)
        series.title(axes, style.literal(f"{name} ({values.sum():,.1f})"))
    drawn.colorbar(
        shown, ax=panels, shrink=0.7, extend="max", label=f"Species {'per km²' if size else 'in a cell'}"
    )
    drawn.suptitle(title, fontsize="small")
    return drawn
