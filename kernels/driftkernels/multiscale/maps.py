"""The lowest graph of a map with a dispersal kernel: its blocks, its long jumps, and what lies around it."""

import math

import numpy as np
from scipy import sparse

from driftkernels.coalescence.landscape import KernelMap
from driftkernels.coalescence.scenarios.plane import plane_of
from driftkernels.multiscale.blocks import Blocks, block_bits, blocks_of, kernel_weights
from driftkernels.multiscale.graph import Graph, places
from driftkernels.multiscale.mixture import Mixture, mixture_of
from driftkernels.multiscale.outside import Edges, Ring, rings_around
from driftkernels.multiscale.plane import Plane
from driftkernels.multiscale.tails import Jumps, drawn_jumps, far_edges

SHORT = 1.25  # blocks, less half a cell. Narrower components of a kernel are summed over all pairs of cells.
BORDER = 24  # blocks of the outside around a map, before its rings begin


def map_graph(landscape: KernelMap) -> tuple[Graph, tuple[int, int]]:
    """And the bits of a block's width and height."""
    mixture, demes, edges = mixture_of(landscape.kernel), landscape.demes, landscape.edges
    bits, turnover, corner = block_bits(mixture), np.broadcast_to(landscape.turnover, demes.shape), (0, 0)
    short = max(1, int((mixture.sigmas < np.ldexp(SHORT, bits) - 0.5).any(axis=1).sum()))
    if edges == "infinite":
        around, highest = plane_of(landscape)
        plane, pace = Plane(landscape.kernel, int(around.outside_deme)), around.outside_turnover * highest
        border = [
            (BORDER << bit, (BORDER << bit) + -side % (2 << bit))
            for side, bit in zip(demes.shape, bits[::-1], strict=True)
        ]
        demes, turnover = (
            np.pad(demes, border, constant_values=plane.deme),
            np.pad(turnover, border, constant_values=pace),
        )
        corner = -border[1][0], -border[0][0]
    limits = (demes.shape[1] - 1, demes.shape[0] - 1) if edges == "closed" else (1 << 31, 1 << 31)
    blocks = blocks_of(demes, kernel_weights(mixture, short, limits), bits, edges == "wrap")
    more: list[Edges] = []
    if fat := short < len(mixture.shares):
        far, neighbours = far_edges(
            mixture, short, demes, blocks.cells.node, bits, 3 if edges == "wrap" else 1
        )
        more.append((*(entries := far.tocoo()).coords, entries.data))
        if edges != "closed":
            jumps = _beyond(mixture, short, blocks, demes.shape, edges == "wrap")
            at = jumps.y % demes.shape[0], jumps.x % demes.shape[1]
            weights = jumps.weight * (demes[at] if edges == "wrap" else plane.deme)
            neighbours += np.bincount(jumps.origin, weights, len(neighbours))
            weights *= np.bincount(blocks.cells.node, blocks.cells.deme)[jumps.origin]
            if edges == "wrap":
                more.append((jumps.origin, _nodes_by_cell(demes, blocks)[at], weights / 2))
        blocks = blocks._replace(neighbours=blocks.neighbours + neighbours[blocks.cells.node])
    graph = blocks.graph(turnover[demes > 0], corner)
    if edges == "infinite" and mixture.sigmas.any():
        rings = rings_around(
            plane, _nodes_by_cell(demes, blocks)[:: 1 << bits[1], :: 1 << bits[0]], corner, bits
        )
        graph = _with_rings(graph, rings, plane.deme, pace, bits)
        more += [ring.steps for ring in rings]
        if fat:
            leaving = jumps._replace(x=jumps.x + corner[0], y=jumps.y + corner[1], weight=weights)
            more += _long_jumps(graph, rings, plane, leaving, bits)
    return _with_edges(graph, more) if more else graph, bits


def _nodes_by_cell(demes: np.ndarray, blocks: Blocks) -> np.ndarray:
    nodes = np.zeros(demes.shape, np.int32)
    nodes[demes > 0] = blocks.cells.node
    return nodes


def _beyond(mixture: Mixture, first: int, blocks: Blocks, shape: tuple[int, ...], wraps: bool) -> Jumps:
    """Jumps from the blocks to where `far_edges` does not look: off the map, or off the copies around it."""
    cells, bits = blocks.cells, blocks.bits
    x, y = np.empty((2, cells.node.max() + 1), np.int64)
    x[cells.node], y[cells.node] = cells.x >> bits[0] << bits[0], cells.y >> bits[1] << bits[1]
    jumps = drawn_jumps(mixture, first, x, y, bits)
    gone = np.maximum(np.abs(jumps.x // shape[1]), np.abs(jumps.y // shape[0])) > wraps
    return Jumps(*(column[gone] for column in jumps))


def _with_rings(graph: Graph, rings: list[Ring], deme: int, turnover: float, bits: tuple[int, int]) -> Graph:
    """With their nodes, but not yet their edges."""
    sizes = [len(ring.nodes) for ring in rings]
    births = np.repeat([ring.cells * deme**2 for ring in rings], sizes)
    return graph._replace(
        starts=np.pad(graph.starts, (0, sum(sizes)), "edge"),
        mass=np.concatenate([graph.mass, births / turnover]),
        births=np.concatenate([graph.births, births]),
        contact=np.concatenate(
            [graph.contact, np.repeat([ring.merging_time for ring in rings], sizes) / births]
        ),
        place=np.concatenate([graph.place, *(ring.places(bits) for ring in rings)]),
    )


def _long_jumps(
    graph: Graph, rings: list[Ring], plane: Plane, leaving: Jumps, bits: tuple[int, int]
) -> list[Edges]:
    """To and among the rings. `leaving` are those from the blocks, with conductances for weights."""
    # The first component that is a jump for each node. The narrower ones are already in its steps.
    firsts, order = np.zeros(graph.nodes, np.int64), np.argsort(graph.place, kind="stable")
    in_order, drawn, edges = graph.place[order], [leaving], []
    for ring in rings:
        firsts[ring.nodes] = first = len(plane.mixture.shares) - len(ring.walk.rates[2:])
        jumps = drawn_jumps(plane.mixture, first, ring.x, ring.y, ring.walk.bits)
        drawn.append(
            jumps._replace(
                origin=ring.nodes[jumps.origin], weight=jumps.weight * ring.cells * plane.deme**2 / 2
            )
        )
    for jumps in drawn:
        x, y = (coordinate.astype(np.int32).astype(np.int64) for coordinate in (jumps.x, jumps.y))
        ends = order[np.searchsorted(in_order, places(x, y, *bits), "right") - 1]
        kept = (ends >= rings[0].nodes[0]) & (jumps.component >= firsts[ends])
        edges.append((jumps.origin[kept], ends[kept], jumps.weight[kept]))
    return edges


def _with_edges(graph: Graph, edges: list[Edges]) -> Graph:
    one, other, conductance = map(np.concatenate, zip(*edges, strict=True))
    kept, shape = (one != other) & (conductance > math.ldexp(1, -200)), (graph.nodes,) * 2
    added = sparse.csr_array((conductance[kept], (one[kept], other[kept])), shape)
    whole = sparse.csr_array((graph.conductance, graph.targets, graph.starts), shape) + (added + added.T)
    starts, targets = whole.indptr.astype(np.int64), whole.indices.astype(np.int32, copy=False)
    return graph._replace(starts=starts, targets=targets, conductance=whole.data)
