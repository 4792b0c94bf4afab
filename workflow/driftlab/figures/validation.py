"""Figures of results/validation/summary.nc."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from driftlab.figures import layout, style
from driftlab.figures.error_bars import ErrorBars
from driftlab.validation.verdicts import PLANTED, PUBLISHED

ROW_INCHES, ROW_LETTERS = 0.24, 60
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
    rows = results("summary").to_dataframe()
    draw = {"verdicts": verdicts, "theory_curves": curves, "published_richness": published}[name]
    return draw(rows[(rows["check"] == PUBLISHED) == (draw is published)])


def verdicts(rows: pd.DataFrame) -> Figure:
    faults = rows[rows["check"] == PLANTED]
    checks = rows[(rows["check"] != PLANTED) & (rows["verdict"] != "not run")]
    limit, cases = rows["limit"].max(), list(checks["case"].unique())
    heights = [len(cases) + 1, len(faults) + 1]
    height = 0.7 + ROW_INCHES * sum(heights) / 2
    figure, (upper, lower) = layout.panels(2, 1, 10, height, height_ratios=heights)
    edge = 1.5 * limit
    checks = checks.assign(x=checks["z"].clip(-edge, edge), y=checks["case"].map(cases.index))
    colours = [colour for colour in style.PALETTE if colour != style.VERDICTS["fail"]]
    for at, (check, part) in enumerate(checks.groupby("check", sort=False)):
        marker, colour = MARKERS[at % len(MARKERS)], colours[at % len(colours)]
        upper.plot(part["x"], part["y"], ls="", marker=marker, ms=5, color=colour, alpha=0.75, label=check)
    if len(failed := checks[checks["verdict"] == "fail"]):
        upper.scatter(failed["x"], failed["y"], 160, "none", edgecolors=style.VERDICTS["fail"], label="fail")
    _passing_band(upper, limit)
    layout.rows(upper, cases, ROW_LETTERS)
    counts = rows["verdict"].value_counts()
    upper.set(xlim=(-1.05 * edge, 1.05 * edge), xlabel="Observed minus expected (standard errors)")
    layout.title(upper, ", ".join(f"{counts.get(verdict, 0)} {verdict}" for verdict in style.VERDICTS))
    figure.legend(loc="outside right upper", fontsize="small")

    lower.barh(range(len(faults)), faults["z"].abs(), 0.6, color=faults["verdict"].map(style.VERDICTS))
    lower.axvline(limit, color="black", linestyle="--", linewidth=1)
    layout.rows(lower, list(faults["case"]), ROW_LETTERS)
    lower.set(xlabel="Distance from theory (standard errors)")
    layout.title(lower, "Planted faults: caught beyond the line", width=ROW_LETTERS)
    return figure


def curves(rows: pd.DataFrame) -> Figure:
    rows = rows[rows["at"].notna() & (rows["quantity"] != "offset along y")]
    shown = [check for check in CURVES if check in set(rows["check"])]
    figure, grid = layout.panels(len(shown), 2, 5.5, 3.8)
    for axes, check in zip(grid, shown, strict=True):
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
        axes.legend(fontsize="x-small")
        layout.title(axes, check.capitalize())
    return figure


def published(rows: pd.DataFrame) -> Figure:
    height = 1.5 + 1.5 * ROW_INCHES * len(rows)
    figure, (left, right) = layout.panels(2, 2, 5.5, height, sharey=True, width_ratios=[3, 2])
    y, colours = np.arange(len(rows)), rows["verdict"].map(style.VERDICTS)
    left.errorbar(
        rows["expected"], y - 0.14, xerr=rows["standard_error"], fmt="ks", mfc="none", label="published"
    )
    left.scatter(rows["observed"], y + 0.14, color=colours, label="driftlab")
    left.set(
        xlabel="Species", xscale="log" if rows["expected"].max() > 30 * rows["expected"].min() else "linear"
    )
    layout.legend(figure, left)
    layout.rows(left, [f"{row.case}, ν {row.at:g}" for row in rows.itertuples()], ROW_LETTERS)
    if left.get_xscale() == "linear":
        left.xaxis.set_major_formatter("{x:,g}" if rows["expected"].max() < 1e4 else "{x:,.0f}")
        left.locator_params("x", nbins=5)
    right.scatter(rows["z"], y, color=colours)
    _passing_band(right, rows["limit"].max())
    right.set(xlabel="driftlab minus published (published SDs)")
    layout.note(figure, "\n".join(f"Source: {source}" for source in rows["source"].unique()))
    return figure


def _passing_band(axes: Axes, limit: float) -> None:
    axes.axvspan(-limit, limit, color="0.93", zorder=0)
    axes.axvline(0, color="0.6", linewidth=0.8, zorder=0.5)
