"""The net change in richness after a loss of habitat."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from driftlab.analysis.loss import with_net_changes
from driftlab.figures import layout, settings
from driftlab.figures.amounts import when
from driftlab.figures.error_bars import ErrorBars
from driftlab.study.names import number

PANELS = {
    "net_change_fraction": "Net change in richness",
    "net_change": "Net change (species)",
    "net_change_to_come": "Net change still to come (species)",
}
MOST_ROWS = 4
MOST_TICKS = 5


def figure(name: str, results: layout.Results, bars: ErrorBars) -> Figure:
    """A line for each value of the last setting that varies, and a row for each of the others'."""
    stored = results("loss")
    dataset = with_net_changes(stored, for_means=bars.of_mean(stored))
    last = (settings.varied(dataset) or ["speciation"])[-1]
    rows = settings.split(dataset, [key for key in settings.keys_of(dataset) if key != last], MOST_ROWS)
    drawn, flat = layout.panels(len(rows) * len(PANELS), len(PANELS), 3.8, 3.1)
    grid = np.array(flat).reshape(len(rows), -1)
    finite = np.isfinite(dataset["after"].values)
    for (title, row), panels in zip(rows, grid, strict=True):
        lines = settings.split(row, [last])
        for axes, (variable, words) in zip(panels, PANELS.items(), strict=True):
            places = _time_axis(axes, row)
            for at, ((label, line), colour) in enumerate(zip(lines, layout.colours(len(lines)), strict=True)):
                for part, named in (finite, label), (~finite, label * (not finite.any())):
                    runs = line[variable].isel(after=part)
                    bars.draw(axes, places[part], runs, colour, named, (at, len(lines)))
            axes.axhline(0, color="0.8", linewidth=0.8, zorder=0)
            axes.set_ylabel(words)
        layout.title(panels[0], title)
        panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    layout.legend(drawn, grid[0, 0])
    sampled = dataset.attrs["comment"] * bool(dataset.attrs.get("sampled", 1))
    layout.note(drawn, bars.meaning(dataset), settings.omitted(dataset, len(rows) * len(lines)), sampled)
    setting, first = settings.split(dataset, most=1)[0]
    end = first.isel(after=-1)
    share = (end["net_change"].mean() / end["baseline_richness"].mean()).item()
    change = f"{abs(share):.0%} {'fewer' if share <= 0 else 'more'}"
    layout.finding(drawn, f"there are on average {change} species {when(end)} than before the loss.", setting)
    return drawn


def _time_axis(axes: Axes, dataset: xr.Dataset) -> np.ndarray:
    """Where each time goes: on a logarithmic axis, with 0 and the equilibrium set apart at its ends."""
    times, unit = layout.times_of(dataset)
    between = (times > 0) & np.isfinite(times)
    logs = np.log(times[between])
    places = np.where(times > 0, 1.7, -0.35)
    places[between] = (logs - logs[0]) / np.ptp(logs) if len(logs) > 1 else 0.5
    ticks = [0]
    for at in range(1, len(times)):
        if places[at] - places[ticks[-1]] > 1.4 / MOST_TICKS:
            ticks.append(at)
    words = [number(time) if np.isfinite(time) else "long\nrun" for time in times[ticks].tolist()]
    axes.set_xticks(places[ticks], words, fontsize="small")
    axes.set(xlabel=f"{unit.capitalize()}s since the loss", xlim=(places[0] - 0.2, places[-1] + 0.3))
    if np.isinf(times[-1]):  # no line leads there
        axes.axvspan(places[-1] - 0.3, places[-1] + 0.3, color="0.95", linewidth=0, zorder=-1)
    return places
