"""Figures of the accuracy stage."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from driftlab.accuracy.results import rows_of
from driftlab.figures import layout, style
from driftlab.figures.error_bars import ErrorBars

INCHES_PER_FUNCTION = 0.15
TITLE_LETTERS_PER_INCH = 9  # of a panel with its labels
TOP = 12  # ULP. Larger errors and bounds are drawn at the top.
BOUND_COLOUR = "#DDDDDD"
EDGE_COLOURS = {
    "pass": style.VERDICTS["pass"],
    "pass, with documented differences": style.PALETTE[5],
    "fail": style.VERDICTS["fail"],
    "not run": BOUND_COLOUR,
}
LIBRARY_MARKERS = "x+1234"


def figure(name: str, results: layout.Results, bars: ErrorBars) -> Figure:
    stored = results("summary")
    rows = rows_of(stored)
    measured = rows[(rows.check == "ulp") & (rows.verdict != "not run")]
    return {
        "error_bounds": lambda: error_bounds(measured),
        "error_distribution": lambda: error_distribution(measured, stored.histogram),
        "edge_cases": lambda: edge_cases(rows[rows.check != "ulp"]),
        "worst_cases": lambda: beside_published(measured, results("worst_cases").to_dataframe()),
    }[name]()


def error_bounds(measured: pd.DataFrame) -> Figure:
    figure, panels = _panels(_groups(measured))
    for axes, rows in panels:
        at = np.arange(len(rows))
        axes.vlines(at, -0.4, rows.bound.clip(upper=TOP), BOUND_COLOUR, linewidth=7)
        colours = rows.verdict.map(style.VERDICTS)
        axes.scatter(at, rows.max_steps.clip(upper=TOP), 22, list(colours), zorder=3)
        axes.scatter(at, rows.max_ulp.clip(upper=TOP), 40, "black", marker="_", linewidths=1, zorder=4)
        for place, row in enumerate(rows.itertuples()):
            if max(row.bound, row.max_steps) > TOP:
                label = f"{row.max_steps:.3g} of {row.bound:.3g}"
                axes.text(place, TOP - 0.7, label, rotation=90, ha="center", va="top", size=7)
        axes.set(ylim=(-0.4, TOP + 0.5), yticks=range(0, TOP + 1, 2), ylabel="error")
    handles = [
        Patch(color=BOUND_COLOUR, label="bound (steps)"),
        _key("pass (steps)", "o", style.VERDICTS["pass"]),
        _key("fail (steps)", "o", style.VERDICTS["fail"]),
        _key("largest error (ULP)", "_", "black"),
    ]
    if panels:
        figure.legend(handles=handles, loc="outside upper center", ncols=4, fontsize="small")
    return figure


def error_distribution(measured: pd.DataFrame, histogram: xr.DataArray) -> Figure:
    figure, panels = _panels(_groups(measured))
    edges = histogram.ulp.values[histogram.ulp.values <= TOP]
    norm = LogNorm(1e-10, 1)
    for axes, rows in panels:
        counts = histogram.values[rows.index]
        counts = np.column_stack([counts[:, : len(edges)], counts[:, len(edges) :].sum(axis=1)])
        shares = np.ma.masked_equal(counts / counts.sum(axis=1, keepdims=True), 0)
        bins = [-0.25, *edges, TOP + 0.5]  # exact results lie below 0, and the largest errors above TOP
        mesh = axes.pcolormesh(np.arange(len(rows) + 1) - 0.5, bins, shares.T, norm=norm, rasterized=True)
        axes.set(ylim=(-0.25, max(1, bins[np.flatnonzero(counts.any(axis=0))[-1] + 1])), ylabel="error (ULP)")
    if panels:
        figure.colorbar(mesh, ax=figure.axes, label="share of results", shrink=1 / len(panels), pad=0.01)
    return figure


def edge_cases(rows: pd.DataFrame) -> Figure:
    if rows.empty:
        return _nothing("This study checks no edge cases.")
    fastmath = rows.function.str.endswith("_fastmath")
    kind = (rows["dtype"] + np.where(fastmath, " fastmath", "")).where(
        rows.check == "edge case", "against cpu"
    )
    machine = rows.machine.map(style.literal) + ": " if rows.machine.nunique() > 1 else ""
    outcome = rows.verdict.where((rows.verdict != "pass") | (rows.excused == 0), list(EDGE_COLOURS)[1])
    cells = pd.DataFrame(
        {
            "where": machine + rows.backend + " " + kind,
            "check": rows.function.str.removesuffix("_fastmath"),
            "outcome": outcome.map(list(EDGE_COLOURS).index),
        }
    )
    grid = cells.pivot(index="where", columns="check", values="outcome")[cells.check.unique()]
    width = 3 + 0.3 * grid.shape[1] + 0.07 * grid.index.str.len().max()
    figure, axes = plt.subplots(figsize=(width, 3 + 0.3 * len(grid)))
    colours = ListedColormap(list(EDGE_COLOURS.values()))
    axes.pcolormesh(grid, cmap=colours, vmin=-0.5, vmax=3.5, edgecolors="white", linewidth=1)
    axes.set_xticks(np.arange(grid.shape[1]) + 0.5, grid.columns, rotation=90, size=9)
    axes.set_yticks(np.arange(len(grid)) + 0.5, grid.index, size=9)
    axes.invert_yaxis()
    handles = [Patch(color=colour, label=label) for label, colour in EDGE_COLOURS.items()]
    figure.legend(handles=handles, loc="outside upper center", ncols=4, fontsize="small")
    return figure


def beside_published(measured: pd.DataFrame, cases: pd.DataFrame) -> Figure:
    """The GPU's largest errors (the CPU's if there was no GPU), beside any published ones."""
    on_gpu = measured.backend == "cuda"
    ours = measured[on_gpu | ~on_gpu.any()]
    cited = ours.merge(cases[["function", "dtype"]].drop_duplicates())
    figure, panels = _panels(_groups(cited if len(cited) else ours[ours.bound > 0]))
    libraries = list(cases.library.unique()) if len(cited) else []
    handles = [_key("largest found here", "o", style.PALETTE[0])]
    for number, library in enumerate(libraries):
        colour = style.PALETTE[1 + number % (len(style.PALETTE) - 1)]
        handles.append(_key(style.literal(library), LIBRARY_MARKERS[number % len(LIBRARY_MARKERS)], colour))
    for axes, rows in panels:
        places = rows[["function", "dtype"]].assign(place=range(len(rows)))
        axes.scatter(
            places.place, rows.max_ulp.clip(upper=TOP), 45, style.PALETTE[0], alpha=0.6, linewidths=0
        )
        for library, key in zip(libraries, handles[1:], strict=True):
            theirs = places.merge(cases[cases.library == library])
            look: dict[str, Any] = {"marker": key.get_marker(), "color": key.get_color(), "linestyle": ""}
            axes.plot(theirs.place, theirs.error_ulp.clip(upper=TOP), **look)
        axes.set(ylim=(0, TOP + 0.5), yticks=range(0, TOP + 1, 2), ylabel="error (ULP)")
    if panels:
        title = None if libraries else "No published worst cases were given for these functions"
        figure.legend(handles=handles, title=title, loc="outside upper center", ncols=4, fontsize="small")
    return figure


def _groups(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    ordered = rows.sort_values(["backend", "dtype"], ascending=[False, True], kind="stable")
    for (_, backend, dtype), group in ordered.groupby(["machine", "backend", "dtype"], sort=False):
        first = group.iloc[0]
        yield f"{dtype} on {first.device}" + (f", driver {first.driver}" if backend == "cuda" else ""), group


def _panels(titled: Iterator[tuple[str, pd.DataFrame]]) -> tuple[Figure, Sequence[tuple[Axes, pd.DataFrame]]]:
    """A panel for each group of rows, with the functions along its foot."""
    groups = list(titled)
    if not groups:
        return _nothing("No such function was measured."), []
    most = max(len(rows) for _, rows in groups)
    columns = 2 if most <= 20 and len(groups) > 1 else 1
    size = max(8, columns * (2 + INCHES_PER_FUNCTION * most)), 0.5 + 3.4 * math.ceil(len(groups) / columns)
    figure = plt.figure(figsize=size)
    panels = []
    for number, (title, rows) in enumerate(groups):
        axes = figure.add_subplot(math.ceil(len(groups) / columns), columns, number + 1)
        # matplotlib would wrap at the figure's edge, past the next panel's title.
        title = textwrap.fill(title, int(TITLE_LETTERS_PER_INCH * size[0] / columns))
        axes.set_title(style.literal(title), loc="left", size=9)
        axes.set_xticks(range(len(rows)), rows.function, rotation=90, size=8)
        axes.set_xlim(-0.7, len(rows) - 0.3)
        axes.yaxis.set_major_formatter(_tick)
        panels.append((axes, rows))
    return figure, panels


def _tick(value: float, position: float) -> str:
    return "exact" if value < 0 else f"≥{TOP}" if value == TOP else f"{value:g}"


def _key(label: str, marker: str, colour: str) -> Line2D:
    return Line2D([], [], marker=marker, color=colour, linestyle="", label=label)


def _nothing(why: str) -> Figure:
    figure = plt.figure(figsize=(5, 0.6))
    figure.text(0.5, 0.5, why, ha="center", va="center")
    return figure
