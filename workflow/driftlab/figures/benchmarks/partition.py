"""Figures of the partition suite."""

from collections.abc import Iterator

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from driftlab.benchmarking.results import OURS
from driftlab.figures import style
from driftlab.figures.benchmarks.common import panels, places, title
from driftlab.study.benchmarks.partition import VARIANTS

COLOURS = dict(zip(VARIANTS, style.PALETTE, strict=False))


def draw(rows: pd.DataFrame, name: str) -> Figure:
    rows = rows[(rows.status == "timed") & (rows.kernel != "copy")]
    rows = rows.reindex(columns=rows.columns.union(["type", "items"], sort=False)).assign(place=places(rows))
    largest = rows[rows["items"] == rows.groupby(["place", "type"])["items"].transform("max")]
    return {
        "partition_throughput": lambda: _throughput(rows[rows.implementation == OURS]),
        "partition_ceiling": lambda: _ceiling(largest[largest.implementation == OURS]),
        "partition_rivals": lambda: _rivals(largest[largest.implementation != OURS]),
    }[name]()


def _by(
    rows: pd.DataFrame, keys: list[str], columns: int, width: float
) -> Iterator[tuple[Axes, pd.DataFrame]]:
    groups = rows.groupby(keys, sort=False)
    _, grid = panels(len(groups), columns, width)
    for axes, (names, group) in zip(grid, groups, strict=True):
        title(axes, *names)
        yield axes, group


def _with_legend() -> Figure:
    figure = plt.gcf()
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
        if legend := axes.get_legend():
            legend.remove()
    if entries:
        columns = 2 if figure.get_figwidth() < 6 else 3
        figure.legend(handles=entries.values(), loc="outside lower center", ncols=columns, fontsize="small")
    return figure


def _throughput(rows: pd.DataFrame) -> Figure:
    rows = rows.assign(
        rate=rows.bytes_per_second / 1e9, copy=rows.bytes_per_second / rows.ceiling_share / 1e9
    )
    for axes, group in _by(rows, ["place", "type"], 4, 4.2):
        line = {"x": "items", "estimator": np.median, "errorbar": ("pi", 100), "marker": "o", "ax": axes}
        sns.lineplot(group, y="rate", hue="kernel", palette=COLOURS, **line)
        sns.lineplot(group, y="copy", color="black", linestyle="--", label="copy", **line)
        axes.set_xscale("log", base=2)
        axes.set(xlabel="Items", ylabel="Read plus written (GB/s)", ylim=(0, 1.05 * axes.get_ylim()[1]))
    return _with_legend()


def _points(axes: Axes, group: pd.DataFrame, column: str) -> None:
    sns.stripplot(group, x="type", y=column, hue="kernel", palette=COLOURS, dodge=True, jitter=False, ax=axes)
    axes.axhline(1, color="black", linestyle="--", linewidth=1)
    axes.tick_params("x", labelsize="small", rotation=30)
    axes.set_xlabel("")


def _ceiling(rows: pd.DataFrame) -> Figure:
    for axes, group in _by(rows, ["place"], 2, 6.5):
        _points(axes, group, "ceiling_share")
        axes.set(ylabel="Bandwidth / a copy's", ylim=(0, 1.05 * axes.get_ylim()[1]))
    return _with_legend()


def _rivals(rows: pd.DataFrame) -> Figure:
    for axes, group in _by(rows, ["place", "implementation"], 2, 6.5):
        axes.set_yscale("log")
        _points(axes, group, "relative_time")
        axes.yaxis.set_major_locator(
            LogLocator(subs=(1, 1.5, 2, 3, 5) if axes.get_ylim()[1] < 20 else (1, 3))
        )
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.set_ylabel("Rival's time / driftlab's")
    return _with_legend()
