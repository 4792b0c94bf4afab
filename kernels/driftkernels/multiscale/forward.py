"""Several generations of drift, dispersal and speciation in large cells, as one draw for each count.

A few of a cell's individuals are ancestors of somebody at the step's end. Each of them keeps one descendant
at home, and the cell's other slots are dealt by Pólya's urn: among its own ancestors, its neighbours', and
new species. With no dispersal, that is the transition of Moran's model. An ancestor's weights in all cells
add up to about one, so that dispersal moves its family and does not change its size.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from driftkernels.arrays import empty, on_backend
from driftkernels.compiled import inlined
from driftkernels.loops import first_above, heavy_loop
from driftkernels.multiscale.counts import NEW, Counts, records_of
from driftkernels.multiscale.rewriting import Lists, Rewriter, site_loop
from driftkernels.multiscale.urns import binomial, bits_for, family, gamma, ln
from driftkernels.multiscale.weights import NEAR, Cells, Urns
from driftkernels.portable import fma, high_product, product
from driftkernels.random import hashed, mix, unit

ANCESTORS, DEALING = np.uint64(0), np.uint64(1)  # what a site's random keys are for
END = 2**63 - 1  # after every name
OTHERS = -1  # the colour of new species and of the neighbours that are not near


class Ancestors(NamedTuple):
    counts: Counts  # at the step's start
    chosen: np.ndarray  # by record. In a site with none, the last species to go has 1.
    totals: np.ndarray  # by site


class Source(NamedTuple):
    """A place in the records of a site that sends seed."""

    species: int
    record: int
    end: int
    weight: float  # of each of its ancestors


def step(rewrite: Rewriter, counts: Counts, cells: Cells, urns: Urns, keys: np.ndarray) -> Counts:
    """`keys` has one for each run, and the runs take the urns' speciation values in turn."""
    backend, sites, keys = rewrite.backend, len(counts.first), on_backend(rewrite.backend, keys)
    ancestors = Ancestors(
        counts, empty(backend, len(counts.species), np.uint32), empty(backend, sites, np.int64)
    )
    _choose(backend, sites, ancestors, cells.words, urns.surviving, keys)
    return rewrite(_deal, sites, len(counts.species), ancestors, cells, urns, keys)


