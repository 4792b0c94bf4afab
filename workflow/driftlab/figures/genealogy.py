"""Species ages and lineages through time."""

import numpy as np
from matplotlib.figure import Figure

from driftlab.analysis.statistic import Curve
from driftlab.figures import layout, settings
from driftlab.figures.analyses import curves
from driftlab.figures.error_bars import ErrorBars
from driftlab.runtime.errors import InputError
from driftlab.simulation.sweeps import over_sweep
from driftlab.study.names import counted

CURVES = {
    "species_ages": Curve("time", "share", "Age ({})", "Share of species that are younger", "log"),
    "lineages_through_time": Curve(
        "time", "lineages", "Time before the present ({})", "Lineages", "log", "symlog"
    ),
}
HALVES = {
    "species_ages": "half of the species are younger than roughly {}.",
    "lineages_through_time": "half of the sample's lineages reach back roughly {}.",
}


def figure(
    name: str, results: layout.Results, bars: ErrorBars, generation_years: float | None = None
) -> Figure:
    summary, curve = results("summary"), CURVES[name]
    places, folders = zip(*settings.points(summary), strict=True)
    replays = (results(f"{folder}replay") for folder in folders)
    shares = [replay.assign(share=replay["younger"] / replay["richness"]) for replay in replays]
    if any(curve.y not in each for each in shares):
        raise InputError(f"the figure `{name}` needs the merges; set `genealogy: true` or `events: all`")
    times = max((each["time"] for each in shares), key=len)
    dataset = over_sweep([each[[curve.y]].reindex(time=times, method="ffill") for each in shares], places)
    values = dataset[curve.y].transpose("time", ...).values.reshape(len(times), -1)
    # From a decade before the curves have changed visibly.
    changed = (np.abs(values - values[0]) > 0.02 * values.max()).any(axis=1)
    shown = dataset.isel(time=slice(max(0, int(changed.argmax()) - 8), None))
    shown = shown.assign_coords(time=shown["time"] * (generation_years or 1)).assign_attrs(summary.attrs)
    unit = "year" if generation_years else "generation"
    drawn = curves(curve._replace(xlabel=curve.xlabel.format(f"{unit}s")), shown, bars)
    setting, first = settings.split(shown, most=1)[0]
    means = first[curve.y].mean("replicate").values
    half = first["time"].values[np.abs(means - means.max() / 2).argmin()]
    layout.finding(drawn, HALVES[name].format(counted(float(f"{half:.1g}"), unit)), setting)
    return drawn
