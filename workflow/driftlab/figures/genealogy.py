"""Species ages and lineages through time."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from driftlab.analysis.gather import over_sweep
from driftlab.figures import style
from driftlab.figures.analyses import Curve, curves
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike

CURVES = {
    "species_ages": Curve("time", "share", "Age (generations)", "Share of species that are younger", "log"),
    "lineages_through_time": Curve("time", "lineages", "Generations ago", "Lineages", "log", "symlog"),
}


def plot(
    replays: Sequence[PathLike],
    coordinates: Sequence[Mapping[str, Any]],
    outputs: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> None:
    """`replays` has a file for each point of a sweep, and `outputs` the paths of each figure."""
    style.use(settings)
    for stem, paths in outputs.items():
        curve, points = CURVES[stem], []
        for path in replays:
            with artefacts.open_lazily(path, "replay") as replay:
                points.append(replay.assign(share=replay["younger"] / replay["richness"])[[curve.y]].load())
        times = max((point["time"] for point in points), key=len)
        dataset = over_sweep([point.reindex(time=times, method="ffill") for point in points], coordinates)
        values = dataset[curve.y].transpose("time", ...).values.reshape(len(times), -1)
        # From a decade before the curves have changed visibly.
        changed = (np.abs(values - values[0]) > 0.02 * values.max()).any(axis=1)
        shown = dataset.isel(time=slice(max(0, int(changed.argmax()) - 8), None))
        shown.attrs["swept"] = json.dumps(list(coordinates[0]))
        style.save(curves(curve, shown, settings["interval"]), paths)
