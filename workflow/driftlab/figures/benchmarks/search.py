"""Figures of the search suite."""

import pandas as pd
from matplotlib.figure import Figure

from driftlab.benchmarking.results import OURS
from driftlab.figures import style
from driftlab.figures.benchmarks.common import panels, places, title

KEYS = ["kernel", "type", "dimensions", "k"]
COLOURS = dict(zip((OURS, "kdtree", "cdist", "torch"), style.PALETTE, strict=False))
LINES = ("-", "--", ":", "-.")


def draw(rows: pd.DataFrame, name: str) -> Figure:
    rows = rows[rows.status == "timed"]
    rows = rows.reindex(columns=rows.columns.union([*KEYS, "items"], sort=False)).assign(place=places(rows))
    if name == "search_times":
        return _curves(rows, "Time of a call (s)")
    ours, trees = (rows[rows.implementation == each] for each in (OURS, "kdtree"))
    same = ["machine", *KEYS, "items"]
    ratios = ours.merge(trees[[*same, "seconds"]], on=same, suffixes=("", "_tree"))
    crossover = _curves(
        ratios.assign(seconds=ratios.seconds_tree / ratios.seconds), "Tree's time / driftlab's"
    )
    for axes in crossover.axes:
        if axes.lines:
            axes.axhline(1, color="black", linewidth=1)
    return crossover


def _curves(rows: pd.DataFrame, label: str) -> Figure:
    groups = rows.groupby(KEYS, sort=False)
    figure, grid = panels(len(groups))
    dashes = {place: LINES[at % len(LINES)] for at, place in enumerate(rows.place.unique())}
    entries = {}
    for axes, ((kernel, dtype, dimensions, k), group) in zip(grid, groups, strict=True):
        for (name, place), curve in group.sort_values("items").groupby(["implementation", "place"]):
            (line,) = axes.plot(
                curve["items"], curve.seconds, "o", color=COLOURS[name], linestyle=dashes[place]
            )
            entries[style.literal(f"{name}, {place}")] = line
        title(axes, f"{kernel}, {dtype}, {dimensions:g}-D, k = {k:g}")
        axes.set_xscale("log", base=2)
        axes.set(xlabel="Points, and queries", ylabel=label, yscale="log")
    if entries:
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=2, fontsize="small")
    return figure
