"""Growing and shrinking a plan in rounds. Each is greedy by the tree, whose slopes are then set right."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from driftkernels import threads
from driftkernels.planning.changes import Amounts, Scratch, State
from driftkernels.planning.gains import Gains
from driftkernels.planning.greedy import Market, Order, Table, price, take
from driftkernels.planning.moves import clumps, with_patches

SLACK = 1e-10  # of a budget, for rounding in sums of costs
LEAST_TRIES = 8
WORTH_A_THREAD, SPANS_PER_THREAD = 1 << 14, 16


class Problem(NamedTuple):
    """By unit."""

    market: Market
    x: np.ndarray  # on a lattice with about one unit at each point
    y: np.ndarray
    given: np.ndarray  # whether every plan has it
    allowed: np.ndarray  # whether it is open to choice. No such unit is free.
    budget: float
    clump: float  # the most units that may be worth more together than apart


class Plan(NamedTuple):
    chosen: np.ndarray
    species: np.ndarray  # saved, by speciation value
    gain: float  # their weighted sum
    cost: float
    border: float
    state: State

    def score(self, penalty: float) -> float:
        return self.gain - penalty * self.border


class Round(NamedTuple):
    plan: Plan  # after it
    units: np.ndarray  # that it took, in order
    gains: np.ndarray  # of those, by the tree


class Rounds:
    """`tick` is called whenever a plan has been surveyed, which is what takes the time."""

    def __init__(self, gains: Gains, problem: Problem, tick: Callable[[], None] = lambda: None) -> None:
        self.gains, self.problem, self.tick, self.cost = gains, problem, tick, problem.market.cost
        self.budget, self.scratches = problem.budget * (1 + SLACK), [gains.scratch]
        self.moves = clumps(problem.x, problem.y, problem.allowed, problem.clump)
        if gains.model.sites.smallest_patch:
            living = gains.state(problem.given | problem.allowed).living
            self.moves = with_patches(self.moves, gains.model, living)
        self.start = self.survey(problem.given)

    def survey(self, chosen: np.ndarray) -> Plan:
        """What these units truly gain, and the true slopes around them."""
        species, state = self.gains.with_slopes(chosen)
        self.tick()
        gain, cost = float(self.gains.total(species)), float(self.cost[chosen].sum())
        return Plan(chosen, species, gain, cost, self.border(chosen), state)

    def border(self, chosen: np.ndarray) -> float:
        market = self.problem.market
        inner = np.repeat(chosen, np.diff(market.starts)) & chosen[market.neighbours]
        return float(market.perimeter[chosen].sum() - market.shared[inner].sum())

    def filled(self, plan: Plan, penalty: float, rounds: int) -> Plan:
        """With all the useful units that the budget still buys."""
        for each in self.grown(plan, self.problem.allowed, self.budget, penalty, rounds):
            plan = each.plan
        return plan

    def grown(
        self, plan: Plan, allowed: np.ndarray, budget: float, penalty: float, rounds: int
    ) -> Iterator[Round]:
        """The first rounds are the shortest, as their units change the slopes most."""
        first, last = plan.cost, min(budget, plan.cost + self.cost[allowed & ~plan.chosen].sum())
        for done in range(1, rounds + 1):
            goal = first + (last - first) * (done / rounds) ** 1.5 - plan.cost if done < rounds else math.inf
            if goal > 0:
                state = copy_of(plan.state)
                units, gains = self.carry_out(state, Order(True, allowed, goal, budget - plan.cost, penalty))
                if not len(units):
                    return
                plan = self.survey(state.chosen[:-1])
                yield Round(plan, units, gains)

    def carry_out(self, state: State, order: Order) -> tuple[np.ndarray, np.ndarray]:
        """Change the state. It gives the units that were flipped, in turn, and their gains by the tree."""
        table = self.table(state, order)
        ratios, _ = self.priced(table, len(self.moves.firsts))
        # Together the tries cost about as much as pricing every move twice.
        open_cost = float(self.cost[order.allowed & (state.chosen[:-1] != order.adding)].sum())
        tries = LEAST_TRIES + int(min(2 * open_cost / max(min(order.goal, order.limit), 1e-100), 1e6))
        return take(table, ratios, tries)

    def table(self, state: State, order: Order) -> Table:
        order = Order(
            order.adding, order.allowed, float(order.goal), float(order.limit), float(order.penalty)
        )
        picked = np.empty(len(self.cost), np.int32)
        return Table(
            self.gains.model, state, self.scratches[0], self.problem.market, self.moves, order, picked
        )

    def priced(self, table: Table, moves: int) -> tuple[np.ndarray, np.ndarray]:
        """The ratio and the gain of each of the first `moves`."""
        ratios, species = np.empty((2, moves))
        workers = len(threads.spans(len(table.model.pieces.of_units) + moves, WORTH_A_THREAD))
        self.scratches += [Scratch.of(table.model) for _ in range(len(self.scratches), workers)]
        cuts = (
            np.linspace(0, moves, SPANS_PER_THREAD * workers + 1 if workers > 1 else 2).astype(int).tolist()
        )

        def work(worker: int) -> None:
            own = table._replace(scratch=self.scratches[worker], picked=np.empty_like(table.picked))
            for first, end in zip(cuts[worker:-1:workers], cuts[worker + 1 :: workers], strict=True):
                price(own, ratios, species, first, end)

        threads.each(work, range(workers))
        return ratios, species


def copy_of(state: State) -> State:
    """The slopes are shared, as no move changes them."""
    amounts = Amounts(*(each.copy() for each in state.amounts))
    return State(state.chosen.copy(), state.living.copy(), amounts, state.slopes)
