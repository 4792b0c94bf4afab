"""Which rows each figure of the benchmarks shows, and what draws them."""

import pandas as pd
from matplotlib.figure import Figure

from driftlab.benchmarking.results import read
from driftlab.figures import layout
from driftlab.figures.benchmarks import bars, engine, forecasts, partition, search, tuning
from driftlab.figures.error_bars import ErrorBars
from driftlab.study.benchmarks.section import SUITES

DRAW = {
    "partition": partition.draw,
    "search": search.draw,
    "engine": engine.draw,
    "forecasts": forecasts.draw,
    "plans": forecasts.draw,
    "maps": bars.times,
    "workflow": bars.times,
}


def figure(name: str, results: layout.Results, _: ErrorBars) -> Figure:
    return draw(read(results("summary")), name)


def draw(rows: pd.DataFrame, name: str) -> Figure:
    rows = _with_places(rows[rows.status != "not run"])
    for suite, section in SUITES.items():
        if name in section.FIGURES:
            return DRAW[suite](rows[rows.suite == suite], name)
    return bars.own(rows[~rows.suite.isin(list(SUITES))], name)


def tuning_times(name: str, results: layout.Results, _: ErrorBars, suite: str | None = None) -> Figure:
    rows = read(results("summary"), "tuning")
    return tuning.draw(_with_places(rows[rows.suite == suite] if suite else rows))


def _with_places(rows: pd.DataFrame) -> pd.DataFrame:
    """A row's `place` is its device, with its machine too where several machines have that device."""
    shared = rows.groupby("device").machine.transform("nunique") > 1
    return rows.assign(place=rows.device.where(~shared, rows.device + " (" + rows.machine + ")"))
