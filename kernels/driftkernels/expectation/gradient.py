"""What one more individual in each place would add to the expected richness of a sample.

Going back in time, the mean lineages n of a node move, merge and speciate: dn/dt = moves - r n² - ν n. The
expected richness is ν ∫ Σ n dt. Its gradient comes from the same steps in reverse. Each *lane* is a sample of
its own, and all lanes take their steps together.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from driftkernels.arrays import empty, on_backend, on_host
from driftkernels.backend import Backend
from driftkernels.compiled import inlined
from driftkernels.expectation.sweeps import Sweeps
from driftkernels.loops import Loop
from driftkernels.multiscale.graph import Graph, grouped
from driftkernels.multiscale.ladder import FIRST_SCALE, GraphRung
from driftkernels.portable import fma, log2, product

MARGIN = 6  # a rung is entered at this many times its scale
MOST_MOVED = 0.75  # of a node's lineages, in a step
GROWTH = 0.5  # of the time so far, for a step
RETURNS = 1.8  # a pair that has met in a node is there for so many of its stays, in all
LIFETIMES = 8  # after which no lineage counts
MOST_STEPS = 200
WORTH_A_GPU = 1024  # nodes times lanes
LN2 = math.log(2)
NO_CHILDREN = np.empty(0, np.int64), np.empty(0, np.int32)

# From each time on, in generations ago, the speciation probability. The first time is 0.
Speciation = Sequence[tuple[float, float]]


class Step(NamedTuple):
    time: float  # at its start
    length: float
    speciation: float


class Nodes(NamedTuple):
    """Of a rung."""

    starts: np.ndarray
    targets: np.ndarray
    conductance: np.ndarray
    degree: np.ndarray
    mass: np.ndarray
    turnover: np.ndarray
    merging_time: np.ndarray  # twice that of a pair that stays in the node


class Level(NamedTuple):
    rung: GraphRung
    on_host: tuple[Nodes, np.ndarray]  # its nodes, and its steps as rows
    on_backend: tuple[Nodes, Any]
    children: tuple[np.ndarray, np.ndarray]  # the starts of each node's, and their list
    steps: list[Step]


def nodes_of(graph: Graph) -> Nodes:
    merging_time = 2 * np.maximum(graph.contact, 0) * graph.mass
    edges = graph.starts, graph.targets, graph.conductance
    return Nodes(*edges, graph.degrees(), graph.mass, graph.births / graph.mass, merging_time)


class Past:
    """The rungs of a landscape's ladder, and the steps back in time on each."""

    def __init__(self, rungs: Sequence[GraphRung], speciation: Speciation, backend: Backend) -> None:
        self.backend, self.speciation, self.levels = backend, speciation, list[Level]()
        slowest = FIRST_SCALE / rungs[0].scale  # of the turnovers
        shortest = 0.25 / float((rungs[0].graph.births / rungs[0].graph.mass).max())
        time = lifetimes = 0.0
        for at, rung in enumerate(rungs):
            # Most moves would be too quick for a step of the next rung's scale, but not for a quarter of it.
            next_scale, steps = rungs[at + 1].scale if at + 1 < len(rungs) else math.inf, []
            while time < MARGIN * next_scale and lifetimes < LIFETIMES:
                chance = [value for since, value in speciation if since <= time][-1]
                ends = [MARGIN * next_scale, *(since for since, _ in speciation if since > time)]
                end = min(time + min(max(GROWTH * time, shortest), MOST_MOVED * next_scale / 4), *ends)
                steps.append(Step(time, end - time, chance))
                time, lifetimes = end, lifetimes + chance * slowest * (end - time)
            if steps:
                arrays = nodes_of(rung.graph), np.array(steps)
                children = grouped(rung.parents, rung.graph.nodes) if at else NO_CHILDREN
                self.levels.append(Level(rung, arrays, on_backend(backend, arrays), children, steps))

    @property
    def bytes_per_lane(self) -> int:
        return 8 * sum(level.rung.graph.nodes * (len(level.steps) + 3) for level in self.levels)

    def gradient(self, lineages: Any) -> Any:
        """From the sampled individuals by lowest node and lane, the species that one more would add there.

        Both are flat arrays in the back end's memory.
        """
        return self.gradient_of(self.go_back(lineages))

    def go_back(self, lineages: Any) -> list[Any]:
        """For each level, by step and then by node and lane, the share of the lineages that do not merge."""
        lanes, kept = len(lineages) // self.levels[0].rung.graph.nodes, []
        for level in self.levels:
            backend, (nodes, steps), count = self._where(level, lanes)
            pair = empty(backend, count, np.float64), empty(backend, count, np.float64)
            _enter(backend, count, lanes, nodes, *level.children, level.steps[0].length, lineages, pair[0])
            kept.append(empty(backend, (len(steps), count), np.float64))
            _back.run(backend, count, len(steps), lanes, nodes, steps, *pair, kept[-1])
            lineages = pair[len(steps) % 2]
        return kept

    def richness_of(self, kept: list[Any]) -> np.ndarray:
        """Each lane's expected species, from the result of `go_back`."""
        lanes = kept[0].shape[1] // self.levels[0].rung.graph.nodes
        richness = np.zeros(lanes)
        for level, shares in zip(self.levels, kept, strict=True):
            backend, (nodes, steps), count = self._where(level, lanes)
            species = empty(backend, count, np.float64)
            _speciate(backend, count, lanes, nodes, steps, shares, species)
            # Lane by lane, so that a sum's last bits do not hang on the number of lanes.
            richness += [lane.sum() for lane in on_host(species).reshape(-1, lanes).T.copy()]
        return richness

    def gradient_of(self, kept: list[Any]) -> Any:
        """As `gradient`, from the result of `go_back`."""
        lanes = kept[0].shape[1] // self.levels[0].rung.graph.nodes
        worth, parents = np.empty(0), np.empty(0, np.int32)
        for level, shares in zip(self.levels[::-1], kept[::-1], strict=True):
            backend, (nodes, steps), count = self._where(level, lanes)
            pair = empty(backend, count, np.float64), empty(backend, count, np.float64)
            _leave(backend, count, lanes, nodes, parents, level.steps[-1], shares, worth, pair[0])
            _forth.run(backend, count, len(steps), lanes, nodes, steps, *pair, shares)
            worth, parents = pair[len(steps) % 2], level.rung.parents
        return on_backend(self.backend, worth)

    def _where(self, level: Level, lanes: int) -> tuple[Backend, tuple[Nodes, Any], int]:
        """The back end for a level's steps, its nodes and steps there, and the turns of each step."""
        count = level.rung.graph.nodes * lanes
        if count < WORTH_A_GPU:
            return "cpu", level.on_host, count
        return self.backend, level.on_backend, count


