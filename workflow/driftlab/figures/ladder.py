"""The multiscale engine's ladder: its nodes on a few rungs, and how they grow with time."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from driftlab.figures import layout, maps, settings, style
from driftlab.figures.error_bars import ErrorBars
from driftlab.study.names import counted, number

MOST_MAPS = 5
SHADES = ListedColormap([*style.PALETTE[:6], "#F0E442", "#555555", "#8C510A", "#BBBBBB", "#542788"])


def figure(
    name: str, results: layout.Results, bars: ErrorBars, generation_years: float | None = None
) -> Figure:
    """Of a sweep's first point."""
    summary, unit = results("summary"), "years" if generation_years else "generations"
    folder, speciation = settings.points(summary)[0][1], summary["speciation"]
    ladder = results(f"{folder}ladder")
    lifetime = (generation_years or 1) / float(speciation.where(speciation > 0).min())
    entered, on_a_map = ladder["entered"].values * (generation_years or 1), "view" in ladder
    used = max(1, int(np.count_nonzero(entered < 10 * lifetime)))
    shown = np.unique(np.linspace(0, used - 1, MOST_MAPS * on_a_map).round().astype(int)).tolist()
    drawn, (*panels, growth) = layout.grid(len(shown) + 1)
    if on_a_map:
        scenario = results(f"{folder}scenario")
        sheet = maps.Sheet(scenario, scenario["epoch0_demes"].values > 0)
        for axes, rung, image in zip(panels, shown, _nodes(ladder, shown, sheet), strict=True):
            sheet.draw(axes, image, SHADES, Normalize(-0.5, SHADES.N - 0.5))
            layout.title(
                axes,
                f"From {number(entered[rung], 2)} {unit} ago",
                counted(int(ladder["nodes"][rung]), "node"),
            )
    if on_a_map:
        sizes, label = ladder["nodes"].values, "Nodes"
    else:
        cell = settings.cell_size(settings.split(summary, most=1)[0][1])
        sizes = 2.0 ** ladder["bits"].values.sum(axis=1) * (cell**2 / 1e4 if cell else 1)
        label = f"Area of a node ({'ha' if cell else 'cells'})"
    growth.loglog(entered[entered > 0], sizes[entered > 0], "o-", drawstyle="steps-post", markersize=3)
    if np.isfinite(lifetime):
        growth.axvline(lifetime, color=style.PALETTE[1], linestyle=":", label="1 / ν")
        growth.legend(fontsize="small")
    growth.set(xlabel=f"{unit.capitalize()} ago", ylabel=label)
    return drawn


def _nodes(ladder: xr.Dataset, rungs: list[int], sheet: maps.Sheet) -> Iterator[np.ndarray]:
    """The shade of each pixel's node, on each of these rungs. The ladder's view may be coarser."""
    view, links = ladder["view"].values, np.cumsum(ladder["links"].values)
    rows, columns = (
        np.arange(size)[part][:: sheet.block] * coarse // size
        for size, part, coarse in zip(sheet.shown.shape, sheet.window, view.shape, strict=True)
    )
    view = view[np.ix_(rows, columns)]
    nodes = view[view >= 0]
    for rung, parents in enumerate(np.split(ladder["parent"].values, links[:-1])[: max(rungs) + 1]):
        nodes = parents[nodes]
        if rung in rungs:
            image = np.full(view.shape, np.nan)
            image[view >= 0] = (
                np.random.default_rng(0).permutation(int(ladder["nodes"][rung]))[nodes] % SHADES.N
            )
            yield image
