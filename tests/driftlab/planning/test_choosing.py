"""The step `choose_land`, on studies whose answer can be worked out."""

import numpy as np
import pytest
from scipy import special

from driftlab.plan import in_memory
from driftlab.study.sweep import points

FOREST = np.full((4, 24), 300)  # six squares in a row
SQUARE = np.arange(24) // 4 + 0 * FOREST
WEST = FOREST * (SQUARE == 0)
MIXED = {"dispersal": {"kind": "normal", "sigma": 60}}


def chosen(plan=(), scenario=(), baseline=None, forecast=(), **keys):
    experiment = {
        "scenario": {"kind": "map", "habitat": FOREST, "dispersal": {"kind": "normal", "sigma": 0.5}}
        | dict(scenario),
        "speciation": 1e-3,
        "forecast": {
            "after": [20],
            "baseline": "cleared",
            "futures": {"cleared": baseline or {"habitat": WEST}},
            "plans": {"p": {"action": "protect", "units": {"size": 4}, "budget": 16} | dict(plan)},
        }
        | dict(forecast),
    }
    return in_memory.results(points(experiment | keys), ["futures/p/chosen"], "cpu")["futures/p/chosen"]


def taken(found):
    return np.flatnonzero(found["chosen"]).tolist()


def ewens(individuals, speciation, lineages):
    theta = individuals * speciation
    return theta * (special.digamma(theta + lineages) - special.digamma(theta))


@pytest.mark.parametrize("at", [0, 15])
def test_where_all_mix_the_gain_is_that_of_ewenss_formula_at_each_speciation(at):
    """Lineages merge in what is kept since the clearing, and before that in the whole forest."""
    values = [1e-3, 4e-3]
    found = chosen({}, MIXED, {"at": at, "habitat": WEST}, speciation=values, protracted={"min_age": 30})
    lineages = [1 / ((21 - at) / (squares * WEST.sum()) + (at + 30) / FOREST.sum()) for squares in (2, 1)]
    expected = [-np.diff(ewens(FOREST.sum(), value, np.array(lineages))).item() for value in values]
    np.testing.assert_allclose(found["expected"], expected, rtol=0.03)


def test_land_far_from_what_is_safe_is_taken_with_any_seed():
    one, other = chosen(), chosen(seed=7, replicates=3)
    assert taken(one) in ([4], [5]) and one.equals(other)
    assert np.isnan(one["rank"][0]) and one["rank"][taken(one)] == 0
    assert one["curve"].sel(spent=0.2, method="nearest") == one["expected"]


def test_locks_hold_and_free_land_is_taken():
    locks = {"locked_in": (SQUARE == 1) * 1, "locked_out": (SQUARE >= 4) * 1}
    found = chosen(locks | {"cost": (SQUARE != 2) * 1.0, "budget": 32})
    assert taken(found) == [1, 2, 3]
    np.testing.assert_equal(found["rank"].values, [np.nan, 0, 0, 0.25, np.nan, np.nan])
    assert np.isnan(found["curve"].sel(spent=slice(0, 0.249))).all()


def test_a_border_is_never_shortened_by_buying_less():
    assert taken(chosen({"cost": np.where(SQUARE == 3, 1, 9), "compactness": 1})) == [3]


def test_a_type_that_would_be_lost_whole_is_taken():
    types = {"map": 1 + (SQUARE == 2), "generalists": 0.2}
    assert taken(chosen({}, MIXED | {"types": types}, speciation=1e-4)) == [2]


def test_threatened_land_is_taken_before_land_that_is_likely_to_stay():
    clearing = {"hectares_a_year": 0.2, "until": 2100, "risk": np.where(SQUARE == 2, 1, 0.01)}
    years = {"start_year": 2000, "generation_years": 25}
    assert taken(chosen({}, {}, {"clearing": clearing}, years)) == [2]


def test_habitat_that_clearing_only_thins_is_not_taken_for_specks():
    clearing = {"clearing": {"hectares_a_year": 0.3, "until": 2100, "risk": "random"}}
    edges, years = {"edge_effect": {"depth": 1, "density": 0.5}}, {"start_year": 2000, "generation_years": 25}
    found = [chosen({}, edges | {"smallest_patch": least}, clearing, years) for least in (0, 1000)]
    np.testing.assert_allclose(*(each["expected"] for each in found))


def test_edges_join_the_land_that_is_taken():
    two = {"budget": 32, "locked_out": (SQUARE == 1) * 1}
    apart, joined = chosen(two), chosen(two, {"edge_effect": {"depth": 2, "density": 0.1, "turnover": 4}})
    assert np.diff(taken(apart)) > 1 and np.diff(taken(joined)) == 1


def test_a_patch_is_bought_whole_if_no_part_of_it_would_last():
    forest = FOREST * ((SQUARE < 3) | (np.abs(np.arange(24) - 18) <= 1))
    found = chosen(
        {"units": None, "budget": 12}, {"habitat": forest, "smallest_patch": 3600}, speciation=1e-6
    )
    columns = np.flatnonzero(forest.ravel()) % 24
    assert set(columns[taken(found)]) == {17, 18, 19}


def test_restored_land_helps_its_neighbours_only_once_time_has_passed(caplog):
    plan = {"action": "restore", "habitat": FOREST}
    assert chosen(plan, {"habitat": WEST})["expected"] > 0
    assert not taken(chosen(plan | {"horizon": 0}, {"habitat": WEST}))
    assert "saves any species by its `horizon`" in caplog.text


@pytest.mark.parametrize(
    ("words", "scenario", "keys"),
    [
        ("`sample.mask`", {}, {"sample": {"mask": (SQUARE < 4) * 1}}),
        ("`pool`", {}, {"pool": {"individuals": 100_000, "speciation": 0.01}}),
        ("`history`", {}, {"history": [{"before": 5, "density": 2}]}),
        ("`reproduction`", {"reproduction": 1 + SQUARE}, {}),
    ],
)
def test_beyond_the_expectation_the_nearest_model_chooses_and_says_so(words, scenario, keys, caplog):
    assert taken(chosen({}, scenario, **keys)) in ([[3]] if "sample" in keys else [[4], [5]])
    assert words in caplog.text and "is chosen as if" in caplog.text
