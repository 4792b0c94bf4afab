"""The one place that chooses how the multiscale engine begins a simulation, and whether steps follow.

A drawn start gives the oldest landscape the right abundances, but leaves each family in one cell. Where
places matter, steps forward in time spread them, and then go through the landscape's history to the present.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from driftkernels.coalescence.diversity import community
from driftkernels.coalescence.runs import batches
from driftkernels.coalescence.sample import Sample, from_grid
from driftkernels.coalescence.state import State, pooled
from driftkernels.coalescence.timeline import Time, Timeline
from driftkernels.multiscale.counts import finished, from_records
from driftkernels.multiscale.schedule import Schedule, Stage, Stepper
from driftkernels.multiscale.start import Start, start_for

DRAWN, SETTLING = 16, 32  # steps that the start stands for, at most, and that follow it
STREAMS = 2**30  # far from those of a history and of a future


@dataclass(frozen=True, eq=False)
class Method:
    """What the engine traces, and the steps that follow."""

    timeline: Timeline
    sample: Sample
    members: bool
    start: Start | None = None  # without one, every sampled individual is traced
    schedule: Schedule | None = None
    present: float = 0.0  # on the schedule's clock

    @property
    def name(self) -> str:
        start = "drawn" if self.start else "traced"
        return f"{start}, then stepped" if self.schedule else start


def choose(
    timeline: Timeline, landscapes: Sequence[Any], sample: Sample, members: bool, drift: float = 0.0
) -> Method:
    """For a timeline and its epochs' landscapes. `members` says whether the community by cell is wanted.

    `drift` is the ladder's. Before that is built, 0 gives the method for even ground.
    """
    epochs, first = timeline.epochs, timeline.first_on_oldest
    # A loss's baseline, whose stream is a later one, starts as its other cases do, to share their luck.
    if not members and not first and not timeline.first_stream:
        return Method(timeline, sample, members, start_for(landscapes[0], sample, drift, epochs))
    traced, oldest = Method(timeline, sample, members), Stage(landscapes[-1], epochs[-1], 0.0)
    if not oldest.can_be_stepped() or sample.size != landscapes[0].demes.sum():
        return traced
    stream = timeline.first_stream + first
    settled, span = SETTLING * oldest.longest_step(), epochs[first].start
    if any(1 in epoch.speciation and epoch.start < span + 2 * settled for epoch in epochs[first + 1 :]):
        return traced  # the steps would begin with nearly a species for each individual
    # Changes of speciation that come before the steps are left to the tracing.
    last = sum(epoch.start < span + settled for epoch in epochs) - 1
    earlier = [replace(epoch, start=max(0.0, epoch.start - span - settled)) for epoch in epochs[last:]]
    stages = [replace(oldest, epoch=epochs[last])] + [
        Stage(landscapes[at], epochs[at], settled + (span - epochs[at + 1].start))
        for at in reversed(range(last))
    ]
    schedule = Schedule(stages, timeline.seed, STREAMS + 4 * stream)
    present = settled + (span - epochs[0].start)
    if present >= schedule.until:
        return traced
    alone = replace(timeline, epochs=earlier, first_stream=stream)
    everybody = from_grid(oldest.landscape.demes) if first else sample
    start = start_for(oldest.landscape, everybody, drift, earlier, DRAWN * schedule.lengths[0])
    return Method(alone, everybody, True, start, schedule, present)


def to_the_present(
    method: Method,
    traced: State,
    members: bool,
    stepper: Stepper,
    at_once: int,
    observer: Callable[[float], None] = lambda share: None,
) -> State:
    """Take the steps that follow the tracing, `at_once` runs at a time. The observer gets the share done."""
    assert traced.members
    timeline, backend, states = method.timeline, stepper.backend, []
    *records, lengths = community(traced.lineages, traced.members, method.sample, timeline.runs)
    bounds, cells = np.concatenate([[0], np.cumsum(lengths)]), stepper.schedule.stages[0].cells
    for runs in batches(range(timeline.replicates), len(timeline.epochs[0].speciation), at_once):

        def observe(share: float, runs: Any = runs) -> None:
            observer((runs.first + share * runs.size) / timeline.runs)

        own = tuple(column[bounds[runs.span.start] : bounds[runs.span.stop]] for column in records)
        numbered = range(
            *(timeline.first_replicate + end for end in (runs.replicates.start, runs.replicates.stop))
        )
        [(stage, counts)] = stepper.run(
            from_records(backend, cells, own, lengths[runs.span]),
            runs._replace(replicates=numbered),
            [method.present],
            observe,
        )
        states.append(finished(backend, counts, stage.cells, runs.first, members))
    lineages, groups = pooled(states)
    return State(Time(0, 0), lineages, len(lineages), groups)
