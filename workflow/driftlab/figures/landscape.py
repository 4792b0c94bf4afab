"""Habitat maps."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from driftlab.figures import series
from driftlab.maps.grid import Grid
from driftlab.runtime.errors import InputError

SHAPE_THE_MAP = r"scenario($|\.(?!dispersal|turnover|edges))|loss\.baseline"  # swept keys
MOST_LANDSCAPES = 6
MOST_PIXELS = 800  # along a map's side
BARE = "#F2F0EB"
HABITAT = LinearSegmentedColormap.from_list("habitat", [BARE, "#7FBF9B", "#00553E"])


def figure(name: str, results: series.Results, interval: float) -> Figure:
    points = with_other_maps(results("summary"), MOST_LANDSCAPES)
    return draw([coarsened(results(f"{folder}scenario")) for folder in points], list(points.values()))


def draw(maps: Sequence[xr.DataArray], names: Sequence[str]) -> Figure:
    figure, panels = series.grid(len(maps))
    maps, label = densities(maps)
    on_ground = all(each.attrs["cell_size"] for each in maps)
    most = max(float(each.max()) for each in maps)
    for axes, each, name in zip(panels, maps, names, strict=True):
        (rows, columns), origin = each.attrs["cells"], each.attrs["origin"]
        if on_ground:
            rows, columns = (cells * each.attrs["cell_size"] / 1000 for cells in (rows, columns))
        extent = (0, columns, 0, rows) if origin == "lower" or on_ground else (0, columns, rows, 0)
        image = axes.imshow(each.values, HABITAT, vmin=0, vmax=most, origin=origin, extent=extent)
        axes.set(xlabel="km" if on_ground else "Column", ylabel="km" if on_ground else "Row", frame_on=False)
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(MaxNLocator(4, integer=not on_ground))
        series.title(axes, f"{name}: " * bool(name) + f"{each.attrs['individuals']:,} individuals")
    ticks = MaxNLocator(4, integer=True)
    figure.colorbar(
        image,
        ax=panels,
        label=label,
        shrink=0.7,
        ticks=ticks,
    )
    return figure


def densities(maps: Sequence[xr.DataArray]) -> tuple[Sequence[xr.DataArray], str]:
    """Maps by the hectare if all can be, so that cells of different sizes look alike; and their label."""
    if not all(each.attrs["cell_size"] for each in maps):
        return maps, "Individuals in a cell"
    by_hectare = [each.copy(data=each.values * 1e4 / each.attrs["cell_size"] ** 2) for each in maps]
    return by_hectare, "Individuals in a hectare"


def with_other_maps(dataset: xr.Dataset, most: int) -> dict[str, str]:
    """The first points of a sweep whose habitats differ: the folder of each, and what tells it apart."""
    swept = series.settings_of(dataset)[1:]
    keys = [key for key in swept if re.match(SHAPE_THE_MAP, key) and dataset.sizes[key] > 1]
    first: dict[Any, tuple[dict[str, Any], str]] = {}
    for place, folder in series.points(dataset):
        first.setdefault(tuple(place[key] for key in keys), (place, folder))
    return {
        folder: series.label(dataset.sel(place), keys, swept) for place, folder in list(first.values())[:most]
    }


def coarsened(scenario: xr.Dataset) -> xr.DataArray:
    """The mean deme in blocks of cells."""
    if "epoch0_demes" not in scenario:
        raise InputError("only a `map` scenario has a landscape to draw")
    demes, grid = scenario["epoch0_demes"].values, Grid.of(scenario)
    means, block = demes, math.ceil(max(demes.shape) / MOST_PIXELS)
    for axis, length in enumerate(demes.shape):
        starts = np.arange(0, length, block)
        means = np.add.reduceat(means, starts, axis) / np.expand_dims(np.diff([*starts, length]), 1 - axis)
    origin = "lower" if grid.transform and grid.transform[4] > 0 else "upper"  # north is up
    return xr.DataArray(
        means,
        attrs={
            "individuals": int(demes.sum()),
            "origin": origin,
            "cells": demes.shape,
            "cell_size": grid.square_size,
        },
    )
