"""A batch on a CUDA device. Only counts come back between slices."""

import functools
from typing import Any

import numpy as np
from numba import int32, uint32, uint64

from driftkernels import watchdog
from driftkernels.arrays import on_backend
from driftkernels.coalescence.batch import Batch
from driftkernels.coalescence.lineages import (
    EMPTY,
    KEY,
    MERGED,
    PROBE,
    SIGNATURE,
    SIZE,
    SPECIATED,
    SPECIATION,
    Share,
    bucket,
    heir_of,
    load_one,
    seed_one,
    together,
    unload_one,
)
from driftkernels.coalescence.sample import Sample
from driftkernels.coalescence.scenarios.interface import Scenario, attempt, has_lookdown, is_uniform
from driftkernels.coalescence.settings import Settings
from driftkernels.coalescence.step import GOES_ON, LEAVES, SPECIATES, pace_of, ring, thresholds
from driftkernels.compiled import inlined
from driftkernels.gpu import cuda, cuda_kernel

BLOCK = 256  # of the kernels that only move memory
LARGEST_BLOCK, RESIDENT = 256, 1024  # threads that advance lineages: in a block, and on a multiprocessor
TURNS = 32  # that a thread has at the queue, before it takes more than one lineage at each
SEEDS = 8  # lineages that a thread places, with one search among the sample's strips


@cuda_kernel
def seed_kernel(
    sample: Sample, share: Share, first: int, movers: np.ndarray, tallies: np.ndarray, count: int
) -> None:
    start, strip = cuda.blockIdx.x * BLOCK * SEEDS, 0
    for index in range(start + cuda.threadIdx.x, min(start + BLOCK * SEEDS, count), BLOCK):
        strip = seed_one(sample, share, first + index, strip, movers, tallies, index)


@cuda_kernel
def load_kernel(lineages: np.ndarray, movers: np.ndarray, tallies: np.ndarray, first: int) -> None:
    at = cuda.grid(1)
    if at < len(lineages):
        load_one(lineages[at], movers, tallies, first + at)


@inlined
def _pick_up(mover: Any, runs: np.ndarray) -> tuple[int, int, int, int]:
    return mover["cell"], mover["level"], runs[mover["run"], KEY], runs[mover["run"], SPECIATION]


@inlined
def _next_turn(queue: np.ndarray, each: int, count: int) -> tuple[int, int]:
    """The first place of a thread's next lineages, and the place after them."""
    first = uint32(uint32(cuda.atomic.add(queue, 0, uint32(1))) * uint32(each))
    return first, min(uint32(first + uint32(each)), uint32(count))


