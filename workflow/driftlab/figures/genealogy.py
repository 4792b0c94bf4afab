"""Species ages and lineages through time."""

import numpy as np
from matplotlib.figure import Figure

from driftlab.analysis.statistic import Curve
from driftlab.figures import series
from driftlab.figures.analyses import curves
from driftlab.runtime.errors import InputError
from driftlab.simulation.sweeps import over_sweep

CURVES = {
    "species_ages": Curve("time", "share", "Age (generations)", "Share of species that are younger", "log"),
    "lineages_through_time": Curve("time", "lineages", "Generations ago", "Lineages", "log", "symlog"),
}


def figure(name: str, results: series.Results, interval: float) -> Figure:
    summary, curve = results("summary"), CURVES[name]
    places, folders = zip(*series.points(summary), strict=True)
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
    return curves(curve, shown.assign_attrs(swept=summary.attrs["swept"]), interval)
