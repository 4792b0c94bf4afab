"""The search for the best units within a budget. It uses no random numbers.

Units are taken greedily by the tree, whose slopes are set right after each round. Then parts of the plan are
dropped and chosen anew, and single units are forced in or out. A change stays only if the true expectation
says that it is better.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from driftkernels import threads
from driftkernels.planning.changes import Amounts, Scratch, State
from driftkernels.planning.gains import Gains
from driftkernels.planning.greedy import Market, Order, Table, force, price, take
from driftkernels.planning.moves import Moves, clumps, with_patches

SLACK = 1e-10  # of a budget, for rounding in sums of costs
ROUNDS = 8  # in which a budget is spent
EXCHANGES = 0.4, 0.25, 0.15, 0.1, 0.05, 0.02  # the shares of a plan that are chosen anew, in turn
LEAST_TRIES = 8
FORCING_WORK, LANES_WORK = 2e6, 3e8  # in pieces and moves priced, and in edges, for a pass of forced changes
MOST_FORCED, MOST_PASSES = 256, 8
LUMPY = 0.01  # of the budget: where no unit costs so much, a greedy choice has little to mend
PENALTIES = 6  # that are tried for compactness


class Problem(NamedTuple):
    market: Market
    x: np.ndarray  # of each unit, on a lattice with about one at each point
    y: np.ndarray
    given: np.ndarray  # the units that every plan has
    allowed: np.ndarray  # those that are open to choice. None is free.
    budget: float
    clump: float  # the most units that may be worth more together than apart


class Plan(NamedTuple):
    chosen: np.ndarray
    species: np.ndarray  # saved, by speciation value
    gain: float  # their weighted sum
    cost: float
    border: float
    state: State


class Choice(NamedTuple):
    plan: Plan
    order: np.ndarray  # of the allowed units, the plan's first
    curve: np.ndarray  # the species saved with none of those and after each, by speciation value
    worth: np.ndarray  # by speciation value and unit, what it adds to the plan or would add


class Search:
    def __init__(
        self, gains: Gains, problem: Problem, show: Callable[[float], None] = lambda share: None
    ) -> None:
        self.gains, self.problem, self.show, self.cost = gains, problem, show, problem.market.cost
        self.budget = problem.budget * (1 + SLACK)
        self.moves = self.moves_up_to(problem.clump)
        self.scratches = [gains.scratch]
        self.surveys, self.foreseen = 0, 1
        self.start = self.survey(problem.given)

    def choose(self, compactness: float = 0.0) -> Choice:
        """`compactness` is the share of the gain that may be given up for a shorter border."""
        one_search = ROUNDS + 3 * len(EXCHANGES)
        self.foreseen = 2 * ROUNDS + one_search * (1 + (PENALTIES if compactness else 0))
        plan = self.best(0.0)
        if compactness:
            plan = self.compact(plan, (1 - compactness) * plan.gain)
        return Choice(plan, *self.ranked(plan), self.worth(plan))

    def moves_up_to(self, clump: float) -> Moves:
        problem, model = self.problem, self.gains.model
        moves = clumps(problem.x, problem.y, problem.allowed, clump)
        if not model.sites.smallest_patch:
            return moves
        return with_patches(moves, model, self.gains.state(problem.given | problem.allowed).living)

    def survey(self, chosen: np.ndarray) -> Plan:
        species, state = self.gains.with_slopes(chosen)
        self.surveys += 1
        self.show(min(self.surveys / self.foreseen, 0.99))
        cost = float(self.cost[chosen].sum())
        return Plan(chosen, species, float(species @ self.gains.weights), cost, self.border(chosen), state)

    def border(self, chosen: np.ndarray) -> float:
        market = self.problem.market
        inner = np.repeat(chosen, np.diff(market.starts)) & chosen[market.neighbours]
        return float(market.perimeter[chosen].sum() - market.shared[inner].sum())

    def best(self, penalty: float) -> Plan:
        """The plan with the highest gain, less `penalty` for each length of its border."""
        allowed, everything = self.problem.allowed, self.problem.given | self.problem.allowed
        if self.cost[everything].sum() <= self.budget:
            return self.survey(everything)
        plan = self.filled(self.start, penalty, ROUNDS)
        for share in EXCHANGES:
            goal = share * (plan.cost - self.start.cost)
            fewer, units, _ = self.step(plan.state, Order(False, allowed, goal, math.inf, penalty))
            if len(units) > 1:
                other = self.filled(self.survey(fewer.chosen[:-1]), penalty, 2)
                plan = max(plan, other, key=lambda each: each.gain - penalty * each.border)
        for _ in range(MOST_PASSES):
            if not (better := self.forced(plan, penalty)):
                break
            plan = better
        return plan

    def filled(self, plan: Plan, penalty: float, rounds: int) -> Plan:
        for plan, _, _ in self.grown(plan, self.problem.allowed, self.budget, penalty, rounds):  # noqa: B007, B020
            pass
        return plan

    def grown(
        self, plan: Plan, allowed: np.ndarray, budget: float, penalty: float, rounds: int
    ) -> Iterator[tuple[Plan, np.ndarray, np.ndarray]]:
        """After each round: the plan, the units that it took, and their gains by the tree.

        The first rounds are the shortest, as their units change the slopes most.
        """
        first, last = plan.cost, min(budget, plan.cost + self.cost[allowed & ~plan.chosen].sum())
        for done in range(1, rounds + 1):
            goal = first + (last - first) * (done / rounds) ** 1.5 - plan.cost if done < rounds else math.inf
            if goal > 0:
                state, units, gains = self.step(
                    plan.state, Order(True, allowed, goal, budget - plan.cost, penalty)
                )
                if not len(units):
                    return
                plan = self.survey(state.chosen[:-1])
                yield plan, units, gains

    def step(self, state: State, order: Order) -> tuple[State, np.ndarray, np.ndarray]:
        """A copy of the state once the order is carried out, and the result of `take`."""
        state = _copy(state)
        table = self.table(state, order)
        ratios, _ = self.priced(table, len(self.moves.firsts))
        # Together the tries cost about as much as pricing every move a few times.
        open_cost = float(self.cost[order.allowed & (state.chosen[:-1] != order.adding)].sum())
        tries = LEAST_TRIES + int(min(2 * open_cost / max(min(order.goal, order.limit), 1e-300), 1e6))
        return state, *take(table, ratios, tries)

    def table(self, state: State, order: Order) -> Table:
        order = Order(order.adding, order.allowed, *map(float, order[2:]))
        picked = np.empty(len(self.cost), np.int32)
        return Table(
            self.gains.model, state, self.scratches[0], self.problem.market, self.moves, order, picked
        )

    def priced(self, table: Table, moves: int) -> tuple[np.ndarray, np.ndarray]:
        """The ratio and the gain of each of the first `moves`."""
        (ratios, species), size = np.empty((2, moves)), len(table.model.pieces.of_units) + moves
        workers = len(threads.spans(size, 1 << 14))
        self.scratches += [Scratch.of(table.model) for _ in range(len(self.scratches), workers)]
        cuts = np.linspace(0, moves, 16 * workers + 1 if workers > 1 else 2).astype(int).tolist()

        def work(worker: int) -> None:
            own = table._replace(scratch=self.scratches[worker], picked=np.empty_like(table.picked))
            for first, end in zip(cuts[worker:-1:workers], cuts[worker + 1 :: workers], strict=True):
                price(own, ratios, species, first, end)

        threads.each(work, range(workers))
        return ratios, species

    def forced(self, plan: Plan, penalty: float) -> Plan | None:
        """A better plan that comes of forcing one or two units in or out, and then keeping to the budget.

        That mends what a greedy choice gets wrong among a few units of uneven cost. Large problems skip it.
        """
        size = len(self.gains.model.pieces.of_units) + len(self.moves.firsts)
        most = min(MOST_FORCED, int(FORCING_WORK / size))
        affordable = self.cost[self.problem.allowed & (self.cost <= (spare := self.budget - self.start.cost))]
        if most < 4 or self.gains.work > LANES_WORK or affordable.max(initial=0) < LUMPY * spare:
            return None
        found: dict[bytes, tuple[float, np.ndarray]] = {}
        for units in itertools.islice(self._to_force(plan, penalty), most):
            chosen, change = self._with_forced(plan, np.array(units, np.int32), penalty)
            if self.cost[chosen].sum() <= self.budget and (chosen != plan.chosen).any():
                found[chosen.tobytes()] = change - penalty * self.border(chosen), chosen
        likeliest = sorted(found.values(), key=lambda each: -each[0])[: int(LANES_WORK / self.gains.work)]
        if not likeliest:
            return None
        sets = np.array([chosen for _, chosen in likeliest])
        scores = self.gains.of(sets) @ self.gains.weights - penalty * np.array(list(map(self.border, sets)))
        if scores.max() <= plan.gain - penalty * plan.border + 1e-9 * abs(plan.gain):
            return None
        return self.survey(sets[scores.argmax()])

    def _to_force(self, plan: Plan, penalty: float) -> Iterator[tuple[int, ...]]:
        """Single units, those that were nearest to going the other way first, and then pairs of them."""
        allowed, sides = self.problem.allowed & (self.cost <= self.budget - self.start.cost), []
        for adding in True, False:
            table = self.table(plan.state, Order(adding, allowed, 0, math.inf, penalty))
            units = np.flatnonzero(allowed & (plan.chosen != adding))
            sides.append(
                units[np.argsort(-self.priced(table, len(allowed))[0][units], kind="stable")].tolist()
            )
        units = [unit for pair in itertools.zip_longest(*sides) for unit in pair if unit is not None]
        yield from ((unit,) for unit in units)
        yield from ((one, other) for at, one in enumerate(units) for other in units[:at])

    def _with_forced(self, plan: Plan, units: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
        """The units that are then chosen, and their gain over the plan by the tree."""
        state, allowed = _copy(plan.state), self.problem.allowed.copy()
        change = force(self.table(state, Order(True, allowed, 0, 0, 0)), units)
        allowed[units] = False
        if (excess := self.cost[state.chosen[:-1]].sum() - self.budget) > 0:
            state, _, gains = self.step(state, Order(False, allowed, excess, math.inf, penalty))
            change += gains.sum()
        left = self.budget - self.cost[state.chosen[:-1]].sum()
        state, _, gains = self.step(state, Order(True, allowed, math.inf, left, penalty))
        return state.chosen[:-1], change + gains.sum()

    def compact(self, plan: Plan, least: float) -> Plan:
        """The plan with the shortest border that is found to gain at least so much."""
        if plan.gain <= 0 or plan.border <= 0:
            return plan
        plain, self.moves = self.moves, self.moves_up_to(4 * len(self.cost))
        # At a fair penalty, the border that is shed is worth about the gain that is given up.
        penalty, low, high = 4 * (plan.gain - least) / plan.border, 0.0, math.inf
        for _ in range(PENALTIES):
            other = self.best(penalty)
            if other.gain >= least:
                plan, low = min(plan, other, key=lambda each: (each.border, -each.gain)), penalty
            else:
                high = penalty
            penalty = math.sqrt(low * high) if low and high < math.inf else 4 * low or high / 4
        self.moves = plain
        return plan

    def ranked(self, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
        """The allowed units in the order to take them, the plan's first, and the curve of their gains."""
        order, curve, now = [np.empty(0, np.int32)], [self.start.species[None]], self.start
        for allowed in self.problem.allowed & plan.chosen, self.problem.allowed & ~plan.chosen:
            rounds = self.grown(now, allowed, math.inf, 0.0, ROUNDS)
            for after, units, gains in itertools.chain(rounds, [(None, order[0], np.empty(0))]):
                if after is None:  # those that gain nothing
                    units = np.flatnonzero(allowed & ~now.chosen)
                    if not len(units):
                        break
                    after, gains = self.survey(now.chosen | allowed), self.cost[units]
                shares = np.cumsum(gains) / gains.sum()
                curve.append(now.species + shares[:, None] * (after.species - now.species))
                order.append(units)
                now = after
        return np.concatenate(order), np.concatenate(curve)

    def worth(self, plan: Plan) -> np.ndarray:
        everywhere, worth = np.ones(len(self.cost), bool), np.zeros((self.gains.values, len(self.cost)))
        for value, only in enumerate(np.eye(self.gains.values)):
            state = plan.state._replace(slopes=plan.state.slopes * self.gains.by_node(only)[:, None])
            for adding in True, False:
                table = self.table(state, Order(adding, everywhere, 0, math.inf, 0))
                species = self.priced(table._replace(model=self.gains.weighted(only)), len(self.cost))[1]
                worth[value] += species if adding else -species
        return np.maximum(worth, 0)


def _copy(state: State) -> State:
    """The slopes are shared, as no move changes them."""
    amounts = Amounts(*(each.copy() for each in state.amounts))
    return State(state.chosen.copy(), state.living.copy(), amounts, state.slopes)
