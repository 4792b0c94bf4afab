"""An experiment's summary, against speciation or a swept key."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driftlab.figures import layout, settings
from driftlab.figures.amounts import amount
from driftlab.figures.error_bars import ErrorBars
from driftlab.study.names import number

PANELS = {
    "richness": "Species",
    "singletons": "Species with one individual",
    "shannon": "Shannon entropy (nats)",
    "simpson": "Simpson's index",
}
MOST_TICKS = 5
WIDE = 10  # values that span this factor get a logarithmic axis


def figure(name: str, results: layout.Results, bars: ErrorBars) -> Figure:
    dataset = results("summary")
    drawn, panels = layout.grid(len(PANELS))
    shown = against_settings(dataset, PANELS, panels, bars)
    layout.legend(drawn, panels[0])
    layout.note(drawn, bars.meaning(dataset), settings.omitted(dataset, shown))
    means = dataset["richness"].mean("replicate")
    ends = [
        f"{amount(means[place].item())} species" + (f" ({label})" if label else "")
        for label, place in settings.extremes(dataset, means)
    ]
    layout.finding(
        drawn, f"on average the sample holds {'from ' if len(ends) > 1 else ''}{' to '.join(ends)}."
    )
    return drawn


def against_settings(
    dataset: xr.Dataset, names: Mapping[str, str], panels: Sequence[Axes], bars: ErrorBars
) -> int:
    """The setting with the most values goes along the axis, and the others get a line each.

    Returns how many settings are shown.
    """
    keys = settings.keys_of(dataset)
    along = max(keys, key=dataset.sizes.__getitem__)
    numeric = dataset[along].dtype.kind in "iuf"
    dataset = dataset.sortby(along) if numeric else dataset
    lines = settings.split(dataset, [key for key in keys if key != along])
    for axes, (variable, title) in zip(panels, names.items(), strict=True):
        places = _axis(axes, dataset, along)
        if wide := _wide(dataset[variable].mean("replicate").values):
            axes.set_yscale("log")
        for at, ((name, line), colour) in enumerate(zip(lines, layout.colours(len(lines)), strict=True)):
            bars.draw(axes, places, line[variable], colour, name, (at, len(lines)), joined=numeric)
        axes.set_ylabel(title)
        if wide:
            layout.plain_numbers(axes.yaxis)
    return len(lines) * dataset.sizes[along]


def _axis(axes: Axes, dataset: xr.Dataset, key: str) -> np.ndarray:
    """Lay out the horizontal axis, and say where each value goes."""
    axes.set_xlabel(layout.wrapped(settings.heading(dataset, key)))
    axes.margins(x=0.1)
    if dataset[key].dtype.kind not in "iuf":
        layout.columns(axes, settings.texts(dataset, key), settings.MOST_SHOWN)
        return np.arange(dataset.sizes[key])
    values = settings.values(dataset, key)
    if _wide(values):
        axes.set_xscale("log")
    if len(values) <= MOST_TICKS // 2 + 1:
        axes.set_xticks(values, [number(value) for value in values.tolist()])
        axes.tick_params("x", which="minor", bottom=False, labelbottom=False)
    elif not _wide(values):
        axes.locator_params("x", nbins=MOST_TICKS)
    return values


def _wide(values: np.ndarray) -> bool:
    return bool(values.min() > 0 and values.max() >= WIDE * values.min())
