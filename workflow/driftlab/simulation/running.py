"""Running a setup with any engine."""

import contextlib
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from driftkernels import threads
from driftkernels.arrays import free_on_device
from driftkernels.backend import Backend, resolve
from driftkernels.coalescence import state as states
from driftkernels.coalescence.engine import PIECE, Checkpoint, Engine, Progress
from driftkernels.coalescence.fixups import DoesNotFit
from driftkernels.coalescence.lineages import Share
from driftkernels.coalescence.settings import Settings, tuned
from driftkernels.coalescence.state import State
from driftkernels.coalescence.timeline import Time
from driftkernels.multiscale import costs
from driftkernels.multiscale.engine import MultiscaleEngine
from driftkernels.multiscale.ladder import Ladder
from driftkernels.multiscale.method import Method, to_the_present
from driftkernels.multiscale.schedule import Stepper
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.machine import WORTH_A_GPU
from driftlab.scenario import estimates, multiscale
from driftlab.scenario.own_scenario import OwnLandscape
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation.checkpoints import Checkpoints
from driftlab.simulation.progress import progress_bar, steady_bar

USABLE = 0.8  # of a GPU's free memory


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


@dataclass(frozen=True)
class Runner:
    """How to run a setup. Only a ladder changes the result."""

    setup: Setup
    backend: Backend
    community: bool
    settings: Settings
    checkpoints: Checkpoints | None = None
    ladder: Ladder | None = None  # for the multiscale engine
    insists: bool = False  # whether the back end was asked for by name

    def leg(self, earlier: Sequence[State], before: float | None) -> State:
        """From some states, or from the start, to a pause or to the end."""
        until = None if before is None else self.setup.timeline.before(before)
        schedule = self.method.schedule
        if not schedule:
            return self._run(earlier or self._start(), until, None)
        records = multiscale.most_records(schedule, 1 / estimates.lifetimes(self.setup).min())
        cells = max(len(stage.cells) for stage in schedule.stages)
        backend, at_once = self.room_for(records, costs.bytes_to_step(records, cells))
        state = self._run(earlier or self._start(), until, None)
        with steady_bar("stepping to the present") as show:
            return to_the_present(
                self.method, state, self.community, Stepper(schedule, backend), at_once, show
            )

    def room_for(self, items: float, size: float) -> tuple[Backend, int]:
        """Where to take runs of so many lineages or records and `size` bytes each, and how many at once.

        That number is a power of two, so that it seldom hangs on what else a GPU holds.
        """
        backend, memory = self.backend, self.settings.memory or math.inf
        if backend == "cuda" and size > USABLE * (free := free_on_device()):
            needed = size / USABLE / 1e9
            cause = f"one run needs about {needed:,.1f} GB on the GPU, which has {free / 1e9:,.1f} GB free"
            if self.insists:
                raise InputError(f"{cause}; choose a larger `grid.cell_size`, or `backend: cpu`")
            log.warning("using the CPU, since %s", cause)
            backend = "cpu"
        elif backend == "cuda":
            memory = min(memory, USABLE * free)
        most = int(min(PIECE[backend] / max(items, 1), memory / size))
        return backend, 1 << max(0, most.bit_length() - 1)

    def shard(self, shard: Shard, earlier: Sequence[State], before: float | None) -> State:
        """A shard of a leg. All stop together, once few lineages are left, so that no tail is run twice."""
        timeline, size = self.setup.timeline, self.setup.sample.size
        first = timeline.epochs[0]
        stop = min(
            first.start + math.sqrt(size) / first.scenario.turnover, math.inf if before is None else before
        )
        parts = [shard.of_state(state) for state in earlier or self._start()]
        # A drawn start has whole cells.
        dealt = replace(shard, by="landscape") if self.method.start else shard
        return self._run(parts, timeline.before(stop), dealt.of_sample(self.method.sample.size))

    @functools.cached_property
    def method(self) -> Method:
        if self.ladder:
            return multiscale.method_of(self.setup, self.community, self.ladder.drift)
        return Method(self.setup.timeline, self.setup.sample, self.community)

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
        setup, ladder, method = self.setup, self.ladder, self.method
        with progress_bar(None if ladder else setup, before) as show:

            def observe(progress: Progress) -> None:
                show(engine.by_cost(progress) if isinstance(engine, MultiscaleEngine) else progress)
                if self.checkpoints:
                    self.checkpoints(progress)

            make = (
                functools.partial(MultiscaleEngine, ladder=ladder, start=method.start) if ladder else Engine
            )
            engine = make(
                method.timeline,
                method.sample,
                share=share,
                backend=self.backend,
                members=method.members,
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
    return Runner(setup, chosen, community, settings, insists=backend != "auto", **more)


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
