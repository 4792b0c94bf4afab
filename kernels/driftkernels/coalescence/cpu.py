"""A batch on CPU threads."""

from typing import Any

import numpy as np
from numba import uint64

from driftkernels import threads
from driftkernels.coalescence import lanes
from driftkernels.coalescence.batch import Batch
from driftkernels.coalescence.lineages import (
    EMPTY,
    MERGED,
    PROBE,
    SIGNATURE,
    SIZE,
    Share,
    bucket,
    heir_of,
    load_one,
    seed_one,
    together,
    unload_one,
)
from driftkernels.coalescence.sample import Sample
from driftkernels.coalescence.scenarios.interface import Scenario
from driftkernels.coalescence.step import TICKS_PER_TURNOVER
from driftkernels.compiled import cpu_loop

WORTH_A_THREAD = 1 << 14  # events, or lineages in a simple pass


@cpu_loop
def _seed(
    sample: Sample, share: Share, first: int, movers: np.ndarray, tallies: np.ndarray, start: int, stop: int
) -> None:
    strip = 0
    for index in range(start, stop):
        strip = seed_one(sample, share, first + index, strip, movers, tallies, index)


@cpu_loop
def _load(lineages: np.ndarray, movers: np.ndarray, tallies: np.ndarray) -> None:
    for index in range(len(lineages)):
        load_one(lineages, movers, tallies, index)


@cpu_loop
def _merge(
    movers: np.ndarray, table: np.ndarray, large_demes: bool, tallies: np.ndarray, parents: np.ndarray
) -> None:
    mask = uint64(len(table) - 1)
    for place in range(len(movers)):
        mover = movers[place]
        at = bucket(mover, large_demes) & mask
        while table[at] != EMPTY and not together(mover, movers[table[at]]):
            at = (at + uint64(PROBE)) & mask
        if table[at] == EMPTY:
            table[at] = place
        else:
            index, heir = mover["index"], movers[table[at]]["index"]
            tallies[heir, SIZE] += tallies[index, SIZE]
            tallies[heir, SIGNATURE] += tallies[index, SIGNATURE]
            parents[index], mover["run"] = heir, MERGED


@cpu_loop
def _unload(
    movers: np.ndarray, tallies: np.ndarray, parents: np.ndarray, lineages: np.ndarray, first: int
) -> None:
    for place in range(len(movers)):
        unload_one(movers[place], tallies, parents, lineages, first + place)


@cpu_loop
def _heirs(parents: np.ndarray, heirs: np.ndarray) -> None:
    for index in range(len(heirs)):
        heirs[index] = heir_of(parents, index)


class CpuBatch(Batch):
    backend = "cpu"

    def _empty(self, shape: Any, dtype: Any) -> np.ndarray:
        return np.empty(shape, dtype)

    def _to_host(self, array: np.ndarray) -> np.ndarray:
        return array

    def _seed(self, sample: Sample, share: Share, first: int) -> None:
        def work(span: slice) -> None:
            _seed(sample, share, first, self.movers, self.tallies, span.start, span.stop)

        threads.each(work, threads.spans(self.live, WORTH_A_THREAD))

    def _load(self, lineages: np.ndarray) -> None:
        _load(lineages, self.movers, self.tallies)

    def _advance(self, scenario: Scenario, runs: np.ndarray, start: np.uint64, stop: np.uint64) -> None:
        def work(span: slice) -> None:
            lanes.advance(self.movers[span], scenario.tables, runs, start, stop, *lanes.scratch())

        events = 1 + int(stop - start) / TICKS_PER_TURNOVER * scenario.mobility
        least = max(1, int(WORTH_A_THREAD / events))
        # Several tasks a thread even out their costs, so long as each still fills its lanes many times.
        per_thread = min(8, max(1, self.live // (threads.count() * 16 * lanes.WIDTH)))
        threads.each(work, threads.spans(self.live, least, per_thread))

    def _merge(self, size: int, large_demes: bool) -> None:
        self.table[:size] = EMPTY
        _merge(self.movers[: self.live], self.table[:size], large_demes, self.tallies, self.parents)

    def _unload(self, movers: np.ndarray, lineages: np.ndarray, first: int) -> None:
        _unload(movers, self.tallies, self.parents, lineages, first)

    def _heirs(self, heirs: np.ndarray) -> None:
        _heirs(self.parents, heirs)
