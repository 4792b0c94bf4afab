"""What a step forward needs to know of each cell: its neighbours, and the weights in its urn."""

import math
from typing import Any, NamedTuple

import numpy as np

from driftkernels.arrays import empty, on_backend
from driftkernels.backend import Backend
from driftkernels.compiled import inlined
from driftkernels.loops import Loop
from driftkernels.multiscale.graph import Graph
from driftkernels.multiscale.urns import exp
from driftkernels.portable import fma, product

NEAR = 4  # neighbours whose records are merged with a cell's own. The others are sampled.
LEAST_NEAR = 0.02  # of the cell's conductance
ONE_FAMILY = 1.5  # a step of this many times a cell's size leaves it hardly more than one ancestor
LEAST_WEIGHT = 0.05  # of an urn; with less, all its gamma variables might underflow
HALVINGS = 3  # the chance of being an ancestor is integrated in 2**this substeps


class Cells(NamedTuple):
    """A landscape's habitat cells."""

    words: np.ndarray  # their coordinates
    demes: np.ndarray
    turnover: np.ndarray
    leaving: np.ndarray  # the rate at which a lineage does
    near: np.ndarray  # by cell, `NEAR` neighbours, or -1
    shares: np.ndarray  # by cell, theirs of its immigrants, and then that of all others
    starts: np.ndarray  # of each cell's edges
    targets: np.ndarray
    arriving: np.ndarray  # by edge, the rate at which a lineage of the target comes along it
    far: np.ndarray  # by edge, the share of the immigrants that it and those before it send, but the near


class Urns(NamedTuple):
    """By speciation value x cells + cell, for a step of some length."""

    surviving: np.ndarray  # the chance that an individual is an ancestor
    own: np.ndarray  # the weight of its ancestors together
    immigrants: np.ndarray  # that of all its neighbours'
    new: np.ndarray  # that of new species


def cells_of(backend: Backend, graph: Graph, words: np.ndarray, demes: np.ndarray) -> Cells:
    """From a graph whose nodes are the cells."""
    count, edges = len(demes), len(graph.targets)
    words, demes, starts, targets = on_backend(backend, (words, demes, graph.starts, graph.targets))
    turnover, leaving = (empty(backend, count, np.float64) for _ in range(2))
    near, shares = empty(backend, (count, NEAR), np.int32), empty(backend, (count, NEAR + 1), np.float64)
    arriving, far = (empty(backend, edges, np.float64) for _ in range(2))
    cells = Cells(words, demes, turnover, leaving, near, shares, starts, targets, arriving, far)
    _describe_cells(backend, count, graph.conductance, graph.mass, graph.births, cells)
    return cells


@Loop
def _describe_cells(
    cell: int, conductance: np.ndarray, mass: np.ndarray, births: np.ndarray, cells: Cells
) -> None:
    first, end, degree, others = cells.starts[cell], cells.starts[cell + 1], 0.0, 0.0
    for edge in range(first, end):
        degree += conductance[edge]
        cells.arriving[edge], cells.far[edge] = (
            conductance[edge] / mass[cells.targets[edge]],
            conductance[edge],
        )
    cells.turnover[cell], cells.leaving[cell] = births[cell] / mass[cell], degree / mass[cell]
    for rank in range(NEAR):
        best, most = -1, product(LEAST_NEAR, degree)
        for edge in range(first, end):
            if cells.far[edge] > most:
                best, most = edge, cells.far[edge]
        cells.near[cell, rank], cells.shares[cell, rank] = -1, 0.0
        if best >= 0:
            cells.near[cell, rank], cells.shares[cell, rank] = cells.targets[best], most / degree
            cells.far[best] = 0.0
    for edge in range(first, end):
        others += cells.far[edge] / degree
        cells.far[edge] = others
    cells.shares[cell, NEAR] = others


def urns_for(backend: Backend, cells: Cells, quickest: float, speciation: Any, generations: float) -> Urns:
    """For each of some speciation values. `quickest` is the highest turnover."""
    count, speciation = len(speciation) * len(cells.demes), on_backend(backend, np.array(speciation, float))
    lineages, guess, later = (empty(backend, count, np.float64) for _ in range(3))
    _fill(backend, count, cells.demes, lineages)
    growth, time = 1 + quickest * generations, 0.0
    for _ in range(HALVINGS):
        growth = math.sqrt(growth)
    for _ in range(2**HALVINGS):  # they grow with time, as lineages thin out
        length = (1 / quickest + time) * (growth - 1)
        _thin_out(backend, count, cells, speciation, length, lineages, lineages, guess)
        _thin_out(backend, count, cells, speciation, length, lineages, guess, later)
        time, lineages, later = time + length, later, lineages
    urns = Urns(guess, later, *(empty(backend, count, np.float64) for _ in range(2)))
    _weigh(backend, count, cells, speciation, generations, lineages, urns)
    return urns


