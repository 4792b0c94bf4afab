"""The event loop.

A lineage in a cell of K slots, whose parent stays with chance s, speciates at rate λν and moves at rate
λ(1 - ν)(1 - s). Each pair in the cell merges at rate 2λ(1 - ν)s / K. A cell's lineages are ranked from 0, and
a pair is booked to its higher rank. Only the order of events shapes a community, so no time is kept.
"""

from typing import NamedTuple

import numpy as np
from numba import int64
from numba.extending import register_jitable

from driftkernels.coalescence.landscape import Landscape
from driftkernels.compiled import cpu_loop
from driftkernels.sequential.parents import Generator, deme_at, move, on_grid, original, staying_and_moving
from driftkernels.sequential.tables import Tables, tabulate

NOBODY = -1
LINEAGE = np.dtype(
    [(name, np.int64) for name in ("x", "y", "rank", "next", "first", "company")]
    + [(name, np.float64) for name in ("speciating", "moving", "pairing")]
)


class State(NamedTuple):
    # `first` is a lineage's first sampled individual. `company` counts a cell's lineages, and is kept by
    # the one of rank 0.
    lineages: np.ndarray
    buckets: np.ndarray  # a hash table from (x, y, rank) to the lineage, chained through `next`
    rates: np.ndarray  # a binary tree of sums, whose second half holds each lineage's rate


class Simulator:
    """A landscape's tables, for any number of runs in any number of threads."""

    def __init__(self, landscape: Landscape) -> None:
        self.tables = tabulate(landscape)

    def run(
        self, x: np.ndarray, y: np.ndarray, count: np.ndarray, speciation: float, seed: int, replicate: int
    ) -> np.ndarray:
        """The species of `count` individuals in each cell, cell by cell, labelled by its first individual."""
        if not 0 < speciation <= 1:
            raise ValueError(f"speciation is {speciation}; it must lie in (0, 1]")
        x, y, count = (np.array(values, np.int64) for values in (x, y, count))
        individuals = int(count.sum())
        leaves = 1 << individuals.bit_length()
        state = State(np.zeros(individuals, LINEAGE), np.full(2 * leaves, NOBODY), np.zeros(2 * leaves))
        species = np.arange(individuals)
        random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(replicate,)))
        crowded = _coalesce(self.tables, state, x, y, count, float(speciation), random, species)
        if crowded != NOBODY:
            raise ValueError(
                f"the cell at ({x[crowded]}, {y[crowded]}) holds fewer individuals than its sample"
            )
        return species


def simulate(
    landscape: Landscape,
    x: np.ndarray,
    y: np.ndarray,
    count: np.ndarray,
    speciation: float,
    seed: int,
    replicate: int,
) -> np.ndarray:
    """One run of a `Simulator`."""
    return Simulator(landscape).run(x, y, count, speciation, seed, replicate)


@cpu_loop
def _coalesce(
    tables: Tables,
    state: State,
    xs: np.ndarray,
    ys: np.ndarray,
    counts: np.ndarray,
    speciation: float,
    random: Generator,
    species: np.ndarray,
) -> int:
    """Fill in `species`. Returns a cell that cannot hold its sample, if there is one."""
    alive = int64(0)  # with a literal 0, numba would compile its callees twice
    for cell in range(len(counts)):
        for _ in range(counts[cell]):
            if _company(state, xs[cell], ys[cell]) >= deme_at(tables, xs[cell], ys[cell]):
                return cell
            state.lineages[alive].first = alive
            _enter(tables, state, alive, xs[cell], ys[cell], speciation)
            alive += 1

    while alive > 1:  # the last lineage is a species, however long it takes
        index = _choose(state.rates, random)
        lineage = state.lineages[index]
        x, y, other = lineage.x, lineage.y, NOBODY
        merging = lineage.rank * lineage.pairing
        event = random.random() * (merging + lineage.moving + lineage.speciating)
        if event < merging:
            other = _find(state, x, y, int(random.random() * lineage.rank))
        _leave(state, index)
        if merging <= event < merging + lineage.moving:
            x, y = move(tables, x, y, random)
            other = _find(state, x, y, int(random.random() * deme_at(tables, x, y)))
            if other == NOBODY:
                _enter(tables, state, index, x, y, speciation)
                continue
        alive -= 1
        if other != NOBODY:
            first = min(lineage.first, state.lineages[other].first)
            species[max(lineage.first, state.lineages[other].first)] = first
            state.lineages[other].first = first

    for individual in range(len(species)):
        species[individual] = species[species[individual]]
    return NOBODY


