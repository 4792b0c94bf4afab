"""A pool of species from which each speciation draws one, so that several may turn out to be the same."""

from dataclasses import dataclass

import numpy as np
from numba import uint64

from driftkernels.coalescence.lineages import KEY, LINEAGE, SPECIATED
from driftkernels.coalescence.state import State
from driftkernels.coalescence.timeline import Timeline
from driftkernels.compiled import cpu_loop
from driftkernels.portable import high_product
from driftkernels.random import hashed, unit

ERA = -2  # of the keys that draws take; no event has it


@dataclass(frozen=True)
class Pool:
    """With `counts`, those individuals of each species. Or else a non-spatial community at equilibrium."""

    individuals: int
    speciation: float = 0.0
    counts: np.ndarray | None = None


def drawn_from(pool: Pool, timeline: Timeline, finished: State) -> State:
    """The finished runs, with each of their species replaced by that of a random individual of the pool."""
    found = finished.lineages
    # A species' name depends on how the work was divided, but this order does not.
    first = np.zeros(len(found), np.int64)
    if finished.members:
        first += np.iinfo(np.int64).max
        np.minimum.at(first, finished.members.lineage, finished.members.first)
    order = np.lexsort((first, found["size"], found["signature"], found["run"]))
    runs = (found["run"][order] & np.uint64(SPECIATED - 1)).astype(np.int64)
    drawn = np.empty(len(found), np.int64)
    keys = np.ascontiguousarray(timeline.run_table(0, ERA)[:, KEY])
    listed = pool.counts is not None
    _draw(runs, keys, pool.individuals, listed, float(pool.speciation), drawn, np.empty_like(drawn))
    if pool.counts is not None:
        drawn = runs * len(pool.counts) + np.searchsorted(np.cumsum(pool.counts), drawn, side="right")
    heirs = np.empty_like(drawn)
    names, heirs[order] = np.unique(drawn, return_inverse=True)
    species = np.zeros(len(names), LINEAGE)
    species["cell"], species["run"][heirs] = names, found["run"]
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
        known[seen], seen = drawn[at], seen + 1
