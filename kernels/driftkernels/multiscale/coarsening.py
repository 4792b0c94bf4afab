"""From one rung's graph to the next: conductances that carry the same currents, and contacts that lose pairs
of lineages equally fast."""

import numpy as np
from numba import uint64

from driftkernels import threads
from driftkernels.compiled import cpu_kernel, cpu_loop
from driftkernels.multiscale.aggregates import aggregate
from driftkernels.multiscale.graph import Graph, each_span, grouped
from driftkernels.multiscale.solver import LANES, Solver, lanes
from driftkernels.random import hashed

HORIZON = 128  # steps of a walk over which two rungs are compared; the error of a contact falls as 1 / this
SMOOTHINGS = 4  # solves that turn noise into a smooth potential
ROUGH_SHARE = 0.05  # of a less smooth one, which is all that is left on a small island
FEW_NODES, MOST_ROUNDS = 4096, 4  # noise averages out less on a small graph, so it gets more sets of lanes


def coarsen(fine: Graph, scale: float) -> tuple[Graph, np.ndarray]:
    """The graph for times well beyond `scale` generations, and each node's parent in it."""
    summed, parents = aggregate(fine, scale)
    degrees = fine.degrees()
    leaks = np.maximum(degrees, fine.mass / scale) / HORIZON
    solver = Solver(fine, leaks)
    rounds = range(min(MOST_ROUNDS, 1 + FEW_NODES // fine.nodes))
    coarse = _with_equal_currents(solver, leaks, summed, parents, rounds)
    coarse_solver = Solver(coarse, np.bincount(parents, leaks))
    hidden = sum(_hidden_resistance(solver, coarse_solver, leaks, parents, turn) for turn in rounds) / len(
        rounds
    )
    # A node's part in its parent's merges, when a pair's quick returns to each other are counted.
    share = fine.mass / (np.maximum(fine.contact, 0) + 0.5 / (degrees + fine.mass / scale))
    contact = np.bincount(parents, share * (fine.contact + hidden / 2)) / np.bincount(parents, share)
    return coarse._replace(contact=contact), parents


def _with_equal_currents(
    solver: Solver, leaks: np.ndarray, summed: Graph, parents: np.ndarray, rounds: range
) -> Graph:
    """Each edge's conductance is its current over its drop in mean potential, under smooth potentials.

    Fitting currents to drops would give too little, and drops to currents too much. The ratio of their root
    mean squares lies between. A plain sum leaves out the resistance within nodes, so it is an upper bound.
    """
    fine, squares = solver.graph, np.zeros((len(summed.targets), 2))
    groups, shares = grouped(parents, summed.nodes), fine.mass / summed.mass[parents]
    for turn in rounds:
        potential = _smooth_potential(solver, leaks, turn)
        means = _gathered(potential, shares, *groups)
        each_span(_add_squares, summed.spans(), fine, summed, parents, *groups, potential, means, squares)
    ratio = np.divide(squares[:, 0], squares[:, 1], out=np.ones(len(squares)), where=squares.all(axis=1))
    return summed._replace(conductance=summed.conductance * np.sqrt(np.minimum(ratio, 1)))


def _smooth_potential(solver: Solver, leaks: np.ndarray, turn: int) -> np.ndarray:
    stages = [_noise(_typical(leaks) / np.sqrt(leaks), 2 * turn)]
    leaking = (leaks / solver.diagonal).astype(np.float32)[:, None]
    for _ in range(SMOOTHINGS):
        stages = [*stages[-2:], solver.solve(stages[-1] * leaking, 0.1)]
    return stages[-1] + np.float32(ROUGH_SHARE) * stages[0]


def _hidden_resistance(
    fine: Solver, coarse: Solver, leaks: np.ndarray, parents: np.ndarray, turn: int
) -> np.ndarray:
    """By how much a node's resistance to the ground, the Green's function there, exceeds its parent's.

    This is Hutchinson's estimate of a diagonal. Both graphs get the same currents, so most noise cancels.
    """
    sizes = np.sqrt(leaks) * _typical(leaks)
    currents = _noise(sizes / fine.diagonal, 2 * turn + 1)
    groups = grouped(parents, coarse.graph.nodes)
    pooled = _gathered(currents, fine.diagonal / coarse.diagonal[parents], *groups)
    blurred = coarse.solve(pooled, 1e-4)
    guess = np.take(blurred, parents, axis=0, out=lanes(len(parents)), mode="clip")
    return _excess(fine.solve(currents, 1e-2, guess), blurred, parents, currents) / sizes


def _typical(leaks: np.ndarray) -> float:
    """A factor that keeps potentials within the range of float32."""
    return float(np.sqrt(np.sqrt(leaks.min()) * np.sqrt(leaks.max())))


def _noise(sizes: np.ndarray, stream: int) -> np.ndarray:
    values = lanes(len(sizes))
    each_span(_fill_signs, threads.spans(len(sizes), 1 << 14), values, sizes, stream)
    return values


@cpu_loop
def _fill_signs(values: np.ndarray, sizes: np.ndarray, stream: int, first: int, end: int) -> None:
    for node in range(first, end):
        bits = hashed(uint64(node), uint64(len(sizes)), uint64(stream))[0]
        for lane in range(LANES):
            values[node, lane] = sizes[node] * (2 * np.int64(bits >> uint64(lane) & uint64(1)) - 1)


def _gathered(values: np.ndarray, factors: np.ndarray, starts: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Each group's sum of values times factors."""
    sums = lanes(len(starts) - 1)
    each_span(_gather, threads.spans(len(sums), 1 << 13), values, factors, starts, members, sums)
    return sums


@cpu_loop
def _gather(
    values: np.ndarray,
    factors: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    sums: np.ndarray,
    first: int,
    end: int,
) -> None:
    for group in range(first, end):
        for lane in range(LANES):
            total = 0.0
            for at in range(starts[group], starts[group + 1]):
                total += values[members[at], lane] * factors[members[at]]
            sums[group, lane] = total


@cpu_kernel
def _excess(potential: np.ndarray, blurred: np.ndarray, parents: np.ndarray, signs: np.ndarray) -> np.ndarray:
    means = np.zeros(len(parents))
    for node in range(len(parents)):
        total = 0.0
        for lane in range(LANES):
            total += (potential[node, lane] - blurred[parents[node], lane]) * np.sign(signs[node, lane])
        means[node] = total / LANES
    return means


@cpu_kernel
def _add_squares(
    fine: Graph,
    summed: Graph,
    parents: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    potential: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    first: int,
    end: int,
) -> None:
    """For each summed edge, of its current over its conductance, and of its drop in mean potential."""
    widest = 0
    for parent in range(first, end):
        widest = max(widest, summed.starts[parent + 1] - summed.starts[parent])
    column, currents = np.empty(len(means), np.int32), np.zeros((widest, potential.shape[1]))
    for parent in range(first, end):
        row = summed.starts[parent]
        for edge in range(row, summed.starts[parent + 1]):
            column[summed.targets[edge]] = edge - row
        for at in range(starts[parent], starts[parent + 1]):
            node = members[at]
            for edge in range(fine.starts[node], fine.starts[node + 1]):
                target, conductance = fine.targets[edge], fine.conductance[edge]
                if parents[target] != parent:
                    into = column[parents[target]]
                    for lane in range(potential.shape[1]):
                        currents[into, lane] += conductance * (
                            potential[target, lane] - potential[node, lane]
                        )
        for edge in range(row, summed.starts[parent + 1]):
            flows, drops, resistance = 0.0, 0.0, 1 / summed.conductance[edge]
            for lane in range(LANES):
                flow = currents[edge - row, lane] * resistance
                drop = np.float64(means[summed.targets[edge], lane] - means[parent, lane])
                flows, drops, currents[edge - row, lane] = flows + flow * flow, drops + drop * drop, 0.0
            squares[edge, 0] += flows
            squares[edge, 1] += drops
