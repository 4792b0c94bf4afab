"""The loop of the independent engine: advance, merge, compact, and again with a longer slice.

Lineages need not know of each other, so they can be run in any groups, to any times, and joined later.
Streaming, shards, pauses, checkpoints and the handover from the GPU to the CPU all rest on that.
"""

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import NamedTuple, Self

import numpy as np

from driftkernels import threads
from driftkernels.arrays import bytes_in, free_on_device
from driftkernels.backend import Backend
from driftkernels.coalescence import state as states
from driftkernels.coalescence.batch import BYTES_PER_LINEAGE, Batch
from driftkernels.coalescence.cells import positions
from driftkernels.coalescence.cpu import CpuBatch
from driftkernels.coalescence.fixups import demes_under, fit_in, fix_up
from driftkernels.coalescence.lineages import MOST_RUNS, Share
from driftkernels.coalescence.sample import Sample
from driftkernels.coalescence.settings import Settings
from driftkernels.coalescence.state import State
from driftkernels.coalescence.step import ERA_BITS, TICKS_PER_TURNOVER
from driftkernels.coalescence.timeline import Epoch, Time, Timeline

PIECE = {"cpu": 1 << 22, "cuda": 1 << 27}  # lineages; larger pieces were no faster
# The first piece of a stream runs until it is this many times smaller, and sets the pool's time. The sooner
# pieces are joined, the less they repeat each other, but the more there is to copy.
SHRINK = {"host": 512, "device": 32}
LONGEST_SLICE = 5.0  # seconds, so that progress shows and checkpoints are made
CROWD = 1 << 17  # lineages, beside whose events the fixed cost of a slice is small
IDLE_STRETCH = 3  # of a slice on a device with idle threads, where lineages repeat each other for nothing
FIRST_EVENTS = 1 << 25  # at most, before a watched GPU's pace is known; the smallest take about 0.3 s
LEAST_ROOM = 1 << 16  # lineages that a GPU must have room for to be worth using
NEVER = Time(1 << 62, 0)


class Checkpoint(NamedTuple):
    """Work done so far: states to be joined, and how many of the share's lineages are in them."""

    states: Sequence[State] = ()
    seeded: int = 0


@dataclass(frozen=True)
class Progress:
    generations: float
    live: int
    seeded: float  # the share of the sample that has been started
    checkpoint: Callable[[], Checkpoint]


class _Goal(NamedTuple):
    """Run until a time, or until no more than `enough` lineages live."""

    until: Time
    enough: int = 0
    waiting: Sequence[State] = ()  # the lineages that are set aside meanwhile
    to_host: bool = True  # or else a batch that gets there from its seeding is unloaded where it is


class _Seeded(NamedTuple):
    """A batch that was filled from a share, starting with its lineage number `first`."""

    batch: Batch
    sample: Sample
    share: Share
    first: int
    members: bool

    def copy(self) -> Self:
        return self

    def state_at(self, time: Time, to_host: bool = True) -> State:
        lineages, members = self.batch.unload(to_host), None
        if self.members:
            heirs = self.batch.heirs(to_host)
            members = states.members_of(self.sample, self.share, self.first, heirs, len(lineages))
        return State(time, lineages, self.batch.ended, members)


class _Loaded(NamedTuple):
    """A batch that was filled with the live lineages of a state, which `state_at` uses up."""

    batch: Batch
    state: State

    def copy(self) -> Self:
        return self._replace(state=self.state.copy())

    def state_at(self, time: Time, to_host: bool = True) -> State:
        lineages = self.batch.unload(to_host or self.state.ended > 0)
        heirs = self.batch.heirs() if self.state.members else None
        return self.state.succeeded_by(time, lineages, self.batch.ended, heirs)


def slice_length(epoch: Epoch, tick: int, live: int) -> float:
    """In ticks. Too short, and merging takes the time; too long, and lineages that met repeat each other."""
    age = tick / TICKS_PER_TURNOVER + 1
    balanced = max(
        math.sqrt(12 * age / max(epoch.scenario.mobility, 1e-30)), age / (8 if live > CROWD else 4)
    )
    lifetime = 1 / max(min(epoch.speciation), 1e-30)
    return min(balanced, 16 * age, max(2, lifetime / 4, age / 16)) * TICKS_PER_TURNOVER