@heavy_loop
def _choose(
    site: int, ancestors: Ancestors, words: np.ndarray, surviving: np.ndarray, keys: np.ndarray
) -> None:
    counts, chance, total = ancestors.counts, surviving[site % len(surviving)], 0
    key = hashed(words[site % len(words)], ANCESTORS, keys[site // len(words)])[0]
    for record in records_of(counts, site):
        chosen = binomial(counts.individuals[record], chance, bits_for(counts.species[record], key))
        ancestors.chosen[record], total = chosen, total + chosen
    ancestors.totals[site] = total
    if not total:
        last, longest = 0, -1e300
        for record in records_of(counts, site):
            life = ln(unit(bits_for(counts.species[record], key))) / counts.individuals[record]
            if life > longest:
                last, longest = record, life
        ancestors.chosen[last] = 1


@site_loop
def _deal(
    site: int, lists: Lists, ancestors: Ancestors, cells: Cells, urns: Urns, keys: np.ndarray
) -> tuple[int, int]:
    cell, urn = site % len(cells.demes), site % len(urns.own)
    key, more = hashed(cells.words[cell], DEALING, keys[site // len(cells.demes)])
    colours, heaviest = _gather(site, cell, lists, ancestors, cells, urns.own[urn], urns.immigrants[urn])
    if colours >= len(lists.species):
        return 0, colours + 1
    others = fma(urns.immigrants[urn], cells.shares[cell, NEAR], urns.new[urn])
    left = cells.demes[cell] - ancestors.totals[site]
    ordered, left = _draw(lists, colours, heaviest, others, left, key, more)
    used, bits = ordered, bits_for(OTHERS, key)
    while left:
        if used == len(lists.species):
            return 0, used + min(left, used)
        bits = mix(mix(bits) + more)
        size, origin = 1 + family(left - 1, others, bits), mix(bits + key)
        beyond = product(unit(origin), others) - urns.new[urn]
        if beyond > 0:
            share = beyond / urns.immigrants[urn]
            lists.species[used] = _from_afar(site, cell, ancestors, cells, share, mix(origin))
        else:
            lists.species[used] = NEW | int64(mix(origin) >> uint64(3))
        lists.individuals[used], left, used = size, left - size, used + 1
    return ordered, used


@inlined
def _gather(
    site: int, cell: int, lists: Lists, ancestors: Ancestors, cells: Cells, own: float, immigrants: float
) -> tuple[int, int]:
    """List the species that have ancestors in a site or near it, with their weights and those kept at home.

    It returns their number, or one that is too large for the lists, and the place of the heaviest.
    """
    home = _source(ancestors, site, True, own)
    a = _near(ancestors, site, cell, cells, 0, immigrants)
    b = _near(ancestors, site, cell, cells, 1, immigrants)
    c = _near(ancestors, site, cell, cells, 2, immigrants)
    d = _near(ancestors, site, cell, cells, 3, immigrants)
    keeps, used, heaviest, most = ancestors.totals[site] > 0, 0, 0, 0.0
    while True:
        species = min(min(min(a.species, b.species), min(c.species, d.species)), home.species)
        if species == END:
            return used, heaviest
        home, kept, weight = _take(ancestors, home, species, 0.0)
        a, _, weight = _take(ancestors, a, species, weight)
        b, _, weight = _take(ancestors, b, species, weight)
        c, _, weight = _take(ancestors, c, species, weight)
        d, _, weight = _take(ancestors, d, species, weight)
        at = min(used, len(lists.species) - 1)
        lists.species[at], lists.individuals[at], lists.weights[at] = species, kept if keeps else 0, weight
        heaviest, most = used if weight > most else heaviest, max(weight, most)
        used += weight > 0


@inlined
def _near(ancestors: Ancestors, site: int, cell: int, cells: Cells, rank: int, immigrants: float) -> Source:
    other = cells.near[cell, rank]
    there = site - cell + other if other >= 0 else site
    return _source(ancestors, there, other >= 0, product(immigrants, cells.shares[cell, rank]))


@inlined
def _source(ancestors: Ancestors, site: int, sends: bool, weight: float) -> Source:
    counts, first = ancestors.counts, ancestors.counts.first[site]
    species = counts.species[first] if sends else END
    return Source(species, first, first + counts.lengths[site], weight / max(ancestors.totals[site], 1))


@inlined
def _take(ancestors: Ancestors, source: Source, species: int, weight: float) -> tuple[Source, int, float]:
    """The source past a species, its ancestors of that species, and `weight` with theirs. No load waits for
    a test, so that the CPU need not guess which sources have it."""
    has = source.species == species
    chosen = int64(ancestors.chosen[uint64(source.record)]) * has
    record = min(source.record + has, source.end - 1)
    following = ancestors.counts.species[uint64(record)]
    following = END if source.record + 1 == source.end else following
    moved = Source(following if has else source.species, record, source.end, source.weight)
    return moved, chosen, fma(source.weight, float(chosen), weight)


@inlined
def _draw(
    lists: Lists, colours: int, heaviest: int, others: float, draws: int, key: int, more: int
) -> tuple[int, int]:
    """Add so many draws from Pólya's urn to the individuals, and drop the species that then have none.

    It returns the number of those that are left, and the draws that went to the weight of the `others`.
    """
    species, individuals, weights = lists
    species[colours], weights[colours], total = OTHERS, max(others, 1e-30), 0.0
    for colour in range(colours + 1):
        weights[colour] = gamma(weights[colour], bits_for(species[colour], key))
    for colour in range(colours + 1):
        total += weights[colour]
    rest = binomial(draws, weights[colours] / total, bits_for(OTHERS, more)) if others > 0 else 0
    draws, total, used, last = draws - rest, total - weights[colours], 0, 0
    # The heaviest takes what the others have not, as its share hardly matters to their odds.
    for colour in range(colours):
        name, count, weight = species[colour], individuals[colour], weights[colour]
        if colour == heaviest:
            last = used
        else:
            drawn = binomial(draws, weight / max(total, weight), bits_for(name, more))
            count, draws, total = count + drawn, draws - drawn, total - weight
        species[used], individuals[used] = name, count
        used += (count > 0) | (colour == heaviest)
    individuals[last] += draws
    return used, rest


@inlined
def _from_afar(site: int, cell: int, ancestors: Ancestors, cells: Cells, share: float, bits: int) -> int:
    """The species of a random ancestor, in the far neighbour at which their shares add up to `share`."""
    end = cells.starts[cell + 1] - 1
    there = site - cell + cells.targets[first_above(cells.far, cells.starts[cell], end, share)]
    record, number = ancestors.counts.first[there], int64(high_product(bits, uint64(ancestors.totals[there])))
    while number >= ancestors.chosen[record]:
        record, number = record + 1, number - ancestors.chosen[record]
    return ancestors.counts.species[record]
