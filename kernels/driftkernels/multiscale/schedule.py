"""Counts of large cells carried forward in time, through landscapes that follow one another."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from driftkernels.backend import Backend
from driftkernels.coalescence import jumps
from driftkernels.coalescence.cells import cells_at
from driftkernels.coalescence.landscape import KernelMap, MatrixMap
from driftkernels.coalescence.runs import Runs
from driftkernels.coalescence.timeline import Epoch
from driftkernels.multiscale import changes, forward, weights
from driftkernels.multiscale.counts import Counts
from driftkernels.multiscale.graph import Graph, NoLadder, habitat_of
from driftkernels.multiscale.ladder import check
from driftkernels.multiscale.maps import layout_of, map_graph
from driftkernels.multiscale.matrices import matrix_graph
from driftkernels.multiscale.rewriting import Rewriter

LEAST_DEME = 512  # in the mean cell; smaller ones are as quickly traced by the individual
MOST_LEAVING = 0.15  # of the births, whose parent is in another cell
MOVES, ANCESTORS = 0.25, 128  # in a step: of a lineage, at most, and of the mean cell, at least
INDIVIDUALS_PER_STEP = 4  # of the mean cell. Beyond so many steps, tracing them all is quicker.
TABLES_KEPT = 6  # a landscape's cells, and urns for its whole step and for those to a few times between


@dataclass(frozen=True, eq=False)
class Stage:
    """A landscape from the time `begins` on. Its epoch's fix-ups find the next one's newcomers parents."""

    landscape: Any
    epoch: Epoch
    begins: float
    number: int = 0  # for the caller, to tell which of its stages a schedule has kept

    @functools.cached_property
    def cells(self) -> np.ndarray:
        y, x = habitat_of(self.landscape.demes)
        return cells_at(x, y)

    @functools.cached_property
    def demes(self) -> np.ndarray:
        return self.landscape.demes[self.landscape.demes > 0].astype(np.int64, copy=False)

    @functools.cached_property
    def graph(self) -> Graph:
        if isinstance(self.landscape, MatrixMap):
            return matrix_graph(self.landscape)
        return map_graph(self.landscape)[0]

    @functools.cached_property
    def leaving(self) -> float:
        """The share of births whose parent is in another cell, where cells are alike."""
        if isinstance(self.landscape, KernelMap):
            return jumps.tabulate(self.landscape.kernel).leaving
        return self.epoch.scenario.mobility

    def longest_step(self) -> float:
        """In generations, with few digits, so that no processor's last bits reach the draws."""
        turnovers = min(MOVES / max(self.leaving, 1e-30), self.demes.mean() / ANCESTORS)
        return float(f"{turnovers / self.epoch.scenario.turnover:.2g}")

    def can_be_stepped(self) -> bool:
        landscape = self.landscape
        if not isinstance(landscape, KernelMap | MatrixMap) or self.leaving > MOST_LEAVING:
            return False
        if isinstance(landscape, KernelMap) and (landscape.outside_deme or any(layout_of(landscape).bits)):
            return False
        try:
            check(landscape)
        except NoLadder:
            return False
        return 0 < self.demes.max(initial=0) < 1 << 32

    def repeats(self, before: "Stage") -> bool:
        """Whether it changes nothing."""
        if list(self.epoch.speciation) != list(before.epoch.speciation):
            return False
        return self.epoch.scenario.repeats(before.epoch.scenario)


class Schedule:
    """The steps through some stages, as far as they can be stepped and that is worth it: before `until`.

    Nothing that comes later has any part in the steps up to a time, and nor has a stage that changes nothing.
    """

    def __init__(self, stages: Sequence[Stage], seed: int, stream: int) -> None:
        self.seed, self.stream, self.until = seed, stream, 0.0
        self.stages: list[Stage] = []
        self.lengths: list[float] = []  # of each stage's steps
        if stages[0].can_be_stepped() and stages[0].demes.mean() >= LEAST_DEME:
            self._lay_out(stages, int(stages[0].demes.mean() / INDIVIDUALS_PER_STEP))

    def _lay_out(self, stages: Sequence[Stage], most_steps: int) -> None:
        first = stages[0].longest_step()
        for stage in stages:
            if self.stages and stage.begins >= self.until:
                return
            if self.stages and stage.repeats(self.stages[-1]):
                # The landscape that the next stage's newcomers come from has that stage's fix-ups.
                self.stages[-1] = replace(self.stages[-1], epoch=stage.epoch)
                continue
            if not stage.can_be_stepped():
                self.until = stage.begins
                return
            # Steps are those of the first landscape where they can be, so that futures share their draws.
            length = math.ldexp(first, -max(0, math.frexp(first / stage.longest_step() / 2)[1]))
            left = most_steps - self.steps(stage.begins)
            self.stages.append(stage)
            self.lengths.append(length)
            self.until = max(stage.begins, (_steps_before(stage.begins, length) + left) * length)

    def steps(self, time: float) -> int:
        """The number that it takes to reach a time."""
        ends = [min(time, stage.begins) for stage in self.stages[1:]] + [time]
        return sum(
            math.ceil(max(0, end - stage.begins) / length)
            for stage, end, length in zip(self.stages, ends, self.lengths, strict=False)
        )


