"""An experiment's summary, against speciation or a swept key."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driftlab.figures import series, style

PANELS = {
    "richness": "Species",
    "singletons": "Species with one individual",
    "shannon": "Shannon entropy (nats)",
    "simpson": "Simpson's index",
}
MOST_TICKS = 6
WIDE = 10  # values that span this factor get a logarithmic axis


def figure(name: str, results: series.Results, interval: float) -> Figure:
    return draw(results("summary"), interval)


def draw(dataset: xr.Dataset, interval: float) -> Figure:
    """The setting with the most values goes along the axis, and the others that vary get a line each."""
    keys = series.settings_of(dataset)
    along = max(keys, key=dataset.sizes.__getitem__)
    others = [key for key in keys if key != along and dataset.sizes[key] > 1]
    dataset = dataset.isel({key: 0 for key in keys if key not in (along, *others)})
    numeric = dataset[along].dtype.kind in "iuf"
    dataset = dataset.sortby(along) if numeric else dataset
    lines = series.split(dataset, others)
    figure, panels = series.grid(len(PANELS))
    for axes, (variable, title) in zip(panels, PANELS.items(), strict=True):
        places = _axis(axes, dataset[along])
        for (name, line), colour in zip(lines, series.colours(len(lines)), strict=True):
            series.bars(axes, places, line[variable], interval, colour, name)
            if numeric:
                axes.plot(places, line[variable].mean("replicate"), color=colour, linewidth=1)
        if _wide(dataset[variable].mean("replicate").values):
            axes.set_yscale("log")
        axes.set_ylabel(title)
    if others:
        series.legend(figure, panels[0])
    if len(lines) < (total := dataset["richness"].isel({"replicate": 0, along: 0}).size):
        figure.suptitle(f"{len(lines)} of {total} settings, evenly spaced", fontsize="small")
    return figure


def _axis(axes: Axes, setting: xr.DataArray) -> np.ndarray:
    """Lay out the horizontal axis, and say where each value goes."""
    values = places = setting.values
    axes.set_xlabel("Speciation probability" if setting.name == "speciation" else str(setting.name))
    axes.margins(x=0.1)
    if values.dtype.kind not in "iuf":
        places = np.arange(len(values))
        names = [style.literal(text if len(text) < 25 else "…" + text[-23:]) for text in map(str, values)]
        step = -(-len(values) // series.MOST_SHOWN)
        axes.set_xticks(places[::step], names[::step], rotation=30, ha="right", fontsize="small")
    elif _wide(values):
        axes.set_xscale("log")
    elif len(values) <= MOST_TICKS // 2:
        axes.set_xticks(values, [f"{value:g}" for value in values])
    else:
        axes.locator_params("x", nbins=MOST_TICKS)
    return places


def _wide(values: np.ndarray) -> bool:
    return bool(values.min() > 0 and values.max() >= WIDE * values.min())
