"""A rung as a scenario of the exact engine, and a lineage's step up to it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint32, uint64

from driftkernels.coalescence.alias import alias_table
from driftkernels.coalescence.batch import Batch
from driftkernels.coalescence.cells import cell_at, position
from driftkernels.coalescence.lineages import KEY
from driftkernels.coalescence.scenarios import network
from driftkernels.coalescence.scenarios.interface import Scenario
from driftkernels.compiled import cpu_kernel
from driftkernels.loops import Loop, first_above
from driftkernels.multiscale.graph import Graph, each_span, place_of
from driftkernels.multiscale.ladder import GraphRung, Ladder, PlaneRung
from driftkernels.random import below, hashed, high

MOST_SLOTS = 1 << 40
# The engine takes speciation for a share of all events, and slows the others by it. In units of time this
# much shorter than the rung's scale, that share is negligible.
UNITS = 1024


class Tables(NamedTuple):
    scenario: Scenario  # its turnover is one over the unit of time
    births: float  # in that unit, where they are most frequent
    slots: np.ndarray  # by node, or one for all


def tables_of(rung: GraphRung | PlaneRung) -> Tables:
    if isinstance(rung, PlaneRung):
        leaving, births = np.array([math.fsum(rung.walk.rates)]), np.ones(1)
        merging_time = np.array([rung.merging_time])
    else:
        graph = rung.graph
        leaving, births = graph.degrees() / graph.mass, graph.births / graph.mass
        merging_time = graph.contact * graph.mass
    slots, looking = _slots(leaving, merging_time, rung.scale)
    longest = max(rung.scale / UNITS, 1 / float(births.max()))  # at one birth a unit, it is the model's own
    unit = min(longest, 0.5 / float((leaving + looking * slots).max() or 1 / rung.scale))
    cells = np.zeros((len(slots), network.CELL_COLUMNS), np.uint64)
    rates = {
        network.TURNOVER: births / births.max(),
        network.LEAVING: leaving * unit,
        network.PER_LEVEL: looking * unit,
    }
    for column, rate in rates.items():
        cells[:, column] = np.rint(rate * 2.0**62)
    cells[:, network.SPECIATES], cells[:, network.SLOTS] = 1, slots
    mobility, components = math.fsum(leaving[:: 1 + len(leaving) // 4096]) / min(len(leaving), 4096), None
    tables: tuple[Any, ...]
    if isinstance(rung, PlaneRung):
        tables = rung.walk.tables(int(slots[0]), tuple(cells[0, : network.SLOTS]))
    else:
        tables = _network(rung.graph, cells)
        components = None if len(rung.graph.targets) else np.arange(len(cells))[None]
    scenario = Scenario(tables, 1 / unit, mobility * unit, True, True, components)
    return Tables(scenario, float(births.max()) * unit, slots)


def _slots(leaving: np.ndarray, merging_time: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """A node's slots and its rate of looking down per level, with which a pair that meets there merges as
    often as it should. Part of that is by landing in one slot, which takes no events."""
    pace = np.maximum(leaving, 1 / scale)
    at_once = merging_time * pace < 1 / 128
    merging = 1 / np.where(at_once, 1, merging_time)
    slots = np.where(at_once, 1, np.minimum(np.ceil(1 + 2 * pace / merging), MOST_SLOTS))
    return slots.astype(np.uint64), np.maximum(merging - (2 * leaving + merging) / slots, 0)


def _network(graph: Graph, cells: np.ndarray) -> network.Network:
    """A map of one row, with a cell for each node."""
    cells[:, network.FIRST_EXIT], cells[:, network.EXITS] = graph.starts[:-1], np.diff(graph.starts)
    exits = np.empty((len(graph.targets), network.EXIT_COLUMNS), np.uint64)
    each_span(_fill_exits, graph.spans(), graph, exits)
    return network.Network(cells, exits, np.int64(len(cells)))


@cpu_kernel
def _fill_exits(graph: Graph, exits: np.ndarray, first: int, end: int) -> None:
    for node in range(first, end):
        row = graph.starts[node]
        for column, alias in enumerate(alias_table(graph.conductance[row : graph.starts[node + 1]])):
            exits[row + column, network.KEEP] = high(alias)
            exits[row + column, network.OWN] = graph.targets[row + column]
            exits[row + column, network.OTHER] = graph.targets[row + uint32(alias)]


def step_up(ladder: Ladder, number: int, slots: np.ndarray, runs: np.ndarray, batch: Batch) -> None:
    """Move a batch's lineages to a random slot of their parents on a rung: a pure function of their slots."""
    rung, no_places, no_parents = ladder.rungs[number], np.empty(0, np.uint64), np.empty(0, np.int32)
    route: tuple[np.ndarray, np.ndarray, int, int]
    if isinstance(rung, PlaneRung):
        below_it = ladder.rungs[number - 1].walk.bits if number else (0, 0)  # type: ignore[union-attr]
        route = no_places, no_parents, rung.walk.bits[0] - below_it[0], rung.walk.bits[1] - below_it[1]
    else:
        route = no_places if number else ladder.places, rung.parents, *ladder.bits
    _step_up(batch.backend, batch.live, batch.movers, runs, slots, *route)


@Loop
def _step_up(
    at: int,
    live: np.ndarray,
    runs: np.ndarray,
    slots: np.ndarray,
    places: np.ndarray,
    parents: np.ndarray,
    x_bits: int,
    y_bits: int,
) -> None:
    lineage = live[at]
    cell = lineage["cell"]
    bits, node = hashed(cell, lineage["level"], runs[lineage["run"], KEY])[0], int64(0)
    if len(parents):
        lower, y = position(cell)
        if len(places):
            lower = first_above(places, 0, len(places), place_of(lower, y, x_bits, y_bits)) - 1
        node = int64(parents[lower])
        lineage["cell"] = node
    else:
        lineage["cell"] = cell_at(
            uint64(uint32(cell)) >> uint64(x_bits), uint64(high(cell)) >> uint64(y_bits)
        )
    lineage["level"] = below(bits, slots[node])
