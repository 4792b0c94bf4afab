"""A batch on CPU threads."""

from typing import Any

import numpy as np
from numba import uint32, uint64

from driftkernels import threads
from driftkernels.arrays import on_host
from driftkernels.atomics import atomic_add, compare_and_swap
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
from driftkernels.prefetch import prefetch

WORTH_A_THREAD = 1 << 14  # events, or lineages in a simple pass
AHEAD = 32  # lineages, by which the loads of a merge run ahead


@cpu_loop
def _seed(
    sample: Sample, share: Share, first: int, movers: np.ndarray, tallies: np.ndarray, start: int, stop: int
) -> None:
    strip = 0
    for index in range(start, stop):
        strip = seed_one(sample, share, first + index, strip, movers, tallies, index)


@cpu_loop
def _load(lineages: np.ndarray, movers: np.ndarray, tallies: np.ndarray, first: int) -> None:
    for at in range(len(lineages)):
        load_one(lineages[at], movers, tallies, first + at)


@cpu_loop
def _merge(
    movers: np.ndarray,
    table: np.ndarray,
    large_demes: bool,
    tallies: np.ndarray,
    parents: np.ndarray,
    start: int,
    stop: int,
    alone: bool,
) -> None:
    """As on CUDA, threads race for a slot's entry, and no result depends on who wins."""
    mask = uint64(len(table) - 1)
    for place in range(start, stop):
        if place + AHEAD < stop:
            prefetch(table, bucket(movers[place + AHEAD], large_demes) & mask)
            prefetch(movers, table[bucket(movers[place + AHEAD // 2], large_demes) & mask])
        mover = movers[place]
        at = bucket(mover, large_demes) & mask
        while True:
            holder = table[at]
            if holder == EMPTY and alone:
                table[at] = place
            elif holder == EMPTY:
                holder = compare_and_swap(table, at, uint32(EMPTY), uint32(place))
            if holder == EMPTY:
                break
            if together(mover, movers[holder]):
                index, heir = mover["index"], movers[holder]["index"]
                for tally in SIZE, SIGNATURE:
                    if alone:
                        tallies[heir, tally] += tallies[index, tally]
                    else:
                        atomic_add(tallies, 2 * heir + tally, tallies[index, tally])
                parents[index], mover["run"] = heir, MERGED
                break
            at = (at + uint64(PROBE)) & mask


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

    def _seed(self, sample: Sample, share: Share, first: int) -> None:
        def work(span: slice) -> None:
            _seed(sample, share, first, self.movers, self.tallies, span.start, span.stop)

        threads.each(work, threads.spans(self.live, WORTH_A_THREAD))

    def _load(self, lineages: Any, first: int) -> None:
        _load(on_host(lineages), self.movers, self.tallies, first)

    def _advance(self, scenario: Scenario, runs: np.ndarray, start: np.uint64, stop: np.uint64) -> None:
        def work(span: slice) -> None:
            lanes.advance(self.movers[span], scenario.tables, runs, start, stop, *lanes.scratch())

        events = 1 + int(stop - start) / TICKS_PER_TURNOVER * scenario.mobility
        least = max(1, int(WORTH_A_THREAD / events))
        # Several tasks a thread even out their costs, so long as each still fills its lanes many times.
        per_thread = min(8, max(1, self.live // (threads.count() * 16 * lanes.WIDTH)))
        threads.each(work, threads.spans(self.live, least, per_thread))

    def _merge(self, size: int, large_demes: bool) -> None:
        table, spans = self.table[:size], threads.spans(self.live, WORTH_A_THREAD)

        def work(span: slice) -> None:
            _merge(
                self.movers,
                table,
                large_demes,
                self.tallies,
                self.parents,
                span.start,
                span.stop,
                len(spans) == 1,
            )

        threads.each(lambda span: table[span].fill(EMPTY), threads.spans(size, 64 * WORTH_A_THREAD))
        threads.each(work, spans)

    def _unload(self, movers: np.ndarray, lineages: np.ndarray, first: int) -> None:
        def work(span: slice) -> None:
            _unload(movers[span], self.tallies, self.parents, lineages, first + span.start)

        threads.each(work, threads.spans(len(movers), WORTH_A_THREAD))

    def _heirs(self, heirs: np.ndarray) -> None:
        _heirs(self.parents, heirs)
