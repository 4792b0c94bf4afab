"""The figures of suites with a few times: a bar or a point for each."""

import pandas as pd
from matplotlib.figure import Figure

from driftlab.figures import layout

TASKS = {"coarsen": "Coarsen the tile", "crop": "Crop 1% of it"}
MOST_ROWS = 200


def times(rows: pd.DataFrame, name: str) -> Figure:
    """A panel for each kernel and case, with a bar for each implementation."""
    groups = rows[rows.status == "timed"].groupby(["place", "kernel", "case"], sort=False)
    figure, grid = layout.panels(len(groups), 1, 8, 1.7)
    for axes, ((place, kernel, case), group) in zip(grid, groups, strict=True):
        axes.bar_label(axes.barh(group.implementation, group.seconds), fmt="%.3g", padding=3)
        axes.margins(x=0.12)
        axes.set_xlabel("CPU time (s)" if (group.clock == "cpu").all() else "Time (s)")
        layout.title(axes, TASKS.get(kernel, kernel.replace("_", " ").capitalize()), case, place, width=60)
    return figure


def own(rows: pd.DataFrame, name: str) -> Figure:
    """Of the suites that the user's rules time."""
    figure, (axes,) = layout.panels(1, 1, 9, 1)
    if len(rows) > MOST_ROWS:
        layout.title(axes, f"The first {MOST_ROWS} of {len(rows)} rows")
    rows = rows.head(MOST_ROWS)
    spread = [rows.seconds - rows.lower_quartile, rows.upper_quartile - rows.seconds]
    axes.errorbar(rows.seconds, range(len(rows)), xerr=spread, fmt="o")
    names = [f"{row.kernel} {row.case}: {row.implementation}, {row.place}" for row in rows.itertuples()]
    layout.rows(axes, names, width=60)
    axes.set(xlabel="Time of a call (s)", xscale="log" if len(rows) else "linear")
    if (rows.seconds > 0).any():
        axes.set_xlim(rows.seconds[rows.seconds > 0].min() / 4, rows.seconds.max() * 4)
        layout.plain_numbers(axes.xaxis)
    axes.grid(axis="y", linewidth=0.4)
    return figure
