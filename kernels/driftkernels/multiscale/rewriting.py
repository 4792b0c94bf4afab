"""New counts from a function that lists one site's records, when nobody knows beforehand how many there are.

Each worker has a list to work in, and then takes room for the result from a common pool. If either was too
small, all is done again with more. The function is pure, so that changes nothing.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from driftkernels import threads
from driftkernels.arrays import empty, free_on_device, on_backend, on_host, zeros
from driftkernels.atomics import atomic_add, atomic_max
from driftkernels.backend import Backend
from driftkernels.coalescence.diversity import sort_pairs
from driftkernels.compiled import inlined
from driftkernels.loops import TASKS_PER_THREAD, Loop
from driftkernels.multiscale.counts import Counts

RECORDS, WIDTH = range(2)  # what the pool and a list turned out to need
SPARE = 1.25  # the pool's size, over the records that there were before
BYTES_PER_ENTRY = 24
LISTS_ON_DEVICE = 1 << 32  # bytes for all workers' lists, at most
SITES_WORTH_A_THREAD = 64


class Lists(NamedTuple):
    """By worker and entry, or one worker's alone."""

    species: np.ndarray
    individuals: np.ndarray
    weights: np.ndarray


def site_loop(listing: Callable[..., tuple[int, int]]) -> Loop:
    """A decorator for `listing(site, lists, *arguments)`, which fills the start of its worker's lists.

    It returns how many of them are of distinct species in order, and how many there are in all. The rest may
    have any order and repeat species. If the lists are too short, it returns 0 and a length that is longer.
    """
    listed = inlined(listing)

    def work(
        worker: int, span: tuple[int, int, int], room: Lists, counts: Counts, needs: np.ndarray, given: Any
    ) -> None:
        first, each, end = span
        lists = Lists(room.species[worker], room.individuals[worker], room.weights[worker])
        for site in range(first + worker * each, min(first + (worker + 1) * each, end)):
            ordered, used = listed(site, lists, *given)
            if used > len(lists.species):
                atomic_max(needs, WIDTH, used)
            else:
                _store(lists, ordered, used, counts, site, atomic_add(needs, RECORDS, used))

    work.__name__, work.__module__ = listing.__name__, listing.__module__
    return Loop(work, 1)


@inlined
def _store(lists: Lists, ordered: int, used: int, counts: Counts, site: int, first: int) -> None:
    """Merge the two parts of the lists into the pool, from record `first` on."""
    if first + used > len(counts.species):
        return
    species, individuals = lists.species, lists.individuals
    sort_pairs(species, individuals, ordered, used)
    one, other, record, latest = 0, ordered, first, -1
    for _ in range(used):
        if other == used or (one < ordered and species[one] <= species[other]):
            entry, one = one, one + 1
        else:
            entry, other = other, other + 1
        if species[entry] == latest:
            counts.individuals[record - 1] += individuals[entry]
        elif individuals[entry]:
            counts.species[record] = latest = species[entry]
            counts.individuals[record], record = individuals[entry], record + 1
    counts.first[site], counts.lengths[site] = first, record - first


class Rewriter:
    """It keeps its workers' lists from one call to the next."""

    def __init__(self, backend: Backend) -> None:
        self.backend, self.width = backend, 256
        self.memory = min(LISTS_ON_DEVICE, free_on_device() // 8) if backend == "cuda" else 0
        self.lists: Lists | None = None

    def __call__(self, loop: Loop, sites: int, records: int, *arguments: Any) -> Counts:
        """Counts of so many sites from a `site_loop`. They will have about so many records."""
        backend, room = self.backend, int(SPARE * records) + 64 * min(sites, 1024)
        arguments = on_backend(backend, arguments)
        while True:
            columns = (sites, np.int64), (sites, np.int32), (room, np.int64), (room, np.int64)
            counts, needs = Counts(*(empty(backend, *each) for each in columns)), zeros(backend, 2, np.int64)
            lists = self._lists(sites)
            workers = len(lists.species)
            # A CPU thread does well with many neighbouring sites, and a GPU's with one.
            each = -(-sites // workers) if backend == "cpu" else 1
            for first in range(0, sites, workers * each):
                busy = min(workers, sites - first)
                loop(backend, busy, (first, each, sites), lists, counts, needs, arguments)
            used, width = on_host(needs).tolist()
            if not width and used <= room:
                return counts._replace(species=counts.species[:used], individuals=counts.individuals[:used])
            del counts, lists
            if width:
                self.width, self.lists = width + width // 2, None
            room = max(room, used)

    def _lists(self, sites: int) -> Lists:
        if self.backend == "cpu":
            workers = len(threads.spans(sites, SITES_WORTH_A_THREAD, TASKS_PER_THREAD))
        else:
            workers = max(2, min(sites, self.memory // (BYTES_PER_ENTRY * self.width)))
        if not self.lists or len(self.lists.species) < workers:
            # A warp's threads are at about the same entry, so on a GPU those lie side by side.
            order: Literal["C", "F"] = "C" if self.backend == "cpu" else "F"
            self.lists = None
            kinds = np.int64, np.int64, np.float64
            self.lists = Lists(*(empty(self.backend, (workers, self.width), kind, order) for kind in kinds))
        return self.lists
