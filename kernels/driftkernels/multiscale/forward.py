"""Several generations of drift, dispersal and speciation in large cells, as one draw for each count.

A few of a cell's individuals are ancestors of somebody at the step's end. Each of them keeps one descendant
at home, and the cell's other slots are dealt by Pólya's urn: among its own ancestors, its neighbours', and
new species. With no dispersal, that is the transition of Moran's model. An ancestor's weights in all cells
add up to about one, so that dispersal moves its family and does not change its size.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import uint64

from driftkernels.compiled import cpu_helper, cpu_kernel
from driftkernels.multiscale.counts import NEW, Counts, largest
from driftkernels.multiscale.graph import Graph, each_span, even_spans
from driftkernels.multiscale.urns import Bits, binomial, exp, family, gamma, ln, with_room
from driftkernels.random import chain, hashed, unit

SUBSTEPS = 12  # in which the chance of being an ancestor is integrated
DRAWS_PER_RECORD = 16  # a record is as much work as this many edges are elsewhere


class Urns(NamedTuple):
    """By cell, for a step of some length."""

    surviving: np.ndarray  # the chance that an individual is an ancestor
    own: np.ndarray  # the weight of its ancestors together
    immigrants: np.ndarray  # that of a neighbour's, over the conductance between them
    new: np.ndarray  # that of new species


def urns_for(graph: Graph, demes: np.ndarray, speciation: float, generations: float) -> Urns:
    """The graph's nodes are the cells."""
    degrees = graph.degrees()
    return _urns(
        graph,
        degrees,
        demes,
        speciation,
        generations,
        _ancestors(graph, degrees, demes, speciation, generations),
    )


@cpu_kernel
def _ancestors(
    graph: Graph, degrees: np.ndarray, demes: np.ndarray, speciation: float, generations: float
) -> np.ndarray:
    """The mean number of lineages in each cell, this long before it was full of them.

    They merge, speciate, leave and arrive. Substeps grow with time, and are exact for merging alone.
    """
    cells, quickest = len(demes), 0.0
    lineages, guess = np.empty(cells), np.empty(cells)
    for cell in range(cells):
        lineages[cell], quickest = demes[cell], max(quickest, graph.births[cell] / graph.mass[cell])
    growth, time = exp(ln(1 + quickest * generations) / SUBSTEPS), 0.0
    for _ in range(SUBSTEPS):
        length = (1 / quickest + time) * (growth - 1)
        time, sending = time + length, lineages
        for _ in range(2):  # the second time, with the neighbours' lineages as they are halfway
            for cell in range(cells):
                arriving = 0.0
                for edge in range(graph.starts[cell], graph.starts[cell + 1]):
                    other = graph.targets[edge]
                    arriving += sending[other] * graph.conductance[edge] / graph.mass[other]
                arriving *= 1 - speciation
                turnover, leaving = graph.births[cell] / graph.mass[cell], degrees[cell] / graph.mass[cell]
                merging = (1 - speciation) * (turnover - leaving) / demes[cell]
                losing = speciation * turnover + (1 - speciation) * leaving + arriving / demes[cell] - merging
                staying = exp(min(-losing * length, 100.0))
                span = (1 - staying) / losing if abs(losing * length) > 1e-6 else length
                guess[cell] = (lineages[cell] * staying + arriving * span) / (
                    1 + merging * lineages[cell] * span
                )
            later, sending = guess, np.empty(cells)
            for cell in range(cells):
                sending[cell] = math.sqrt(lineages[cell] * later[cell])
        lineages, guess = guess, lineages
    return lineages


@cpu_kernel
def _urns(
    graph: Graph,
    degrees: np.ndarray,
    demes: np.ndarray,
    speciation: float,
    generations: float,
    ancestors: np.ndarray,
) -> Urns:
    """Weights that give immigrants and new species their true mean shares, in families of the right sizes."""
    cells = len(demes)
    urns = Urns(np.empty(cells), np.empty(cells), np.empty(cells), np.empty(cells))
    for cell in range(cells):
        turnover, leaving = graph.births[cell] / graph.mass[cell], degrees[cell] / graph.mass[cell]
        lifetimes = speciation * turnover * generations
        new = 1 - exp(-lifetimes) if lifetimes > 1e-6 else lifetimes
        # Lineages spread as fast as they should only if all their moves count, a second one in a step too.
        immigrants = (1 - new) * min(1.0, (1 - speciation) * leaving * generations)
        urns.surviving[cell] = surviving = min(1.0, ancestors[cell] / demes[cell])
        if new + immigrants > 0:
            foreign = demes[cell] * (speciation / max(1 - speciation, 1e-9) + leaving / turnover)
            whole = foreign / (new + immigrants) * max(1 - surviving, new + immigrants)
        else:
            whole = ancestors[cell]
        whole, dealt = max(whole, 1.0), max(1 - surviving, new + immigrants, 1e-30)
        urns.own[cell] = whole * max(0.0, 1 - (new + immigrants) / dealt)
        urns.immigrants[cell] = whole * immigrants / dealt / degrees[cell] if degrees[cell] else 0.0
        urns.new[cell] = whole * new / dealt
    return urns


