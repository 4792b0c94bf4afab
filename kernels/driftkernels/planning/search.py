"""The search for the best units within a budget, and the rank and worth of all. It uses no random numbers.

The budget is spent greedily. Then parts of the plan are dropped and chosen anew, and single units are forced
in or out. A change stays only if the true expectation says that it is better.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from driftkernels.planning.forcing import mended
from driftkernels.planning.gains import Gains
from driftkernels.planning.greedy import Order
from driftkernels.planning.rounds import Plan, Problem, Round, Rounds, copy_of

ROUNDS = 8  # in which a budget is spent
EXCHANGES = 0.4, 0.25, 0.15, 0.1, 0.05, 0.02  # the shares of a plan that are chosen anew, in turn
PASSES, PASSES_WITH_PENALTY = 5, 1  # of forcing, at most
MOST_EDGES = 2e8  # that lineages are moved along, to find each unit's true worth
PENALTIES = 6  # that are tried for compactness


class Choice(NamedTuple):
    plan: Plan
    order: np.ndarray  # of the allowed units, the plan's first
    curve: np.ndarray  # the species saved with none of those and after each, by speciation value
    worth: np.ndarray  # by speciation value and unit, what it adds to the plan or would add


def choose(
    gains: Gains,
    problem: Problem,
    compactness: float = 0.0,
    show: Callable[[float], None] = lambda share: None,
) -> Choice:
    """`compactness` is the share of the gain that may be given up for a shorter border.

    `show` is told the share of the work that is done.
    """
    searches, surveys = 1 + (PENALTIES if compactness else 0), itertools.count(1)
    foreseen = 2 * ROUNDS + searches * (ROUNDS + 3 * len(EXCHANGES))
    rounds = Rounds(gains, problem, lambda: show(min(next(surveys) / foreseen, 0.99)))
    plan = best(rounds)
    if compactness and plan.gain > 0 and plan.border > 0:
        any_clump = Rounds(gains, problem._replace(clump=4 * len(rounds.cost)), rounds.tick)
        plan = compact(any_clump, plan, (1 - compactness) * plan.gain)
    return Choice(plan, *ranked(rounds, plan), worth(rounds, plan))


def best(rounds: Rounds, penalty: float = 0.0) -> Plan:
    """The plan with the highest gain, less `penalty` for each length of its border."""
    allowed, everything = rounds.problem.allowed, rounds.problem.given | rounds.problem.allowed
    if rounds.cost[everything].sum() <= rounds.budget:
        return rounds.survey(everything)
    plan = rounds.filled(rounds.start, penalty, ROUNDS)
    for share in EXCHANGES:
        fewer, goal = copy_of(plan.state), share * (plan.cost - rounds.start.cost)
        units, _ = rounds.carry_out(fewer, Order(False, allowed, goal, math.inf, penalty))
        if len(units) > 1:
            other = rounds.filled(rounds.survey(fewer.chosen[:-1]), penalty, 2)
            plan = max(plan, other, key=lambda each: each.score(penalty))
    for _ in range(PASSES_WITH_PENALTY if penalty else PASSES):
        if not (better := mended(rounds, plan, penalty)):
            break
        plan = better
    return plan


def compact(rounds: Rounds, plan: Plan, least: float) -> Plan:
    """From the best plan, the one with the shortest border that is found to gain at least so much."""
    # At a fair penalty, the border that is shed is worth about the gain that is given up.
    penalty, low, high = 4 * (plan.gain - least) / plan.border, 0.0, math.inf
    for _ in range(PENALTIES):
        other = best(rounds, penalty)
        if other.gain >= least:
            plan, low = min(plan, other, key=lambda each: (each.border, -each.gain)), penalty
        else:
            high = penalty
        if high == math.inf:
            penalty *= 4
        else:
            penalty = math.sqrt(low * high) if low else high / 4
    return plan


def ranked(rounds: Rounds, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """The allowed units in the order to take them, the plan's first, and the curve of their gains."""
    order, curve, now = [np.empty(0, np.int32)], [rounds.start.species[None]], rounds.start
    for allowed in rounds.problem.allowed & plan.chosen, rounds.problem.allowed & ~plan.chosen:
        for after, units, gains in _taking_all(rounds, now, allowed):
            shares = np.cumsum(gains) / gains.sum()
            curve.append(now.species + shares[:, None] * (after.species - now.species))
            order.append(units)
            now = after
    return np.concatenate(order), np.concatenate(curve)


def _taking_all(rounds: Rounds, plan: Plan, allowed: np.ndarray) -> Iterator[Round]:
    """Units that gain nothing come last, and of those the nearest to the others first."""
    for each in rounds.grown(plan, allowed, math.inf, 0.0, ROUNDS):
        yield each
        plan = each.plan
    if len(units := np.flatnonzero(allowed & ~plan.chosen)):
        if plan.chosen.any():
            points = np.column_stack([rounds.problem.x, rounds.problem.y])
            units = units[np.argsort(KDTree(points[plan.chosen]).query(points[units])[0], kind="stable")]
        yield Round(rounds.survey(plan.chosen | allowed), units, rounds.cost[units])


def worth(rounds: Rounds, plan: Plan) -> np.ndarray:
    """By speciation value and unit, the species that it adds to the plan or would add.

    Where trying each in turn would take too long, the tree gives it to within about a tenth.
    """
    gains, count = rounds.gains, len(rounds.cost)
    if count * (gains.work + count) <= MOST_EDGES:
        changes = gains.of(plan.chosen ^ np.eye(count, dtype=bool)) - plan.species
        return np.maximum(np.where(plan.chosen, -changes.T, changes.T), 0)
    found = np.zeros((gains.values, count))
    for value, only in enumerate(np.eye(gains.values)):
        state = plan.state._replace(slopes=plan.state.slopes * gains.by_node(only)[:, None])
        for adding in True, False:
            table = rounds.table(state, Order(adding, np.ones(count, bool), 0, math.inf, 0))
            _, species = rounds.priced(table._replace(model=gains.weighted(only)), count)
            found[value] += species if adding else -species
    return np.maximum(found, 0)
