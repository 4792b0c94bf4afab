"""The community of a map with large cells, at a cost that follows the cells and not the individuals.

A drawn start gives the oldest landscape the right abundances, but leaves each family in one cell. Steps
forward in time spread them, and then go through the landscape's history to the present.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from driftkernels.coalescence.diversity import community
from driftkernels.coalescence.sample import Sample, from_grid
from driftkernels.coalescence.state import State, pooled
from driftkernels.coalescence.timeline import Time, Timeline
from driftkernels.multiscale.counts import from_records
from driftkernels.multiscale.course import Course, Stage, course_through
from driftkernels.multiscale.start import Start, start_for

DRAWN, SETTLING = 16, 32  # steps that the start stands for, at most, and that follow it
STREAMS = 2**30  # far from those of a history and of a future


@dataclass(frozen=True, eq=False)
class LargeCells:
    timeline: Timeline  # of the oldest landscape alone
    course: Course
    present: float  # on the course's clock

    @property
    def everybody(self) -> Sample:
        return from_grid(self.course.stages[0].landscape.demes)

    def start(self, drift: float) -> Start | None:
        return start_for(
            self.course.stages[0].landscape, self.everybody, drift, DRAWN * self.course.lengths[0]
        )

    def to_the_present(
        self, finished: State, members: bool, observer: Callable[[float], None] | None = None
    ) -> State:
        """From the runs of `timeline`, with their members. The observer is told the share that is done."""
        assert finished.members
        *records, lengths = community(finished.lineages, finished.members, self.everybody, self.timeline.runs)
        ends, values = [0, *np.cumsum(lengths)], len(self.timeline.epochs[0].speciation)
        runs: list[Any] = []

        def observe(share: float) -> None:
            if observer:
                observer((len(runs) + share) / self.timeline.runs)

        for run, (first, end) in enumerate(itertools.pairwise(ends)):
            counts = from_records(*(column[first:end] for column in records))
            replicate, value = divmod(run, values)
            [(stage, counts)] = self.course.run(
                counts, [self.present], self.timeline.first_replicate + replicate, value, observe
            )
            runs.append(counts.finished(stage.cells, run, members))
        lineages, groups = pooled(runs)
        return State(Time(0, 0), lineages, len(lineages), groups)


def large_cells(timeline: Timeline, landscapes: Sequence[Any], sample: Sample) -> LargeCells | None:
    """For a timeline and its epochs' landscapes, if their cells are large and everybody is sampled."""
    oldest = Stage(landscapes[-1], timeline.epochs[-1], 0.0)
    if not oldest.can_be_stepped() or sample.size != landscapes[0].demes.sum():
        return None
    stream = timeline.first_stream + len(landscapes) - 1
    settled, span = SETTLING * oldest.longest_step(), oldest.epoch.start
    stages = [oldest] + [
        Stage(landscapes[at], timeline.epochs[at], settled + (span - timeline.epochs[at + 1].start))
        for at in reversed(range(len(landscapes) - 1))
    ]
    present = settled + (span - timeline.epochs[0].start)
    course = course_through(stages, present, timeline.seed, STREAMS + 4 * stream)
    alone = replace(timeline, epochs=[replace(oldest.epoch, start=0.0)], first_stream=stream)
    return LargeCells(alone, course, present) if course else None
