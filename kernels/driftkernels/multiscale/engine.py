"""The exact engine, with a ladder's rungs as further epochs."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from driftkernels.coalescence.batch import Batch
from driftkernels.coalescence.engine import CROWD, NEVER, Checkpoint, Engine, Progress, _Goal
from driftkernels.coalescence.sample import Sample
from driftkernels.coalescence.state import Members, State
from driftkernels.coalescence.timeline import Epoch, Time, Timeline
from driftkernels.multiscale.ladder import Ladder
from driftkernels.multiscale.rungs import step_up, tables_of
from driftkernels.multiscale.start import Start, first_speciating

MARGIN = 64  # a rung is entered at this many times its scale


class MultiscaleEngine(Engine):
    """`ladder` is that of the timeline's oldest landscape, and its clock starts with that landscape.

    Speciation may change at any height. A `start` stands for the first generations of a timeline that has
    one landscape.
    """

    def __init__(
        self, timeline: Timeline, sample: Sample, ladder: Ladder, start: Start | None = None, **options: Any
    ) -> None:
        first = timeline.first_on_oldest
        epochs, ages = list(timeline.epochs[:first]), timeline.epochs[first:]
        self.ladder, self.start, self.origin, self.slots = ladder, start, ages[0].start, []
        begins = start.generations if start else self.origin
        entered = [max(self.origin + MARGIN * rung.scale, begins) for rung in ladder.rungs]
        epochs += _split(replace(ages[0], start=begins), entered[0], ages, 1.0)
        self.exact_epochs, self.rung_entered = len(epochs), {}  # by epoch
        for number, end in enumerate([*entered[1:], math.inf]):
            tables, self.rung_entered[len(epochs)] = tables_of(ladder.rungs[number]), number
            epochs += _split(Epoch(tables.scenario, (), entered[number]), end, ages, tables.births)
            self.slots.append(tables.slots)
        super().__init__(replace(timeline, epochs=epochs), sample, **options)
        if start:
            if first or self.share.stride > 1:
                raise ValueError("a drawn start has no history, and its shares are consecutive individuals")
            self.start, self.drawn_speciation = start.within(self.share), first_speciating(ages).speciation
            self.total = self.seeded = len(self.start.cells) * start.ancestors * timeline.runs
        self.foot = self.timeline.end_of(self.exact_epochs - 1) or NEVER  # of the ladder

    def run(
        self,
        until: Time | None = None,
        done: Checkpoint = Checkpoint(),  # noqa: B008
        to_host: bool = True,
    ) -> State:
        until, top = until or NEVER, Time(len(self.timeline.epochs) - 1, 0)
        if not self.members or until <= top:
            return super().run(until, done, to_host)
        # The last lineages are often looked at, and the sample's members far outnumber them. So the
        # members are moved once more, at the end.
        state, observer = super().run(top, done), self.observer
        each = np.arange(len(state.live), dtype=np.uint32)
        climbing = State(state.time, state.live, 0, Members(each, each.astype(np.int64), each))

        def observe(progress: Progress) -> None:
            def checkpoint() -> Checkpoint:
                return Checkpoint([_continued(state.copy(), *progress.checkpoint().states)], self.total)

            if observer:
                observer(replace(progress, checkpoint=checkpoint))

        self.observer = observe
        try:
            return _continued(state, super().run(until, Checkpoint([climbing], self.total)))
        finally:
            self.observer = observer

    def by_cost(self, progress: Progress) -> Progress:
        """With generations counted from the start, and on the ladder by their ever smaller cost."""
        first, foot = self.timeline.epochs[0].start, self.timeline.epochs[self.exact_epochs].start
        climbed = MARGIN * math.log(max(progress.generations / foot, 1))
        return replace(progress, generations=min(progress.generations, foot) - first + climbed)

    def _start(self, count: int, goal: _Goal) -> State:
        if not self.start:
            return super()._start(count, goal)
        first, end = (seeded // self.start.ancestors for seeded in (self.seeded, self.seeded + count))
        self.seeded += count
        speciation = np.array(self.drawn_speciation, float)
        drawn = self.start.state(self.timeline.run_table(0, -1), speciation, first, end, self.members)
        return self._proceed(drawn, goal)

    def _slice_length(self, time: Time, live: int) -> float:
        if time.epoch < self.exact_epochs:
            return super()._slice_length(time, live)
        age = self.timeline.generations(time) - self.origin
        return age * float(self.timeline.epochs[time.epoch].ticks_per_generation) / (3 if live > CROWD else 2)

    def _enter(self, batch: Batch, number: int) -> None:
        if (rung := self.rung_entered.get(number)) is None:
            super()._enter(batch, number)
        else:
            step_up(self.ladder, rung, self.slots[rung], self.timeline.run_table(number, -1), batch)


def _split(level: Epoch, end: float, ages: Sequence[Epoch], births: float) -> list[Epoch]:
    """A level of the ladder up to its `end`, with an epoch for each speciation probability that `ages` has
    meanwhile. It has so many `births` in its unit of time."""
    current = [age for age in ages if age.start <= level.start][-1]
    return [
        # At a probability of 1 nothing merges any more, however few births there are.
        replace(
            level,
            start=max(level.start, age.start),
            speciation=[1.0 if value == 1 else min(1.0, value * births) for value in age.speciation],
        )
        for age in [current, *(age for age in ages if level.start < age.start < end)]
    ]


def _continued(below: State, above: State) -> State:
    """`above` is what has become of the live lineages of `below`, each as its own member."""
    assert above.members
    return below.succeeded_by(above.time, above.lineages, above.ended, above.members.lineage)