def ancestors_on(
    graph: Graph, lineages: np.ndarray, speciation: float, since: float, until: float
) -> np.ndarray:
    """The lineages in each node of a small graph, from one time to another before they were sampled.

    After `MOST_STEPS`, the steps grow too long for all moves. Lineages have spread out well by then.
    """
    nodes, steps, time = nodes_of(graph), list[Step](), since
    typical = float(np.median(nodes.degree / nodes.mass)) or 1e-30
    while time < until:
        longest = MOST_MOVED / 2 / typical if len(steps) < MOST_STEPS else math.inf
        end = min(time + min(max(GROWTH * time, 0.25 / float(nodes.turnover.max())), longest), until)
        steps.append(Step(time, end - time, speciation))
        time = end
    pair, kept = (lineages.astype(float), np.empty(graph.nodes)), np.empty((1, graph.nodes))
    if steps:
        _enter("cpu", graph.nodes, 1, nodes, *NO_CHILDREN, steps[0].length, lineages, pair[0])
        _back.run("cpu", graph.nodes, len(steps), 1, nodes, np.array(steps), *pair, kept)
    return pair[len(steps) % 2]


@inlined
def _step(steps: Any, row: int) -> Step:
    return Step(steps[row, 0], steps[row, 1], steps[row, 2])


@inlined
def _mass(nodes: Nodes, node: int, length: float) -> float:
    """A node that would be left too soon for a step holds lineages longer. As many still pass through it."""
    return max(nodes.mass[node], product(nodes.degree[node], length) / MOST_MOVED)


@inlined
def _lifetime(nodes: Nodes, node: int, step: Step) -> tuple[float, float]:
    """The chance that a lone lineage does not speciate in a step, and the mean time that it lives in it."""
    rate = product(product(step.speciation, nodes.turnover[node]), step.length)
    series = fma(fma(rate, 1 / 6, 0.5), rate, 1.0)
    staying = 1 / fma(series, rate, 1.0)
    return staying, product(product(step.length, series), staying)


