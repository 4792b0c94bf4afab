"""Figures of the accuracy stage."""

import itertools
from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from driftlab.accuracy.results import rows_of
from driftlab.figures import layout, style
from driftlab.figures.error_bars import ErrorBars

INCHES_PER_FUNCTION = 0.15
TITLE_LETTERS_PER_INCH = 8  # of a panel with its labels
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
    figure, panels = _panels(measured)
    for axes, rows in panels:
        at = np.arange(len(rows))
        axes.vlines(at, -0.4, rows.bound.clip(upper=TOP), BOUND_COLOUR, linewidth=7, label="bound (steps)")
        for verdict in "pass", "fail":
            steps = rows.max_steps.clip(upper=TOP).where(rows.verdict == verdict)
            axes.scatter(at, steps, 22, style.VERDICTS[verdict], zorder=3, label=f"{verdict} (steps)")
        axes.plot(at, rows.max_ulp.clip(upper=TOP), "k_", zorder=4, label="largest error (ULP)")
        for place, row in enumerate(rows.itertuples()):
            if max(row.bound, row.max_steps) > TOP:
                label = f"{row.max_steps:.3g} of {row.bound:.3g}"
                axes.text(place, TOP - 0.7, label, rotation=90, ha="center", va="top", size=7)
        axes.set(ylim=(-0.4, TOP + 0.5), yticks=range(0, TOP + 1, 2), ylabel="error")
    layout.legend(figure, *figure.axes)
    return figure


def error_distribution(measured: pd.DataFrame, histogram: xr.DataArray) -> Figure:
    figure, panels = _panels(measured)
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
        return layout.panels(0, 1, 1, 1)[0]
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
    figure, axes = plt.subplots(figsize=(width, 1.6 + 0.3 * len(grid)))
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
    figure, panels = _panels(cited if len(cited) else ours[ours.bound > 0])
    libraries = list(cases.library.unique()) if len(cited) else []
    for axes, rows in panels:
        places, ulp = rows[["function", "dtype"]].assign(place=range(len(rows))), rows.max_ulp.clip(upper=TOP)
        axes.scatter(places.place, ulp, 45, style.PALETTE[0], alpha=0.6, lw=0, label="largest found here")
        looks = zip(libraries, itertools.cycle(LIBRARY_MARKERS), itertools.cycle(style.PALETTE[1:]))
        for library, marker, colour in looks:
            theirs = places.merge(cases[cases.library == library])
            errors = theirs.error_ulp.clip(upper=TOP)
            axes.scatter(theirs.place, errors, color=colour, marker=marker, label=style.literal(library))
        axes.set(ylim=(0, TOP + 0.5), yticks=range(0, TOP + 1, 2), ylabel="error (ULP)")
    layout.legend(figure, *figure.axes)
    if panels and not libraries:
        layout.note(figure, "No published worst cases were given for these functions.")
    return figure


def _panels(rows: pd.DataFrame) -> tuple[Figure, Sequence[tuple[Axes, pd.DataFrame]]]:
    """A panel for each device and width, with its rows, and with the functions along its foot."""
    ordered = rows.sort_values(["backend", "dtype"], ascending=[False, True], kind="stable")
    groups = [group for _, group in ordered.groupby(["machine", "backend", "dtype"], sort=False)]
    most = max(map(len, groups), default=0)
    across = 2 if most <= 20 and len(groups) > 1 else 1
    width = max(8 / across, 2 + INCHES_PER_FUNCTION * most)
    figure, grid = layout.panels(len(groups), across, width, 2.6)
    for axes, group in zip(grid, groups, strict=True):
        first = group.iloc[0]
        driver = f", driver {first.driver}" if first.backend == "cuda" else ""
        title = f"{first['dtype']} on {first.device}{driver}"
        layout.title(axes, title, width=int(TITLE_LETTERS_PER_INCH * width))
        axes.set_xticks(range(len(group)), group.function, rotation=90, size=8)
        axes.set_xlim(-0.7, len(group) - 0.3)
        axes.yaxis.set_major_formatter(_tick)
    return figure, list(zip(grid, groups, strict=True))


def _tick(value: float, position: float) -> str:
    return "exact" if value < 0 else f"≥{TOP}" if value == TOP else f"{value:g}"
