"""Figures of an experiment's analyses."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from driftlab.analysis.statistic import Curve
from driftlab.analysis.suite import COMPARED, STATISTICS
from driftlab.figures import layout, maps, settings, style
from driftlab.figures.amounts import amount
from driftlab.figures.error_bars import ErrorBars
from driftlab.figures.settings import Series
from driftlab.study.names import counted, length, number

SETTINGS_SHOWN, RUNS_SHOWN = 6, 30
MOST_NAMES = 40  # of plots, along an axis
SUBJECTS = {
    "species_area": "the mean number of species",
    "similarity": "the chance that two individuals are of one species",
    "nearest_conspecific": "the share of individuals with a conspecific in reach",
}
DIVERSITIES = {"alpha": "Mean species in a patch (α)", "beta": "Turnover between patches (β)"}


def figure(name: str, results: layout.Results, bars: ErrorBars) -> Figure:
    dataset = results(f"analyses/{name}")
    dataset = dataset.assign_attrs(settings=results("summary").attrs["settings"])  # they have the units
    if name in OTHERS:
        return OTHERS[name](dataset, bars)
    curve = _on_the_ground(STATISTICS[name].CURVE, dataset)
    drawn = curves(curve, dataset, bars)
    setting, first = settings.split(dataset, most=1)[0]
    layout.finding(drawn, _finding(name, curve, first), setting)
    return drawn


def _on_the_ground(curve: Curve, dataset: xr.Dataset) -> Curve:
    for suffix in "m", "ha":
        if f"{curve.x}_{suffix}" in dataset:
            return curve._replace(x=f"{curve.x}_{suffix}", xlabel=curve.xlabel.replace("cells", suffix))
    return curve


def _finding(name: str, curve: Curve, one: xr.Dataset) -> str:
    means = one[[curve.x, curve.y]].mean("replicate")
    x, y = means[curve.x].values, means[curve.y].values
    x, y = (each[np.isfinite(x) & np.isfinite(y)] for each in (x, y))
    if not y.size:
        return "the sample is too small for this statistic."
    if name == "rank_abundance":
        return f"the commonest species has on average {number(100 * y[0] / y.sum(), 2)}% of the individuals."
    if name == "octaves":
        return f"on average {amount(y[x < 3].sum())} of {amount(y.sum())} species have under 8 individuals."
    unit = curve.xlabel.partition("(")[2].rstrip(")")
    ends = [f"{number(y[at], 3)} at {number(x[at], 3)} {unit}" for at in sorted({0, len(y) - 1})]
    return f"{SUBJECTS.get(name, 'the mean')} is {' and '.join(ends)}.".replace(" 1 cells", " 1 cell")


def _panels(dataset: xr.Dataset, bars: ErrorBars, draw: Callable[[Axes, list[Series]], None]) -> Figure:
    """With a sweep, a panel for each speciation value and a series for each point; else just one panel."""
    keys = settings.keys_of(dataset)
    panels = settings.split(dataset, keys[:1] if keys[1:] else [])
    figure, grid = layout.grid(len(panels), share=True)
    for axes, (name, panel) in zip(grid, panels, strict=True):
        parts = settings.split(panel, keys[1:] or keys)
        draw(axes, parts)
        layout.title(axes, name)
    for axes in grid:
        _tidy(axes)
        axes.set_ylabel(axes.get_ylabel() * axes.get_subplotspec().is_first_col())  # type: ignore[union-attr]
    layout.legend(figure, grid[0])
    layout.note(figure, bars.meaning(dataset), settings.omitted(dataset, len(panels) * len(parts)))
    return figure


def _tidy(axes: Axes) -> None:
    for axis in axes.xaxis, axes.yaxis:
        if axis.get_scale() == "log":
            layout.plain_numbers(axis)
    if axes.get_yscale() == "symlog":  # it counts things
        axes.set_ylim(bottom=-0.3)


def curves(curve: Curve, dataset: xr.Dataset, bars: ErrorBars) -> Figure:
    def draw(axes: Axes, parts: list[Series]) -> None:
        _lay_out(axes, curve, parts)
        for at, ((name, part), colour) in enumerate(zip(parts, layout.colours(len(parts)), strict=True)):
            bars.draw(axes, *_runs(curve, part), colour, name, (at, len(parts)))

    return _panels(dataset, bars, draw)


def _runs(curve: Curve, part: xr.Dataset) -> tuple[np.ndarray, xr.DataArray]:
    """The places along the axis, and each replicate's values there."""
    if curve.x == "rank":
        # The curve ends at one individual, and a few hundred ranks draw the same as a million.
        last = int((part.abundance.mean("replicate") >= 1).sum())
        spaced = np.concatenate([np.geomspace(1, last, 300), np.linspace(1, last, 300)])
        part = part.isel(rank=np.unique(spaced.round().astype(int)) - 1)
    return part[curve.x].isel(replicate=0, missing_dims="ignore").values, part[curve.y]


