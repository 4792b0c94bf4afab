"""Mending a greedy choice among units of which each is a good part of the budget.

One or two units are forced in or out, the budget is then kept to greedily, and the true expectation judges.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from driftkernels.planning.greedy import Order, force
from driftkernels.planning.rounds import Plan, Rounds, copy_of

LUMPY = 0.01  # of the budget: where no unit costs so much, there is little to mend
MOST_FORCED, MOST_PRICED, MOST_EDGES = (
    256,
    5e5,
    1e8,
)  # in a pass: changes, pieces and moves, and edges moved along


def mended(rounds: Rounds, plan: Plan, penalty: float) -> Plan | None:
    """A better plan, if one pass finds any. Problems that are too large for a pass have none."""
    gains, spare = rounds.gains, rounds.budget - rounds.start.cost
    affordable = rounds.problem.allowed & (rounds.cost <= spare)
    most = min(MOST_FORCED, int(MOST_PRICED / (len(gains.model.pieces.of_units) + len(rounds.moves.firsts))))
    if min(most, MOST_EDGES / gains.work) < 4 or rounds.cost[affordable].max(initial=0) < LUMPY * spare:
        return None
    found: dict[bytes, tuple[float, np.ndarray]] = {}
    for units in itertools.islice(_to_force(rounds, plan, affordable, penalty), most):
        chosen, change = _with_forced(rounds, plan, np.array(units, np.int32), penalty)
        if rounds.cost[chosen].sum() <= rounds.budget and (chosen != plan.chosen).any():
            found[chosen.tobytes()] = change - penalty * rounds.border(chosen), chosen
    likeliest = sorted(found.values(), key=lambda each: -each[0])[: int(MOST_EDGES / gains.work)]
    if not (better := _better(rounds, plan, [chosen for _, chosen in likeliest], penalty)):
        return None
    # Changes in other places are likely to be as good together.
    together = better[:1]
    for chosen in better[1:]:
        flips, joined = chosen ^ plan.chosen, together[-1] ^ chosen ^ plan.chosen
        if not (flips & (together[-1] ^ plan.chosen)).any() and rounds.cost[joined].sum() <= rounds.budget:
            together.append(joined)
    return rounds.survey(_better(rounds, plan, together, penalty)[0] if len(together) > 1 else better[0])


def _better(rounds: Rounds, plan: Plan, sets: list[np.ndarray], penalty: float) -> list[np.ndarray]:
    """Those of the sets that truly beat the plan, the best first."""
    if not sets:
        return []
    scores = rounds.gains.total(rounds.gains.of(np.array(sets))) - [
        penalty * rounds.border(each) for each in sets
    ]
    least = plan.score(penalty) + 1e-9 * abs(plan.gain)
    return [sets[at] for at in np.argsort(-scores, kind="stable") if scores[at] > least]


def _to_force(rounds: Rounds, plan: Plan, allowed: np.ndarray, penalty: float) -> Iterator[tuple[int, ...]]:
    """Single units, first those that were nearest to going the other way, and then pairs of them."""
    sides = []
    for adding in True, False:
        ratios, _ = rounds.priced(
            rounds.table(plan.state, Order(adding, allowed, 0, math.inf, penalty)), len(allowed)
        )
        side = np.flatnonzero(allowed & (plan.chosen != adding))
        sides.append(side[np.argsort(-ratios[side], kind="stable")].tolist())
    units = [unit for pair in itertools.zip_longest(*sides) for unit in pair if unit is not None]
    yield from ((unit,) for unit in units)
    yield from ((one, other) for at, one in enumerate(units) for other in units[:at])


def _with_forced(rounds: Rounds, plan: Plan, units: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
    """The units that are then chosen, and their gain over the plan by the tree."""
    state, others = copy_of(plan.state), rounds.problem.allowed.copy()
    others[units], chosen = False, state.chosen[:-1]
    change = force(rounds.table(state, Order(True, others, 0, 0, 0)), units)
    if (excess := rounds.cost[chosen].sum() - rounds.budget) > 0:
        change += rounds.carry_out(state, Order(False, others, excess, math.inf, penalty))[1].sum()
    # Those forced out come back if there is money left, or a penalty would shorten a border by buying less.
    for allowed in others, rounds.problem.allowed:
        left = rounds.budget - rounds.cost[chosen].sum()
        if (rounds.cost[allowed & ~chosen] <= left).any():
            change += rounds.carry_out(state, Order(True, allowed, math.inf, left, penalty))[1].sum()
    return chosen, change