def _steps_before(time: float, length: float) -> int:
    return math.floor(time / length + 1e-9)


class Stepper:
    """Follows a schedule on a back end. It keeps there what the next batch of runs will need again."""

    def __init__(self, schedule: Schedule, backend: Backend) -> None:
        self.schedule, self.backend, self.rewrite = schedule, backend, Rewriter(backend)
        self.tables: dict[Any, Any] = {}
        # Stages that change only the speciation share the tables of their landscape.
        self.first_alike = list(range(len(schedule.stages)))
        for at, (before, stage) in enumerate(itertools.pairwise(schedule.stages), 1):
            if stage.epoch.scenario.repeats(before.epoch.scenario):
                self.first_alike[at] = self.first_alike[at - 1]

    def run(
        self,
        counts: Counts,
        runs: Runs,
        times: Sequence[float],
        observer: Callable[[float], None] | None = None,
    ) -> Iterator[tuple[Stage, Counts]]:
        """The stage and the counts at each time, from the counts at the first stage's beginning.

        A time between steps is reached by a shorter one with the same draws, which later times do not follow.
        The observer is told the share of the time that has passed.
        """
        stages, lengths = self.schedule.stages, self.schedule.lengths
        now, at = stages[0].begins, 0
        for time in times:
            while True:
                change = stages[at + 1].begins if at + 1 < len(stages) else math.inf
                if change <= now:
                    counts, at = self._changed(counts, at, runs), at + 1
                    continue
                end = min(change, (_steps_before(now, lengths[at]) + 1) * lengths[at])
                if end > time:
                    break
                counts, now = self._step(counts, at, now, end, runs), end
                if observer:
                    observer(now / times[-1])
            yield stages[at], self._step(counts, at, now, time, runs) if time > now else counts

    def _keys(self, runs: Runs, time: float, purpose: int) -> np.ndarray:
        moment = int(np.float64(time + 0.0).view(np.int64))
        return runs.keys(self.schedule.seed, self.schedule.stream + purpose, moment)

    def _kept(self, key: tuple[Any, ...], make: Callable[[], Any]) -> Any:
        """One of the tables that were used last, or a new one."""
        self.tables[key] = self.tables.pop(key) if key in self.tables else make()
        if len(self.tables) > TABLES_KEPT:
            del self.tables[next(iter(self.tables))]
        return self.tables[key]

    def _step(self, counts: Counts, at: int, now: float, end: float, runs: Runs) -> Counts:
        stage, generations = self.schedule.stages[at], float(f"{end - now:.9g}")
        speciation = tuple(stage.epoch.speciation[value] for value in runs.values)
        cells = self._kept(
            (self.first_alike[at],),
            lambda: weights.cells_of(self.backend, stage.graph, stage.cells, stage.demes),
        )
        urns = self._kept(
            (at, speciation, generations),
            lambda: weights.urns_for(
                self.backend, cells, stage.epoch.scenario.turnover, speciation, generations
            ),
        )
        return forward.step(self.rewrite, counts, cells, urns, self._keys(runs, now, 0))

    def _changed(self, counts: Counts, at: int, runs: Runs) -> Counts:
        stages = self.schedule.stages
        old, new = stages[at : at + 2]
        change = changes.change_between(old.cells, old.demes, new.cells, new.demes)
        if len(old.cells) == len(new.cells) and not change.added.any() and (change.kept == old.demes).all():
            return counts
        order = 1 + sum(stage.begins == new.begins for stage in stages[1 : at + 1])
        return changes.changed(self.rewrite, counts, change, old.epoch, self._keys(runs, new.begins, order))
