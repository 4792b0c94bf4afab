"""The times at which a future's landscape changes. The study alone decides them, since each has a file."""

import itertools
import math
from typing import NamedTuple

from driftlab.study.clearing import spells
from driftlab.study.forecast import Forecast

MOST_BETWEEN = 12  # changes that a clearing adds between the times that are asked for; each slows every run
SAME_TIME = 1e-8  # generations


class Moment(NamedTuple):
    at: float  # generations from the start
    stages: int  # how many of the future's stages have begun
    share: float = 1.0  # of the last one's change, which is below 1 during its `steps`


def step_times(start: float, end: float, steps: int) -> list[float]:
    """Each comes in the middle of its share of the time, so they are above the line as much as below."""
    return [start + (end - start) * (step + 0.5) / steps for step in range(steps)]


def moments(forecast: Forecast, future: str) -> list[Moment]:
    """In order. Only `unchanged` has none."""
    followed, plan = forecast.followed_by(future), forecast.plan_of(future)
    stages, since = forecast.stages()[followed], 0.0
    stated: list[Moment] = []
    idle = []  # where a stage only starts a clearing, nothing has changed yet
    for number, stage in enumerate(stages, 1):
        times = step_times(since, stage.at, stage.steps) if stage.steps else [stage.at]
        stated += [Moment(at, number, step / len(times)) for step, at in enumerate(times, 1)]
        if stage.clearing and not stage.changes() and stage.speciation is None:
            idle.append(stage.at)
        since = stage.at
    times = [moment.at for moment in stated if moment.at not in idle] + _clearing_times(forecast, followed)
    if plan and forecast.plans[plan].action == "restore":
        times.append(0.0)
    return [moment_at(stated, at) for at in sorted(set(times or idle))]


def moment_at(known: list[Moment], at: float) -> Moment:
    """The last of these by then, moved to that time."""
    return next((each for each in reversed(known) if each.at <= at), Moment(at, 0))._replace(at=at)


def _clearing_times(forecast: Forecast, future: str) -> list[float]:
    """Each reported time within a spell, its end, and between those about one in a generation."""
    stages, spans = forecast.stages()[future], list[tuple[float, float]]()
    known = [*forecast.after, *(stage.at for stage in stages)]
    for spell in spells(forecast, future):
        assert forecast.start_year is not None and forecast.generation_years
        start, end = stages[spell.stage].at, (spell.end - forecast.start_year) / forecast.generation_years
        end = next((at for at in known if abs(at - end) < SAME_TIME), end)
        if spell.clearing.hectares_a_year and start < end:
            spans += itertools.pairwise(sorted({start, end, *(at for at in known if start < at < end)}))
    apart = max(1, sum(end - start for start, end in spans) / MOST_BETWEEN)
    times = []
    for start, end in spans:
        parts = math.floor((end - start) / apart + 0.5)
        times += [*(start + (end - start) * part / parts for part in range(1, parts)), end]
    return times
