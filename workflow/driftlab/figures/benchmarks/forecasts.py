"""The figure of the forecasts suite."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from driftlab.figures import style
from driftlab.figures.benchmarks.common import panels, places

PANELS = {
    "forecast": ("seconds", "Time of the whole forecast (s)"),
    "steps": ("items_per_second", "Records stepped forward in a second"),
}


def draw(rows: pd.DataFrame, name: str) -> Figure:
    rows = rows[rows.status == "timed"]
    rows = rows.assign(place=places(rows).map(style.literal))
    kernels = [kernel for kernel in PANELS if (rows.kernel == kernel).any()]
    figure, grid = panels(len(kernels), columns=1, width=7, height=2.8)
    for axes, kernel in zip(grid, kernels, strict=True):
        (column, label), shown = PANELS[kernel], rows[rows.kernel == kernel]
        devices = list(rows.place.unique())
        sns.stripplot(
            shown,
            x=column,
            y="name",
            hue="place",
            hue_order=devices,
            jitter=False,
            size=8,
            log_scale=True,
            ax=axes,
        )
        axes.set(xlabel=label, ylabel=None, xlim=(shown[column].min() / 4, shown[column].max() * 4))
        axes.grid(axis="y", linewidth=0.4)
        axes.legend(title=None, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return figure
