"""Drawing the benchmark suites' figures, and what those figures share."""

import importlib
import math
import textwrap

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driftlab.benchmarking.results import read
from driftlab.figures import layout, style
from driftlab.figures.error_bars import ErrorBars
from driftlab.study.benchmarks.section import SUITES

MOST_BARS = 200


def figure(name: str, results: layout.Results, bars: ErrorBars) -> Figure:
    """Each suite's module has `draw(rows, name)`."""
    rows = read(results("summary"))
    for suite, section in SUITES.items():
        if name in section.FIGURES:
            return importlib.import_module(f"driftlab.figures.benchmarks.{suite}").draw(
                rows[rows.suite == suite], name
            )
    return _own(rows[~rows.suite.isin(list(SUITES)) & (rows.status != "not run")])


def _own(rows: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, height=1.2 + 0.3 * min(len(rows), MOST_BARS), width=9)
    if len(rows) > MOST_BARS:
        axes.set_title(f"The first {MOST_BARS} of {len(rows)} rows")
    rows = rows.assign(place=places(rows)).head(MOST_BARS)
    spread = [rows.seconds - rows.lower_quartile, rows.upper_quartile - rows.seconds]
    axes.errorbar(rows.seconds, range(len(rows)), xerr=spread, fmt="o")
    names = [f"{row.kernel} {row.case}: {row.implementation}, {row.place}" for row in rows.itertuples()]
    axes.set_yticks(range(len(rows)), [style.literal(name) for name in names], fontsize="x-small")
    axes.set(xlabel="Time of a call (s)", xscale="log" if len(rows) else "linear", ylim=(len(rows), -1))
    if (rows.seconds > 0).any():
        axes.set_xlim(rows.seconds[rows.seconds > 0].min() / 4, rows.seconds.max() * 4)
    axes.grid(axis="y", linewidth=0.4)
    return figure


def places(rows: pd.DataFrame) -> pd.Series:
    """Each row's device, with its machine too where several machines have that device."""
    shared = rows.groupby("device").machine.transform("nunique") > 1
    return rows.device.where(~shared, rows.device + " (" + rows.machine + ")")


def panels(
    count: int, columns: int = 3, width: float = 4.2, height: float = 3.3
) -> tuple[Figure, list[Axes]]:
    """A grid with `count` axes. With none, the figure says that nothing was timed."""
    columns = max(1, min(columns, count))
    lines = max(1, math.ceil(count / columns))
    figure, grid = plt.subplots(lines, columns, figsize=(width * columns, height * lines), squeeze=False)
    for unused in grid.flat[count:]:
        unused.set_axis_off()
    if not count:
        figure.text(0.5, 0.5, "Nothing was timed", ha="center")
    return figure, list(grid.flat[:count])


def title(axes: Axes, *lines: str) -> None:
    axes.set_title(style.literal("\n".join(textwrap.fill(line, 42) for line in lines)), fontsize="small")
