"""Figures of results/validation/summary.nc."""

import math
import textwrap

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from driftlab.figures import layout, style
from driftlab.figures.error_bars import ErrorBars
from driftlab.validation.verdicts import PLANTED, PUBLISHED, to_rows

ROW_INCHES = 0.24
MARKERS = "os^Dv<>PXph*"
# For each check that has a curve: the axes' labels and scales.
CURVES = {
    "abundance spectrum": ("Abundance, start of the octave", "Species", "log", "log"),
    "identity": ("Offset (cells)", "Share of pairs of one species", "linear", "linear"),
    "speciation time": ("Generations", "Share not yet speciated", "log", "log"),
    "waiting time": ("Generations", "Share still in the first cell", "log", "log"),
    "jump offset": ("Offset along x (cells)", "Share of jumps", "linear", "log"),
    "jump length": ("Cells, along the longer axis", "Share of jumps that go further", "log", "log"),
}


def figure(name: str, results: layout.Results, bars: ErrorBars) -> Figure:
    rows = to_rows(results("summary"))
    draw = {"verdicts": verdicts, "theory_curves": curves, "published_richness": published}[name]
    return draw(rows[(rows["check"] == PUBLISHED) == (draw is published)])


def verdicts(rows: pd.DataFrame) -> Figure:
    faults = rows[rows["check"] == PLANTED]
    checks = rows[(rows["check"] != PLANTED) & (rows["verdict"] != "not run")]
    limit, cases = rows["limit"].max(), list(checks["case"].unique())
    heights = [len(cases) + 1, len(faults) + 1]
    figure, (upper, lower) = plt.subplots(
        2, height_ratios=heights, figsize=layout.inches(10, 2 + ROW_INCHES * sum(heights))
    )
    edge = 1.5 * limit
    checks = checks.assign(x=checks["z"].clip(-edge, edge), y=checks["case"].map(cases.index))
    colours = [colour for colour in style.PALETTE if colour != style.VERDICTS["fail"]]
    for at, (check, part) in enumerate(checks.groupby("check", sort=False)):
        look = {"marker": MARKERS[at % len(MARKERS)], "color": colours[at % len(colours)], "alpha": 0.75}
        upper.plot(part["x"], part["y"], linestyle="", markersize=5, label=check, **look)
    if len(failed := checks[checks["verdict"] == "fail"]):
        upper.scatter(failed["x"], failed["y"], 160, "none", edgecolors=style.VERDICTS["fail"], label="fail")
    _passing_band(upper, limit)
    _label_rows(upper, cases)
    counts = rows["verdict"].value_counts()
    upper.set(
        xlim=(-1.05 * edge, 1.05 * edge),
        xlabel="Observed minus expected (standard errors)",
        title=", ".join(f"{counts.get(verdict, 0)} {verdict}" for verdict in style.VERDICTS),
    )
    figure.legend(loc="outside right upper", fontsize="small")

    lower.barh(range(len(faults)), faults["z"].abs(), 0.6, color=faults["verdict"].map(style.VERDICTS))
    lower.axvline(limit, color="black", linestyle="--", linewidth=1)
    _label_rows(lower, list(faults["case"]))
    lower.set(xlabel="Distance from theory (standard errors)", title="Planted faults: caught beyond the line")
    return figure


def curves(rows: pd.DataFrame) -> Figure:
    rows = rows[rows["at"].notna() & (rows["quantity"] != "offset along y")]
    shown = [check for check in CURVES if check in set(rows["check"])]
    lines = math.ceil(len(shown) / 2)
    figure, grid = plt.subplots(lines, 2, figsize=layout.inches(11, 4.4 * lines))
    for axes, check in zip(grid.flat, shown, strict=True):
        for (case, part), colour in zip(
            rows[rows["check"] == check].groupby("case", sort=False), style.PALETTE, strict=False
        ):
            axes.plot(part["at"], part["expected"], color=colour, linewidth=1.2)
            errors = 2 * part["standard_error"]
            axes.errorbar(
                part["at"], part["observed"], errors, fmt="o", color=colour, markersize=4, label=case
            )
        xlabel, ylabel, xscale, yscale = CURVES[check]
        axes.set(xlabel=xlabel, ylabel=ylabel, xscale=xscale, yscale=yscale)
        axes.xaxis.set_minor_locator(NullLocator())
        axes.legend(
            title=check.capitalize(), loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize="x-small"
        )
    return figure


def published(rows: pd.DataFrame) -> Figure:
    sources = [textwrap.fill(f"Source: {source}", 130) for source in rows["source"].unique()]
    figure, (left, right) = plt.subplots(
        1, 2, sharey=True, width_ratios=[3, 2], figsize=layout.inches(11, 2.2 + 1.5 * ROW_INCHES * len(rows))
    )
    y, colours = np.arange(len(rows)), rows["verdict"].map(style.VERDICTS)
    left.errorbar(
        rows["expected"], y - 0.14, xerr=rows["standard_error"], fmt="ks", mfc="none", label="published"
    )
    left.scatter(rows["observed"], y + 0.14, color=colours, label="driftlab")
    left.set(
        xlabel="Species", xscale="log" if rows["expected"].max() > 30 * rows["expected"].min() else "linear"
    )
    left.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    _label_rows(left, [f"{row.case}, ν {row.at:g}" for row in rows.itertuples()])
    if left.get_xscale() == "linear":
        left.xaxis.set_major_formatter("{x:,g}" if rows["expected"].max() < 1e4 else "{x:,.0f}")
        left.locator_params("x", nbins=5)
    right.scatter(rows["z"], y, color=colours)
    _passing_band(right, rows["limit"].max())
    right.set(xlabel="driftlab minus published (published SDs)")
    figure.supxlabel(style.literal("\n".join(sources)), fontsize="x-small")
    return figure


def _passing_band(axes: Axes, limit: float) -> None:
    axes.axvspan(-limit, limit, color="0.93", zorder=0)
    axes.axvline(0, color="0.6", linewidth=0.8, zorder=0.5)


def _label_rows(axes: Axes, labels: list[str]) -> None:
    axes.set_yticks(range(len(labels)), [style.literal(label) for label in labels], fontsize="small")
    axes.set_ylim(len(labels) - 0.3, -0.7)
