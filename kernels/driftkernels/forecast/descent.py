"""Whom a future's individuals descend from, once their lineages have been traced back to its start."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64

from driftkernels import sums
from driftkernels.arrays import empty, on_backend
from driftkernels.backend import Backend
from driftkernels.coalescence.cells import position
from driftkernels.coalescence.future import SLOTS, shuffle_cell
from driftkernels.coalescence.lineages import SPECIATED
from driftkernels.coalescence.runs import Runs
from driftkernels.coalescence.sample import Sample, locate
from driftkernels.coalescence.state import Members, State
from driftkernels.compiled import inlined
from driftkernels.loops import Loop, heavy_loop
from driftkernels.multiscale.counts import NEW, Counts, records_of

# An ancestor's origin, and what the two words of its name then hold.
STARTING = 0  # a sampled individual of the start: 0, and the label of its species
SPECIATION = 1  # a speciation since the start: the bits that name it
OUTSIDE = 2  # an individual of the start that was not sampled: its cell and level
LARGEST_ON_DEVICE = 1 << 16  # individuals of a cell, which one thread must shuffle


class Slots(NamedTuple):
    """The species in each sampled slot of some runs."""

    sample: Sample  # it has whole cells
    records: np.ndarray  # by run and individual
    species: np.ndarray  # by record


class Descendants(NamedTuple):
    """With an entry for each run, ancestor and place."""

    run: np.ndarray
    origin: np.ndarray
    high: np.ndarray
    low: np.ndarray
    place: np.ndarray
    individuals: np.ndarray


def slots_of(backend: Backend, counts: Counts, sample: Sample, runs: Runs, seed: int) -> Slots:
    """The counts say nothing of who is in which of a cell's slots, so a keyed shuffle decides that."""
    dealer: Backend = backend if sample.each.max() <= LARGEST_ON_DEVICE else "cpu"
    records = empty(dealer, (runs.size, sample.size), np.uint32 if len(counts.species) < 2**32 else np.int64)
    before = np.concatenate([[0], np.cumsum(np.repeat(sample.each, sample.lengths))])
    _deal_slots(dealer, len(counts.first), counts, before, runs.keys(seed, SLOTS, 0), records)
    return on_backend(backend, Slots(sample, records, counts.species))


@heavy_loop
def _deal_slots(site: int, counts: Counts, before: np.ndarray, keys: np.ndarray, records: np.ndarray) -> None:
    run, cell = site // (len(before) - 1), site % (len(before) - 1)
    row, individual = records[run], before[cell]
    for record in records_of(counts, site):
        for _ in range(counts.individuals[record]):
            row[individual], individual = record, individual + 1
    shuffle_cell(row, before[cell], individual - before[cell], keys[run])


def descendants(
    backend: Backend, state: State, slots: Slots, sample: Sample, places: np.ndarray | None
) -> Descendants:
    """Of a `sample` that has been traced to the start. Only a state with members tells places apart.

    A place is then the entry of `places` for the row and column, or -1 beyond them; or else the cell itself.
    """
    if state.members:
        grid = np.empty((0, 0), np.int32) if places is None else places
        given = state.lineages, slots, state.members, sample, grid
        keys, individuals = sums.sums_of(_add_members, backend, len(state.members.first), *given)
    else:
        keys, individuals = sums.sums_of(_add_lineages, backend, len(state.lineages), state.lineages, slots)
    run, origin = np.divmod(keys[0].astype(np.int64), 4)
    return Descendants(run, origin.astype(np.int8), keys[1], keys[2], keys[3].view(np.int64), individuals)


@Loop
def _add_lineages(at: int, table: sums.Table, lineages: np.ndarray, slots: Slots) -> None:
    _add(table, lineages[at], slots, lineages[at]["size"], 0)


@Loop
def _add_members(
    group: int,
    table: sums.Table,
    lineages: np.ndarray,
    slots: Slots,
    members: Members,
    sample: Sample,
    places: np.ndarray,
) -> None:
    cell = locate(sample, members.first[group], 0)[0]
    place, (x, y) = int64(cell), position(cell)
    if len(places):
        place = int64(places[y, x]) if 0 <= y < places.shape[0] and 0 <= x < places.shape[1] else -1
    _add(table, lineages[members.lineage[group]], slots, members.individuals[group], place)


@inlined
def _add(table: sums.Table, lineage: Any, slots: Slots, individuals: int, place: int) -> None:
    run, high, low, origin = (
        int64(lineage["run"]) & SPECIATED - 1,
        lineage["cell"],
        lineage["level"],
        SPECIATION,
    )
    if lineage["run"] < SPECIATED:
        individual, origin = _individual_in(slots.sample, high, low), OUTSIDE
        if individual >= 0:
            name = slots.species[slots.records[run, individual]]
            high, low, origin = uint64(0), uint64(name), SPECIATION if name >= NEW else STARTING
    sums.add(table, individuals, 4 * run + origin, high, low, place)


@inlined
def _individual_in(sample: Sample, cell: int, level: int) -> int:
    """The number of the sampled individual in a slot, or -1."""
    (x, y), strip, end = position(cell), 0, len(sample.each)
    while end - strip > 1:
        middle = (strip + end) >> 1
        left, row = position(sample.origin[middle])
        if row < y or (row == y and left <= x):
            strip = middle
        else:
            end = middle
    left, row = position(sample.origin[strip])
    first = sample.before[strip] + (x - left) * sample.each[strip]
    return first + int64(level) if y == row and x >= left and first < sample.before[strip + 1] else -1
