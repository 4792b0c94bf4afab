"""A future of large cells, whose counts the multiscale engine carries forward as far as it can."""

from dataclasses import replace

import numpy as np
import pandas as pd

from driftkernels.backend import Backend
from driftkernels.coalescence.cells import positions
from driftkernels.coalescence.runs import Runs
from driftkernels.forecast.descent import SPECIATION, STARTING, Descendants
from driftkernels.multiscale.counts import NEW, Counts, by_place
from driftkernels.multiscale.schedule import Schedule, Stage
from driftlab.forecast import tallies
from driftlab.forecast.inputs import Future, zone_at
from driftlab.scenario.scenario_file import Setup

STREAM = 2**31 - 4  # below those of a future that is traced


def schedule_of(future: Future) -> Schedule | None:
    """None where no time of it can be stepped."""
    setups, timeline = [future.start, *future.stages], future.back_from(future.after[-1], range(1))
    begins = [0.0, *(each.periods[0].start for each in future.stages)]
    stages = [
        Stage(setup.landscape, timeline.epochs[-1 - at], begins[at], at) for at, setup in enumerate(setups)
    ]
    schedule = Schedule(stages, future.start.seed, STREAM)
    return schedule if schedule.until else None


def rest_of(future: Future, schedule: Schedule) -> Future:
    """The future from where its steps end, with the times that are left. Those are traced back to there."""
    until, last = schedule.until, schedule.stages[-1].number
    start = [future.start, *future.stages][last]

    def begun_at(setup: Setup, time: float) -> Setup:
        return replace(setup, periods=[replace(setup.periods[0], start=time)])

    later = [each for each in future.stages[last:] if each.periods[0].start >= until]
    later = [begun_at(each, each.periods[0].start - until) for each in later]
    if not later or later[0].periods[0].start > 0:
        later.insert(0, begun_at(start, 0.0))
    return replace(
        future, start=start, stages=later, after=[time - until for time in future.after if time >= until]
    )


def tally(
    future: Future, runs: Runs, time: int, stage: Stage, counts: Counts, backend: Backend
) -> pd.DataFrame:
    """Of the counts at the future's time with this number."""
    if future.by_cell:
        places = stage.cells.view(np.int64)
    elif future.places is not None:
        places = zone_at(future.places, *positions(stage.cells)).astype(np.int64)
    else:
        places = np.zeros(len(stage.cells), np.int64)
    run, names, place, individuals = by_place(backend, counts, places)
    origin = np.where(names >= NEW, SPECIATION, STARTING)
    found = Descendants(run, origin, np.zeros_like(names), names, place, individuals)
    return tallies.tally_of(found, future, runs.first, time)
