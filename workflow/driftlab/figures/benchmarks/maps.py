"""The figure of the maps suite."""

import pandas as pd
from matplotlib.figure import Figure

from driftlab.figures import style
from driftlab.figures.benchmarks.common import panels, places

TASKS = {"coarsen": "Coarsen the tile", "crop": "Crop 1% of it"}


def draw(rows: pd.DataFrame, name: str) -> Figure:
    rows = rows[rows.status == "timed"]
    groups = rows.assign(place=places(rows)).groupby(["place", "case"])
    figure, grid = panels(len(groups), columns=1, width=7, height=2.2)
    for axes, ((place, case), group) in zip(grid, groups, strict=True):
        names = [f"{TASKS[row.kernel]}: {row.implementation}" for row in group.itertuples()]
        axes.bar_label(axes.barh(names, group.seconds), fmt="%.3g", padding=3)
        axes.margins(x=0.12)
        axes.set_xlabel("Time (s)")
        axes.set_title(style.literal(f"{case}, {place}"), fontsize="small")
    return figure