class Engine:
    """Simulates a share of a sample (by default, all) in every run of a timeline."""

    def __init__(
        self,
        timeline: Timeline,
        sample: Sample,
        *,
        share: Share | None = None,
        backend: Backend = "cpu",
        members: bool = True,
        settings: Settings = Settings(),  # noqa: B008  (it is frozen)
        observer: Callable[[Progress], None] | None = None,
    ) -> None:
        if timeline.runs > MOST_RUNS:
            raise ValueError(f"{timeline.runs:,} runs are more than the limit of {MOST_RUNS:,}")
        self.timeline, self.sample, self.share = timeline, sample, share or Share(0, 1, sample.size)
        self.members, self.settings, self.observer = members, settings, observer
        self.total = self.seeded = self.share.size * timeline.runs
        self.run_table = functools.lru_cache(1)(timeline.run_table)
        self.cpu: Batch = CpuBatch()
        self.gpu: Batch | None = None
        if backend == "cuda":
            self._take_gpu()
        most = min(PIECE["cuda"], self.gpu_room // 2) if self.gpu else PIECE["cpu"]
        self.pool_on = "device" if self.gpu and not members else "host"
        self.piece = min(most, max(1, (settings.memory or 1 << 62) // BYTES_PER_LINEAGE))

    def _take_gpu(self) -> None:
        from driftkernels.coalescence.cuda import CudaBatch

        tables = max(bytes_in(epoch.scenario.tables) for epoch in self.timeline.epochs)
        spare = free_on_device() - bytes_in(self.sample) - tables
        self.gpu_room = int(0.6 * spare) // BYTES_PER_LINEAGE
        if self.gpu_room < LEAST_ROOM:
            warnings.warn(
                "the GPU has too little free memory for this landscape, so the CPU is used", stacklevel=3
            )
        else:
            self.gpu = CudaBatch(self.settings)

    def run(
        self,
        until: Time | None = None,
        done: Checkpoint = Checkpoint(),  # noqa: B008
        to_host: bool = True,
    ) -> State:
        """Go on from what is `done` up to a time, or until every lineage has ended.

        Without `to_host`, a share that the GPU takes all the way in one piece stays on the device.
        """
        until, self.seeded = until or NEVER, done.seeded
        if not (to_host or done.states) and 0 < self.total <= self.piece:
            return self._start(self.total, _Goal(until, to_host=False))
        pool = [self._join([state.copy() for state in done.states], _Goal(Time(0, 0)))] if done.states else []
        while self.seeded < self.total:
            count = min(self.piece, self.total - self.seeded)
            few = max(16, count // SHRINK[self.pool_on]) if count < self.total else 0
            pool.append(self._start(count, _Goal(pool[0].time, 0, pool) if pool else _Goal(until, few)))
            crowded = sum(len(part.live) for part in pool) > self.piece // 2
            if crowded and pool[0].time < until and self.seeded < self.total:
                pool = [self._join(pool, _Goal(until, self.piece // 4))]
        return self._join(pool or [states.nobody(Time(0, 0), self.members)], _Goal(until)).on_host()

    def _start(self, count: int, goal: _Goal) -> State:
        """Run the next `count` lineages of the share."""
        work = _Seeded(self.gpu or self.cpu, self.sample, self.share, self.seeded, self.members)
        work.batch.seed(self.sample, self.share, self.seeded, count)
        self.seeded += count
        return self._proceed(self._slices(work, Time(0, 0), goal), goal)

    def _proceed(self, state: State, goal: _Goal) -> State:
        while state.time < goal.until:
            if self._sees_all(state.time, goal):
                state = self._without_lone_lineages(state.on_host())
            if len(state.live) <= goal.enough:
                stays = len(state.live) or goal.enough or goal.until == NEVER
                return state if stays else replace(state, time=goal.until)
            batch, state = self._batch_for(len(state.live)), state.on_host()
            batch.load(state.live)
            state = self._slices(_Loaded(batch, state), state.time, goal)
        return state

    def _slices(self, work: _Seeded | _Loaded, time: Time, goal: _Goal) -> State:
        """Run a batch through epochs, until it is time to stop or to look at its lineages on the host."""
        batch, time = work.batch, self._within_epoch(work, time, goal)
        while time == self.timeline.end_of(time.epoch) and time < goal.until and self._goes_on(batch, goal):
            self._enter(batch, time.epoch + 1)
            time = self._within_epoch(work, Time(time.epoch + 1, 0), goal)
        arrived = isinstance(work, _Seeded) and time == goal.until
        return work.state_at(time, not (arrived and not goal.to_host or self._waits_on_device(batch, goal)))

    def _goes_on(self, batch: Batch, goal: _Goal) -> bool:
        return batch.live > goal.enough and batch is self._batch_for(batch.live)

    def _within_epoch(self, work: _Seeded | _Loaded, time: Time, goal: _Goal) -> Time:
        batch, epoch, began = work.batch, self.timeline.epochs[time.epoch], time.tick
        until = min(goal.until, self.timeline.end_of(time.epoch) or NEVER)
        few = 4 * self.timeline.runs * epoch.scenario.islands * self._sees_all(time, goal)
        seconds, longest = batch.longest_launch or LONGEST_SLICE, math.inf
        if batch.longest_launch:
            longest = FIRST_EVENTS / max(batch.live, CROWD) * TICKS_PER_TURNOVER
        while time < until and self._goes_on(batch, goal):
            era, start = divmod(self.timeline.stream_tick(time), 1 << ERA_BITS)
            stretch = self.settings.slices * (IDLE_STRETCH if batch.live < batch.width else 1)
            # Where a slice's fixed cost is over the limit, no shorter slice would keep to it.
            longest = max(longest, FIRST_EVENTS / 8 / max(batch.live, CROWD) * TICKS_PER_TURNOVER)
            wanted = min(self._slice_length(time, batch.live) * stretch, longest)
            length = min(max(1, int(wanted)), (1 << ERA_BITS) - start)
            if until != NEVER:
                length = min(length, until.tick - time.tick)
            clock = perf_counter()
            batch.step(epoch.scenario, self.run_table(time.epoch, era), start, start + length)
            longest = length * max(0.5, seconds / (perf_counter() - clock))
            time = Time(time.epoch, time.tick + length)
            self._report(time, batch.live, functools.partial(self._checkpoint, work, time, goal.waiting))
            if batch.live <= few and (2 * batch.live <= batch.loaded or time.tick >= 4 * began):
                break
        return time

    def _waits_on_device(self, batch: Batch, goal: _Goal) -> bool:
        """Whether a batch's lineages are for the pool, and it has room for them on the device."""
        for_pool = bool(goal.waiting) or self.seeded < self.total
        pooled = batch.live + batch.ended + sum(len(part.lineages) for part in goal.waiting)
        return self.pool_on == "device" and for_pool and pooled <= self.piece

    def _slice_length(self, time: Time, live: int) -> float:
        return slice_length(self.timeline.epochs[time.epoch], time.tick, live)

    def _report(self, time: Time, live: int, checkpoint: Callable[[], Checkpoint]) -> None:
        if self.observer:
            generations, seeded = self.timeline.generations(time), self.seeded / max(1, self.total)
            self.observer(Progress(generations, live, seeded, checkpoint))

    def _checkpoint(self, work: _Seeded | _Loaded, time: Time, waiting: Sequence[State]) -> Checkpoint:
        return Checkpoint([*map(State.copy, waiting), work.copy().state_at(time)], self.seeded)

    def _batch_for(self, lineages: int) -> Batch:
        if self.gpu and self.settings.handover * threads.count() < lineages <= self.gpu_room:
            return self.gpu
        return self.cpu

    def _join(self, parts: Sequence[State], goal: _Goal) -> State:
        """Make one state of several, at the latest of their times, and go on with it."""
        parts, time = list(parts), max(part.time for part in parts)
        for at, part in enumerate(parts):
            parts[at] = self._proceed(part, _Goal(time, 0, parts[:at] + parts[at + 1 :]))
        if len(parts) == 1 or not any(len(part.lineages) for part in parts):
            return self._proceed(parts[0], goal)
        whole = replace(states.nobody(time, False), members=states.pooled_members(parts))
        work = self._merged(whole, [part.lineages for part in parts], time)
        return self._proceed(self._slices(work, time, goal), goal)

    def _merged(self, state: State, parts: Sequence[np.ndarray], time: Time) -> _Loaded:
        """With these lineages in place of a state's live ones."""
        batch = self._batch_for(sum(map(len, parts)))
        batch.load(*parts)
        batch.merge(self.timeline.epochs[time.epoch].scenario.large_demes)
        return _Loaded(batch, state)

    def _enter(self, batch: Batch, number: int) -> None:
        """Fit a batch's lineages into the next epoch, where they are."""
        before, epoch = self.timeline.epochs[number - 1 : number + 1]
        if epoch.scenario is before.scenario:
            return
        live, runs = batch.movers[: batch.live], self.timeline.run_table(number, -1)
        old_demes = demes_under(batch.backend, batch.tables_of(before.scenario), live)
        fit_in(batch.backend, epoch, batch.tables_of(epoch.scenario), runs, live, old_demes)
        batch.merge(epoch.scenario.large_demes)

    def entering(self, state: State, epoch: int, old_demes: np.ndarray | None) -> State:
        """At the start of an epoch, with its lineages fitted in and merged. `state` is used up."""
        if not len(state.live):
            return replace(state, time=Time(epoch, 0))
        live = fix_up(self.timeline, epoch, state.live, old_demes)
        return self._merged(state, [live], Time(epoch, 0)).state_at(Time(epoch, 0))

    def _sees_all(self, time: Time, goal: _Goal) -> bool:
        """Whether the lineages at hand are all that are left, with the landscape no longer to change."""
        whole = self.share.size == self.sample.size and self.seeded == self.total and not goal.waiting
        return whole and goal.until == NEVER and time.epoch == len(self.timeline.epochs) - 1

    def _without_lone_lineages(self, state: State) -> State:
        """A lineage with nobody left to meet is a species already, however long it would take to say so."""
        scenario = self.timeline.epochs[state.time.epoch].scenario
        if not 0 < len(state.live) <= 4 * self.timeline.runs * scenario.islands:
            return state
        company = state.live["run"].astype(np.int64)
        if scenario.components is not None:
            x, y = positions(state.live["cell"])
            company = company << 32 | scenario.components[y, x]
        _, group, sizes = np.unique(company, return_inverse=True, return_counts=True)
        return state.with_species(sizes[group] == 1) if sizes.min() == 1 else state
