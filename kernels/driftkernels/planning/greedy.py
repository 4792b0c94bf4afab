"""Taking or dropping units in the order of their worth for their cost, by the tree."""

import heapq
from typing import Any, NamedTuple

import numpy as np

from driftkernels.compiled import cpu_helper, cpu_kernel, cpu_loop
from driftkernels.planning.changes import NO, YES, Model, Scratch, State, flip
from driftkernels.planning.moves import Moves

NOTHING = 1e-12  # species: a gain that is only rounding


class Market(NamedTuple):
    """By unit, but for the lists of neighbours."""

    cost: np.ndarray
    perimeter: np.ndarray
    starts: np.ndarray  # of each unit's neighbours
    neighbours: np.ndarray
    shared: np.ndarray  # by neighbour, the length of their border


class Order(NamedTuple):
    """What to do."""

    adding: bool  # or else dropping
    allowed: np.ndarray  # by unit. None of these is free.
    goal: float  # the cost after which to stop
    limit: float  # the cost that must not be passed
    penalty: float  # in species, for a length of border


class Offer(NamedTuple):
    ratio: float  # species less the penalty, over cost. It is -inf for a move that is of no use.
    species: float
    cost: float
    units: int  # at the start of the list of picked units


class Table(NamedTuple):
    """All that one thread needs to price moves."""

    model: Model
    state: State
    scratch: Scratch
    market: Market
    moves: Moves
    order: Order
    picked: np.ndarray


def _offer(table: Table, move: int, left: float) -> Offer:
    """For those of a move's units that the order would flip, if they cost no more than is `left`."""
    chosen, order, market, count, cost = table.state.chosen, table.order, table.market, 0, 0.0
    for unit in table.moves.units[table.moves.firsts[move] : table.moves.ends[move]]:
        if order.allowed[unit] and chosen[unit] != order.adding:
            table.picked[count], count, cost = unit, count + 1, cost + market.cost[unit]
    if not count or cost > left:
        return Offer(-np.inf, 0.0, cost, 0)
    units, border = table.picked[:count], 0.0
    species = flip(table.model, table.state, table.scratch, units, NO)
    if order.penalty:
        flipped = table.scratch.flipped
        for unit in units:
            border += market.perimeter[unit]
            for at in range(market.starts[unit], market.starts[unit + 1]):
                if chosen[market.neighbours[at]] != flipped[market.neighbours[at]]:
                    border -= 2 * market.shared[at]
            flipped[unit] = True
        for unit in units:
            flipped[unit] = False
    net = species - order.penalty * (border if order.adding else -border)
    if order.adding and max(species, net) < NOTHING:
        return Offer(-np.inf, species, cost, count)
    return Offer(net / cost if cost else net, species, cost, count)


offer = cpu_helper(_offer, _nrt=False)


@cpu_loop
def price(table: Table, ratios: Any, species: Any, first: int, end: int) -> None:
    for move in range(first, end):
        ratios[move], species[move], _, _ = offer(table, move, table.order.limit)


@cpu_loop
def force(table: Table, units: np.ndarray) -> float:
    return flip(table.model, table.state, table.scratch, units, YES)


@cpu_kernel
def take(table: Table, ratios: np.ndarray, tries: int) -> tuple[np.ndarray, np.ndarray]:
    """Make the best moves, from their `ratios` at the outset. It gives the units in turn, and their gains.

    A move is priced again only when it comes to the top, and the best of at most `tries` such is made.
    """
    market, order, spent, count = table.market, table.order, 0.0, 0
    heap: list[tuple[float, Any]] = [
        (-ratios[move], move) for move in range(len(ratios)) if ratios[move] > -np.inf
    ]
    heapq.heapify(heap)
    units, gains = np.empty(len(market.cost), np.int32), np.empty(len(market.cost))
    while heap and spent < order.goal:
        best: Any = np.int64(-1)
        highest, tried = -np.inf, 0
        while heap and -heap[0][0] > highest and tried < tries:
            stale, move = heapq.heappop(heap)
            if -stale != ratios[move]:  # it has a later entry
                continue
            ratios[move] = offer(table, move, order.limit - spent).ratio
            if ratios[move] > -np.inf:
                heapq.heappush(heap, (-ratios[move], move))
                tried += 1
            if ratios[move] > highest:
                best, highest = move, ratios[move]
        if best < 0:
            break
        made, first = offer(table, best, order.limit - spent), count
        flip(table.model, table.state, table.scratch, table.picked[: made.units], YES)
        spent += made.cost
        for unit in table.picked[: made.units]:
            units[count], gains[count], count = unit, made.species * market.cost[unit] / made.cost, count + 1
        if len(ratios) > len(market.cost):  # where clumps matter, a move can make its neighbours better
            for unit in units[first:count]:
                for other in market.neighbours[market.starts[unit] : market.starts[unit + 1]]:
                    ratio = offer(table, np.int64(other), order.limit - spent).ratio
                    if ratio > ratios[other]:
                        ratios[other] = ratio
                        heapq.heappush(heap, (-ratio, np.int64(other)))
    return units[:count], gains[:count]
