"""A pool of species from which each speciation draws one, so that several may turn out to be the same."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import uint64

from driftkernels.coalescence.lineages import KEY, LINEAGE, SPECIATED
from driftkernels.coalescence.state import State
from driftkernels.coalescence.timeline import Timeline
from driftkernels.compiled import cpu_loop
from driftkernels.loops import first_above
from driftkernels.portable import high_product
from driftkernels.random import hashed, mix, unit

ERA, LATER_ERA = -2, -3  # of the keys that a simulation's draws take, and a forecast's; no event has them


@dataclass(frozen=True)
class Pool:
    """With `counts`, those individuals of each species. Or else a non-spatial community at equilibrium."""

    individuals: int
    speciation: float = 0.0
    counts: np.ndarray | None = None


class Known(NamedTuple):
    """The species that runs have drawn, in order. Each has the pool's individuals from `first` to `end`.

    A neutral pool's are numbered anew in each run, and those that were never drawn come last.
    """

    run: np.ndarray
    first: np.ndarray
    end: np.ndarray
    label: np.ndarray  # as in the community


def drawn_from(pool: Pool, timeline: Timeline, finished: State) -> State:
    """The finished runs, with each of their species replaced by that of a random individual of the pool.

    A species then has the `first` and `end` of `Known` as its cell and level.
    """
    found = finished.lineages
    # A species' name depends on how the work was divided, but this order does not.
    first = finished.labels() if finished.members else np.zeros(len(found), np.int64)
    order = np.lexsort((first, found["size"], found["signature"], found["run"]))
    runs = (found["run"][order] & np.uint64(SPECIATED - 1)).astype(np.int64)
    drawn, unseen = np.empty(len(found), np.int64), np.zeros(len(found), bool)
    keys = np.ascontiguousarray(timeline.run_table(0, ERA)[:, KEY])
    listed = pool.counts is not None
    _draw(runs, keys, pool.individuals, listed, float(pool.speciation), drawn, unseen, np.empty_like(drawn))
    if pool.counts is not None:
        drawn = runs * len(pool.counts) + np.searchsorted(np.cumsum(pool.counts), drawn, side="right")
    heirs = np.empty_like(drawn)
    names, heirs[order] = np.unique(drawn, return_inverse=True)
    species = np.zeros(len(names), LINEAGE)
    species["run"][heirs] = found["run"]
    if pool.counts is not None:
        sizes, ends = pool.counts[names % len(pool.counts)], np.cumsum(pool.counts)[names % len(pool.counts)]
    else:
        sizes = np.bincount(heirs[order][unseen], minlength=len(names))
        ends = np.cumsum(sizes)
        ends -= (ends - sizes)[np.searchsorted(species["run"], species["run"])]
    species["cell"], species["level"] = ends - sizes, ends
    for tally in "size", "signature":
        np.add.at(species[tally], heirs, found[tally])
    return State(finished.time, species, len(species), finished.members and finished.members.moved(heirs))


@cpu_loop
def _draw(
    runs: np.ndarray,
    keys: np.ndarray,
    individuals: int,
    listed: bool,
    speciation: float,
    drawn: np.ndarray,
    unseen: np.ndarray,
    known: np.ndarray,
) -> None:
    """An individual of a listed pool; or else a species, named by the place of its first draw.

    A neutral pool is never built. `known` has the species of the individuals that a run has drawn so far, and
    each further one gets its own from Hoppe's urn.
    """
    start = seen = 0
    for at in range(len(runs)):
        if runs[at] != runs[start]:
            start, seen = at, 0
        bits, more = hashed(uint64(at - start), uint64(0), keys[runs[at]])
        individual = np.int64(high_product(bits, uint64(individuals)))
        if listed or individual < seen:
            drawn[at] = individual if listed else known[individual]
            continue
        new, old = individuals * speciation, seen * (1 - speciation)
        if unit(more) <= new / (new + old):
            drawn[at] = at
        else:
            drawn[at] = known[high_product(hashed(bits, more, uint64(0))[0], uint64(seen))]
        known[seen], seen, unseen[at] = drawn[at], seen + 1, True


def known_in(drawn: State) -> Known:
    """Of a result of `drawn_from` that has members."""
    species = drawn.lineages
    run = species["run"] & np.uint64(SPECIATED - 1)
    return Known(
        *(column.astype(np.int64) for column in (run, species["cell"], species["level"], drawn.labels()))
    )


def drawn_later(
    pool: Pool, timeline: Timeline, known: Known, run: np.ndarray, high: np.ndarray, low: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The species of immigrants who arrive after the runs' end, each of whom has a name of two words.

    It returns whether each is of a known species, and that one's label or else a number for its species.
    Either is a pure function of the run and the name, so all futures and times draw on one pool.
    """
    keys = np.ascontiguousarray(timeline.run_table(0, LATER_ERA)[:, KEY])
    starts = np.searchsorted(known.run, np.arange(timeline.runs + 1))
    ends = np.empty(0, np.int64) if pool.counts is None else np.cumsum(pool.counts)
    is_known, species = np.empty(len(run), bool), np.empty(len(run), np.int64)
    names = tuple(np.array(column, np.uint64) for column in (run, high, low))
    _draw_later(names, keys, pool.individuals, float(pool.speciation), ends, known, starts, is_known, species)
    return is_known, species


@cpu_loop
def _draw_later(
    names: tuple[np.ndarray, ...],
    keys: np.ndarray,
    individuals: int,
    speciation: float,
    listed_ends: np.ndarray,
    known: Known,
    starts: np.ndarray,
    is_known: np.ndarray,
    species: np.ndarray,
) -> None:
    """In Hoppe's urn, an individual founds a species or copies an earlier one. Following those copies finds
    its species in about log(individuals) steps."""
    runs, high, low = names
    for at in range(len(runs)):
        run = np.int64(runs[at])
        key, first, end = keys[run], starts[run], starts[run + 1]
        individual = np.int64(high_product(hashed(high[at], low[at], key)[0], uint64(individuals)))
        while not len(listed_ends) and individual >= known.end[end - 1]:
            bits, more = hashed(uint64(individual), uint64(0), mix(key))
            new, old = individuals * speciation, individual * (1 - speciation)
            if unit(more) <= new / (new + old):
                break
            individual = np.int64(high_product(bits, uint64(individual)))
        place = first_above(known.end, first, end, individual)
        is_known[at] = place < end and known.first[place] <= individual
        if is_known[at]:
            species[at] = known.label[place]
        elif len(listed_ends):
            species[at] = first_above(listed_ends, 0, len(listed_ends), individual)
        else:
            species[at] = individual
