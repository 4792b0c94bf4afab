"""What futures inherit, their gaps, cropped worlds and specks."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.driftlab.maps.making import box, polygons, tiff, transform

import driftlab
from driftlab.scenario.preparation import prepare
from driftlab.study.fit import with_values
from driftlab.study.sweep import points

# Cells of a hectare. From the west: 24 of class 10, 48 of 20, 48 of 30, and 24 of sea.
COVER = np.tile(np.repeat(np.uint8([10, 20, 30, 255]), [2, 4, 4, 2]), (12, 1))
METRES = {"kind": "normal", "sigma": 100, "units": "m"}
DENSITY = "scenario.habitat.per_hectare"
TODAY = {"file": "cover.tif", "classes": [10, 20], "per_hectare": 5}


@pytest.fixture(autouse=True, scope="module")
def maps(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("futures"))
        raster("cover.tif", COVER)
        raster("later.tif", np.where(COVER == 10, 30, COVER))
        raster("forest.tif", COVER == 10)
        polygons("north.gpkg", [box(0, 0, 1200, 600)])
        yield


def raster(name, values, size=100):
    return tiff(name, values.astype("u1"), transform(size), nodata=255)


def keys(future, habitat=TODAY, scenario={}, **more):  # noqa: B006
    return {
        "scenario": {"kind": "map", "habitat": habitat, "dispersal": METRES, **scenario},
        "speciation": 0.05,
        "forecast": {"after": [0, 3], "futures": {"f": future}},
        **more,
    }


def forecast(*arguments, **more):
    return driftlab.run_experiment(**keys(*arguments, **more), backend="cpu")["forecast"]


def individuals(*arguments, **more):
    return forecast(*arguments, **more)["individuals"].sel(future="f", after=3).values.ravel().tolist()


@pytest.mark.parametrize(
    ("today", "habitat", "expected"),
    [
        (TODAY, {"file": "cover.tif", "classes": 20}, 48 * 5),
        (TODAY, {"classes": 20}, 48 * 5),
        (TODAY, {"per_hectare": 2}, 72 * 2),
        (TODAY, {"without": "north.gpkg"}, 36 * 5),
        (TODAY, "later.tif", 48 * 5),
        (TODAY, "forest.tif", 24 * 5),
        (TODAY, "north.gpkg", 72 * 5),
        (TODAY, {"any_of": ["later.tif", "forest.tif"]}, 72 * 5),
        (TODAY, {"file": np.full((12, 12), 2), "values": "counts"}, 144 * 2),
        (TODAY | {"within": "north.gpkg"}, {"classes": 20}, 24 * 5),
        (TODAY | {"within": "north.gpkg"}, {"within": False}, 72 * 5),
        ({"file": "cover.tif", "per_hectare": {10: 7, 20: 3}}, {"classes": 10}, 24 * 7),
        ({"file": "cover.tif", "per_hectare": {10: 7, 20: 3}}, "later.tif", 48 * 3),
        (
            {"any_of": [TODAY, TODAY | {"classes": 30, "per_hectare": 1}]},
            {"file": "cover.tif", "classes": 30},
            48,
        ),
    ],
)
def test_a_future_inherits_what_its_map_does_not_state(today, habitat, expected):
    assert individuals({"habitat": habitat}, today) == [expected]


def test_a_density_that_could_be_any_of_several_is_asked_for():
    with pytest.raises(driftlab.InputError, match="futures.f.habitat` has no `per_hectare`"):
        individuals({"habitat": {"classes": 30}}, {"file": "cover.tif", "per_hectare": {10: 7, 20: 3}})


def test_a_stage_inherits_from_the_one_before_it():
    assert individuals([{"habitat": {"per_hectare": 2}}, {"at": 1, "habitat": {"classes": 10}}]) == [24 * 2]


def test_a_kernel_inherits_its_units():
    def richness(**dispersal):
        return forecast({"dispersal": dispersal})["richness"].sel(future="f").values.tolist()

    assert (
        richness(sigma=30)
        == richness(kind="normal", sigma=30, units="m")
        != richness(sigma=30, units="cells")
    )
    assert richness(kind="clark2dt", shape=900) == richness(kind="clark2dt", shape=900, units="m")


def test_the_past_inherits_the_density_but_not_what_was_cleared_since():
    today, past = TODAY | {"without": "north.gpkg"}, {"before": 5, "habitat": "cover.tif"}
    (point,) = points(keys({}, today, history=[past]))
    assert [period.landscape.demes.sum() for period in prepare(point.experiment).periods] == [36 * 5, 72 * 5]


@pytest.mark.parametrize(
    "varied", [{"sweep": {DENSITY: [2, 9]}}, {"posterior": {DENSITY: [2, 9]}, "replicates": 2}]
)
@pytest.mark.parametrize(
    ("stated", "expected"), [({}, [2, 9]), ({"per_hectare": 5}, [2, 9]), ({"per_hectare": 4}, [4, 4])]
)
def test_a_future_follows_a_swept_or_drawn_density_unless_it_has_another(varied, stated, expected):
    habitat = {"file": "cover.tif", "classes": 20, **stated}
    assert individuals({"habitat": habitat}, **varied) == [48 * each for each in expected]


def test_the_past_follows_a_draw_only_in_what_it_inherits():
    history = [
        {"before": 5, "habitat": {"classes": 10}},
        {"before": 9, "habitat": TODAY, "dispersal": METRES},
    ]
    (point,) = points(keys({}, history=history))
    recent, old = with_values(point.experiment, {DENSITY: 9, "scenario.dispersal.sigma": 50}).history
    assert (recent.habitat.per_hectare, old.habitat.per_hectare, old.dispersal.sigma) == (9, 5, 100)


@pytest.mark.parametrize("grid", [None, {"cell_size": 300}])
@pytest.mark.parametrize("clouds", [False, True], ids=["map ends", "nodata"])
def test_gaps_are_refused_kept_or_cleared(grid, clouds):
    later = np.where(COVER == 10, 30, COVER)
    later[5:] = 255
    future = {"habitat": raster("part.tif", later if clouds else later[:5])}
    with pytest.raises(driftlab.InputError, match="no data for 210 individuals.*`gaps: unchanged`"):
        individuals(future, scenario={"grid": grid})
    for gaps, cells in ("cleared", 5 * 4), ("unchanged", 5 * 4 + 7 * 6):
        assert individuals(future | {"gaps": gaps}, scenario={"grid": grid}) == [5 * cells]


@pytest.mark.parametrize("grid", [None, {"cell_size": 300}])
@pytest.mark.parametrize("reserve", ["south.gpkg", {"file": "cover.tif", "within": "south.gpkg"}])
def test_a_reserve_fills_only_its_own_part_of_a_gap_and_counts_once(grid, reserve):
    polygons("south.gpkg", [box(0, 900, 600, 1200)])
    future = {"habitat": {"any_of": [raster("top.tif", np.zeros((4, 12))), reserve]}}
    with pytest.raises(driftlab.InputError, match="no data for 150 individuals"):
        individuals(future, scenario={"grid": grid})
    assert individuals(future | {"gaps": "unchanged"}, scenario={"grid": grid}) == [5 * 8 * 6]


def test_what_lies_outside_every_within_is_cleared_and_no_gap():
    part = raster("upper.tif", COVER[:6])
    for habitat in (
        {"file": part, "within": "north.gpkg"},
        {"any_of": [{"file": part, "within": "north.gpkg"}]},
    ):
        assert individuals({"habitat": habitat}) == [5 * 36]


def test_a_coast_that_both_maps_have_is_no_gap_in_coarser_cells():
    habitat = TODAY | {"classes": [20, 30]}
    assert individuals({"habitat": "later.tif"}, habitat, {"grid": {"cell_size": 400}}) == [5 * 120]


@settings(max_examples=5)
@given(st.integers(0, 2**32))
def test_each_stage_shows_through_the_gaps_of_the_next(seed):
    today, first, second = np.random.default_rng(seed).choice([0, 1, 2, np.nan], (3, 6, 6))
    today[0] = first[0] = second[0] = 3
    stages = [{"habitat": first, "gaps": "unchanged"}, {"at": 1, "habitat": second}, {"at": 2, "density": 2}]
    shown = np.where(np.isnan(second), np.where(np.isnan(first), today, first), second)
    scenario = {"dispersal": {"kind": "normal", "sigma": 1}}
    assert individuals(stages, today, scenario) == [2 * np.nansum(shown)]


@pytest.mark.parametrize(("right", "scope"), [(400, "local"), (600, "landscape"), (1200, "landscape")])
def test_extinctions_are_local_where_the_region_cuts_through_habitat(right, scope):
    region = polygons(f"region {right}.gpkg", [box(0, 0, right, 1200)])
    tree = driftlab.run_experiment(
        **keys({"density": 0.5}, scenario={"grid": {"region": region}}), backend="cpu"
    )
    assert tree["forecast"].attrs["scope"] == tree["forecast_map"].attrs["scope"] == scope
    assert ("local" in tree["forecast"]["extinctions"].long_name) == (scope == "local")


@pytest.mark.parametrize(
    "scenario",
    [
        {"dispersal": {"kind": "normal", "sigma": 3}},
        {"dispersal": {"kind": "normal", "sigma": 3}, "reproduction": np.ones((1, 3))},
        {"dispersal": {"kind": "matrix", "file": np.ones((3, 3))}},
    ],
    ids=["kernel", "reproduction", "matrix"],
)
def test_what_is_cleared_seeds_nothing(scenario):
    today = np.array([[300, 1, 0]])
    found = forecast({"habitat": np.array([[0, 1, 300]])}, today, scenario | {"smallest_patch": 0})
    assert found["original_species"].sel(future="f", after=0).item() == 1
    with pytest.raises(driftlab.InputError, match="clears all the habitat at once"):
        forecast({"habitat": np.array([[0, 0, 300]])}, today, scenario)


def test_specks_stop_a_forecast_until_the_study_says_what_to_do_with_them():
    habitat = np.zeros((12, 40), int)
    habitat[:, :12], habitat[::6, 20::6] = 10, 2

    def start(history=(), **scenario):
        scenario = {"dispersal": {"kind": "normal", "sigma": 0.7}} | scenario
        found = forecast({"density": 0.5}, habitat, scenario, speciation=1e-3, history=list(history))
        return found["individuals"].sel(future="unchanged", after=0).item()

    with pytest.raises(driftlab.InputError, match="8 isolated specks.*`smallest_patch: 3`"):
        start()
    assert (start(smallest_patch=3), start(smallest_patch=0)) == (1440, 1456)
    assert start(dispersal={"kind": "clark2dt", "shape": 1}) == 1456
    assert start([{"before": 2, "habitat": np.full((12, 40), 10)}]) == 1456