def _lay_out(axes: Axes, curve: Curve, parts: list[Series]) -> None:
    axes.set(xlabel=curve.xlabel, ylabel=curve.ylabel, yscale=curve.yscale)
    if curve.xscale != "symlog":
        axes.set_xscale(curve.xscale)
    else:
        shortest = min(float(part[curve.x].where(part[curve.x] > 0).min().fillna(1)) for _, part in parts)
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(shortest)), linscale=0.4)
        axes.xaxis.set_major_formatter(lambda value, _: number(value))
    if curve.x in ("octave", "rank"):
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    if curve.x == "octave":
        axes.xaxis.set_major_formatter(
            lambda octave, _: number(2**octave) if octave < 14 else f"$2^{{{octave:g}}}$"
        )


def _patches(dataset: xr.Dataset, bars: ErrorBars) -> Figure:
    """With one setting, its alpha and beta diversity are only stated."""
    several = settings.count(dataset) > 1
    figure, (richness, endemics, *diversities) = layout.grid(2 + 2 * several)
    parts = settings.split(dataset)
    size, words = ("area_ha", "area (ha)") if "area_ha" in dataset else ("individuals", "individuals")
    for axes, variable, label in (richness, "richness", "Species"), (endemics, "endemics", "Endemic species"):
        axes.set(xlabel=f"Sampled {words} of the patch", ylabel=label, xscale="log")
        axes.set_yscale("symlog", linthresh=1, linscale=0.3)
        axes.yaxis.set_major_formatter(lambda value, _: number(value))
        for (name, part), colour in zip(parts, layout.colours(len(parts)), strict=True):
            part = part.dropna("patch", subset=["individuals"])
            bars.draw(axes, part[size], part[variable], colour, name, joined=False)
        axes.set_ylim(top=1.5 * richness.dataLim.y1)
        _tidy(axes)
    for axes, (variable, label) in zip(diversities, DIVERSITIES.items(), strict=False):
        for at, ((name, part), colour) in enumerate(zip(parts, layout.colours(len(parts)), strict=True)):
            bars.draw(axes, at, part[variable], colour, name, joined=False)
        axes.set(xlabel="Settings, as in the legend", ylabel=label, xticks=[], xlim=(-1, len(parts)), ylim=0)
    layout.legend(figure, richness)
    layout.note(figure, bars.meaning(dataset), settings.omitted(dataset, len(parts)))
    setting, first = parts[0]
    alpha, beta, gamma = (first[name].mean().item() for name in ("alpha", "beta", "gamma"))
    sentence = (
        f"a patch has on average {amount(alpha)} of the {amount(gamma)} species (β = {number(beta, 3)})."
    )
    layout.finding(figure, sentence, setting)
    return figure


def _plots(dataset: xr.Dataset, bars: ErrorBars) -> Figure:
    names = dataset["plot"].values
    places = np.arange(len(names))

    def draw(axes: Axes, parts: list[Series]) -> None:
        for at, ((name, part), colour) in enumerate(zip(parts, layout.colours(len(parts)), strict=True)):
            bars.draw(axes, places, part.richness, colour, name, (at, len(parts)), joined=False)
        layout.columns(axes, names.tolist(), MOST_NAMES)
        axes.set(xlabel="Plot", ylabel="Species", xlim=(-0.5, len(names) - 0.5))

    figure = _panels(dataset, bars, draw)
    setting, first = settings.split(dataset, most=1)[0]
    means = first["richness"].mean("replicate").values
    sentence = f"the richest plot is {names[np.nanargmax(means)]}, with {amount(np.nanmax(means))} species."
    layout.finding(figure, sentence, setting)
    return figure


