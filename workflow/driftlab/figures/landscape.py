"""Habitat maps."""

import math
from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from driftlab.figures import series
from driftlab.maps.grid import Grid
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike

MOST_PIXELS = 800  # along a map's side
BARE = "#F2F0EB"
HABITAT = LinearSegmentedColormap.from_list("habitat", [BARE, "#7FBF9B", "#00553E"])


def draw(scenarios: Sequence[PathLike], names: Sequence[str]) -> Figure:
    maps = [coarsened(path) for path in scenarios]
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


def point_names(dataset: xr.Dataset, points: Sequence[int]) -> list[str]:
    """What tells these points of the dataset's sweep apart."""
    swept = series.settings_of(dataset)[1:]
    shape = [dataset.sizes[key] for key in swept]
    places = [dict(zip(swept, np.unravel_index(at, shape), strict=True)) for at in points if swept]
    varied = [key for key in swept if len({place[key] for place in places}) > 1]
    return [series.label(dataset.isel(place), varied, swept) for place in places] or [""]


def coarsened(scenario: PathLike) -> xr.DataArray:
    """The mean deme in blocks of cells."""
    with artefacts.open_lazily(scenario, "scenario") as dataset:
        demes, transform = dataset["epoch0_demes"].values, Grid.of(dataset).transform
    means, block = demes, math.ceil(max(demes.shape) / MOST_PIXELS)
    for axis, length in enumerate(demes.shape):
        starts = np.arange(0, length, block)
        means = np.add.reduceat(means, starts, axis) / np.expand_dims(np.diff([*starts, length]), 1 - axis)
    origin = "lower" if transform and transform[4] > 0 else "upper"  # north is up
    return xr.DataArray(
        means, attrs={"individuals": int(demes.sum()), "origin": origin, "cells": demes.shape}
    )
