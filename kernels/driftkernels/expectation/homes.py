"""Where the species live that have no individual among those that are kept.

Each is spread over its individuals. That is the gradient of the expected richness, summed on the straight way
from the kept individuals to all of them.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from driftkernels.arrays import empty, free_on_device, on_backend, on_host, zeros
from driftkernels.coalescence.landscape import KernelMap, MatrixMap
from driftkernels.expectation.gradient import Nodes, Past
from driftkernels.loops import Loop, first_above
from driftkernels.multiscale.graph import place_of
from driftkernels.multiscale.ladder import GraphRung, Ladder
from driftkernels.multiscale.maps import map_graph, size_of
from driftkernels.multiscale.matrices import matrix_graph
from driftkernels.portable import fma

MOST_EDGES = 1 << 21  # of a graph below the ladder's. On larger maps, no picture would show its detail.
E_FOLDS = 3  # of the share of the way, for each point at which the gradient is taken
MOST_BYTES = {"cpu": 1 << 29, "cuda": 1 << 34}  # for the lanes that are taken together


def finest(landscape: KernelMap | MatrixMap) -> Ladder | None:
    """A ladder whose one rung is a map's lowest graph, or None if that is large. Its nodes are cells, or
    blocks of about a jump across."""
    if isinstance(landscape, MatrixMap):
        graph, bits = (
            (matrix_graph(landscape), (0, 0)) if landscape.matrix.nnz <= MOST_EDGES else (None, (0, 0))
        )
    else:
        size = size_of(landscape)
        small = size.edges <= MOST_EDGES and size.pairs <= 25 * MOST_EDGES
        graph, bits = map_graph(landscape) if small else (None, (0, 0))
    if graph is None:
        return None
    order = np.argsort(graph.place, kind="stable").astype(np.int32)
    return Ladder([GraphRung(0.0, graph, order)], graph.place[order], bits)


def on_top_of(below: Ladder | None, ladder: Ladder) -> Ladder:
    """A ladder with its `finest` graph as a further rung, where the first one has merged any of its nodes."""
    first, *others = graph_rungs(ladder)
    if not below or (lowest := graph_rungs(below)[0]).graph.nodes == first.graph.nodes:
        return ladder
    parents = first.parents[np.argsort(lowest.parents)]
    return replace(
        ladder, rungs=[lowest._replace(scale=first.scale), first._replace(parents=parents), *others]
    )


def graph_rungs(ladder: Ladder) -> list[GraphRung]:
    return [rung for rung in ladder.rungs if isinstance(rung, GraphRung)]


def lowest_nodes(ladder: Ladder, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The node of each of some habitat cells on a map's first rung."""
    nodes = np.empty(len(x), np.int32)
    _find_nodes("cpu", len(x), x, y, ladder.places, graph_rungs(ladder)[0].parents, *ladder.bits, nodes)
    return nodes


@Loop
def _find_nodes(
    at: int, x: Any, y: Any, places: Any, parents: Any, x_bits: int, y_bits: int, nodes: Any
) -> None:
    nodes[at] = parents[first_above(places, 0, len(places), place_of(x[at], y[at], x_bits, y_bits)) - 1]


