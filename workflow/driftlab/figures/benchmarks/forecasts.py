"""The figures of the forecasts suite and the plans suite."""

import itertools

import pandas as pd
from matplotlib.figure import Figure

from driftlab.figures import layout, style

PANELS = {
    "forecast": ("seconds", "Time of the whole forecast (s)"),
    "steps": ("items_per_second", "Records stepped forward in a second"),
    "choose_land": ("seconds", "Time to choose the land (s)"),
}


def draw(rows: pd.DataFrame, name: str) -> Figure:
    kernels = [kernel for kernel in PANELS if (rows.kernel == kernel).any()]
    figure, grid = layout.panels(len(kernels), 1, 7, 2.5)
    colours = dict(zip(rows.place.unique(), itertools.cycle(style.PALETTE)))
    for axes, kernel in zip(grid, kernels, strict=True):
        (column, label), shown = PANELS[kernel], rows[rows.kernel == kernel]
        for place, own in shown.groupby("place", sort=False):
            axes.scatter(own[column], own["name"], color=colours[place], label=style.literal(place))
        axes.set(xscale="log", xlabel=label, xlim=(shown[column].min() / 4, shown[column].max() * 4))
        layout.plain_numbers(axes.xaxis)
        axes.grid(axis="y", linewidth=0.4)
    layout.legend(figure, *grid)
    return figure
