"""Potentials on a graph whose nodes leak to the ground, for 16 sets of currents at once.

Chebyshev's iteration needs no sums over nodes, so the threads have no part in the result.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from driftkernels.compiled import cpu_kernel, cpu_loop
from driftkernels.multiscale.graph import Graph, Rows, each_span, even_spans, rows_from

LANES = 16  # of float32, so that a node's values fill one cache line
NEGLIGIBLE = (
    1e-5  # of the conductances at both its ends. Such an edge is left out, as the leaks far outweigh it.
)
TINY = 1e-12  # weights below this would make slow, subnormal products


class Solver:
    def __init__(self, graph: Graph, leaks: np.ndarray) -> None:
        self.graph, self.diagonal = graph, np.empty(graph.nodes)
        least = NEGLIGIBLE * (graph.degrees() + leaks)
        self.rows = rows_from(_weights, graph.spans(), graph, least, leaks, self.diagonal)
        self.spans = even_spans(self.rows[0])
        self.radius = float((1 - leaks / self.diagonal).max())  # bounds the eigenvalues of Jacobi's iteration

    def solve(self, currents: np.ndarray, tolerance: float, guess: np.ndarray | None = None) -> np.ndarray:
        """With the error of the guess, which is used up, cut to this share. Currents are over `diagonal`."""
        pair = lanes(self.graph.nodes) if guess is None else guess, lanes(self.graph.nodes)
        strides = _strides(self.radius, tolerance)
        # Threads must wait for each other after every sweep.
        for sweeps in np.split(strides, len(strides)) if len(self.spans) > 1 else [strides]:
            each_span(_sweep, self.spans, *self.rows, currents, *pair, sweeps)
            pair = pair[::-1] if len(sweeps) % 2 else pair
        return pair[0]


def _strides(radius: float, tolerance: float) -> np.ndarray:
    gain = radius / (1 + math.sqrt(1 - radius * radius))
    strides, error, stride = [1.0], 2 * gain, 2.0
    while error > tolerance:
        error, stride = error * gain, 1 / (1 - radius * radius * stride / 4)
        strides.append(stride)
    return np.array(strides, np.float32)


def lanes(nodes: int) -> np.ndarray:
    """Zeros for each node and lane, on the boundaries of cache lines."""
    room = np.zeros((nodes + 1) * LANES, np.float32)
    skip = -room.ctypes.data % 64 // 4
    return room[skip : skip + nodes * LANES].reshape(nodes, LANES)


@cpu_kernel
def _weights(
    graph: Graph, least: np.ndarray, leaks: np.ndarray, diagonal: np.ndarray, first: int, end: int
) -> Rows:
    """The conductances that count, over their row's `diagonal`, which this sets."""
    starts, targets, conductance = graph.starts, graph.targets, graph.conductance
    room, used = starts[end] - starts[first], 0
    lengths, kept, weights = (
        np.empty(end - first, np.int64),
        np.empty(room, np.int32),
        np.empty(room, np.float32),
    )
    for node in range(first, end):
        row, total = used, leaks[node]
        for edge in range(starts[node], starts[node + 1]):
            if conductance[edge] > min(least[node], least[targets[edge]]):
                kept[used], total, used = edge - starts[node], total + conductance[edge], used + 1
        for entry in range(row, used):
            edge = starts[node] + kept[entry]
            weight = conductance[edge] / total
            kept[entry], weights[entry] = targets[edge], weight if weight > TINY else 0.0
        lengths[node - first], diagonal[node] = used - row, total
    return lengths, kept[:used], weights[:used]


@intrinsic
def _relax(
    typing: Any, node: Any, first: Any, end: Any, stride: Any,
    targets: Any, weights: Any, currents: Any, known: Any, older: Any
) -> Any:  # fmt: skip
    """older += stride * (currents + the weighted sum of known - older), in vector registers.

    numba would keep the sum in memory, which is several times slower.
    """

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        node, first, end, stride = arguments[:4]
        targets, weights, currents, known, older = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip(signature.args[4:], arguments[4:], strict=True)
        )
        vector, word = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)

        def row(data: Any, index: Any) -> Any:
            return builder.gep(builder.bitcast(data, vector.as_pointer()), [index])

        def times(factor: Any, values: Any) -> Any:
            one = builder.insert_element(vector(None), factor, word(0))
            return builder.fmul(builder.shuffle_vector(one, one, ir.VectorType(word, LANES)(None)), values)

        total = cgutils.alloca_once_value(builder, builder.load(row(currents, node), align=4))
        with cgutils.for_range(builder, end, start=first) as loop:
            target, weight = (builder.load(builder.gep(data, [loop.index])) for data in (targets, weights))
            term = times(weight, builder.load(row(known, target), align=4))
            builder.store(builder.fadd(builder.load(total), term), total)
        before = builder.load(row(older, node), align=4)
        change = times(stride, builder.fsub(builder.load(total), before))
        builder.store(builder.fadd(before, change), row(older, node), align=4)

    scalars = types.int64, types.int64, types.int64, types.float32
    return types.none(*scalars, targets, weights, currents, known, older), lower


@cpu_loop
def _sweep(
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    currents: np.ndarray,
    known: np.ndarray,
    older: np.ndarray,
    strides: np.ndarray,
    first: int,
    end: int,
) -> None:
    for stride in strides:
        for node in range(first, end):
            _relax(node, starts[node], starts[node + 1], stride, targets, weights, currents, known, older)
        known, older = older, known