def step(counts: Counts, graph: Graph, cells: np.ndarray, demes: np.ndarray, urns: Urns, key: int) -> Counts:
    spans = even_spans(counts.starts * DRAWS_PER_RECORD)
    ancestors, shares = np.empty(len(counts.species), np.int64), np.empty(len(counts.species))
    each_span(_choose, spans, counts, cells, urns.surviving, key, ancestors, shares)
    parts = each_span(_deal, spans, counts, ancestors, shares, graph, cells, demes, urns, key)
    lengths, species, individuals, names = map(np.concatenate, zip(*parts, strict=True))
    species[species < 0] = len(counts.names) + np.arange(len(names))
    starts = np.concatenate([[0], np.cumsum(lengths)])
    return Counts(starts, species, individuals, np.concatenate([counts.names, names])).without_the_extinct()


@cpu_kernel
def _choose(
    counts: Counts,
    cells: np.ndarray,
    surviving: np.ndarray,
    key: int,
    ancestors: np.ndarray,
    shares: np.ndarray,
    first: int,
    end: int,
) -> None:
    """Each record's ancestors and its share of them. In a cell with none, the last to go has it all."""
    for cell in range(first, end):
        records, total = range(counts.starts[cell], counts.starts[cell + 1]), 0
        for record in records:
            bits = hashed(cells[cell], counts.names[counts.species[record]], key)
            ancestors[record] = binomial(counts.individuals[record], surviving[cell], bits)
            total += ancestors[record]
        for record in records:
            shares[record] = ancestors[record] / max(total, 1)
        if not total:
            for record in records:
                bits = hashed(cells[cell], counts.names[counts.species[record]], key)
                shares[record] = ln(unit(bits[0])) / counts.individuals[record]
            last = largest(shares, records.start, records.stop)
            for record in records:
                shares[record] = record == last


@cpu_kernel
def _deal(
    counts: Counts,
    ancestors: np.ndarray,
    shares: np.ndarray,
    graph: Graph,
    cells: np.ndarray,
    demes: np.ndarray,
    urns: Urns,
    key: int,
    first: int,
    end: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The number of records in each cell, their species and individuals, and the names of the new species.

    A new species' record has -1.
    """
    room, known = counts.starts[end] - counts.starts[first] + 64, len(counts.names)
    lengths, species, individuals = (
        np.empty(end - first, np.int64),
        np.empty(room, np.int64),
        np.empty(room, np.int64),
    )
    names, named, written = np.empty(64, np.int64), 0, 0
    # The urn at hand. Its first colour is that of new species.
    place, colours = np.zeros(known, np.int64), np.empty(known + 1, np.int64)
    weights, dealt = np.empty(known + 1), np.empty(known + 1, np.int64)
    for cell in range(first, end):
        used, left, weights[0], dealt[0] = 1, demes[cell], urns.new[cell], 0
        for edge in range(graph.starts[cell] - 1, graph.starts[cell + 1]):
            own = edge < graph.starts[cell]
            source = cell if own else graph.targets[edge]
            weight = urns.own[cell] if own else urns.immigrants[cell] * graph.conductance[edge]
            for record in range(counts.starts[source], counts.starts[source + 1]):
                if shares[record]:
                    one = counts.species[record]
                    if not place[one]:
                        place[one], colours[used], weights[used] = used, one, 0.0
                        dealt[used] = ancestors[record] if own else 0
                        used, left = used + 1, left - dealt[used]
                    weights[place[one]] += weight * shares[record]
        _draw(left, counts.names, colours, weights, dealt, used, cells[cell], key)
        before = written
        species, individuals = with_room(species, written + used), with_room(individuals, written + used)
        for colour in range(1, used):
            place[colours[colour]] = 0
            if dealt[colour]:
                species[written], individuals[written], written = colours[colour], dealt[colour], written + 1
        left, bits = dealt[0], hashed(cells[cell], NEW, key)
        while left:
            bits = chain(bits[1], bits[0])
            species, individuals = with_room(species, written + 1), with_room(individuals, written + 1)
            names = with_room(names, named + 1)
            species[written], individuals[written] = -1, 1 + family(left - 1, urns.new[cell], bits)
            names[named] = bits[1] | NEW
            left, written, named = left - individuals[written], written + 1, named + 1
        lengths[cell - first] = written - before
    return lengths, species[:written], individuals[:written], names[:named].view(np.uint64)


@cpu_helper
def _draw(
    draws: int,
    names: np.ndarray,
    colours: np.ndarray,
    weights: np.ndarray,
    dealt: np.ndarray,
    used: int,
    cell: int,
    key: int,
) -> None:
    """Add so many draws from Pólya's urn to `dealt`. The weights are used up."""
    total, heaviest = 0.0, largest(weights, 0, used)
    for colour in range(used):
        weights[colour] = gamma(weights[colour], _bits(cell, names, colours, colour, key + uint64(1)))
        total += weights[colour]
    for colour in range(used):
        if colour != heaviest and weights[colour]:
            bits = _bits(cell, names, colours, colour, key + uint64(2))
            count = binomial(draws, weights[colour] / max(total, weights[colour]), bits)
            dealt[colour], draws, total = dealt[colour] + count, draws - count, total - weights[colour]
    dealt[heaviest] += draws


@cpu_helper
def _bits(cell: int, names: np.ndarray, colours: np.ndarray, colour: int, key: int) -> Bits:
    return hashed(cell, names[colours[colour]] if colour else NEW, key)
