"""Which nodes of a graph become one: those that a lineage soon leaves, each with a close neighbour."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from driftkernels import threads
from driftkernels.compiled import cpu_kernel, cpu_loop
from driftkernels.multiscale.graph import Graph, Rows, each_span, grouped, rows_from
from driftkernels.portable import leading_zeros

STRONG = 0.25  # of a node's largest conductance, as is usual in algebraic multigrid
# The stay, in time scales, below which a node pairs up in each pass. Summed conductances are too high, so
# that a square lattice's stay grows by 4/3 in the first pass and is doubled after the second.
SHORT_STAYS = (1.0, 1.5, 0.5, 0.5, 0.5, 0.5)


def aggregate(graph: Graph, scale: float) -> tuple[Graph, np.ndarray]:
    """A graph whose nodes hold a lineage for about `scale` generations or more, and each node's parent.

    Its conductances are plain sums, and its contacts are not set.
    """
    parents = np.arange(graph.nodes, dtype=np.int32)
    for stay in SHORT_STAYS:
        restless = graph.mass < stay * scale * graph.degrees()
        if restless.any():
            owners = _paired(graph, restless)
            graph, parents = _summed(graph, owners), owners[parents]
    return graph, parents


def _paired(graph: Graph, restless: np.ndarray) -> np.ndarray:
    partners = np.arange(graph.nodes, dtype=np.int32)
    each_span(_choose, graph.spans(), graph, restless, partners)
    links = np.ones(graph.nodes), partners, np.arange(graph.nodes + 1, dtype=np.int32)
    return csgraph.connected_components(sparse.csr_array(links, (graph.nodes,) * 2), directed=False)[1]


@cpu_loop
def _choose(graph: Graph, restless: np.ndarray, partners: np.ndarray, first: int, end: int) -> None:
    """Of its strong neighbours, a node takes the nearest in the quadtree, so even ground gives squares."""
    for node in range(first, end):
        if not restless[node]:
            continue
        strongest, best = 0.0, (np.int64(0), 0.0)
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            strongest = max(strongest, graph.conductance[edge])
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            if graph.conductance[edge] >= STRONG * strongest:
                shared_bits = np.int64(leading_zeros(graph.place[node] ^ graph.place[graph.targets[edge]]))
                if (shared_bits, graph.conductance[edge]) > best:
                    best, partners[node] = (shared_bits, graph.conductance[edge]), graph.targets[edge]


def _summed(graph: Graph, owners: np.ndarray) -> Graph:
    count = int(owners.max()) + 1
    starts, members = grouped(owners, count)
    place = np.empty(count, np.uint64)
    spans = threads.spans(count, max(1, count // len(graph.spans())))
    rows = rows_from(_sum_rows, spans, graph, owners, starts, members, place)
    mass, births = np.bincount(owners, graph.mass), np.bincount(owners, graph.births)
    return Graph(*rows, mass, births, np.zeros(count), place)


@cpu_kernel
def _sum_rows(
    graph: Graph,
    owners: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    place: np.ndarray,
    first: int,
    end: int,
) -> Rows:
    """It also gives each owner the place of its heaviest member."""
    room = 0
    for at in range(starts[first], starts[end]):
        room += graph.starts[members[at] + 1] - graph.starts[members[at]]
    lengths, targets, sums = np.empty(end - first, np.int64), np.empty(room, np.int32), np.empty(room)
    after, used = np.zeros(len(place), np.int64), 0  # the entry after the latest one for each target
    for owner in range(first, end):
        row, heaviest = used, 0.0
        for at in range(starts[owner], starts[owner + 1]):
            node = members[at]
            if graph.mass[node] > heaviest:
                heaviest, place[owner] = graph.mass[node], graph.place[node]
            for edge in range(graph.starts[node], graph.starts[node + 1]):
                target = owners[graph.targets[edge]]
                if target == owner:
                    continue
                if after[target] <= row:
                    targets[used], sums[used], after[target] = target, 0.0, used + 1
                    used += 1
                sums[after[target] - 1] += graph.conductance[edge]
        lengths[owner - first] = used - row
    return lengths, targets[:used], sums[:used]
