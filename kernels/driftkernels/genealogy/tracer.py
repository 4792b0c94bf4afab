"""Runs whose events are wanted. The engine's slices say who merged; `groups` says when."""

import functools
import math
from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

import numpy as np

from driftkernels import threads
from driftkernels.arrays import end_to_end
from driftkernels.backend import Backend
from driftkernels.coalescence.batch import Batch
from driftkernels.coalescence.cells import cells_at
from driftkernels.coalescence.engine import Checkpoint, Engine, Progress, slice_length
from driftkernels.coalescence.fixups import demes_at, fix_up
from driftkernels.coalescence.sample import Sample
from driftkernels.coalescence.settings import Settings
from driftkernels.coalescence.state import State, signatures
from driftkernels.coalescence.step import ERA_BITS, TICKS_PER_TURNOVER
from driftkernels.coalescence.timeline import Time, Timeline
from driftkernels.genealogy.events import MERGE, MOVE, at_once, clock_of, in_order
from driftkernels.genealogy.groups import Slice, events_of, grouped

PIECE = 1 << 21  # events that are held at a time, unless one run has more lineages
WORTH_A_THREAD = 1 << 12  # events


class Lineages(NamedTuple):
    records: np.ndarray
    names: np.ndarray  # each one's first sampled individual


class Tracer(Engine):
    """Finds every merge and speciation and, with `moves`, every move.

    `start` stands for listed lineages; its members must be the single individuals, run by run.
    """

    def __init__(
        self,
        timeline: Timeline,
        sample: Sample,
        start: State | None = None,
        *,
        moves: bool = False,
        backend: Backend = "cpu",
        settings: Settings = Settings(),  # noqa: B008  (it is frozen)
        observer: Callable[[Progress], None] | None = None,
        most_events: int = PIECE,
    ) -> None:
        super().__init__(timeline, sample, backend=backend, settings=settings, observer=observer)
        self.start, self.moves, self.most_events = start, moves, most_events
        self.species: list[np.ndarray] = []  # as the engine gives them, for `diversity`

    def pieces(self) -> Iterator[np.ndarray]:
        """All events, by run, tick, kind and lineage. Small runs share their slices."""
        done, events, size = 0, 0, self.sample.size
        while done < self.timeline.runs:
            # How many moves a run has is known only from those before it, and poorly from a few.
            fit = (
                min(done, self.most_events * done // max(1, events))
                if self.moves
                else self.most_events // size
            )
            count = max(1, min(fit, self.timeline.runs - done))
            self.seeded = (done + count) * size
            parts = self._events(range(done, done + count))
            for piece in parts if count == 1 else _by_run(list(parts)):
                events += len(piece)
                if len(piece):
                    yield piece
            done += count

    def _events(self, runs: range) -> Iterator[np.ndarray]:
        """In the order of time."""
        live, merges = self._at_start(runs)
        yield merges
        for number, epoch in enumerate(self.timeline.epochs):
            if number and len(live.names):
                old_demes = demes_at(self.timeline.epochs[number - 1].scenario, live.records["cell"])
                moved = Lineages(fix_up(self.timeline, number, live.records, old_demes), live.names)
                if self.moves:
                    yield _forced_moves(epoch.start, live, moved.records)
                live, merges = self._met(moved, number)
                yield merges
            live = yield from self._through(number, live)

    def _at_start(self, runs: range) -> tuple[Lineages, np.ndarray]:
        size = self.sample.size
        first, count = runs.start * size, len(runs) * size
        names = np.tile(np.arange(size, dtype=np.uint32), len(runs))
        if not self.start:
            self.cpu.seed(self.sample, self.share, first, count)
            records = self.cpu.unload()
            return Lineages(records, names), at_once(MERGE, 0, records[:0], records[:0], names[:0], names[:0])
        assert self.start.members
        # Those who were listed in one slot, or fixed up into one, are parted again to record their merges.
        places = self.start.members.lineage[first : first + count]
        records = self.start.lineages[places]
        records["size"], records["signature"] = 1, np.tile(self._signatures, len(runs))
        return self._met(Lineages(records, names), 0)

    @functools.cached_property
    def _signatures(self) -> np.ndarray:
        x, y, each = self.sample.cells()
        return np.repeat(signatures(cells_at(x, y)), each)

    def _met(self, live: Lineages, epoch: int) -> tuple[Lineages, np.ndarray]:
        """After the lineages that share a slot at the start of an epoch have merged; and those merges."""
        batch, own = self._loaded(live), self.timeline.epochs[epoch]
        batch.merge(own.scenario.large_demes)
        after, heirs = _survivors(batch, live)
        lost = live.names != after.names[heirs]
        records = live.records[lost]
        return after, at_once(MERGE, own.start, records, records, live.names[lost], after.names[heirs[lost]])

    def _through(self, number: int, live: Lineages) -> Generator[np.ndarray, None, Lineages]:
        """The events of an epoch. Returns the lineages that outlive it."""
        epoch, end, tick = self.timeline.epochs[number], self.timeline.end_of(number), 0
        piece = max(self.most_events, len(live.names))
        longest = piece / max(1, 3 * len(live.names)) * TICKS_PER_TURNOVER if self.moves else math.inf
        waiting = []
        while len(live.names) and (end is None or tick < end.tick):
            era, start = divmod(tick, 1 << ERA_BITS)
            usual = slice_length(epoch, tick, len(live.names)) * self.settings.slices
            length = max(1, int(min(usual, longest)))
            length = min(length, (1 << ERA_BITS) - start, end.tick - tick if end else length)
            batch, runs, tick = self._loaded(live), self.run_table(number, era), tick + length
            batch.step(epoch.scenario, runs, start, start + length)
            after, heirs = _survivors(batch, live)
            ticks = np.uint64(start), np.uint64(start + length)
            time = Slice(epoch.scenario.tables, runs, *ticks, clock_of(self.timeline, number, era))
            groups, members = grouped(*live, heirs, len(after.names), batch.ended, self.moves)
            if len(groups):
                work = len(members) * (1 + length / TICKS_PER_TURNOVER * epoch.scenario.mobility)
                waiting.append(Replay(time, groups, members, work))
            self.species.append(after.records[: batch.ended].copy())
            live = Lineages(*(column[batch.ended :] for column in after))
            self._report(Time(number, tick), len(live.names), Checkpoint)
            if self.moves:
                (events,) = _replayed([waiting.pop()], piece)
                longest = min(4 * longest, length * piece / max(1, len(events)))
                yield events
        # Late slices have few and long groups, so they keep the threads busy only together.
        yield from _replayed(waiting, 0)
        return live

    def _loaded(self, live: Lineages) -> Batch:
        batch = self._batch_for(len(live.names))
        batch.load(live.records)
        return batch


class Replay(NamedTuple):
    time: Slice
    groups: np.ndarray
    members: np.ndarray
    work: float  # roughly, in events


def _replayed(replays: list[Replay], moves: int) -> list[np.ndarray]:
    """The events of each slice, in order. `moves` is how many a slice may have; 0 leaves them out."""
    tasks = []
    for at, replay in enumerate(replays):
        least = max(1, int(len(replay.groups) * WORTH_A_THREAD / replay.work))
        spans = threads.spans(len(replay.groups), least)
        tasks += [(at, span, -(-2 * moves // len(spans))) for span in spans]

    def work(task: tuple[int, slice, int]) -> np.ndarray:
        time, groups, members, _ = replays[task[0]]
        return events_of(time, groups[task[1]], members, task[2])

    parts: list[list[np.ndarray]] = [[] for _ in replays]
    for (at, _, _), events in zip(tasks, threads.each(work, tasks), strict=True):
        parts[at].append(events)
    return threads.each(lambda found: in_order(end_to_end(found)), parts)


def _survivors(batch: Batch, before: Lineages) -> tuple[Lineages, np.ndarray]:
    """The species and then the live lineages of a batch, and the heir among them of each lineage before."""
    records, heirs = batch.unload(), batch.heirs()
    names = np.full(len(records), np.iinfo(np.uint32).max, np.uint32)
    np.minimum.at(names, heirs, before.names)
    return Lineages(records, names), heirs


def _forced_moves(time: float, before: Lineages, after: np.ndarray) -> np.ndarray:
    moved = (before.records["cell"] != after["cell"]) | (before.records["level"] != after["level"])
    return at_once(MOVE, time, before.records[moved], after[moved], before.names[moved], before.names[moved])


def _by_run(parts: list[np.ndarray]) -> list[np.ndarray]:
    events = end_to_end(parts)
    return [events.take(np.argsort(events["run"], kind="stable"))]
