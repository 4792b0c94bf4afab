"""A community of large cells carried forward in time, through landscapes that follow one another."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from driftkernels.coalescence import jumps
from driftkernels.coalescence.cells import cells_at
from driftkernels.coalescence.fixups import fix_up
from driftkernels.coalescence.landscape import KernelMap, MatrixMap
from driftkernels.coalescence.lineages import LINEAGE
from driftkernels.coalescence.timeline import Epoch, Timeline, replicate_keys
from driftkernels.multiscale import forward
from driftkernels.multiscale.counts import Counts, refilled
from driftkernels.multiscale.graph import Graph, NoLadder, habitat_of
from driftkernels.multiscale.ladder import check
from driftkernels.multiscale.maps import layout_of, map_graph
from driftkernels.multiscale.matrices import matrix_graph

LEAST_DEME = 512  # in the mean cell; smaller ones are as quickly traced by the individual
MOST_LEAVING = 0.15  # of the births, whose parent is in another cell
MOVES, ANCESTORS = 0.25, 128  # in a step: of a lineage, at most, and of the mean cell, at least
INDIVIDUALS_PER_STEP = 4  # of the mean cell. A course with more steps is slower than tracing them all.
PROBES = 512  # newcomers of a cell that are given parents, and stand for the others


@dataclass(frozen=True, eq=False)
class Stage:
    """A landscape from the time `begins` on. Its epoch's fix-ups find the next one's newcomers parents."""

    landscape: Any
    epoch: Epoch
    begins: float

    @functools.cached_property
    def cells(self) -> np.ndarray:
        y, x = habitat_of(self.landscape.demes)
        return cells_at(x, y)

    @functools.cached_property
    def demes(self) -> np.ndarray:
        return self.landscape.demes[self.landscape.demes > 0].astype(np.int64)

    @functools.cached_property
    def graph(self) -> Graph:
        if isinstance(self.landscape, MatrixMap):
            return matrix_graph(self.landscape)
        return map_graph(self.landscape)[0]

    def leaving(self) -> float:
        """The share of births whose parent is in another cell, where cells are alike."""
        if isinstance(self.landscape, KernelMap):
            return jumps.tabulate(self.landscape.kernel).leaving
        return self.epoch.scenario.mobility

    def longest_step(self) -> float:
        """In generations, with few digits, so that no processor's last bits reach the draws."""
        turnovers = min(MOVES / max(self.leaving(), 1e-30), self.demes.mean() / ANCESTORS)
        return float(f"{turnovers / self.epoch.scenario.turnover:.2g}")

    def most_steps(self) -> float:
        """Of a course that begins here."""
        deme = float(self.demes.mean())
        return deme / INDIVIDUALS_PER_STEP if deme >= LEAST_DEME else -1

    def can_be_stepped(self) -> bool:
        landscape = self.landscape
        if not isinstance(landscape, KernelMap | MatrixMap) or self.demes.max() >= 1 << 32:
            return False
        if isinstance(landscape, KernelMap) and (landscape.outside_deme or any(layout_of(landscape).bits)):
            return False
        try:
            check(landscape)
        except NoLadder:
            return False
        return self.leaving() <= MOST_LEAVING


