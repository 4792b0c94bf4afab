"""A landscape's ladder: rungs that each serve times four times as long as the one below.

It depends on no sample, seed or speciation probability.
"""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from driftkernels.coalescence.landscape import Infinite, KernelMap, MatrixMap
from driftkernels.compiled import cpu_kernel
from driftkernels.multiscale.coarsening import coarsen
from driftkernels.multiscale.graph import Graph, NoLadder
from driftkernels.multiscale.maps import map_graph
from driftkernels.multiscale.matrices import matrix_graph
from driftkernels.multiscale.plane import Plane, Walk

FIRST_SCALE = 4.0  # turnovers
LAST_SCALE = 1e15  # enough for a speciation probability of 1e-15


class GraphRung(NamedTuple):
    scale: float  # generations for which a node holds a lineage, at least
    graph: Graph
    parents: np.ndarray  # of the nodes of the rung below, or of `Ladder.places`


class PlaneRung(NamedTuple):
    scale: float
    walk: Walk
    merging_time: float  # of two lineages in a node


@dataclass(frozen=True, eq=False)
class Ladder:
    rungs: list[GraphRung] | list[PlaneRung]
    # On a map: in order, the first place on the Z-order curve of each of the lowest nodes, and their size.
    places: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    bits: tuple[int, int] = (0, 0)
    # The share of lineages a generation by which dispersal shifts them from filling all slots evenly. It is
    # known only where the lowest nodes are the cells.
    drift: float = math.inf


def check(landscape: Any) -> None:
    """Raise `NoLadder` if `build` would."""
    if isinstance(landscape, MatrixMap):
        matrix_graph(landscape)
    elif not isinstance(landscape, KernelMap | Infinite):
        raise NoLadder("this kind of scenario has no ladder")
    elif isinstance(landscape, KernelMap) and not landscape.is_plain:
        raise NoLadder("a map with tiles, a map outside it or a map of reproduction has no ladder")


def build(landscape: Any) -> Ladder:
    if isinstance(landscape, MatrixMap):
        return _graph_ladder(landscape, matrix_graph(landscape), (0, 0))
    check(landscape)
    if isinstance(landscape, Infinite):
        return _plane_ladder(Plane(landscape.kernel, landscape.deme))
    return _graph_ladder(landscape, *map_graph(landscape))


def _slow_turnover(landscape: KernelMap | MatrixMap) -> float:
    """All but a hundredth of the habitat is at least this quick."""
    if not isinstance(landscape.turnover, np.ndarray):
        return float(landscape.turnover)
    return float(np.quantile(landscape.turnover[landscape.demes > 0], 0.01, method="lower"))


def _plane_ladder(plane: Plane) -> Ladder:
    rungs, scale, bits = [], FIRST_SCALE, (0, 0)
    while scale < LAST_SCALE:
        walk = plane.walk_for(scale, bits)
        rungs.append(PlaneRung(scale, walk, plane.merging_time(walk, scale)))
        scale, bits = 4 * scale, walk.bits
    return Ladder(rungs)


def _drift(graph: Graph, demes: np.ndarray) -> float:
    if graph.nodes != len(demes):
        return math.inf
    return _inflow(graph, demes / graph.mass) / int(demes.sum())


@cpu_kernel
def _inflow(graph: Graph, potential: np.ndarray) -> float:
    """Into all the nodes that gain."""
    total = 0.0
    for node in range(len(potential)):
        gain = 0.0
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            gain += graph.conductance[edge] * (potential[graph.targets[edge]] - potential[node])
        total += max(gain, 0.0)
    return total


def _graph_ladder(landscape: KernelMap | MatrixMap, graph: Graph, bits: tuple[int, int]) -> Ladder:
    turnover = _slow_turnover(landscape)
    drift = math.inf if any(bits) else _drift(graph, landscape.demes[landscape.demes > 0])
    parents = np.argsort(graph.place, kind="stable").astype(np.int32)
    rungs: list[GraphRung] = []
    places, first = graph.place[parents], FIRST_SCALE / turnover
    leaving = graph.degrees() / graph.mass
    # Where turnover varies, the quickest cells are gathered step by step before the first rung.
    scale = math.ldexp(first, -2 * (int(leaving.max() * first / FIRST_SCALE).bit_length() // 2))
    while scale < LAST_SCALE / turnover and (len(graph.targets) or not rungs):
        # A new graph is worth making once most moves would be those of nodes that are left too soon.
        slow, quick = np.bincount(leaving * scale > 1, leaving, 2)
        if quick > slow:
            graph, above = coarsen(graph, scale)
            leaving, parents = graph.degrees() / graph.mass, above[parents]
        if scale == first or (scale > first and quick > slow):
            rungs.append(GraphRung(scale, graph, parents))
            parents = np.arange(graph.nodes, dtype=np.int32)
        scale *= 4
    return Ladder(rungs, places, bits, drift)