@inlined
def _merging(nodes: Nodes, node: int, step: Step) -> float:
    """The rate r at which a node's n lineages fall by r n²."""
    # Lineages that are together have often met already, and so would have merged. That takes time to show.
    time, leaving = fma(0.5, step.length, step.time), nodes.degree[node] / nodes.mass[node]
    settled = time / fma(leaving, time, 1.0)
    returns = max(product(product(RETURNS, leaving), product(settled, settled)), 1 / nodes.turnover[node])
    present = nodes.mass[node] / _mass(nodes, node, step.length)
    return product(present, present) / (nodes.merging_time[node] + returns)


@Loop
def _enter(
    at: int, lanes: int, nodes: Nodes, starts: Any, children: Any, length: float, below: Any, potentials: Any
) -> None:
    """A potential is lineages over mass. The lowest rung has no children, and takes its own lineages."""
    node, lineages = at // lanes, 0.0
    if not len(starts):
        lineages = below[at]
    else:
        for child in range(starts[node], starts[node + 1]):
            lineages += below[children[child] * lanes + at - node * lanes]
    potentials[at] = lineages / _mass(nodes, node, length)


@Sweeps
def _back(at: int, row: int, lanes: int, nodes: Nodes, steps: Any, one: Any, other: Any, kept: Any) -> None:
    """Move, and then merge and speciate. The last step leaves lineages and not potentials."""
    now, later = (other, one) if row & 1 else (one, other)
    node, step = at // lanes, _step(steps, row)
    following = steps[row + 1, 1] if row + 1 < len(steps) else 0.0
    mass = _mass(nodes, node, step.length)
    lineages = fma(step.length, _inflow(nodes, node, lanes, at, now), product(now[at], mass))
    merging, (staying, life) = _merging(nodes, node, step), _lifetime(nodes, node, step)
    kept[min(row, len(kept) - 1), at] = share = 1 / fma(product(merging, life), lineages, 1.0)
    lineages = product(lineages, product(staying, share))
    later[at] = lineages / _mass(nodes, node, following) if following else lineages


@Loop
def _speciate(at: int, lanes: int, nodes: Nodes, steps: Any, kept: Any, species: Any) -> None:
    """Over a step, ν ∫ n dt is ν / r times the logarithm by which merging has thinned the lineages."""
    node, total = at // lanes, 0.0
    for row in range(len(steps)):
        if steps[row, 2]:
            merging = _merging(nodes, node, _step(steps, row))
            total = fma(steps[row, 2] / merging, log2(1 / kept[row, at]), total)
    species[at] = product(total, product(LN2, nodes.turnover[node]))


@inlined
def _inflow(nodes: Nodes, node: int, lanes: int, at: int, values: Any) -> float:
    own, lane, total = values[at], at - node * lanes, 0.0
    for edge in range(nodes.starts[node], nodes.starts[node + 1]):
        total = fma(nodes.conductance[edge], values[nodes.targets[edge] * lanes + lane] - own, total)
    return total


@inlined
def _before_merging(nodes: Nodes, node: int, step: Step, share: float, worth: float) -> float:
    """A lineage's worth before a step's merging and speciation, from that after them."""
    staying, life = _lifetime(nodes, node, step)
    speciating = product(product(step.speciation, nodes.turnover[node]), life)
    return product(share, fma(product(staying, share), worth, speciating))


@Loop
def _leave(
    at: int, lanes: int, nodes: Nodes, parents: Any, step: Step, kept: Any, above: Any, worth: Any
) -> None:
    node = at // lanes
    later = above[parents[node] * lanes + at - node * lanes] if len(parents) else 0.0
    worth[at] = _before_merging(nodes, node, step, kept[len(kept) - 1, at], later)


@Sweeps
def _forth(at: int, done: int, lanes: int, nodes: Nodes, steps: Any, one: Any, other: Any, kept: Any) -> None:
    """From the last step on, undo its moves, and then the merging of the step before it."""
    now, earlier = (other, one) if done & 1 else (one, other)
    node, row = at // lanes, len(steps) - 1 - done
    length = steps[row, 1]
    worth = fma(length / _mass(nodes, node, length), _inflow(nodes, node, lanes, at, now), now[at])
    if row:
        worth = _before_merging(nodes, node, _step(steps, row - 1), kept[row - 1, at], worth)
    earlier[at] = worth
