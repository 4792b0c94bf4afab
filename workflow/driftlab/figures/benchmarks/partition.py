"""Figures of the partition suite."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driftlab.benchmarking.results import OURS
from driftlab.figures import layout, style
from driftlab.study.benchmarks.partition import VARIANTS

COLOURS = dict(zip(VARIANTS, style.PALETTE, strict=False))


def draw(rows: pd.DataFrame, name: str) -> Figure:
    rows = rows[rows.kernel != "copy"]
    rows = rows.reindex(columns=rows.columns.union(["type", "items"], sort=False))
    largest = rows[rows["items"] == rows.groupby(["place", "type"])["items"].transform("max")]
    if name == "partition_throughput":
        return _panels(rows[rows.implementation == OURS], ["place", "type"], _throughput, 4, 4.2)
    if name == "partition_ceiling":
        return _panels(largest[largest.implementation == OURS], ["place"], _ceiling)
    return _panels(largest[largest.implementation != OURS], ["place", "implementation"], _rivals)


def _panels(
    rows: pd.DataFrame, keys: list[str], fill: Callable[..., None], across: int = 2, width: float = 6.5
) -> Figure:
    """One for each combination of these columns, under one legend."""
    groups = rows.groupby(keys, sort=False)
    figure, grid = layout.panels(len(groups), across, width, 3.1)
    for axes, (names, group) in zip(grid, groups, strict=True):
        layout.title(axes, *names)
        fill(axes, group)
        axes.legend().remove()  # seaborn's own
    layout.legend(figure, *grid)
    return figure


def _throughput(axes: Axes, rows: pd.DataFrame) -> None:
    rows = rows.assign(rate=rows.bytes_per_second / 1e9)
    line = {"x": "items", "estimator": np.median, "errorbar": ("pi", 100), "marker": "o", "ax": axes}
    sns.lineplot(rows, y="rate", hue="kernel", palette=COLOURS, **line)
    sns.lineplot(rows, y=rows.rate / rows.ceiling_share, color="black", linestyle="--", label="copy", **line)
    axes.set_xscale("log", base=2)
    axes.set(xlabel="Items", ylabel="Read plus written (GB/s)", ylim=(0, 1.05 * axes.get_ylim()[1]))


def _points(axes: Axes, rows: pd.DataFrame, column: str) -> None:
    sns.stripplot(rows, x="type", y=column, hue="kernel", palette=COLOURS, dodge=True, jitter=False, ax=axes)
    axes.axhline(1, color="black", linestyle="--", linewidth=1)
    axes.tick_params("x", labelsize="small", rotation=30)
    axes.set_xlabel("")


def _ceiling(axes: Axes, rows: pd.DataFrame) -> None:
    _points(axes, rows, "ceiling_share")
    axes.set(ylabel="Bandwidth / a copy's", ylim=(0, 1.05 * axes.get_ylim()[1]))


def _rivals(axes: Axes, rows: pd.DataFrame) -> None:
    axes.set_yscale("log")
    _points(axes, rows, "relative_time")
    layout.plain_numbers(axes.yaxis)
    axes.set_ylabel("Rival's time / driftlab's")
