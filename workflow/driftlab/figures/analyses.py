"""Figures of an experiment's analyses."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from driftlab.analysis.statistic import Curve, named
from driftlab.analysis.suite import COMPARED
from driftlab.figures import series, style
from driftlab.maps.grid import Grid

BEST_SHOWN = 3
RANKED_SHOWN = 20
MOST_NAMES = 40  # of plots, along an axis
MOST_PIXELS = 1500  # along a map's side


def figure(name: str, results: series.Results, interval: float) -> Figure:
    dataset = results(f"analyses/{name.removesuffix('_fit')}")
    return OTHERS[name](dataset, interval) if name in OTHERS else curves(named(name).CURVE, dataset, interval)


def _panels(dataset: xr.Dataset, draw: Callable[[Axes, list[series.Series]], None]) -> Figure:
    """With a sweep, a panel for each speciation value and a series for each point; else just one panel."""
    keys = series.settings_of(dataset)
    panels = series.split(dataset, keys[:1] if keys[1:] else [])
    figure, grid = series.grid(len(panels), share=True)
    for axes, (name, panel) in zip(grid, panels, strict=True):
        parts = series.split(panel, keys[1:] or keys)
        draw(axes, parts)
        series.title(axes, name)
    series.note_omissions(figure, dataset, len(panels) * len(parts))
    series.legend(figure, grid[0])
    return figure


def curves(curve: Curve, dataset: xr.Dataset, interval: float) -> Figure:
    for suffix in "m", "ha":
        if f"{curve.x}_{suffix}" in dataset:
            curve = curve._replace(x=f"{curve.x}_{suffix}", xlabel=curve.xlabel.replace("cells", suffix))
    return _panels(dataset, lambda axes, parts: _draw_curves(axes, curve, parts, interval))


def _draw_curves(axes: Axes, curve: Curve, parts: list[series.Series], interval: float) -> None:
    ranks = curve.x == "rank"
    for (name, part), colour in zip(parts, series.colours(len(parts)), strict=True):
        if ranks:  # a few hundred ranks draw the same curve as a million
            last = int((part.abundance > 0).sum("rank").max())
            spaced = np.concatenate([np.geomspace(1, last, 300), np.linspace(1, last, 300)])
            part = part.isel(rank=np.unique(spaced.round().astype(int)) - 1)
        x = part[curve.x].isel(replicate=0, missing_dims="ignore")
        series.band(axes, x, part[curve.y], interval, colour, name, marker="" if ranks else "o")
    axes.set(xlabel=curve.xlabel, ylabel=curve.ylabel, yscale=curve.yscale)
    if curve.xscale != "symlog":
        axes.set_xscale(curve.xscale)
    else:
        shortest = min(float(part[curve.x].where(part[curve.x] > 0).min().fillna(1)) for _, part in parts)
        linear = 10 ** np.floor(np.log10(shortest)) if curve.x.endswith("_m") else 1
        axes.set_xscale("symlog", linthresh=linear, linscale=0.3)
        axes.set_xlim(left=-0.2 * linear)
        axes.xaxis.set_major_formatter("{x:g}")
    if curve.x == "octave":
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.xaxis.set_major_formatter(
            lambda octave, _: f"{2**octave:g}" if octave < 14 else f"$2^{{{octave:g}}}$"
        )
    if ranks:
        axes.set_ylim(0.8, 1.5 * max(each.dataLim.y1 for each in axes.get_shared_y_axes().get_siblings(axes)))


def _patches(dataset: xr.Dataset, interval: float) -> Figure:
    figure, (richness, endemics, *diversities) = series.grid(4)
    parts = series.split(dataset, series.settings_of(dataset))
    for at, ((name, part), colour) in enumerate(zip(parts, series.colours(len(parts)), strict=True)):
        part = part.dropna("patch", subset=["individuals"])
        for axes, variable in (richness, "richness"), (endemics, "endemics"):
            series.bars(axes, part.individuals, part[variable], interval, colour, name)
        for axes, variable in zip(diversities, ("alpha", "beta"), strict=True):
            series.bars(axes, at, part[variable], interval, colour, name)
    for axes, name in (richness, "Species"), (endemics, "Endemic species"):
        axes.set(xlabel="Sampled individuals in the patch", ylabel=name, xscale="log")
        axes.set_yscale("symlog", linthresh=1, linscale=0.3)
        axes.set_ylim(-0.3, 1.5 * richness.dataLim.y1)
    for axes, name in zip(
        diversities, ("Alpha: mean species in a patch", "Beta: gamma / alpha"), strict=True
    ):
        axes.set(
            xlabel="Setting", ylabel=name, xticks=[], xlim=(-1, len(parts)), ylim=(0, 1.1 * axes.dataLim.y1)
        )
    series.note_omissions(figure, dataset, len(parts))
    series.legend(figure, richness)
    return figure


def _plots(dataset: xr.Dataset, interval: float) -> Figure:
    names = dataset["plot"].values
    places, step = np.arange(len(names)), -(-len(names) // MOST_NAMES)

    def draw(axes: Axes, parts: list[series.Series]) -> None:
        for at, ((name, part), colour) in enumerate(zip(parts, series.colours(len(parts)), strict=True)):
            series.bars(
                axes, places + 0.6 * ((at + 0.5) / len(parts) - 0.5), part.richness, interval, colour, name
            )
        labels = [style.literal(name[:24]) for name in names[::step]]
        axes.set_xticks(
            places[::step], labels, rotation=90 if len("".join(labels)) > 30 else 0, fontsize="x-small"
        )
        axes.set(xlabel="Plot", ylabel="Species")

    return _panels(dataset, draw)


def _richness_map(dataset: xr.Dataset, interval: float) -> Figure:
    grid = Grid.of(dataset)
    placed = "spatial_ref" in dataset.coords and "x" in dataset.coords
    labels = ("Longitude", "Latitude") if grid.in_degrees else ("Easting", "Northing")
    parts = series.split(dataset, series.settings_of(dataset))
    figure, panels = series.grid(len(parts))
    for axes, (name, part) in zip(panels, parts, strict=True):
        image = part.richness.assign_coords(x=part.x, y=part.y)
        rows, columns = (np.flatnonzero(image.notnull().any(other)) for other in "xy")
        image = image[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        steps = (grid.transform[0], grid.transform[4]) if placed and grid.transform else (1, 1)
        (left, right), (top, bottom) = (
            image[name].values[[0, -1]] + np.array([-0.5, 0.5]) * step
            for name, step in zip("xy", steps, strict=True)
        )
        block = -(-max(image.shape) // MOST_PIXELS)
        pixels = image.coarsen(x=block, y=block, boundary="pad").mean() if block > 1 else image
        drawn = axes.imshow(pixels, extent=(left, right, bottom, top), interpolation="nearest")
        radius = f"{part.radius_m.item():,.0f} m" if "radius_m" in part else f"{part.radius.item():g} cells"
        label = f"Species within {radius}" if part.radius.item() else "Species in a cell"
        figure.colorbar(drawn, ax=axes, shrink=0.8, label=label)
        axes.set(**dict(zip(("xlabel", "ylabel"), labels if placed else ("Column", "Row"), strict=True)))
        if placed:
            axes.set(xlim=sorted((left, right)), ylim=sorted((top, bottom)))
            axes.ticklabel_format(style="plain", useOffset=False)
        axes.locator_params(axis="x", nbins=3)
        series.title(axes, name)
    series.note_omissions(figure, dataset, len(parts))
    return figure


def _ranked(dataset: xr.Dataset, most: int) -> list[series.Series]:
    ranks, keys = dataset.fit_rank, series.settings_of(dataset)
    places = [np.unravel_index(at, ranks.shape) for at in ranks.values.argsort(axis=None)[:most]]
    parts = [dataset.isel(dict(zip(ranks.dims, place, strict=True))) for place in places]
    return [(f"{part.fit_rank.item()}. {series.label(part, keys, keys)}", part) for part in parts]


def _census(dataset: xr.Dataset, interval: float) -> Figure:
    parts = _ranked(dataset, BEST_SHOWN)
    best = parts[0][1]
    figure, grid = series.grid(len(COMPARED))
    for axes, curve in zip(grid, (named(name).CURVE for name in COMPARED), strict=True):
        x, y = best.get(f"observed_{curve.x}", best[curve.x]), best[f"observed_{curve.y}"]
        shown = y > 0 if curve.yscale == "log" else y.notnull()
        axes.plot(x[shown], y[shown], "o", color="black", markersize=3.5, label="Census", zorder=3)
        _draw_curves(axes, curve, parts, interval)
    series.legend(figure, grid[0])
    return figure


def _census_fit(dataset: xr.Dataset, interval: float) -> Figure:
    names, parts = zip(*_ranked(dataset, RANKED_SHOWN), strict=True)
    figure, (axes,) = series.grid(1)
    figure.set_size_inches(8, 1.8 + 0.3 * len(parts))
    axes.barh(range(len(parts)), [part.misfit.item() for part in parts], color="0.85", label="All curves")
    curves = [str(name) for name in dataset if str(name).startswith("misfit_")]
    for name, marker, colour in zip(curves, "os^D", style.PALETTE, strict=False):
        text = name.removeprefix("misfit_").replace("_", " ").capitalize()
        axes.plot([part[name].item() for part in parts], range(len(parts)), marker, color=colour, label=text)
    axes.set_yticks(range(len(parts)), names, fontsize="small")
    axes.set(xlabel="Misfit (standard deviations between replicates)", ylim=(len(parts) - 0.5, -0.5))
    series.legend(figure, axes)
    return figure


OTHERS = {
    "patches": _patches,
    "plots": _plots,
    "richness_map": _richness_map,
    "census": _census,
    "census_fit": _census_fit,
}
