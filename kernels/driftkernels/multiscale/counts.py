"""The count of each species in each cell of some runs, in the memory of either back end."""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from driftkernels import sums
from driftkernels.arrays import empty, on_backend, on_host, zeros
from driftkernels.atomics import atomic_add
from driftkernels.backend import Backend
from driftkernels.coalescence.cells import position
from driftkernels.coalescence.lineages import LINEAGE, SPECIATED
from driftkernels.coalescence.state import Members, State
from driftkernels.coalescence.timeline import Time
from driftkernels.compiled import inlined
from driftkernels.loops import first_above, heavy_loop
from driftkernels.random import mix

NEW = 1 << 62  # in the name of a species that has arisen since the counts were first made


class Counts(NamedTuple):
    """A *site* is one cell of one run: run x cells + cell. Its records are in the order of their species.

    Sites may have their records anywhere, so only the result of reading them site by site is reproducible.
    """

    first: np.ndarray  # by site, its first record
    lengths: np.ndarray  # by site, its number of records
    species: np.ndarray  # by record, a name. It keys the species' random draws.
    individuals: np.ndarray


class Species(NamedTuple):
    """The species of some runs, in the order of their runs and names."""

    starts: np.ndarray  # of each run's, and lastly their number
    names: np.ndarray
    abundances: np.ndarray


@inlined
def records_of(counts: Counts, site: int) -> range:
    return range(counts.first[site], counts.first[site] + counts.lengths[site])


@inlined
def number_of(species: Species, run: int, name: int) -> int:
    """The place of one of a run's species in the table."""
    return first_above(species.names, species.starts[run], species.starts[run + 1], name) - 1


def from_records(
    backend: Backend, cells: np.ndarray, records: tuple[np.ndarray, ...], lengths: np.ndarray
) -> Counts:
    """From the x, y, species and individuals of a community's records, and each run's number of those."""
    x, y = (np.ascontiguousarray(column, np.int32) for column in records[:2])
    species, individuals = (np.ascontiguousarray(column, np.int64) for column in records[2:])
    bounds = np.full(len(lengths) * len(cells) + 1, len(x))
    _find_first("cpu", len(bounds) - 1, cells, x, y, np.concatenate([[0], np.cumsum(lengths)]), bounds)
    return on_backend(backend, Counts(bounds[:-1], np.diff(bounds).astype(np.int32), species, individuals))


@heavy_loop
def _find_first(
    site: int, cells: np.ndarray, x: np.ndarray, y: np.ndarray, runs: np.ndarray, found: np.ndarray
) -> None:
    run, (column, row) = site // len(cells), position(cells[site % len(cells)])
    first, end = runs[run], runs[run + 1]
    while first < end:
        middle = (first + end) >> 1
        if y[middle] < row or (y[middle] == row and x[middle] < column):
            first = middle + 1
        else:
            end = middle
    found[site] = first


def by_place(backend: Backend, counts: Counts, places: Any) -> tuple[np.ndarray, ...]:
    """The run, species, place and individuals of each such combination, in order. `places` is by cell."""
    keys, individuals = sums.sums_of(_add_up, backend, len(counts.first), counts, places)
    runs, names, where, _ = keys.view(np.int64)
    return runs, names, where, individuals


@heavy_loop
def _add_up(site: int, table: sums.Table, counts: Counts, places: np.ndarray) -> None:
    run, place = site // len(places), places[site % len(places)]
    for record in records_of(counts, site):
        sums.add(table, counts.individuals[record], run, counts.species[record], place, 0)


def species_in(backend: Backend, counts: Counts, cells: int) -> Species:
    runs, names, _, abundances = by_place(backend, counts, zeros(backend, cells, np.int64))
    return Species(np.searchsorted(runs, np.arange(len(counts.first) // cells + 1)), names, abundances)


def finished(backend: Backend, counts: Counts, cells: np.ndarray, first_run: int, members: bool) -> State:
    """As the engine would end runs that sample everybody in these cells."""
    species = species_in(backend, counts, len(cells))
    lineages, signatures = (
        np.zeros(len(species.names), LINEAGE),
        zeros(backend, len(species.names), np.uint64),
    )
    runs = np.repeat(first_run + np.arange(len(species.starts) - 1), np.diff(species.starts))
    lineages["run"], lineages["size"] = runs | SPECIATED, species.abundances
    ends = np.cumsum(on_host(counts.lengths), dtype=np.int64)
    groups = Members(*(empty(backend, ends[-1] * members, kind) for kind in (np.uint32, np.int64, np.uint32)))
    demes = empty(backend, len(cells), np.int64)
    _count_everybody(backend, len(cells), counts, demes)
    before = np.cumsum(on_host(demes)) - on_host(demes)
    _describe(backend, len(ends), counts, species, cells, before, ends, signatures, groups)
    lineages["signature"] = on_host(signatures)
    return State(Time(0, 0), lineages, len(lineages), on_host(groups) if members else None)


@inlined
def individuals_in(counts: Counts, site: int) -> int:
    total = 0
    for record in records_of(counts, site):
        total += counts.individuals[record]
    return total


@heavy_loop
def _count_everybody(site: int, counts: Counts, demes: np.ndarray) -> None:
    demes[site] = individuals_in(counts, site)


@heavy_loop
def _describe(
    site: int,
    counts: Counts,
    species: Species,
    cells: np.ndarray,
    before: np.ndarray,
    ends: np.ndarray,
    signatures: np.ndarray,
    groups: Members,
) -> None:
    """Add to its species' signatures and, if there is room for groups, make one of each record."""
    run, cell = site // len(cells), site % len(cells)
    group, individual = ends[site] - counts.lengths[site], before[cell]
    for record in records_of(counts, site):
        number, size = number_of(species, run, counts.species[record]), counts.individuals[record]
        atomic_add(signatures, number, uint64(size) * mix(cells[cell]))
        if len(groups.first):
            groups.lineage[group], groups.first[group], groups.individuals[group] = number, individual, size
        group, individual = group + 1, individual + size
