"""Heat maps of the candidates that the tuner timed."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from driftlab.benchmarking.results import COLUMNS
from driftlab.figures import layout, style

SLOWEST_SHOWN = 1.5


def draw(rows: pd.DataFrame) -> Figure:
    groups = rows.groupby(["place", "kernel"], sort=False)
    figure, grid = layout.panels(len(groups), 5, 3.6, 2.9)
    images = [_heat_map(axes, group) for axes, (_, group) in zip(grid, groups, strict=True)]
    if images:
        label = "Time / the winner's"
        figure.colorbar(
            images[0], ax=figure.axes, label=label, extend="max", shrink=3 / figure.get_figheight()
        )
    return figure


def _heat_map(axes: Axes, rows: pd.DataFrame) -> AxesImage:
    candidate = rows.drop(columns=[*COLUMNS, "trial", "samples", "place"]).select_dtypes("number")
    across, *down = sorted(candidate.dropna(axis="columns"))
    times = rows.assign(none=0).pivot_table("seconds", down or ["none"], across, "sum")
    ratios = times.to_numpy() / times.min(axis=None)
    colours = f"{style.COLOUR_MAP}_r"
    image = axes.imshow(ratios, cmap=colours, vmin=1, vmax=SLOWEST_SHOWN, aspect="auto", origin="lower")
    line, column = np.unravel_index(np.nanargmin(ratios), ratios.shape)
    axes.plot(column, line, "k*")
    axes.set_xticks(range(times.shape[1]), [f"{value:g}" for value in times.columns])
    names = [", ".join(f"{value:g}" for value in np.atleast_1d(values)) for values in times.index]
    axes.set_yticks(range(len(names)) if down else [], names if down else [])
    axes.set_xlabel(across.replace("_", " "), fontsize="small")
    axes.set_ylabel(", ".join(down).replace("_", " "), fontsize="small")
    axes.tick_params(labelsize="x-small")
    layout.title(axes, rows.place.iloc[0], rows.kernel.iloc[0], width=30)
    return image
