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
    most = max(float(each.max()) for each in maps)
    for axes, each, name in zip(panels, maps, names, strict=True):
        (rows, columns), origin = each.attrs["cells"], each.attrs["origin"]
        extent = (0, columns, 0, rows) if origin == "lower" else (0, columns, rows, 0)
        image = axes.imshow(each.values, HABITAT, vmin=0, vmax=most, origin=origin, extent=extent)
        axes.set(xlabel="Column", ylabel="Row", frame_on=False)
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(MaxNLocator(4, integer=True))
        series.title(axes, f"{name}: " * bool(name) + f"{each.attrs['individuals']:,} individuals")
    ticks = MaxNLocator(4, integer=True)
    figure.colorbar(image, ax=panels, label="Individuals in a cell", shrink=0.7, ticks=ticks)
    return figure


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
    demes, transform = scenario["epoch0_demes"].values, Grid.of(scenario).transform
    means, block = demes, math.ceil(max(demes.shape) / MOST_PIXELS)
    for axis, length in enumerate(demes.shape):
        starts = np.arange(0, length, block)
        means = np.add.reduceat(means, starts, axis) / np.expand_dims(np.diff([*starts, length]), 1 - axis)
    origin = "lower" if transform and transform[4] > 0 else "upper"  # north is up
    return xr.DataArray(
        means, attrs={"individuals": int(demes.sum()), "origin": origin, "cells": demes.shape}
    )
