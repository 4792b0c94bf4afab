"""The lowest graph of a map with a dispersal kernel: its blocks, its long jumps, and what lies around it."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from driftkernels.coalescence.jumps import REACH
from driftkernels.coalescence.landscape import KernelMap
from driftkernels.coalescence.scenarios.plane import plane_of
from driftkernels.multiscale.blocks import Blocks, block_bits, blocks_of, kernel_weights
from driftkernels.multiscale.graph import Edges, Graph, places
from driftkernels.multiscale.mixture import Mixture, longest_step, mixture_of
from driftkernels.multiscale.outside import Ring, rings_around
from driftkernels.multiscale.plane import Plane
from driftkernels.multiscale.tails import Jumps, drawn_jumps, far_edges

SHORT = 1.25  # blocks, less half a cell. Narrower components of a kernel are summed over all pairs of cells.
OUTWEIGHED = 4.5  # sigmas, beyond which the tail of one component is small beside wider ones
KEPT = 0.6  # about this share of the pairs of blocks in reach have an edge
RING_NODES, FAR_EDGES = 20_000, 80  # about as many as there are around a map, and from a node
WRAPPED = 128  # blocks, out to which copies of a wrapped map are summed
BORDER = 24  # blocks of the outside around a map, before its rings begin


class Layout(NamedTuple):
    mixture: Mixture
    bits: tuple[int, int]  # a block is 2**bits cells along x and y
    short: int  # components of the mixture
    reach: tuple[int, int]  # of those, along x and y

    @property
    def fat(self) -> bool:
        return self.short < len(self.mixture.shares)


class Size(NamedTuple):
    """Of the lowest graph, roughly."""

    nodes: float
    edges: float
    pairs: float  # of cells, which are summed
    grid: float  # cells, with the borders that are added


def layout_of(landscape: KernelMap) -> Layout:
    mixture, (height, width) = mixture_of(landscape.kernel), landscape.demes.shape
    bits = block_bits(mixture)
    short = max(1, int((mixture.sigmas < np.ldexp(SHORT, bits) - 0.5).any(axis=1).sum()))
    sigmas = mixture.sigmas[short - 1] * (REACH if len(mixture.shares) == 1 else OUTWEIGHED)
    x, y = map(longest_step, sigmas)
    return Layout(
        mixture, bits, short, (min(x, width), min(y, height)) if landscape.edges == "closed" else (x, y)
    )


def size_of(landscape: KernelMap) -> Size:
    layout, (height, width) = layout_of(landscape), landscape.demes.shape
    (x, y), (across, down) = layout.reach, np.ldexp(1.0, layout.bits).tolist()
    x_border, y_border = (2 * BORDER * side * bool(landscape.outside_deme) for side in (across, down))
    cells = np.count_nonzero(landscape.demes) + (width + x_border) * (height + y_border) - width * height
    grid = (width + x_border + 2 * x) * (height + y_border + 2 * y)
    nodes = min(cells, 1.2 * cells / (across * down) + 1) + RING_NODES * bool(landscape.outside_deme)
    each = KEPT * (2 * x / across + 1) * (2 * y / down + 1) + FAR_EDGES * layout.fat
    return Size(nodes, nodes * min(each, nodes), float(cells) * (2 * x + 1) * (2 * y + 1), grid)


def map_graph(landscape: KernelMap) -> tuple[Graph, tuple[int, int]]:
    """And the bits of a block's width and height."""
    layout = layout_of(landscape)
    turnover = np.broadcast_to(landscape.turnover, landscape.demes.shape)
    if landscape.outside_deme:
        return _open_graph(landscape, turnover, layout), layout.bits
    demes, wraps = landscape.demes, landscape.edges == "wrap"
    blocks, edges = _blocks(demes, layout, wraps)
    if wraps and layout.fat:
        jumps = _beyond(layout, blocks, demes.shape, wraps)
        at = jumps.y % demes.shape[0], jumps.x % demes.shape[1]
        blocks, conductance = _with_jumps(blocks, jumps.origin, jumps.weight * demes[at])
        edges.append((jumps.origin, _nodes_by_cell(demes, blocks)[at], conductance / 2))
    return _with_edges(blocks.graph(turnover[demes > 0], (0, 0)), edges), layout.bits