@Loop
def _fill(at: int, demes: np.ndarray, lineages: np.ndarray) -> None:
    lineages[at] = demes[at % len(demes)]


@Loop
def _thin_out(
    at: int,
    cells: Cells,
    speciation: np.ndarray,
    length: float,
    lineages: np.ndarray,
    guess: np.ndarray,
    later: np.ndarray,
) -> None:
    """The mean number of lineages in a cell after a substep back in time, given a guess at its neighbours'.

    They merge, speciate, leave and arrive. It is exact for merging alone.
    """
    cell, chance, arriving = at % len(cells.demes), speciation[at // len(cells.demes)], 0.0
    for edge in range(cells.starts[cell], cells.starts[cell + 1]):
        other = at - cell + cells.targets[edge]
        arriving = fma(math.sqrt(product(lineages[other], guess[other])), cells.arriving[edge], arriving)
    deme, turnover, leaving = cells.demes[cell], cells.turnover[cell], cells.leaving[cell]
    arriving, merging = product(arriving, 1 - chance), product(1 - chance, turnover - leaving) / deme
    losing = fma(chance, turnover, fma(1 - chance, leaving, arriving / deme - merging))
    staying = exp(min(-product(losing, length), 100.0))
    span = (1 - staying) / losing if abs(product(losing, length)) > 1e-6 else length
    later[at] = fma(lineages[at], staying, product(arriving, span)) / fma(
        product(merging, lineages[at]), span, 1
    )


@Loop
def _weigh(
    at: int, cells: Cells, speciation: np.ndarray, generations: float, ancestors: np.ndarray, urns: Urns
) -> None:
    """Weights that give immigrants and new species their true mean shares, in families of the right sizes."""
    cell, chance = at % len(cells.demes), speciation[at // len(cells.demes)]
    deme, turnover, leaving = cells.demes[cell], cells.turnover[cell], cells.leaving[cell]
    # Among cells that are alike, lineages spread as fast as they should only if a second move in a step
    # counts too. From a sparse cell they soon move to a dense one, and stay. `onward` tells the two apart.
    onward = product(cells.shares[cell, NEAR], leaving)
    for rank in range(NEAR):
        if cells.near[cell, rank] >= 0:
            onward = fma(
                cells.shares[cell, rank], min(cells.leaving[cells.near[cell, rank]], leaving), onward
            )
    time, moves = product(1 - chance, generations), 0.0
    if leaving > 0:
        moves = fma(_happens(product(leaving, time)), 1 - onward / leaving, product(onward, time))
    # A lineage that has left for good speciates elsewhere, where that cell's own new species stand for it.
    # Half the time is taken, as lineages are most numerous before they have merged.
    parting = max(product(leaving - onward, time / 2), 1e-9)
    new = _happens(product(product(chance, turnover), product(generations, _happens(parting) / parting)))
    immigrants, surviving = product(1 - new, min(1.0, moves)), min(1.0, ancestors[at] / deme)
    if product(turnover - leaving, time) > product(ONE_FAMILY, deme):
        surviving = 0.0  # which leaves the cell to its last species to go
    dealt, whole = max(1 - surviving, new + immigrants, 1e-30), ancestors[at]
    if new + immigrants > 0:
        # Ewens's θ for the cell alone. Its lineages merge only in the births that keep them near.
        staying = max(turnover - leaving + onward, product(1e-9, turnover))
        foreign = (product(chance, turnover) / max(1 - chance, 1e-9) + leaving) / staying
        whole = product(product(deme, foreign), dealt / (new + immigrants))
    whole = max(whole, LEAST_WEIGHT)
    urns.surviving[at], urns.own[at] = surviving, product(whole, max(1e-30, 1 - (new + immigrants) / dealt))
    urns.immigrants[at], urns.new[at] = product(whole, immigrants / dealt), product(whole, new / dealt)


@inlined
def _happens(mean: float) -> float:
    """The chance that a Poisson count is not 0."""
    return 1 - exp(-mean) if mean > 1e-6 else mean
