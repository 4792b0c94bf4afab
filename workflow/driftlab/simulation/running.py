"""Running a setup with any engine."""

import contextlib
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from driftkernels import threads
from driftkernels.backend import Backend, resolve
from driftkernels.coalescence import state as states
from driftkernels.coalescence.engine import Checkpoint, Engine, Progress
from driftkernels.coalescence.fixups import DoesNotFit
from driftkernels.coalescence.lineages import Share
from driftkernels.coalescence.sample import Sample
from driftkernels.coalescence.settings import Settings, tuned
from driftkernels.coalescence.state import State
from driftkernels.coalescence.timeline import Time, Timeline
from driftkernels.multiscale.engine import MultiscaleEngine
from driftkernels.multiscale.ladder import Ladder
from driftkernels.multiscale.large_cells import LargeCells
from driftkernels.multiscale.start import Start, start_for
from driftlab.runtime.errors import InputError
from driftlab.runtime.machine import WORTH_A_GPU
from driftlab.scenario import multiscale
from driftlab.scenario.own_scenario import OwnLandscape
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation.checkpoints import Checkpoints
from driftlab.simulation.progress import progress_bar, steady_bar


@dataclass(frozen=True)
class Shard:
    number: int
    count: int
    by: str

    def of_sample(self, individuals: int) -> Share:
        if self.by == "individuals":
            return Share(self.number, self.count, len(range(self.number, individuals, self.count)))
        first, end = (individuals * number // self.count for number in (self.number, self.number + 1))
        return Share(first, 1, end - first)

    def of_state(self, state: State) -> State:
        """Its part of the live lineages. The first shard keeps the species."""
        live = len(state.live)
        owner = np.arange(live) % self.count
        if self.by == "landscape":
            owner[np.argsort(state.live["cell"], kind="stable")] = (
                np.arange(live) * self.count // max(live, 1)
            )
        return state.selected(np.concatenate([np.zeros(state.ended, int), owner]) == self.number)


class Traced(NamedTuple):
    """What the engine is given."""

    timeline: Timeline
    sample: Sample
    members: bool
    start: Start | None


@dataclass(frozen=True)
class Runner:
    """How to run a setup. Only a ladder changes the result."""

    setup: Setup
    backend: Backend
    community: bool
    settings: Settings
    checkpoints: Checkpoints | None = None
    ladder: Ladder | None = None  # for the multiscale engine

    def leg(self, earlier: Sequence[State], before: float | None) -> State:
        """From some states, or from the start, to a pause or to the end."""
        until = None if before is None else self.setup.timeline.before(before)
        state = self._run(earlier or self._start(), until, None)
        if not self._large:
            return state
        with steady_bar() as show:
            return self._large.to_the_present(state, self.community, show)

    def shard(self, shard: Shard, earlier: Sequence[State], before: float | None) -> State:
        """A shard of a leg. All stop together, once few lineages are left, so that no tail is run twice."""
        timeline, size = self.setup.timeline, self.setup.sample.size
        first = timeline.epochs[0]
        stop = min(
            first.start + math.sqrt(size) / first.scenario.turnover, math.inf if before is None else before
        )
        parts = [shard.of_state(state) for state in earlier or self._start()]
        # A drawn start has whole cells.
        dealt = replace(shard, by="landscape") if self._traced.start else shard
        return self._run(parts, timeline.before(stop), dealt.of_sample(self._traced.sample.size))

    @functools.cached_property
    def _large(self) -> LargeCells | None:
        return multiscale.in_large_cells(self.setup, self.community) if self.ladder else None

    @functools.cached_property
    def _traced(self) -> Traced:
        setup, ladder, start = self.setup, self.ladder, None
        if ladder and (large := self._large):
            return Traced(large.timeline, large.everybody, True, large.start(ladder.drift))
        if ladder and multiscale.abundances_alone(setup, self.community):
            start = start_for(setup.landscape, setup.sample, ladder.drift)
        return Traced(setup.timeline, setup.sample, self.community, start)

    def _start(self) -> list[State]:
        start = self.setup.start
        return [start if self.community else replace(start, members=None)] if start else []

    def _run(self, earlier: Sequence[State], until: Time | None, share: Share | None) -> State:
        with self.engine(self.setup.timeline.generations(until) if until else math.inf, share) as engine:
            done = self.checkpoints.latest() if self.checkpoints else None
            if until and isinstance(engine, MultiscaleEngine):
                until = min(until, engine.foot)  # a lineage file knows nothing of rungs
            try:
                return engine.run(until, done or Checkpoint(earlier, engine.total if earlier else 0))
            except DoesNotFit as error:
                raise InputError(f"{error} That key goes in the `history` entry, or under `loss`.") from None

    @contextlib.contextmanager
    def engine(self, before: float = math.inf, share: Share | None = None) -> Iterator[Engine]:
        """It shows its progress towards that many generations ago, and makes the checkpoints."""
        setup, ladder, (timeline, sample, members, start) = self.setup, self.ladder, self._traced
        with progress_bar(None if ladder else setup, before) as show:

            def observe(progress: Progress) -> None:
                show(engine.by_cost(progress) if isinstance(engine, MultiscaleEngine) else progress)
                if self.checkpoints:
                    self.checkpoints(progress)

            make = functools.partial(MultiscaleEngine, ladder=ladder, start=start) if ladder else Engine
            engine = make(
                timeline,
                sample,
                share=share,
                backend=self.backend,
                members=members,
                settings=self.settings,
                observer=observe,
            )
            yield engine


def runner(
    setup: Setup, backend: str, community: bool, memory_gb: float | None = None, **more: Any
) -> Runner:
    small = setup.sample.size * setup.runs <= WORTH_A_GPU * threads.count()
    chosen = resolve("cpu" if backend == "auto" and small else backend)
    settings = replace(tuned(chosen), memory=int(memory_gb * 1e9) if memory_gb else None)
    return Runner(setup, chosen, community, settings, **more)


def sequentially(setup: Setup) -> State:
    from driftkernels.sequential import Simulator

    assert not isinstance(setup.landscape, OwnLandscape)
    simulator, cells = Simulator(setup.landscape), setup.sample.cells()

    def one(run: int) -> State:
        replicate, column = divmod(run, len(setup.speciation))
        labels = simulator.run(*cells, setup.speciation[column], setup.seed, replicate)
        return states.from_labels(setup.sample, labels, run)

    lineages, members = states.pooled(threads.each(one, range(setup.runs)))
    return State(Time(0, 0), lineages, len(lineages), members)
