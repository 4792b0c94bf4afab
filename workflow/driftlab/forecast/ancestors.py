"""How many of each cell's starting individuals have descendants at a later time, on average.

On a large map, lineages are taken to stay in their cells. Those that leave one are mostly replaced by others,
and a map of extinctions hangs only on the logarithm of their number.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from driftkernels.coalescence.cells import cells_at
from driftkernels.coalescence.fixups import demes_at
from driftkernels.coalescence.landscape import KernelMap, MatrixMap
from driftkernels.expectation import homes
from driftkernels.expectation.gradient import ancestors_on
from driftkernels.multiscale.graph import Graph, NoLadder
from driftkernels.multiscale.ladder import check
from driftlab.scenario.scenario_file import Setup


class Ancestors(NamedTuple):
    individuals: np.ndarray  # by cell
    unspeciated: float  # the chance that a lineage has not speciated on the way


class Sizes(NamedTuple):
    """Of a stage, in some cells."""

    demes: np.ndarray
    turnover: np.ndarray | float


def ancestors_at(
    start: Setup,
    stages: Sequence[Setup],
    times: Sequence[float],
    value: int,
    x: np.ndarray,
    y: np.ndarray,
    whole: bool,
) -> Iterator[Ancestors]:
    """For each time of a future, in the sampled cells and with one of the speciation values.

    If those cells are the `whole` habitat of a map, the settlers of new habitat count too.
    """
    sampled, setups = len(x), [start, *stages]
    if whole:
        x, y = _with_new_habitat(setups, x, y)
    sizes, begins = [_sizes(each, x, y) for each in setups], [each.periods[0].start for each in stages]
    settled = [_settled(sizes[at], sizes[at + 1], x, y) if whole else None for at in range(len(stages))]
    graphs = [
        _moves(each, size, x, y) if whole else None for each, size in zip(stages, sizes[1:], strict=True)
    ]
    for time in times:
        last = sum(begin <= time for begin in begins)
        lineages, end, lifetimes = sizes[last].demes, time, 0.0
        for at in reversed(range(last)):
            (demes, turnover), chance = sizes[at + 1], stages[at].periods[0].speciation[value]
            births = turnover * (end - begins[at])
            if moves := graphs[at]:
                lineages = _moved(moves, lineages, demes, chance, time - end, time - begins[at])
            else:
                life = -np.expm1(-chance * births) / chance if chance else births
                lineages = lineages * np.exp(-chance * births) / (1 + lineages * life / np.maximum(demes, 1))
            if pairs := settled[at]:
                lineages = lineages + np.bincount(pairs[1], lineages[pairs[0]], len(lineages))
            # What a change clears leaves no descendants, though the same change adds habitat elsewhere.
            lineages = np.minimum(lineages, np.minimum(sizes[at].demes, demes))
            end, lifetimes = begins[at], lifetimes + chance * float(np.mean(births))
        yield Ancestors(lineages[:sampled], math.exp(-lifetimes))


def _moves(stage: Setup, sizes: Sizes, x: np.ndarray, y: np.ndarray) -> tuple[Graph, np.ndarray] | None:
    """The lowest graph of a small map, and the node of each of these cells that is habitat."""
    landscape, habitat = stage.landscape, sizes.demes > 0
    if not isinstance(landscape, KernelMap | MatrixMap) or np.count_nonzero(habitat) > homes.MOST_EDGES // 8:
        return None
    if not habitat.any():
        return None
    landscape = replace(landscape, demes=np.ceil(landscape.demes).astype(np.int64))  # a mean has fractions
    try:
        check(landscape)
        ladder = homes.finest(landscape)
    except NoLadder:
        return None
    if not ladder:
        return None
    return (homes.graph_rungs(ladder)[0].graph, homes.lowest_nodes(ladder, x[habitat], y[habitat]))


def _moved(
    moves: tuple[Graph, np.ndarray],
    lineages: np.ndarray,
    demes: np.ndarray,
    chance: float,
    since: float,
    until: float,
) -> np.ndarray:
    if since == until:
        return lineages
    (graph, nodes), habitat, later = moves, demes > 0, np.zeros(len(demes))
    by_node = ancestors_on(graph, np.bincount(nodes, lineages[habitat], graph.nodes), chance, since, until)
    later[habitat] = (by_node / np.bincount(nodes, demes[habitat]))[nodes] * demes[habitat]
    return later


def _with_new_habitat(setups: Sequence[Setup], x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first, *later = (each.landscape.demes for each in setups)  # type: ignore[union-attr]
    for demes in later:
        # Counting is far quicker than listing, and most futures add no habitat.
        if demes is not first and np.count_nonzero(demes) > np.count_nonzero(demes[y, x]):
            new = demes > 0
            new[y, x] = False
            y, x = (np.concatenate(pair) for pair in zip((y, x), np.nonzero(new), strict=True))
    return x, y


def _sizes(setup: Setup, x: np.ndarray, y: np.ndarray) -> Sizes:
    if not isinstance(landscape := setup.landscape, KernelMap | MatrixMap):
        scenario = setup.timeline.epochs[0].scenario
        return Sizes(demes_at(scenario, cells_at(x, y)).astype(float), scenario.turnover)
    demes, turnover = landscape.demes[y, x].astype(float), landscape.turnover
    return Sizes(
        demes, np.where(demes > 0, turnover[y, x], 0) if isinstance(turnover, np.ndarray) else turnover
    )


def _settled(old: Sizes, new: Sizes, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The cells that become habitat, and for each the nearest that was and stays so."""
    gained, stays = (np.flatnonzero((new.demes > 0) & was) for was in (old.demes == 0, old.demes > 0))
    if not (len(gained) and len(stays)):
        return None
    habitat = np.zeros((y.max() + 1, x.max() + 1), bool)
    habitat[y[stays], x[stays]] = True
    edge = np.flatnonzero((habitat & ~ndimage.binary_erosion(habitat))[y, x])
    nearest = KDTree(np.column_stack([x[edge], y[edge]])).query(np.column_stack([x[gained], y[gained]]))[1]
    return gained, edge[nearest]