@functools.partial(cuda_kernel, launch_bounds=(LARGEST_BLOCK, RESIDENT // LARGEST_BLOCK))
def advance_kernel(
    movers: np.ndarray,
    count: int,
    tables: Any,
    runs: np.ndarray,
    start: int,
    stop: int,
    queue: np.ndarray,
    each: int,
    looks: int,
    spread: int,
) -> None:
    """Threads take lineages from a queue, `each` at a time, so a warp does not wait for its slowest.

    A thread takes up to `looks` rings before its warp makes one attempt at its moves together. Only one
    thread in 2**spread has lineages: when there are few, thin warps get through them sooner.
    """
    if cuda.threadIdx.x & (1 << spread) - 1:
        return
    place, end = _next_turn(queue, each, count)
    if place >= end:
        return
    cell, level, key, speciation = _pick_up(movers[place], runs)
    here, now, cursor = thresholds(tables, cell, speciation), start, uint32(0)
    fate, draw, fresh, failed, pace = uint32(GOES_ON), uint64(0), uint64(0), uint32(0), pace_of(level, here)
    while True:
        looked = int32(0)
        while not failed:
            if has_lookdown(tables):
                pace = pace_of(level, here)
            fate, lower, now, cursor, draw, fresh = ring(cell, level, key, now, cursor, stop, here, pace)
            level, looked = lower if has_lookdown(tables) else level, int32(looked + 1)
            if (fate >= uint32(LEAVES)) | (now >= stop) | (looked >= int32(looks)):
                break
        if fate == uint32(LEAVES):
            accepted, parent, slot, draw, fresh = attempt(tables, cell, draw, fresh, failed)
            cell, level, failed = (parent, slot, uint32(0)) if accepted else (cell, level, uint32(failed + 1))
        changed = fate == uint32(LEAVES) and not is_uniform(tables)
        if not failed and (fate == uint32(SPECIATES) or now >= stop):
            mover = movers[place]
            mover["cell"], mover["level"] = (draw, fresh) if fate == uint32(SPECIATES) else (cell, level)
            if fate == uint32(SPECIATES):
                mover["run"] |= SPECIATED
            place = uint32(place + 1)
            if place == end:
                place, end = _next_turn(queue, each, count)
                if place >= end:
                    return
            cell, level, key, speciation = _pick_up(movers[place], runs)
            now, cursor, changed = start, uint32(0), True
        if changed:
            here = thresholds(tables, cell, speciation)
            pace = pace_of(level, here)
        cuda.syncwarp()  # or the compiler nests the loop, and all wait until the last thread has moved


@cuda_kernel
def clear_kernel(table: np.ndarray, size: int) -> None:
    for at in range(cuda.grid(1), size, cuda.gridsize(1)):
        table[at] = EMPTY


@cuda_kernel
def merge_kernel(
    movers: np.ndarray,
    count: int,
    table: np.ndarray,
    mask: int,
    large_demes: bool,
    tallies: np.ndarray,
    parents: np.ndarray,
) -> None:
    """Which lineage of a group gets the slot's entry is a race, but no result depends on it."""
    place = cuda.grid(1)
    if place >= count:
        return
    mover = movers[place]
    at = bucket(mover, large_demes) & mask
    while True:
        holder = table[at]
        if holder == uint32(EMPTY):
            holder = uint32(cuda.atomic.cas(table, at, uint32(EMPTY), uint32(place)))
        if holder == uint32(EMPTY):
            return
        if together(mover, movers[holder]):
            index, heir = mover["index"], movers[holder]["index"]
            cuda.atomic.add(tallies, (heir, SIZE), tallies[index, SIZE])
            cuda.atomic.add(tallies, (heir, SIGNATURE), tallies[index, SIGNATURE])
            parents[index], mover["run"] = heir, MERGED
            return
        at = (at + uint64(PROBE)) & mask


@cuda_kernel
def unload_kernel(
    movers: np.ndarray, tallies: np.ndarray, parents: np.ndarray, lineages: np.ndarray, first: int
) -> None:
    place = cuda.grid(1)
    if place < len(movers):
        unload_one(movers[place], tallies, parents, lineages, first + place)


@cuda_kernel
def heirs_kernel(parents: np.ndarray, heirs: np.ndarray) -> None:
    index = cuda.grid(1)
    if index < len(heirs):
        heirs[index] = heir_of(parents, index)


def _grid(threads: int, block: int = BLOCK) -> tuple[int, int]:
    return -(-threads // block), block


class CudaBatch(Batch):
    backend = "cuda"

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.multiprocessors = cuda.get_current_device().MULTIPROCESSOR_COUNT
        self.longest_launch = watchdog.LAUNCH if watchdog.is_on() else None
        self.width = self.multiprocessors * RESIDENT * 3 // 8
        self.queue = cuda.device_array(1, np.uint32)
        self.copies: dict[str, tuple[Any, Any]] = {}

    def _copy(self, role: str, tables: Any) -> Any:
        """The device's copy of some tables, which is kept until others take their role."""
        if role not in self.copies or self.copies[role][0] is not tables:
            self.copies.pop(role, None)  # first, as there may not be room for both
            self.copies[role] = tables, on_backend("cuda", tables)
        return self.copies[role][1]

    def tables_of(self, scenario: Scenario) -> Any:
        return self._copy("scenario", scenario.tables)

    def _seed(self, sample: Sample, share: Share, first: int) -> None:
        on_device = self._copy("sample", sample)
        seed_kernel[_grid(-(-self.live // SEEDS))](
            on_device, share, first, self.movers, self.tallies, self.live
        )

    def _load(self, lineages: Any, first: int) -> None:
        load_kernel[_grid(len(lineages))](on_backend("cuda", lineages), self.movers, self.tallies, first)

    def _advance(self, scenario: Scenario, runs: np.ndarray, start: np.uint64, stop: np.uint64) -> None:
        room = self.multiprocessors * self.settings.thin_warps * 32
        spread = min(5, max(0, (room // self.live).bit_length() - 1))
        looks = self.settings.patient_looks if scenario.costly_moves else self.settings.looks
        tables, runs = self.tables_of(scenario), self._copy("runs", runs)
        rounds = -(-self.live // (self.multiprocessors * RESIDENT))
        each = min(self.settings.in_turn, max(1, rounds // TURNS))
        cuda.driver.device_memset(self.queue, 0, self.queue.nbytes)
        # All rounds are equally full, since a warp takes as long for one lineage as for 32.
        launch = advance_kernel[_grid(-(-self.live // rounds) << spread, self.settings.block)]
        launch(self.movers, self.live, tables, runs, start, stop, self.queue, each, looks, spread)

    def _merge(self, size: int, large_demes: bool) -> None:
        clear_kernel[_grid(-(-size // 16))](self.table, size)
        merge_kernel[_grid(self.live)](
            self.movers, self.live, self.table, np.uint64(size - 1), large_demes, self.tallies, self.parents
        )

    def _unload(self, movers: Any, lineages: Any, first: int) -> None:
        unload_kernel[_grid(len(movers))](movers, self.tallies, self.parents, lineages, first)

    def _heirs(self, heirs: Any) -> None:
        heirs_kernel[_grid(len(heirs))](self.parents, heirs)
