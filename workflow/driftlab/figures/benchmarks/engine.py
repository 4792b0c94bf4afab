"""Figures of the engine suite."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driftlab.benchmarking.results import OURS
from driftlab.figures import layout, style

KEYS = [
    "name",
    "cores",
    "individuals",
    "speciation",
    "replicates",
    "shards",
    "peak_bytes",
    "peak_device_bytes",
]
TABLES = {
    "simulation": "Simulation with abundances",
    "whole_call": "Whole call on the CPU",
    "choice_of_backend": "Whole call on each back end",
    "simulation_with_community": "Keeping the community",
    "write_community": "Writing the community",
}
COLOURS = dict(
    zip([OURS, "reference", "pycoalescence", "sequential", "driftlab, auto"], style.PALETTE, strict=False)
)
PUBLISHED = style.PALETTE[-1]
TIME = "Time (s)"
# Each panel's axis labels, the column along it, and its lines: a kernel, a column and a remark.
SERIES = [
    ("Sampled individuals", TIME, "individuals", [("by_sample", "seconds", "")]),
    (
        "Sampled individuals",
        "Peak memory (GB)",
        "individuals",
        [("by_sample", "peak_bytes", "host"), ("by_sample", "peak_device_bytes", "device")],
    ),
    ("Speciation probability", TIME, "speciation", [("by_speciation", "seconds", "")]),
    (
        "Speciation probability",
        TIME,
        "speciation",
        [(f"by_engine_{name}", "seconds", name) for name in ("multiscale", "independent", "pycoalescence")],
    ),
    ("Replicates", TIME, "replicates", [("by_replicates", "seconds", "")]),
    ("CPU threads", TIME, "cores", [("by_threads", "seconds", "")]),
    (
        "Shards",
        TIME,
        "shards",
        [("by_shards_in_turn", "seconds", "in turn"), ("by_shards_at_once", "seconds", "slowest and join")],
    ),
]
SLOPES = {"individuals": 1, "replicates": 1, "cores": -1}  # of time in proportion


def draw(rows: pd.DataFrame, name: str) -> Figure:
    rows = rows.reindex(columns=rows.columns.union(KEYS, sort=False))
    cases = rows[rows.kernel.isin(TABLES)]
    return {
        "engine_rivals": lambda: _rivals(cases),
        "engine_throughput": lambda: _throughput(cases),
        "engine_scaling": lambda: _scaling(rows),
    }[name]()


def _case_names(rows: pd.DataFrame) -> list[str]:
    return [row.name + f", {row.cores:g} cores" * (row.cores > 1) for row in rows.itertuples()]


def _rivals(rows: pd.DataFrame) -> Figure:
    """A bar for each row. Published times go with every machine that timed their case."""
    timed = rows[rows.status == "timed"]
    shown = rows.merge(timed[["machine", "kernel", "case"]].drop_duplicates())
    shown["table"] = shown.kernel.map(TABLES).replace(TABLES["write_community"], "Keeping the community")
    groups = shown.groupby(["machine", "table"], sort=False)
    heights = [len(group) + 0.6 * group.case.nunique() + 1 for _, group in groups]
    figure, grid = layout.panels(len(groups), 1, 9.5, 0.7 + 0.2 * np.mean(heights or [0]))
    if grid:
        grid[0].get_gridspec().set_height_ratios(heights)  # type: ignore[union-attr]
    for axes, ((_, table), group) in zip(grid, groups, strict=True):
        _bars(axes, group)
        layout.title(axes, table, *group.place[group.status == "timed"].unique(), width=80)
    return figure


def _bars(axes: Axes, rows: pd.DataFrame) -> None:
    start, middles = 0.0, {}
    for name, group in rows.assign(label=_case_names(rows)).groupby("label", sort=False):
        published = group.status == "published"
        colours = group.implementation.map(COLOURS).where(~published, PUBLISHED)
        bars = axes.barh(start + np.arange(len(group)), group.seconds, 0.85, color=colours, linewidth=0)
        labels = [style.literal(_bar_label(row)) for _, row in group.iterrows()]
        axes.bar_label(bars, labels, padding=3, fontsize="x-small")
        middles[name] = start + (len(group) - 1) / 2
        start += len(group) + 0.6
    axes.set_yticks(list(middles.values()), list(middles), fontsize="small")
    low, high = rows.seconds.min() / 3, rows.seconds.max()
    room = (high / low) ** (1.1 if (rows.status == "published").any() else 0.5)  # for the labels
    axes.set(xscale="log", xlabel=TIME, xlim=(low, high * room), ylim=(start - 0.6, -1))
    layout.plain_numbers(axes.xaxis)


def _bar_label(row: pd.Series) -> str:
    label = f"{row.seconds:,.0f}" if row.seconds >= 100 else f"{row.seconds:.3g}"
    label += f" s, {'writing' if row.kernel == 'write_community' else row.implementation}"
    if row.status == "published":
        return f"{label} (published, {row.device})"
    if row.kernel == "choice_of_backend":
        return f"{label} on {row.backend}"
    return label if row.implementation == OURS else f"{label} ({row.relative_time:.3g} x)"


def _throughput(rows: pd.DataFrame) -> Figure:
    rows = rows[(rows.status == "timed") & rows.kernel.isin(["simulation", "whole_call"])]
    groups = rows.groupby("place", sort=False)
    most = max((group.case.nunique() for _, group in groups), default=0)
    figure, grid = layout.panels(len(groups), 2, 6.5, 1.2 + 0.3 * most)
    for axes, (place, group) in zip(grid, groups, strict=True):
        line = pd.Series(pd.factorize(group.case)[0], group.index)
        for name, own in group.groupby("implementation", sort=False):
            axes.scatter(own.items_per_second, line[own.index], c=COLOURS[name], label=name, zorder=3)
        ceiling = group.items_per_second / group.ceiling_share
        axes.scatter(ceiling, line, c="black", marker="|", s=150, label="generator's ceiling")
        layout.rows(axes, _case_names(group.drop_duplicates("case")))
        axes.set(xscale="log", xlabel="Needed events per second")
        axes.grid(axis="y", linewidth=0.4)
        layout.plain_numbers(axes.xaxis)
        layout.title(axes, str(place), width=50)
    layout.legend(figure, *grid)
    return figure


def _scaling(rows: pd.DataFrame) -> Figure:
    rows = rows.assign(peak_bytes=rows.peak_bytes / 1e9, peak_device_bytes=rows.peak_device_bytes / 1e9)
    series = [one for one in SERIES if any(rows[y][rows.kernel == k].notna().any() for k, y, _ in one[-1])]
    figure, grid = layout.panels(len(series), 3, 4.2, 3.3)
    colours = dict(zip(rows.place[rows.status == "timed"].unique(), style.PALETTE * len(rows), strict=False))
    for axes, (xlabel, ylabel, x, lines) in zip(grid, series, strict=True):
        for (kernel, y, remark), dashes in zip(lines, ["-", "--", "-."], strict=False):
            for place, group in rows[(rows.kernel == kernel) & (rows[y] > 0)].sort_values(x).groupby("place"):
                label = style.literal(", ".join(filter(None, [str(place), remark])))
                axes.plot(group[x], group[y], "o", ls=dashes, color=colours[place], label=label)
                if y == "seconds" and x in SLOPES:
                    anchor = group.iloc[-1 if SLOPES[x] > 0 else 0]
                    ideal = anchor[y] * (group[x] / anchor[x]) ** SLOPES[x]
                    axes.plot(group[x], ideal, ":", color=colours[place], linewidth=1)
        axes.set(xscale="log", yscale="log", xlabel=xlabel, ylabel=ylabel)
        if x in ("replicates", "cores", "shards"):
            axes.set_xscale("log", base=2)
            axes.xaxis.set_major_formatter("{x:g}")
        else:
            layout.plain_numbers(axes.xaxis)
        layout.plain_numbers(axes.yaxis)
        axes.legend(fontsize="x-small", handlelength=3.5)
    return figure
