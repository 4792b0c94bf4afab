"""The figure of the workflow suite."""

import pandas as pd
from matplotlib.figure import Figure

from driftlab.figures.benchmarks.common import panels, places, title


def draw(rows: pd.DataFrame, name: str) -> Figure:
    groups = rows.assign(place=places(rows)).groupby(["place", "kernel"], sort=False)
    figure, grid = panels(len(groups), columns=1, width=8, height=1.9)
    for axes, ((place, kernel), group) in zip(grid, groups, strict=True):
        axes.bar_label(axes.barh(group.implementation, group.seconds), fmt="%.3g", padding=3)
        axes.margins(x=0.12)
        axes.set_xlabel("CPU time (s)")
        title(axes, kernel.replace("_", " ").capitalize(), place)
    return figure
