"""A future of large cells, whose counts the multiscale engine carries forward."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from driftkernels.coalescence.cells import positions
from driftkernels.coalescence.engine import Checkpoint, Progress
from driftkernels.multiscale import counts as counting
from driftkernels.multiscale.counts import Counts
from driftkernels.multiscale.course import Course, Stage, course_through
from driftlab.forecast import tallies
from driftlab.forecast.inputs import Future, Observer, zone_at
from driftlab.simulation.community import communities

STREAM = 2**31 - 4  # below those of a future that is traced
RECORDS_AT_ONCE = 1 << 20


def course_of(future: Future) -> Course | None:
    """None where its individuals must be traced."""
    setups, timeline = [future.start, *future.stages], future.back_from(future.after[-1], range(1))
    stages = [
        Stage(setup.landscape, epoch, begins)
        for setup, epoch, begins in zip(
            setups,
            timeline.epochs[::-1],
            [0.0, *(each.periods[0].start for each in future.stages)],
            strict=True,
        )
    ]
    return course_through(stages, future.after[-1], future.start.seed, STREAM)


def stepped(
    future: Future, course: Course, shard: tuple[int, int, str] | None, done: int, observe: Observer
) -> Iterator[pd.DataFrame]:
    """The tallies of the runs from number `done` on. Shards take the runs in turn."""
    (own, shards), start = shard[:2] if shard else (0, 1), future.start
    waiting: list[dict[str, np.ndarray]] = []
    held, resume = 0, done  # a checkpoint has the runs before `resume`

    def report(share: float) -> None:
        observe(resume, (run + share) / start.runs, Progress(future.after[-1], 0, 1.0, Checkpoint))

    runs = itertools.islice(enumerate(communities(future.community)), done, None)
    for run, (replicate, _, records) in runs:
        report(0)
        if run % shards == own:
            value = run % len(start.speciation)
            times = course.run(counting.from_records(*records), future.after, replicate, value, report)
            waiting += [_rows(future, stage, counts, run, time) for time, (stage, counts) in enumerate(times)]
            held += len(records.x) * len(future.after)
        if waiting and (held >= RECORDS_AT_ONCE or run + 1 == start.runs):
            columns = {name: np.concatenate([rows[name] for rows in waiting]) for name in waiting[0]}
            yield tallies.summed(pd.DataFrame(columns, copy=False))
            waiting, held, resume = [], 0, run + 1


def _rows(future: Future, stage: Stage, counts: Counts, run: int, time: int) -> dict[str, np.ndarray]:
    species, individuals = counts.species, counts.individuals
    places: dict[str, np.ndarray] = {}
    if future.by_cell or future.places is not None:
        x, y = (axis.astype(np.int64) for axis in positions(stage.cells[counts.cells()]))
        places |= {"x": x, "y": y} if future.by_cell else {}
        places |= {"zone": zone_at(future.places, x, y)} if future.places is not None else {}
    else:
        species, individuals = np.arange(len(counts.names)), counts.abundances()
    names = counts.names[species]
    return places | {
        "run": np.full(len(names), run),
        "time": np.full(len(names), time),
        "origin": np.where(names & counting.NEW, tallies.NEW, tallies.STARTING).astype(np.int8),
        "high": np.zeros_like(names),
        "low": names,
        "individuals": individuals,
    }
