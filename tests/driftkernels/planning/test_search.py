"""The choice of land against plain reference code, formulas, and trying every plan."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, special
from tests.driftkernels.planning import problems
from tests.driftkernels.planning.problems import every_set, gains_on, island, problem_on

from driftkernels import threads
from driftkernels.planning import search
from driftkernels.planning.greedy import Order, force
from driftkernels.planning.rounds import Rounds


@functools.cache
def small(seed, across=3):
    demes, safe, unit_map = island(seed, 12, across)
    return gains_on(demes, safe, unit_map, seed % 2 == 1, [0.0, 500.0, 0.0][seed % 3]), unit_map


def plain_ancestors(demes, standing, smallest):
    edge = ndimage.maximum_filter(~standing, 3, mode="constant")
    individuals = demes * standing * np.where(edge, problems.EDGE_DENSITY, 1)
    patch = ndimage.label(standing, np.ones((3, 3)))[0]
    individuals *= np.bincount(patch.ravel(), individuals.ravel())[patch] >= smallest
    return individuals / (1 + problems.HORIZON * np.where(edge, problems.EDGE_TURNOVER, 1))


@settings(max_examples=15)
@given(st.integers(0, 99), st.sampled_from([4, 12]), st.sampled_from([0.0, 90.25, 400.25]))
def test_any_series_of_changes_leaves_the_ancestors_that_the_map_gives(seed, across, smallest):
    (demes, safe, unit_map), rng = island(seed, 12, across), np.random.default_rng(seed)
    gains = gains_on(demes, safe, unit_map, True, smallest)
    rounds = Rounds(gains, problem_on(unit_map, np.ones(gains.units), 1))
    state, leaves = gains.state(rng.random(gains.units) < 0.5), gains.model.sites.leaves[:, 0]
    table = rounds.table(state, Order(True, rounds.problem.allowed, 0, 0, 0))
    for _ in range(40):
        force(table, rng.choice(gains.units, rng.integers(1, 4), replace=False).astype(np.int32))
        expected = plain_ancestors(demes, (demes > 0) & (safe | state.chosen[unit_map]), smallest)
        np.testing.assert_allclose(state.amounts.node[leaves, 0], expected[demes > 0], atol=1e-9)


def test_a_well_mixed_community_has_the_species_of_ewenss_formula():
    demes, speciation = np.array([[200_000]]), 1e-3
    gains = gains_on(demes, np.zeros((1, 1), bool), np.zeros((1, 1), np.int32), speciation=speciation)
    theta, lineages = demes.sum() * speciation, demes.sum() / (1 + problems.HORIZON + problems.MIN_AGE)
    expected = theta * (special.digamma(theta + lineages) - special.digamma(theta))
    assert gains.of(np.array([[True]])).item() == pytest.approx(expected, rel=2e-3)


def test_the_gradient_is_that_of_the_richness_in_any_number_of_lanes():
    past, rng = small(0)[0].communities[0].past, np.random.default_rng(0)
    nodes = past.levels[0].rung.graph.nodes
    lineages = rng.uniform(0.5, 3, nodes)
    nudged = lineages[:, None] + 1e-4 * np.hstack([np.eye(nodes), -np.eye(nodes)])
    more, fewer = past.richness_of(past.go_back(nudged.ravel())).reshape(2, -1)
    np.testing.assert_allclose(past.gradient(lineages), (more - fewer) / 2e-4, rtol=1e-5)
    assert past.richness_of(past.go_back(nudged[:, 0].copy())) == more[0]


@pytest.mark.parametrize("seed", range(12))
def test_the_plan_is_within_a_hundredth_of_the_best_of_all(seed):
    (gains, unit_map), rng = small(seed, 4), np.random.default_rng(seed)
    cost, sets = rng.lognormal(0, [0, 0.5, 1, 1][seed % 4], gains.units), every_set(gains.units)
    budget = cost.sum() * rng.uniform(0.1, 0.3)
    left = budget - sets @ cost
    full = sets[(left >= 0) & (left < np.where(sets, np.inf, cost).min(axis=1))]
    assert search.best(Rounds(gains, problem_on(unit_map, cost, budget))).gain >= 0.99 * gains.of(full).max()


COSTS = st.lists(st.sampled_from([0.1, 0.3, 1.0, 1.0, 2.5, 40.0]), min_size=9, max_size=9)
LOCKS = st.lists(st.sampled_from(["open"] * 4 + ["in", "out"]), min_size=9, max_size=9)


def locked(seed, costs, locks, share):
    """A problem whose budget is a share of the way from its locked-in cost to that of all units."""
    gains, unit_map = small(seed)
    cost, locks = np.array(costs[: gains.units]), np.array(locks[: gains.units])
    budget = cost[locks == "in"].sum() + share * cost[locks != "in"].sum()
    return gains, problem_on(unit_map, cost, budget, locks == "in", locks == "open")


@given(st.integers(0, 5), COSTS, LOCKS, st.floats(0, 1), st.sampled_from([0, 0, 0.2, 1]))
def test_budgets_and_locks_hold_and_the_plan_leads_the_ranking(seed, costs, locks, share, compactness):
    gains, problem = locked(seed, costs, locks, share)
    plan, order, curve, _ = search.choose(gains, problem, compactness)
    assert problem.market.cost[plan.chosen].sum() <= problem.budget * (1 + 1e-9)
    np.testing.assert_equal(plan.chosen & ~problem.allowed, problem.given)
    bought = np.count_nonzero(plan.chosen & problem.allowed)
    assert sorted(order) == np.flatnonzero(problem.allowed).tolist() and plan.chosen[order[:bought]].all()
    np.testing.assert_allclose(curve[bought], gains.of(plan.chosen[None])[0], atol=1e-9)


@given(st.integers(0, 5), COSTS, LOCKS, st.floats(0, 1), st.floats(0, 0.3))
def test_a_larger_budget_never_saves_less(seed, costs, locks, share, more):
    fewer, others = (search.best(Rounds(*locked(seed, costs, locks, each))) for each in (share, share + more))
    assert others.gain >= fewer.gain - 1e-9


@functools.cache
def larger(backend="cpu"):
    demes, safe, unit_map = island(1, 48, 16)
    cost = np.random.default_rng(0).lognormal(0, 0.3, unit_map.max() + 1)
    gains = gains_on(demes, safe, unit_map, True, 500.0, 1e-4, backend)
    return gains, problem_on(unit_map, cost, 0.5 * cost.sum())


@functools.cache
def choice_of_larger():
    with threads.limit(1):
        return search.choose(*larger())


def test_compactness_shortens_the_border_for_no_more_than_its_share():
    demes, safe, unit_map = island(2, 16, 8)
    gains = gains_on(demes, safe, unit_map)
    problem = problem_on(unit_map, np.ones(gains.units), 18)
    best, compact = (search.choose(gains, problem, share).plan for share in (0, 0.1))
    framed = np.pad(np.append(compact.chosen, False)[unit_map], 1)
    assert compact.border == np.diff(framed, axis=0).sum() + np.diff(framed, axis=1).sum() < 0.6 * best.border
    assert 0.9 * best.gain <= compact.gain and compact.cost == 18


def test_worth_and_curve_are_near_what_the_expectation_gives():
    (gains, _), (plan, order, curve, worth) = larger(), choice_of_larger()
    units = order[::16]
    changes = np.abs(gains.of(plan.chosen ^ (np.arange(gains.units) == units[:, None])) - plan.species)
    assert np.linalg.norm(worth[0, units] - changes[:, 0]) < 0.1 * np.linalg.norm(changes)
    counts = np.array([30, 90, 150, 200])
    np.testing.assert_allclose(curve[counts], gains.of(np.argsort(order) < counts[:, None]), rtol=0.03)


def test_threads_and_back_ends_choose_alike(backend, monkeypatch):
    expected = choice_of_larger()
    monkeypatch.setattr("driftkernels.planning.rounds.WORTH_A_THREAD", 100)
    # Its rungs then take each of the three ways: launch by launch, in one launch, and on the CPU.
    monkeypatch.setattr("driftkernels.expectation.sweeps.FEW", {"cpu": 1000, "cuda": 1000})
    monkeypatch.setattr("driftkernels.expectation.gradient.WORTH_A_GPU", 50)
    with threads.limit(3):
        found = search.choose(*larger(backend))
    np.testing.assert_equal((found.plan[:5], found[1:]), (expected.plan[:5], expected[1:]))
