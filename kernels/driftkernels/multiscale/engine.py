"""The exact engine, with a ladder's rungs as further epochs."""

import math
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
from driftkernels.multiscale.start import Start

MARGIN = 64  # a rung is entered at this many times its scale


class MultiscaleEngine(Engine):
    """`ladder` is that of the timeline's oldest landscape, and its clock starts with that epoch.

    A `start` stands for the first generations of a timeline of one epoch.
    """

    def __init__(
        self, timeline: Timeline, sample: Sample, ladder: Ladder, start: Start | None = None, **options: Any
    ) -> None:
        oldest, epochs = timeline.epochs[-1], list(timeline.epochs)
        self.ladder, self.start, self.exact_epochs, self.slots = ladder, start, len(epochs), []
        if start:
            epochs = [replace(oldest, start=start.generations)]
        for rung in ladder.rungs:
            tables = tables_of(rung)
            speciation = [min(1.0, value * tables.births) for value in oldest.speciation]
            entered = max(oldest.start + MARGIN * rung.scale, epochs[-1].start)
            epochs.append(Epoch(tables.scenario, speciation, entered))
            self.slots.append(tables.slots)
        super().__init__(replace(timeline, epochs=epochs), sample, **options)
        if start:
            if self.exact_epochs > 1 or self.share.stride > 1:
                raise ValueError("a drawn start has no history, and its shares are consecutive individuals")
            self.start = start.within(self.share)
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
        speciation = np.array(self.timeline.epochs[0].speciation, float)
        drawn = self.start.state(self.timeline.run_table(0, -1), speciation, first, end, self.members)
        return self._proceed(drawn, goal)

    def _slice_length(self, time: Time, live: int) -> float:
        if time.epoch < self.exact_epochs:
            return super()._slice_length(time, live)
        age = self.timeline.generations(time) - self.timeline.epochs[self.exact_epochs - 1].start * (
            not self.start
        )
        return age * float(self.timeline.epochs[time.epoch].ticks_per_generation) / (3 if live > CROWD else 2)

    def _enter(self, batch: Batch, number: int) -> None:
        if number < self.exact_epochs:
            super()._enter(batch, number)
        else:
            rung = number - self.exact_epochs
            step_up(self.ladder, rung, self.slots[rung], self.timeline.run_table(number, -1), batch)


def _continued(below: State, above: State) -> State:
    """`above` is what has become of the live lineages of `below`, each as its own member."""
    assert above.members
    return below.succeeded_by(above.time, above.lineages, above.ended, above.members.lineage)
