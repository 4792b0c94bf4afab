"""The habitat of a future at any time, on its map's own cells."""

from collections.abc import Iterator, Sequence

import numpy as np

from driftlab.runtime.files import PathLike
from driftlab.scenario.clearing_file import gone_by
from driftlab.scenario.habitat import Habitat, Land
from driftlab.study.clearing import calendar_year
from driftlab.study.forecast import Forecast
from driftlab.study.moments import moment_at, moments


def habitats_at(
    land: Land,
    forecast: Forecast,
    future: str,
    times: Sequence[float],
    clearing: PathLike | None = None,
    replicate: int = 0,
) -> Iterator[Habitat]:
    """At so many generations, in a future that is no plan. A change in `steps` counts from its first."""
    by_stage, known = land.through(forecast.stages()[future]), moments(forecast, future)
    for time, gone in zip(times, gone_at(forecast, times, clearing, replicate), strict=True):
        habitat = by_stage[moment_at(known, time).stages]
        yield habitat if gone is None else habitat.cleared(gone)


def gone_at(
    forecast: Forecast, times: Sequence[float], clearing: PathLike | None, replicate: int
) -> Iterator[np.ndarray | None]:
    """What has been cleared by each of these times, if the future has a file of its clearing."""
    if clearing is None:
        return iter([None] * len(times))
    return gone_by(clearing, replicate, [calendar_year(forecast, time) for time in times])
