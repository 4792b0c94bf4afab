"""A plan's units, costs and locks, against maps that can be worked out by hand."""

import numpy as np
import pytest
from tests.driftlab.maps import making

from driftlab.plan import in_memory
from driftlab.planning import units
from driftlab.runtime.errors import InputError
from driftlab.study.sweep import points

TODAY = np.full((4, 6), 5)
WEST = TODAY * (np.arange(6) < 2)
PRICES = np.arange(24.0).reshape(4, 6)
HECTARES = 0.09  # of a cell of 30 m


def units_of(today=TODAY, baseline=None, scenario={}, **plan):  # noqa: B006
    """Only the steps that lead to them are run, and none of those may simulate."""
    plan = {"action": "protect", **({} if "budget" in plan else {"share": 0.5}), **plan}
    forecast = {"start_year": 2000, "generation_years": 10, "baseline": "usual", "plans": {"p": plan}}
    keys = {
        "scenario": {
            "kind": "map",
            "habitat": today,
            "dispersal": {"kind": "normal", "sigma": 1},
            **scenario,
        },
        "richness": 5,
        "forecast": forecast | {"futures": {"usual": baseline or {"habitat": WEST}}},
    }
    study = in_memory.plan_of(points(keys))
    steps = study.leading_to([study.steps["generate_units/experiment/p"]])
    assert not any(step.simulates for step in steps)
    (found,) = (each for each in in_memory.performed(steps, {}) if each.name.endswith("units.nc"))
    return units.read(found)


def test_a_unit_costs_the_land_that_the_baseline_loses():
    found = units_of(units={"size": 2}, cost=PRICES)
    assert found.place.tolist() == np.kron(np.arange(6).reshape(2, 3), np.ones((2, 2), int)).tolist()
    assert found.hectares.tolist() == [0, 4, 4, 0, 4, 4]
    assert found.cost.tolist() == [0, 22, 30, 0, 70, 78] and found.budget == 100


def test_restoring_costs_the_land_that_is_gained():
    found = units_of(WEST, {"habitat": WEST}, action="restore", habitat=TODAY * (np.arange(6) < 3))
    assert found.cost[found.place[:, :3]].tolist() == [[0, 0, 1]] * 4 and (found.place[:, 3:] < 0).all()


def test_under_clearing_a_unit_costs_all_that_could_be_cleared():
    clearing = {"hectares_a_year": 0.01, "until": 2100, "risk": "random", "spare": WEST > 0}
    found = units_of(baseline={"clearing": clearing})
    assert found.cost[found.place].tolist() == (WEST == 0).tolist() and found.budget == 8


def test_a_unit_is_locked_if_half_of_it_is():
    locks = np.zeros((4, 6))
    locks[0, 2:5] = 1
    assert np.flatnonzero(units_of(units={"size": 2}, locked_in=locks).locked_in).tolist() == [1]


def test_patches_that_are_left_out_are_not_at_stake():
    today = TODAY * (np.arange(6) < 4)
    today[0, 5] = 1
    assert units_of(today, scenario={"smallest_patch": 2}).cost.sum() == 8


def test_labels_are_units():
    labels = np.array([[0, 7, 7, 3, 3, 3]] * 4)
    found = units_of(units=labels)
    assert found.name.tolist() == [3, 7] and found.hectares.tolist() == [12, 4]


@pytest.fixture
def mapped(tmp_path):
    """The same maps in files, with half cover, and three polygons of which one is off the map."""

    def write(**columns):
        shapes = [making.box(0, 0, 90, 120), making.box(90, 0, 180, 120), making.box(9000, 0, 9100, 100)]
        making.polygons(tmp_path / "units.gpkg", shapes, id=[11, 12, 13], **columns)
        for name, values in {"today": TODAY, "west": WEST}.items():
            making.tiff(tmp_path / f"{name}.tif", values / 10)
        return {
            "today": {"file": str(tmp_path / "today.tif"), "per_hectare": 200},
            "baseline": {"habitat": str(tmp_path / "west.tif")},
            "units": str(tmp_path / "units.gpkg"),
        }

    return write


@pytest.mark.parametrize("scenario", [{}, {"grid": {"cell_size": 60}}])
def test_polygons_have_their_whole_price_and_their_locks(mapped, scenario):
    keys = mapped(price=[10.0, 30, 500], park=["Yes", "", "no"])
    found = units_of(**keys, scenario=scenario, cost={"attribute": "PRICE"}, locked_in={"attribute": "park"})
    assert found.hectares == pytest.approx(np.array([4, 12]) * HECTARES / 2)
    assert (
        found.cost.tolist() == [10, 30] and found.budget == 20 and found.locked_in.tolist() == [True, False]
    )


def test_squares_are_in_metres_and_line_up_with_coarser_cells(mapped):
    found = units_of(**mapped() | {"units": {"size": 120}}, scenario={"grid": {"cell_size": 60}})
    assert found.place.tolist() == [[0, 0, 0, 0, 1, 1]] * 4


@pytest.mark.parametrize(
    ("columns", "plan", "message"),
    [
        ({"c": [1, np.nan, 1]}, {"cost": {"attribute": "c"}}, r"missing.*1 unit \(row 2 with id 12\)"),
        ({"c": ["1", "1,200", "1"]}, {"cost": {"attribute": "c"}}, r"no number.*row 2 with id 12"),
        ({"c": [-1, 2, 1]}, {"cost": {"attribute": "c"}}, r"negative for 1 unit \(row 1 with id 11\)"),
        ({}, {"cost": {"attribute": "c"}}, "no column `c`; their columns are: id"),
        ({"s": [0, 3, 0]}, {"locked_in": {"attribute": "s"}}, "true or false, and is '3' in row 2"),
        (
            {"s": [0, 1, 0]},
            {"locked_in": {"attribute": "s"}, "locked_out": {"attribute": "s"}},
            "both.*id 12",
        ),
        ({"s": [0, 1, 0]}, {"locked_in": {"attribute": "s"}}, "alone costs 0.54.*id 12.*`share` to 0.75"),
    ],
)
def test_mistakes_in_polygons_name_the_units(mapped, columns, plan, message):
    with pytest.raises(InputError, match=f"forecast.plans.p: .*{message}"):
        units_of(**mapped(**columns), **plan)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"cost": np.where(PRICES == 9, np.nan, 1)}, r"missing.*1 unit \(at x 3.5, y 1.5\)"),
        ({"cost": np.where(PRICES == 9, -1, 1)}, "negative in 1 cell.*row 1, column 3"),
        ({"baseline": {"habitat": TODAY * 2}}, "loses no habitat"),
        ({"action": "restore", "habitat": WEST}, "nothing to restore"),
        ({"units": WEST}, "have none of the land"),
        ({"units": {"size": 0.5}}, "`units.size` is 0.5 cells"),
    ],
)
def test_mistakes_in_maps(keys, message):
    with pytest.raises(InputError, match=message):
        units_of(**keys)


def test_a_cost_is_needed_only_where_it_could_be_paid():
    unknown = (WEST > 0) | (PRICES == 9)
    assert units_of(cost=np.where(unknown, np.nan, 1), locked_out=PRICES == 9).cost.sum() == 15
