"""The references of a plan, and the neighbours of its units, against plain reasoning."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from driftlab.maps.grid import Grid
from driftlab.planning.references import reference_of
from driftlab.planning.units import Units, geometry
from driftlab.study.plans import REFERENCES, reference_names, without_references


def units_of(place, cost, hectares, locks, budget):
    return Units(
        Grid(place.shape), place, np.arange(len(cost)), cost, hectares, locks > 0, locks < 0,
        **geometry(place, len(cost)), budget=budget, habitat_hectares=place.size,
    )  # fmt: skip


@st.composite
def problems(draw):
    """Some units are free, some have nothing at stake, and some have no cell."""
    count, random = draw(st.integers(1, 30)), np.random.default_rng(draw(st.integers(0, 2**32)))
    place = random.integers(-1, count, (6, 7)).astype(np.int32)
    hectares = np.bincount(place[place >= 0], minlength=count) * random.choice([0, 0.3, 1], count)
    cost = random.lognormal(0, 2, count) * random.choice([0, 1, 1, 1], count)
    locks = random.choice([-1, 0, 0, 0, 1], count)
    budget = cost[locks > 0].sum() + draw(st.floats(0, 1)) * cost.sum()
    return units_of(place, cost, hectares, locks, budget)


@settings(max_examples=100)
@given(problems(), st.sampled_from(REFERENCES), st.integers(0, 99))
def test_references_keep_the_budget_and_the_locks(units, reference, seed):
    chosen = reference_of(units, reference, seed)
    assert units.cost[chosen].sum() <= units.budget * (1 + 1e-9)
    assert chosen[units.locked_in].all() and not chosen[units.locked_out].any()
    assert (units.hectares[chosen & ~units.locked_in] > 0).all()
    if reference != "one block":  # it would not stay one
        assert (units.cost[units.available & ~chosen] > units.budget - units.cost[chosen].sum()).all()


@given(problems())
def test_borders_are_those_of_the_cells(units):
    chosen = np.arange(len(units.cost)) % 3 > 0
    cells = np.pad(np.append(chosen, False)[units.place], 1)
    assert units.border(chosen) == np.diff(cells, axis=0).sum() + np.diff(cells, axis=1).sum()


def even(cost, budget):
    place = np.arange(400, dtype=np.int32).reshape(20, 20)
    return units_of(place, cost, np.ones(400), np.zeros(400), budget)


def test_the_cheapest_units_are_the_most_land_that_the_budget_buys():
    place, cost = np.arange(8, dtype=np.int32).reshape(2, 4), np.array([9.0, 2, 4, 8, 3, 30, 1, 6])
    hectares = np.array([9.0, 1, 8, 2, 1, 3, 0.1, 5])
    chosen = reference_of(units_of(place, cost, hectares, np.zeros(8), 19), "cheapest", 0)
    sets = np.array(list(itertools.product([0, 1], repeat=8)))
    assert hectares[chosen].sum() == (sets @ hectares)[sets @ cost <= 19].max()


@pytest.mark.parametrize("seed", range(3))
def test_one_block_is_connected_and_round(seed):
    units = even(np.ones(400), 100)
    chosen = reference_of(units, "one block", seed)
    assert chosen.sum() == 100 and ndimage.label(chosen.reshape(20, 20))[1] == 1
    assert units.border(chosen) <= 48  # a disc of 100 cells is 11 or 12 across


def test_random_units_favour_no_place():
    units = even(np.ones(400), 100)
    taken = np.mean([reference_of(units, "random", seed) for seed in range(200)], axis=0)
    assert np.abs(taken - 0.25).max() < 5 * (0.25 * 0.75 / 200) ** 0.5


def test_a_future_that_only_looks_like_a_reference_stays():
    futures = ["unchanged", "a", "a (random)", "b"]
    assert without_references([*futures, *reference_names("b")]) == futures