def _open_graph(landscape: KernelMap, turnover: np.ndarray, layout: Layout) -> Graph:
    (around, highest), bits = plane_of(landscape), layout.bits
    plane, pace = Plane(landscape.kernel, landscape.outside_deme), around.outside_turnover * highest
    sides = zip(turnover.shape, bits[::-1], strict=True)
    border = [(BORDER << bit, (BORDER << bit) + -side % (2 << bit)) for side, bit in sides]
    demes, corner = (
        np.pad(landscape.demes, border, constant_values=plane.deme),
        (-border[1][0], -border[0][0]),
    )
    blocks, edges = _blocks(demes, layout, False)
    if layout.fat:
        jumps = _beyond(layout, blocks, demes.shape, False)
        blocks, conductance = _with_jumps(blocks, jumps.origin, jumps.weight * plane.deme)
    graph = blocks.graph(np.pad(turnover, border, constant_values=pace)[demes > 0], corner)
    if not plane.variances.any():  # nobody comes from outside
        return graph
    rings = rings_around(plane, _nodes_by_cell(demes, blocks)[:: 1 << bits[1], :: 1 << bits[0]], corner, bits)
    graph = _with_rings(graph, rings, plane.deme, pace, bits)
    if layout.fat:
        leaving = jumps._replace(x=jumps.x + corner[0], y=jumps.y + corner[1], weight=conductance)
        edges += _long_jumps(graph, rings, plane, leaving, bits)
    return _with_edges(graph, edges + [ring.steps for ring in rings])


def _blocks(demes: np.ndarray, layout: Layout, wraps: bool) -> tuple[Blocks, list[Edges]]:
    """And the edges of their long jumps."""
    blocks = blocks_of(demes, kernel_weights(layout.mixture, layout.short, layout.reach), layout.bits, wraps)
    if not layout.fat:
        return blocks, []
    nodes = blocks.cells.node
    copies = _copies(layout, demes.shape) if wraps else (0, 0)
    far, neighbours = far_edges(layout.mixture, layout.short, demes, nodes, layout.bits, copies)
    return blocks._replace(neighbours=blocks.neighbours + neighbours[nodes]), [far]


def _copies(layout: Layout, shape: tuple[int, ...]) -> tuple[int, int]:
    """Of a wrapped map on each side of it, along x and y. A thin one needs many, or jumps pass them."""
    x, y = (
        math.ceil(min(2 * max(shape), WRAPPED << bit) / side)
        for side, bit in zip(shape[::-1], layout.bits, strict=True)
    )
    return x, y


def _with_jumps(blocks: Blocks, origins: np.ndarray, weights: np.ndarray) -> tuple[Blocks, np.ndarray]:
    """And the jumps' conductances. Their weights are D times the deme where they land."""
    nodes, demes = blocks.cells.node, np.bincount(blocks.cells.node, blocks.cells.deme)
    neighbours = blocks.neighbours + np.bincount(origins, weights, len(demes))[nodes]
    return blocks._replace(neighbours=neighbours), weights * demes[origins]


def _nodes_by_cell(demes: np.ndarray, blocks: Blocks) -> np.ndarray:
    nodes = np.zeros(demes.shape, np.int32)
    nodes[demes > 0] = blocks.cells.node
    return nodes


def _beyond(layout: Layout, blocks: Blocks, shape: tuple[int, ...], wraps: bool) -> Jumps:
    """Jumps from the blocks to where `far_edges` does not look: off the map, or off the copies around it."""
    cells, bits = blocks.cells, blocks.bits
    x, y = np.empty((2, cells.node.max() + 1), np.int64)
    x[cells.node], y[cells.node] = cells.x >> bits[0] << bits[0], cells.y >> bits[1] << bits[1]
    jumps = drawn_jumps(layout.mixture, layout.short, x, y, bits)
    across, down = _copies(layout, shape) if wraps else (0, 0)
    gone = (np.abs(jumps.x // shape[1]) > across) | (np.abs(jumps.y // shape[0]) > down)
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
    if not edges:
        return graph
    one, other, conductance = map(np.concatenate, zip(*edges, strict=True))
    kept, shape = (one != other) & (conductance > math.ldexp(1, -200)), (graph.nodes,) * 2
    added = sparse.csr_array((conductance[kept], (one[kept], other[kept])), shape)
    whole = sparse.csr_array((graph.conductance, graph.targets, graph.starts), shape) + (added + added.T)
    starts, targets = whole.indptr.astype(np.int64), whole.indices.astype(np.int32, copy=False)
    return graph._replace(starts=starts, targets=targets, conductance=whole.data)
