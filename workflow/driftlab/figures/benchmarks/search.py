"""Figures of the search suite."""

import pandas as pd
from matplotlib.figure import Figure

from driftlab.benchmarking.results import OURS
from driftlab.figures import layout, style

KEYS = ["kernel", "type", "dimensions", "k"]
COLOURS = dict(zip((OURS, "kdtree", "cdist", "torch"), style.PALETTE, strict=False))
LINES = ("-", "--", ":", "-.")


def draw(rows: pd.DataFrame, name: str) -> Figure:
    rows = rows.reindex(columns=rows.columns.union([*KEYS, "items"], sort=False))
    if name == "search_times":
        return _curves(rows, "Time of a call (s)")
    ours, trees = (rows[rows.implementation == each] for each in (OURS, "kdtree"))
    same = ["machine", *KEYS, "items"]
    ratios = ours.merge(trees[[*same, "seconds"]], on=same, suffixes=("", "_tree"))
    crossover = _curves(
        ratios.assign(seconds=ratios.seconds_tree / ratios.seconds), "Tree's time / driftlab's"
    )
    for axes in crossover.axes:
        axes.axhline(1, color="black", linewidth=1)
    return crossover


def _curves(rows: pd.DataFrame, label: str) -> Figure:
    groups = rows.groupby(KEYS, sort=False)
    figure, grid = layout.panels(len(groups), 3, 4.2, 3.1)
    dashes = {place: LINES[at % len(LINES)] for at, place in enumerate(rows.place.unique())}
    for axes, ((kernel, dtype, dimensions, k), group) in zip(grid, groups, strict=True):
        for (name, place), curve in group.sort_values("items").groupby(["implementation", "place"]):
            label, dash = style.literal(f"{name}, {place}"), dashes[place]
            axes.plot(curve["items"], curve.seconds, marker="o", color=COLOURS[name], ls=dash, label=label)
        layout.title(axes, f"{kernel}, {dtype}, {dimensions:g}-D, k = {k:g}")
        axes.set_xscale("log", base=2)
        axes.set(xlabel="Points, and queries", ylabel=label, yscale="log")
    layout.legend(figure, *grid)
    return figure