@register_jitable
def _enter(tables: Tables, state: State, index: int, x: int, y: int, speciation: float) -> None:
    column, row = original(tables, x, y)
    turnover = tables.turnover[row, column] if on_grid(tables, column, row) else tables.outside_turnover
    if tables.local_cell and x == 0:
        speciation = 0.0
    staying, moving = staying_and_moving(tables, x, y)
    lineage = state.lineages[index]
    lineage.x, lineage.y = x, y
    lineage.speciating = turnover * speciation
    lineage.moving = turnover * (1 - speciation) * moving
    lineage.pairing = turnover * (1 - speciation) * 2 * staying / deme_at(tables, x, y)
    company = _company(state, x, y)
    _file(state, index, company)
    state.lineages[_find(state, x, y, int64(0))].company = company + 1


@register_jitable
def _leave(state: State, index: int) -> None:
    """Take a lineage out of its cell, whose last lineage gets its rank."""
    lineage = state.lineages[index]
    remaining = _company(state, lineage.x, lineage.y) - 1
    last = _find(state, lineage.x, lineage.y, remaining)
    _unfile(state, index)
    if last != index:
        _unfile(state, last)
        _file(state, last, lineage.rank)
    if remaining:
        state.lineages[_find(state, lineage.x, lineage.y, int64(0))].company = remaining


@register_jitable
def _company(state: State, x: int, y: int) -> int:
    keeper = _find(state, x, y, int64(0))
    return 0 if keeper == NOBODY else state.lineages[keeper].company


@register_jitable
def _bucket(state: State, x: int, y: int, rank: int) -> int:
    mixed = x * 0x2545F4914F6CDD1D + y * 0x5851F42D4C957F2D + rank * 0x1E3779B97F4A7C15
    return (mixed >> 28) & (len(state.buckets) - 1)


@register_jitable
def _find(state: State, x: int, y: int, rank: int) -> int:
    index = state.buckets[_bucket(state, x, y, rank)]
    while index != NOBODY:
        lineage = state.lineages[index]
        if lineage.x == x and lineage.y == y and lineage.rank == rank:
            break
        index = lineage.next
    return index


@register_jitable
def _file(state: State, index: int, rank: int) -> None:
    lineage = state.lineages[index]
    bucket = _bucket(state, lineage.x, lineage.y, rank)
    lineage.rank, lineage.next = rank, state.buckets[bucket]
    state.buckets[bucket] = index
    _set_rate(state.rates, index, rank * lineage.pairing + lineage.moving + lineage.speciating)


@register_jitable
def _unfile(state: State, index: int) -> None:
    lineage = state.lineages[index]
    bucket = _bucket(state, lineage.x, lineage.y, lineage.rank)
    before = state.buckets[bucket]
    if before == index:
        state.buckets[bucket] = lineage.next
    else:
        while state.lineages[before].next != index:
            before = state.lineages[before].next
        state.lineages[before].next = lineage.next
    _set_rate(state.rates, index, 0.0)


@register_jitable
def _set_rate(rates: np.ndarray, index: int, rate: float) -> None:
    # Sums are made afresh: adding differences would leave errors far above the smallest rates.
    node = len(rates) // 2 + index
    rates[node] = rate
    while node > 1:
        node //= 2
        rates[node] = rates[2 * node] + rates[2 * node + 1]


@register_jitable
def _choose(rates: np.ndarray, random: Generator) -> int:
    """A lineage, in proportion to its rate."""
    target, node, leaves = random.random() * rates[1], 1, len(rates) // 2
    while node < leaves:
        node *= 2
        if target >= rates[node] and rates[node + 1] > 0:
            target -= rates[node]
            node += 1
    return node - leaves