class Course:
    def __init__(self, stages: Sequence[Stage], seed: int, stream: int) -> None:
        self.stages, self.seed, self.stream = stages, seed, stream
        # Steps are those of the first landscape where they can be, so that futures share their draws.
        first = stages[0].longest_step()
        self.lengths = [
            math.ldexp(first, -max(0, math.frexp(first / stage.longest_step() / 2)[1])) for stage in stages
        ]
        self._urns = functools.lru_cache(16)(self._urns_for)

    def steps(self, until: float) -> float:
        ends = [*(stage.begins for stage in self.stages[1:]), until]
        return sum(
            math.ceil((end - stage.begins) / length)
            for stage, end, length in zip(self.stages, ends, self.lengths, strict=True)
        )

    def run(
        self,
        counts: Counts,
        times: Sequence[float],
        replicate: int,
        value: int,
        observer: Callable[[float], None] | None = None,
    ) -> Iterator[tuple[Stage, Counts]]:
        """From the first stage's beginning, with one of the speciation values.

        A time between steps is reached by a shorter one with the same draws, which later times do not follow.
        The observer is told the share of the time that has passed.
        """
        now, at = self.stages[0].begins, 0
        for time in times:
            while True:
                change = self.stages[at + 1].begins if at + 1 < len(self.stages) else math.inf
                if change <= now:
                    counts, at = self._changed(counts, at, replicate), at + 1
                    continue
                length = self.lengths[at]
                end = min(change, (math.floor(now / length + 1e-9) + 1) * length)
                if end > time:
                    break
                counts, now = self._step(counts, at, now, end, replicate, value), end
                if observer:
                    observer(now / times[-1])
            yield (
                self.stages[at],
                self._step(counts, at, now, time, replicate, value) if time > now else counts,
            )

    def _key(self, replicate: int, time: float, purpose: int) -> Any:
        moment = int(np.float64(time + 0.0).view(np.int64))
        return replicate_keys(self.seed, replicate, 1, self.stream + purpose, moment)[0]

    def _urns_for(self, at: int, value: int, generations: float) -> forward.Urns:
        stage = self.stages[at]
        return forward.urns_for(stage.graph, stage.demes, float(stage.epoch.speciation[value]), generations)

    def _step(self, counts: Counts, at: int, now: float, end: float, replicate: int, value: int) -> Counts:
        stage, urns = self.stages[at], self._urns(at, value, float(f"{end - now:.9g}"))
        return forward.step(counts, stage.graph, stage.cells, stage.demes, urns, self._key(replicate, now, 0))

    def _changed(self, counts: Counts, at: int, replicate: int) -> Counts:
        old, new = self.stages[at : at + 2]
        order = 1 + sum(stage.begins == new.begins for stage in self.stages[1 : at + 1])
        places = np.searchsorted(new.cells, old.cells).clip(max=len(new.cells) - 1)
        kept = np.minimum(old.demes, new.demes[places]) * (new.cells[places] == old.cells)
        staying = np.zeros_like(new.demes)
        np.add.at(staying, places, kept)
        key = self._key(replicate, new.begins, order)
        if len(new.cells) == len(old.cells) and (kept == old.demes).all() and (staying == new.demes).all():
            return counts
        return refilled(counts, old.cells, kept, places, _newcomers(old, new, staying, int(key) >> 1), key)


def _newcomers(old: Stage, new: Stage, staying: np.ndarray, seed: int) -> sparse.coo_array:
    """By their own cell and that of their parents, which the exact engine's fix-ups find for a few."""
    born = sparse.csr_array((len(new.cells), len(old.cells)), dtype=np.int64)
    growing = np.flatnonzero(new.demes > staying)
    for first in range(0, len(growing), 1 << 12):
        some = growing[first : first + (1 << 12)]
        probes = np.minimum(new.demes[some] - staying[some], PROBES)
        homes = np.repeat(some, probes)
        number = np.arange(len(homes)) - np.repeat(np.cumsum(probes) - probes, probes)
        lineages = np.zeros(len(homes), LINEAGE)
        lineages["cell"], lineages["level"] = new.cells[homes], staying[homes] + number
        parents = fix_up(Timeline([old.epoch], seed=seed), 0, lineages, None)["cell"]
        each = ((new.demes - staying)[homes] + PROBES - 1 - number) // PROBES
        born += sparse.csr_array((each, (homes, np.searchsorted(old.cells, parents))), born.shape)
    return born.tocoo()


def course_through(stages: Sequence[Stage], until: float, seed: int, stream: int) -> Course | None:
    """None where cells are not large, or the time is so long that tracing every individual is quicker."""
    if not all(stage.can_be_stepped() for stage in stages):
        return None
    course = Course(stages, seed, stream)
    return course if course.steps(until) <= stages[0].most_steps() else None
