"""One run's count of each species in each habitat cell, and what a change of habitat does to it."""

from typing import NamedTuple

import numpy as np
from numba import uint64
from scipy import sparse

from driftkernels.coalescence.lineages import LINEAGE, SPECIATED
from driftkernels.coalescence.state import Members, State, signatures
from driftkernels.coalescence.timeline import Time
from driftkernels.compiled import cpu_helper, cpu_kernel
from driftkernels.multiscale.urns import binomial, hypergeometric
from driftkernels.random import hashed

NEW = np.uint64(1 << 63)  # in the name of a species that has arisen since the counts were first made


class Counts(NamedTuple):
    starts: np.ndarray  # of each cell's records. Cells are in the order of the map's rows.
    species: np.ndarray  # a place in `names`
    individuals: np.ndarray
    names: np.ndarray  # they key the random draws, so a species' fate does not hang on its place

    def cells(self) -> np.ndarray:
        """Of the records."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def abundances(self) -> np.ndarray:
        totals = np.zeros(len(self.names), np.int64)
        np.add.at(totals, self.species, self.individuals)
        return totals

    def without_the_extinct(self) -> "Counts":
        alive = np.bincount(self.species, minlength=len(self.names)) > 0
        return self._replace(species=(np.cumsum(alive) - 1)[self.species], names=self.names[alive])

    def finished(self, cells: np.ndarray, run: int, members: bool) -> State:
        """As the engine would end a run that samples everybody in these cells."""
        species, sizes = np.zeros(len(self.names), LINEAGE), self.individuals.astype(np.uint64)
        species["run"], species["size"] = run | SPECIATED, self.abundances()
        np.add.at(species["signature"], self.species, sizes * signatures(cells)[self.cells()])
        first = np.cumsum(self.individuals) - self.individuals
        groups = Members(self.species.astype(np.uint32), first, self.individuals.astype(np.uint32))
        return State(Time(0, 0), species, len(species), groups if members else None)


def from_records(x: np.ndarray, y: np.ndarray, labels: np.ndarray, individuals: np.ndarray) -> Counts:
    """Of a run's community, in which every habitat cell is sampled."""
    starts = np.flatnonzero(np.concatenate([[True], (np.diff(x) != 0) | (np.diff(y) != 0), [True]]))
    names, species = np.unique(labels, return_inverse=True)
    return Counts(starts, species, np.ascontiguousarray(individuals, np.int64), names.astype(np.uint64))


def refilled(
    counts: Counts, cells: np.ndarray, kept: np.ndarray, places: np.ndarray, born: sparse.coo_array, key: int
) -> Counts:
    """Each cell keeps so many individuals at random, and has this place among the new landscape's cells.

    `born` has the newcomers, by their new cell and the old cell of their parents.
    """
    survivors = _survivors(counts, cells, kept, key)
    homes, parents, species = born.row.astype(np.int64), born.col.astype(np.int64), counts.species
    lengths = np.diff(counts.starts)[parents]
    copied = np.repeat(counts.starts[parents] - (np.cumsum(lengths) - lengths), lengths)
    copied += np.arange(len(copied))
    individuals = np.concatenate(
        [survivors, _copies(counts, cells, homes, parents, born.data, len(copied), key)]
    )
    rows = np.concatenate([places[counts.cells()], np.repeat(homes, lengths)])
    columns, some = np.concatenate([species, species[copied]]), individuals > 0
    table = sparse.csr_array(
        (individuals[some], (rows[some], columns[some])), (born.shape[0], len(counts.names))
    )
    starts, species = table.indptr.astype(np.int64), table.indices.astype(np.int64)
    return Counts(starts, species, table.data, counts.names).without_the_extinct()


@cpu_helper
def largest(values: np.ndarray, first: int, end: int) -> int:
    """It is left to take what the others have not, as its share hardly matters to their odds."""
    best = first
    for at in range(first, end):
        best = at if values[at] > values[best] else best
    return best


@cpu_helper
def _total(counts: Counts, cell: int) -> int:
    total = 0
    for record in range(counts.starts[cell], counts.starts[cell + 1]):
        total += counts.individuals[record]
    return total


@cpu_kernel
def _survivors(counts: Counts, cells: np.ndarray, kept: np.ndarray, key: int) -> np.ndarray:
    survivors = np.empty(len(counts.species), np.int64)
    for cell in range(len(cells)):
        first, end, left, total = (
            counts.starts[cell],
            counts.starts[cell + 1],
            kept[cell],
            _total(counts, cell),
        )
        last = largest(counts.individuals, first, end)
        for record in range(first, end):
            if record != last:
                bits = hashed(cells[cell], counts.names[counts.species[record]], key)
                survivors[record] = hypergeometric(counts.individuals[record], left, total, bits)
                left, total = left - survivors[record], total - counts.individuals[record]
        survivors[last] = left
    return survivors


@cpu_kernel
def _copies(
    counts: Counts,
    cells: np.ndarray,
    homes: np.ndarray,
    parents: np.ndarray,
    newcomers: np.ndarray,
    records: int,
    key: int,
) -> np.ndarray:
    """For each record of each parents' cell in turn, the newcomers of its species."""
    copies, at = np.empty(records, np.int64), 0
    for number, cell in enumerate(parents):
        left, total, own = newcomers[number], _total(counts, cell), hashed(uint64(homes[number]), key, key)[0]
        for record in range(counts.starts[cell], counts.starts[cell + 1]):
            bits = hashed(cells[cell], counts.names[counts.species[record]], own)
            copies[at] = binomial(left, counts.individuals[record] / total, bits)
            left, total, at = left - copies[at], total - counts.individuals[record], at + 1
    return copies