def species_per_individual(past: Past, everybody: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """By map and lowest node, for each individual that is not kept. `kept` is by map and node too."""
    backend, (maps, nodes) = past.backend, kept.shape
    # In a well-mixed community, the gradient at the share s of the way goes as 1 / (s + ν).
    least = min(chance for _, chance in past.speciation if chance)
    reach = math.log1p(1 / least)
    points, weights = np.polynomial.legendre.leggauss(1 + math.ceil(reach / E_FOLDS))
    shares = least * np.expm1(reach * (points + 1) / 2)
    lanes = np.repeat(np.arange(maps), len(shares)), np.tile(shares, maps)
    weights = np.tile(weights * reach / 2 * (shares + least), maps)
    room = min(MOST_BYTES[backend], free_on_device() // 2) if backend == "cuda" else MOST_BYTES[backend]
    together, sums = max(1, room // past.bytes_per_lane), zeros(backend, (maps, nodes), np.float64)
    everybody, kept = on_backend(backend, (everybody, kept))
    for first in range(0, len(weights), together):
        which, share, weight = (each[first : first + together] for each in (*lanes, weights))
        lineages = empty(backend, nodes * len(which), np.float64)
        _sample(backend, len(lineages), everybody, kept, which, share, lineages)
        _add_up(backend, nodes, past.gradient(lineages), which, weight, sums)
    return on_host(sums)


@Loop
def _sample(at: int, everybody: Any, kept: Any, maps: Any, shares: Any, lineages: Any) -> None:
    node, lane = at // len(maps), at % len(maps)
    lineages[at] = fma(shares[lane], everybody[node] - kept[maps[lane], node], kept[maps[lane], node])


@Loop
def _add_up(node: int, worth: Any, maps: Any, weights: Any, sums: Any) -> None:
    for lane in range(len(maps)):
        sums[maps[lane], node] = fma(weights[lane], worth[node * len(maps) + lane], sums[maps[lane], node])


def residents_per_individual(
    past: Past, everybody: np.ndarray, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The species that a mean density misses, since the last lineage of a patch has nobody to merge with.

    By lowest node: all of them; and by map too, those of the patches in which nobody is kept.
    """
    by_level, anybody = [], kept > 0
    for at, (level, species) in enumerate(zip(past.levels, residents(past), strict=True)):
        if at:
            parents, count = level.rung.parents, level.rung.graph.nodes
            everybody = np.bincount(parents, everybody, count)
            anybody = np.array([np.bincount(parents, each, count) > 0 for each in anybody])
        by_level.append((species / everybody, species / everybody * ~anybody))
    species, lost = by_level.pop()
    for level in past.levels[:0:-1]:
        own, own_lost = by_level.pop()
        species, lost = own + species[level.rung.parents], own_lost + lost[:, level.rung.parents]
    return species, lost


def residents(past: Past) -> list[np.ndarray]:
    """By level and node, the species of its last lineage. They live while anybody in the node does."""
    by_level, held = [], np.zeros(0)
    for at, level in enumerate(past.levels):
        nodes, by_children = level.on_host[0], np.zeros(1)
        if at:
            odds = np.bincount(level.rung.parents, held / np.maximum(1 - held, 1e-12), level.rung.graph.nodes)
            by_children = odds / (1 + odds)
        # A node adds a species only by the chance that it holds a last lineage and none of its parts does.
        held = np.maximum(_holding(past, nodes), by_children)
        by_level.append(_residents(past, nodes, held - by_children))
    return by_level


def _holding(past: Past, nodes: Nodes) -> np.ndarray:
    """The chance that a node's last lineage makes a species.

    One that has stayed for t speciates at the rate ν. If it leaves, it still makes a species with the chance
    1 - exp(-νt). Together that is as if it speciated at 2ν, and was lost on leaving.
    """
    leaving, chances, lifetimes = nodes.degree / nodes.mass, np.zeros(len(nodes.mass)), 0.0
    ends = [*(since for since, _ in past.speciation[1:]), math.inf]
    for (since, chance), until in zip(past.speciation, ends, strict=True):
        if chance:
            rate, alive = (
                2 * chance * nodes.turnover,
                np.exp(-2 * nodes.turnover * lifetimes - leaving * since),
            )
            chances += alive * rate / (rate + leaving) * -np.expm1(-(rate + leaving) * (until - since))
            lifetimes += chance * (until - since)
    return chances


def _residents(past: Past, nodes: Nodes, chances: np.ndarray) -> np.ndarray:
    """Ewens's formula has one more species than a mean density where θ is small, and else a half."""
    least = min(chance for _, chance in past.speciation if chance)
    theta = (least * nodes.turnover + nodes.degree / nodes.mass) * nodes.merging_time
    return chances * (0.5 + 0.5 / (1 + 5 * theta))
