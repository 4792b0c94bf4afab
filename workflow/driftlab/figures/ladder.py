"""The multiscale engine's ladder: its nodes on a few rungs, and how they grow with time."""

from typing import Literal

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from driftlab.figures import series, style
from driftlab.figures.landscape import BARE
from driftlab.maps.grid import Grid

MOST_MAPS = 5
SHADES = ListedColormap(
    [*style.PALETTE[:6], "#F0E442", "#555555", "#8C510A", "#BBBBBB", "#542788"]
).with_extremes(bad=BARE)


def figure(name: str, results: series.Results, interval: float) -> Figure:
    """Of a sweep's first point."""
    summary = results("summary")
    folder = series.points(summary)[0][1]
    ladder, lifetime = (
        results(f"{folder}ladder"),
        1 / float(summary["speciation"].where(summary["speciation"] > 0).min()),
    )
    entered, on_a_map = ladder["entered"].values, "view" in ladder
    used = max(1, int(np.count_nonzero(entered < 10 * lifetime)))
    shown = np.unique(np.linspace(0, used - 1, MOST_MAPS * on_a_map).round().astype(int)).tolist()
    figure, (*maps, growth) = series.grid(len(shown) + 1)
    if on_a_map:
        transform = Grid.of(results(f"{folder}scenario")).transform
        _draw_maps(
            dict(zip(shown, maps, strict=True)),
            ladder,
            "lower" if transform and transform[4] > 0 else "upper",
        )
    sizes = ladder["nodes"].values if on_a_map else 2.0 ** ladder["bits"].values.sum(axis=1)
    growth.loglog(entered, sizes, "o-", drawstyle="steps-post", markersize=3)
    if np.isfinite(lifetime):
        growth.axvline(lifetime, color=style.PALETTE[1], linestyle=":", label="1 / ν")
        growth.legend()
    growth.set(xlabel="Generations ago", ylabel="Nodes" if on_a_map else "Cells in a node")
    return figure


def _draw_maps(panels: dict[int, Axes], ladder: xr.Dataset, origin: Literal["upper", "lower"]) -> None:
    view, links = ladder["view"].values, np.cumsum(ladder["links"].values)
    nodes = view[view >= 0]
    for rung, parents in enumerate(np.split(ladder["parent"].values, links[:-1])[: max(panels) + 1]):
        nodes, count = parents[nodes], int(ladder["nodes"][rung])
        if rung in panels:
            image = np.full(view.shape, np.nan)
            image[view >= 0] = np.random.default_rng(0).permutation(count)[nodes] % SHADES.N
            panels[rung].imshow(
                image, SHADES, vmin=-0.5, vmax=SHADES.N - 0.5, origin=origin, interpolation="nearest"
            )
            panels[rung].set_axis_off()
            series.title(
                panels[rung], f"From {float(ladder['entered'][rung]):.3g} generations: {count:,} nodes"
            )