def _richness_map(dataset: xr.Dataset, bars: ErrorBars) -> Figure:
    parts = settings.split(dataset)
    sheets = [maps.Sheet(part, part.richness.notnull().values, settings.cell_size(part)) for _, part in parts]
    radii = [_radius(part) for _, part in parts]
    ends = [float(end(part.richness)) for _, part in parts for end in (np.nanmin, np.nanmax)]
    norm, alike = Normalize(min(ends), max(ends)), len(set(radii)) == 1
    figure, panels = maps.panels(len(parts), sheets[0].ratio)
    for axes, (name, part), sheet, radius in zip(panels, parts, sheets, radii, strict=True):
        image = sheet.draw(axes, sheet.pixels(part.richness.values), style.COLOUR_MAP, norm)
        layout.title(axes, name, radius * (not alike))
    maps.colour_bar(figure, image, panels, f"Mean species {radii[0] * alike}".strip())
    layout.note(figure, settings.omitted(dataset, len(parts)))
    layout.finding(
        figure, f"there are {amount(ends[0])} to {amount(ends[1])} species {radii[0]}.", parts[0][0]
    )
    return figure


def _radius(part: xr.Dataset) -> str:
    if not part.radius.item():
        return "in a cell"
    metres = "radius_m" in part
    return f"within {length(part.radius_m.item()) if metres else counted(part.radius.item(), 'cell')}"


def _census(dataset: xr.Dataset, bars: ErrorBars) -> Figure:
    """A census is like one replicate, and not like their mean, so it is drawn among the replicates."""
    parts = [(name or "Simulations", part) for name, part in settings.split(dataset, most=SETTINGS_SHOWN)]
    name, first = parts[0]
    count = min(RUNS_SHOWN // len(parts), dataset.sizes["replicate"])
    figure, grid = layout.grid(len(COMPARED))
    for axes, curve in zip(grid, (STATISTICS[each].CURVE for each in COMPARED), strict=True):
        x, y = first.get(f"observed_{curve.x}", first[curve.x]), first[f"observed_{curve.y}"]
        scale, label = _in_metres(curve, first)
        _lay_out(
            axes, curve._replace(xlabel=label), [(name, first.assign({curve.x: scale * first[curve.x]}))]
        )
        axes.plot(
            scale * x, _drawable(y, curve), "o", color="black", markersize=3.5, label="Census", zorder=3
        )
        for (words, part), colour in zip(parts, layout.colours(len(parts)), strict=True):
            along, runs = _runs(curve, part)
            along = along * _in_metres(curve, part)[0]
            means = _drawable(runs.mean("replicate"), curve)
            axes.plot(along, means, color=colour, label=style.literal(words))
            some = _drawable(runs[:count], curve).T
            axes.plot(along, some, color=colour, linewidth=0.6, alpha=0.3, zorder=1)
        _tidy(axes)
    layout.legend(figure, grid[0])
    lines = f"Thick lines are means, and thin lines {counted(count, 'replicate')} of each setting."
    layout.note(figure, lines, settings.omitted(dataset, len(parts)))
    layout.finding(figure, _species_beside_the_census(dataset))
    return figure


def _in_metres(curve: Curve, part: xr.Dataset) -> tuple[float, str]:
    """The factor and label of an axis. A census's own lengths may be in any unit, unless the study says."""
    if "cells" not in curve.xlabel or not (size := settings.cell_size(part)):
        return 1, curve.xlabel
    scale, unit = (size**2 / 1e4, "ha") if curve.x == "area" else (size, "m")
    return scale, curve.xlabel.replace("cells", unit)


def _drawable(values: xr.DataArray, curve: Curve) -> np.ndarray:
    return (values.where(values > 0) if curve.yscale == "log" else values).values


def _species_beside_the_census(dataset: xr.Dataset) -> str:
    observed = dataset["observed_species"].sum("octave").values.flat[0]
    means = dataset["species"].sum("octave").mean("replicate")
    ends = " to ".join(dict.fromkeys(amount(each.item()) for each in (means.min(), means.max())))
    return (
        f"the census has {observed:,.0f} species, and as many simulated individuals have on average {ends}."
    )


OTHERS = {
    "patches": _patches,
    "plots": _plots,
    "richness_map": _richness_map,
    "census": _census,
}
