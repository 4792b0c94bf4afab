"""A quick stand-in for the expected richness, in which the worth of a change costs one walk up a tree.

Each node is a well-mixed community for a span of time, after which its lineages go to its parent. The nodes
are a ladder's, taken at the times when lineages have spread over about one of them. Its slopes are rough, and
are set right by the true gradient. What it adds is how fast they fall as more is kept nearby.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from driftkernels.compiled import cpu_kernel, cpu_loop, inlined
from driftkernels.expectation.gradient import Speciation, nodes_of
from driftkernels.multiscale.ladder import GraphRung

SPREAD_OVER = 1 / 6  # of a rung's scale: the time by which lineages cover one of its nodes


class Tree(NamedTuple):
    """By node. Of n lineages, `surviving` n / (1 + `merging` n) go on, and `theta` log(1 + `merging` n) make
    species. Children come before their parents."""

    parent: np.ndarray  # or -1
    merging: np.ndarray
    surviving: np.ndarray
    theta: np.ndarray
    residents: np.ndarray  # species that live while anybody in the node does
    room: np.ndarray  # a leaf's starting individuals. No more lineages fit in it.
    sure: np.ndarray  # so many fit without meeting: those that its own habitat would have if it all stayed
    enough: np.ndarray  # the mean individuals at which somebody is sure to be left


def tree_of(
    rungs: Sequence[GraphRung],
    speciation: Speciation,
    residents: Sequence[np.ndarray],
    individuals: np.ndarray,
    ancestors: np.ndarray,
    grain: float,
) -> Tree:
    """The leaves are the lowest rung's nodes, with their `individuals` and, if no habitat changed, their
    `ancestors`. Individuals go `grain` at a time."""
    entered = [0.0, *(SPREAD_OVER * rung.scale for rung in rungs[1:])]
    times = sorted({*entered, *(since for since, _ in speciation)})
    levels, count, at, room = list[Tree](), 0, -1, (individuals, ancestors)
    for time, end in zip(times, [*times[1:], math.inf], strict=True):
        before, at = at, sum(each <= time for each in entered) - 1
        nodes, chance = nodes_of(rungs[at].graph), [value for since, value in speciation if since <= time][-1]
        size = len(nodes.mass)
        if levels:
            parents = rungs[at].parents if at > before else np.arange(size)
            levels[-1].parent[:] = count + parents
            individuals, room = np.bincount(parents, individuals, size), (np.full(size, np.inf),) * 2
        rate, merging = chance * nodes.turnover, 1 / (nodes.merging_time + 1 / nodes.turnover)
        life = -np.expm1(-rate * (end - time)) / rate if chance else end - time
        own = residents[at] if before < at < len(residents) else np.zeros(size)
        enough = np.maximum(np.minimum(individuals / 2, grain), 1e-9)
        columns = merging * life, np.exp(-rate * (end - time)), rate / merging, own, *room, enough
        levels.append(Tree(np.full(size, -1), *columns))
        count += size
    return Tree(*map(np.concatenate, zip(*levels, strict=True)))


def side_by_side(trees: Sequence[Tree]) -> Tree:
    firsts = np.cumsum([0, *(len(tree.parent) for tree in trees)])
    shifted = [
        tree._replace(parent=np.where(tree.parent < 0, -1, tree.parent + first))
        for tree, first in zip(trees, firsts, strict=False)
    ]
    return Tree(*map(np.concatenate, zip(*shifted, strict=True)))


@inlined
def _fitting(tree: Tree, node: int, lineages: float) -> float:
    """The lineages of settlers fall on a node's individuals at random, and merge if they share one."""
    sure, free = tree.sure[node], tree.room[node] - tree.sure[node]
    if lineages <= sure:
        return max(lineages, 0.0)
    return sure - free * math.expm1((sure - lineages) / free) if free > 0 else sure


@cpu_kernel
def in_leaves(tree: Tree, amounts: np.ndarray, first: int, end: int) -> np.ndarray:
    """The lineages that fit in each of these nodes, of those in the first column of the `amounts`."""
    lineages = np.empty(end - first)
    for node in range(first, end):
        lineages[node - first] = _fitting(tree, node, amounts[node, 0])
    return lineages


@inlined
def change_at(tree: Tree, node: int, lineages: float, more: float) -> tuple[float, float]:
    """The species that `more` lineages add in a node, and the further lineages that go to its parent."""
    old = _fitting(tree, node, lineages)
    more = _fitting(tree, node, lineages + more) - old
    crowd = 1 + tree.merging[node] * old
    rise = tree.merging[node] * more / crowd
    return tree.theta[node] * math.log1p(rise), tree.surviving[node] * more / (crowd * crowd * (1 + rise))


@inlined
def residents_at(tree: Tree, node: int, individuals: float) -> float:
    return tree.residents[node] * min(1.0, individuals / tree.enough[node])


@cpu_loop
def fill_slopes(tree: Tree, lineages: Any, slopes: Any) -> None:
    """The species that one more lineage would add in each node, if it had room."""
    for node in range(len(slopes) - 1, -1, -1):
        share = 1 / (1 + tree.merging[node] * _fitting(tree, node, lineages[node]))
        later = slopes[tree.parent[node]] if tree.parent[node] >= 0 else 0.0
        slopes[node] = share * (tree.theta[node] * tree.merging[node] + tree.surviving[node] * share * later)
