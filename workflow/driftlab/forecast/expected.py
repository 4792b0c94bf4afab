"""The expected homes of today's species and of those that are lost, which no seed moves."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftkernels import threads
from driftkernels.coalescence.landscape import KernelMap, MatrixMap
from driftkernels.expectation import homes
from driftkernels.expectation.gradient import Past
from driftkernels.multiscale.graph import NoLadder
from driftkernels.multiscale.ladder import Ladder, build
from driftlab.forecast.ancestors import Ancestors, ancestors_at
from driftlab.scenario import guilds, multiscale
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation.running import Runner

# A ladder is built for the maps alone if it takes no longer than this, or than tracing a future would.
SECONDS_ANYWAY, SECONDS_PER_TRACED = 10, 2e-6


class Guild(NamedTuple):
    number: int
    start: Setup
    ladder: Ladder


def communities_of(start: Setup, stored: Sequence[Ladder]) -> list[Guild] | None:
    """Each guild with its ladder, or None if any is beyond the expectation."""
    found = []
    for number, rungs in itertools.zip_longest(guilds.sampled(start), stored):
        own = guilds.of_guild(start, number)
        if not (ladder := ladder_for(own, rungs)):
            return None
        found.append(Guild(number, own, ladder))
    return found


def of_all(
    communities: Sequence[Guild],
    futures: Sequence[Sequence[Setup]],
    after: Sequence[float],
    value: int,
    cells: tuple[np.ndarray, np.ndarray],
    runner: Runner,
) -> np.ndarray:
    """By layer and sampled cell: all species, and then those that each future has lost at each time."""
    shapes, width = np.zeros((1 + len(futures) * len(after), len(cells[0]))), cells[0].max() + 1
    for number, start, ladder in communities:
        x, y, demes = start.sample.cells()
        kept: list[Ancestors] = []
        for stages in futures:
            own = [guilds.on_own_maps(stage, number) for stage in stages]
            kept += ancestors_at(start, own, after, value, x, y, True)
        places = np.searchsorted(cells[1] * width + cells[0], y * width + x)
        shapes[:, places] += expected(start, ladder, value, (x, y, demes), kept, runner)
    return shapes


def ladder_for(start: Setup, stored: Ladder | None) -> Ladder | None:
    """For a sample of everybody on a closed or wrapped map. None if it is beyond the expectation."""
    landscape, first = start.landscape, start.timeline.epochs[0].scenario
    if start.pool or not isinstance(landscape, KernelMap | MatrixMap):
        return None
    if not all(epoch.scenario.repeats(first) for epoch in start.timeline.epochs[1:]):
        return None
    try:
        if stored:
            return homes.on_top_of(homes.finest(landscape), stored)
        affordable = max(SECONDS_ANYWAY, start.sample.size * start.runs * SECONDS_PER_TRACED)
        if multiscale.ladder_cost(start)[1] > affordable:
            return None
        return homes.on_top_of(homes.finest(landscape), build(landscape))
    except NoLadder:
        return None


def expected(
    start: Setup,
    ladder: Ladder,
    value: int,
    cells: tuple[np.ndarray, np.ndarray, np.ndarray],
    ancestors: Sequence[Ancestors],
    runner: Runner,
) -> np.ndarray:
    """By layer and sampled cell: all species, and then those that none of each `ancestors` is of."""
    rungs = homes.graph_rungs(ladder)
    # One lane's steps, the graphs and the sums.
    size = sum(800 * rung.graph.nodes + 12 * len(rung.graph.targets) for rung in rungs)
    backend, _ = runner.room_for(1, size + 16 * len(ancestors) * rungs[0].graph.nodes)
    past = Past(rungs, [(period.start, period.speciation[value]) for period in start.periods], backend)
    (x, y, demes), count = cells, rungs[0].graph.nodes
    nodes, layers = homes.lowest_nodes(ladder, x, y), [Ancestors(np.zeros(len(x)), 1.0), *ancestors]
    everybody = np.bincount(nodes, demes, count)
    kept = np.array([np.bincount(nodes, layer.individuals, count) for layer in layers])
    each = homes.species_per_individual(past, everybody, kept)
    residents, stranded = homes.residents_per_individual(past, everybody, kept)
    found = np.empty((len(layers), len(x)))

    def fill(at: int) -> None:
        individuals, unspeciated = layers[at]
        # Where some are kept, a resident species goes by speciation, at first at half that rate.
        lost = stranded[at] + (residents - stranded[at]) * (1 - unspeciated) * (1 - unspeciated / 2)
        found[at] = (demes - individuals) * each[at, nodes] + demes * lost[nodes]

    threads.each(fill, range(len(layers)))
    return found
