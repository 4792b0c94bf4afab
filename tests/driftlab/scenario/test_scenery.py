"""Edges and types, against maps made by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from tests.driftlab.maps.making import box, grid, moved, polygons, tiff

from driftlab.maps.own_cells import Disc
from driftlab.runtime.errors import InputError
from driftlab.scenario.habitat import Land
from driftlab.scenario.preparation import prepare
from driftlab.scenario.specks import check_specks
from driftlab.study.experiment import Experiment
from driftlab.study.mistakes import validated

EDGE = {"depth": 100, "density": 0.6, "turnover": 2}
HEIGHTS = np.add.outer(np.arange(60) * 10, np.arange(48) * 7).astype("int16") - 20


def blobs(seed, shape=(60, 48), cover=0.7):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), 4)
    return (field < np.quantile(field, cover)).astype("uint8")


def experiment(habitat, keys=None, **scenario):
    scenario = {"kind": "map", "habitat": habitat, "dispersal": {"kind": "normal", "sigma": 1}, **scenario}
    return validated(Experiment, {"scenario": scenario, "speciation": 0.01, **(keys or {})})


def setup(habitat, keys=None, **scenario):
    return prepare(experiment(habitat, keys, **scenario))


def edge_of(habitat, depth, sampling=1):
    return (habitat > 0) & (ndimage.distance_transform_edt(habitat > 0, sampling) <= depth)


def by_guild(found, period=0):
    maps = found.periods[period].guilds.toarray().reshape(-1, *found.landscape.demes.shape)
    assert (maps.sum(axis=0) == found.periods[period].landscape.demes).all()
    return dict(zip(found.guild_names, maps, strict=True))


@pytest.fixture
def forest(tmp_path):
    return {"file": tiff(tmp_path / "forest.tif", blobs(1)), "per_hectare": 500}


@pytest.fixture
def belts(tmp_path):
    return {"map": tiff(tmp_path / "heights.tif", HEIGHTS), "breaks": [300, 600]}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.integers(0, 999),
    st.integers(1, 20),
    st.integers(1, 20),
    st.integers(10, 900),
    st.sampled_from([20, 30]),
)
def test_a_disc_reaches_what_a_distance_transform_does(seed, rows, columns, radius, height):
    marked = np.random.default_rng(seed).random((rows, columns)) < 0.03
    marked.flat[seed % marked.size] = True
    cells = grid(marked.shape, (30, 0, 500_000, 0, -height, 4_000_000))
    assert (
        Disc(cells, radius).near(marked) == (ndimage.distance_transform_edt(~marked, (height, 30)) <= radius)
    ).all()


def test_a_disc_in_degrees_is_round_on_the_ground():
    cells, marked = grid((200, 41), (0.1, 0, 0, 0, -0.1, 70), "EPSG:4326"), np.zeros((200, 41), bool)
    marked[[10, 190], 20] = True
    lon, lat = cells.to_map(*np.meshgrid(np.arange(41) + 0.5, np.arange(200) + 0.5))
    earth = pytest.importorskip("pyproj").Geod(ellps="WGS84")
    metres = np.min(
        [earth.inv(lon, lat, lon * 0 + lon[r, 20], lat * 0 + lat[r, 20])[2] for r in (10, 190)], 0
    )
    clear = np.abs(metres / 50_000 - 1) > 0.01
    assert (Disc(cells, 50_000).near(marked) == (metres <= 50_000))[clear].all()


def test_edges_equal_maps_made_by_hand_in_every_epoch():
    now, then = blobs(1) * 7, blobs(2, cover=0.9) * 7
    found = setup(
        now, {"history": [{"before": 5, "habitat": then}]}, edge_effect=EDGE | {"depth": 2}, turnover=3
    )
    for period, habitat in zip(found.periods, (now, then), strict=True):
        edge = edge_of(habitat, 2)
        assert (period.landscape.demes == setup(habitat * np.where(edge, 0.6, 1)).landscape.demes).all()
        assert (period.landscape.turnover == np.where(edge, 6, 3)).all()


@pytest.mark.parametrize(
    "cells", [{}, {"cell_size": 20}, {"cell_size": 100}, {"cell_size": 170, "crs": "EPSG:32617"}]
)
def test_trees_and_deaths_do_not_depend_on_the_grid(forest, cells):
    found, edge = setup(forest, grid=cells, edge_effect=EDGE).landscape, edge_of(blobs(1), 100, 30)
    trees = 45 * blobs(1) * np.where(edge, 0.6, 1)
    error = 0.01 if "crs" in cells else 0.001  # the next zone's metres are not quite true here
    assert found.demes.sum() == pytest.approx(trees.sum(), rel=error)
    assert (found.demes * found.turnover).sum() == pytest.approx((trees * (1 + edge)).sum(), rel=error)


def test_the_table_of_overlaps_coarsens_as_reading_does(forest):
    planned = experiment(forest, grid={"cell_size": 170, "crs": "EPSG:32617"})
    today = Land(planned.scenario, prepare(planned).grid).today
    assert today.cells.weights @ today.individuals == pytest.approx(today.layer.values.ravel(), abs=1e-8)
    assert today.hectares.sum() == pytest.approx(blobs(1).sum() * 0.09)


def test_a_regions_cut_is_no_edge_but_open_land_beyond_it_is(forest, tmp_path):
    region = polygons(tmp_path / "region.gpkg", [box(300, 600, 900, 1500)])
    found = setup(forest, grid={"region": region}, edge_effect=EDGE).landscape
    trees = 45 * blobs(1) * np.where(edge_of(blobs(1), 100, 30), 0.6, 1)
    assert (found.demes == trees[20:50, 10:30]).all()


def test_a_mask_that_cuts_cells_samples_the_trees_that_edges_leave(forest, tmp_path):
    mask = polygons(tmp_path / "mask.gpkg", [box(300, 600, 900, 1500)])
    found = setup(forest, {"sample": {"mask": mask}}, grid={"cell_size": 240}, edge_effect=EDGE)
    trees = 45 * blobs(1) * np.where(edge_of(blobs(1), 100, 30), 0.6, 1)
    assert found.sample.size == trees[20:50, 10:30].sum()


def test_a_depth_below_the_cells_is_refused(forest):
    with pytest.raises(
        InputError, match="is 20 m, and the centres of the habitat map's cells are 30 m apart"
    ):
        setup(forest, grid={"cell_size": 10}, edge_effect={"depth": 20})


@pytest.mark.parametrize("cells", [None, {"cell_size": 100}])
@pytest.mark.parametrize("share", [0, 0.4])
def test_guilds_split_each_cell_and_keep_each_types_total(forest, belts, cells, share):
    found = setup(forest, grid=cells, edge_effect=EDGE, types=belts | {"generalists": share})
    assert (found.landscape.demes == setup(forest, grid=cells, edge_effect=EDGE).landscape.demes).all()
    trees = 45 * blobs(1) * np.where(edge_of(blobs(1), 100, 30), 0.6, 1)
    names = ["below 300", "300 to 600", "600 and above"]
    totals = {
        name: (1 - share) * trees[np.digitize(HEIGHTS, [300, 600]) == at].sum()
        for at, name in enumerate(names)
    }
    totals |= {"generalists": share * trees.sum()} if share else {}
    assert found.guild_names == tuple(totals)
    assert {name: each.sum() for name, each in by_guild(found).items()} == pytest.approx(totals, abs=15)


def test_sparse_cells_get_their_share_of_generalists():
    found = setup(np.full((100, 100), 0.3), types={"map": np.ones((100, 100)), "generalists": 0.25})
    assert by_guild(found)["generalists"].sum() == pytest.approx(750, rel=0.03)


def test_with_only_generalists_types_change_nothing(forest, belts):
    plain = setup(forest, grid={"cell_size": 100})
    assert setup(forest, grid={"cell_size": 100}, types=belts | {"generalists": 1}).identity == plain.identity


def test_each_type_loses_the_patches_that_its_separate_run_would():
    habitat, labels = blobs(3) * 10, 1 + (np.random.default_rng(0).random((60, 48)) < 0.3)
    guilds = by_guild(setup(habitat, types={"map": labels}, smallest_patch=50))
    for label in 1, 2:
        assert (
            guilds[str(label)] == setup(habitat * (labels == label), smallest_patch=50).landscape.demes
        ).all()


def test_slivers_of_a_type_count_as_specks():
    labels = np.ones((200, 200), int)
    labels[10::20, 10::20], labels[:, :5] = 2, 2
    plain, typed = (
        experiment(np.ones((200, 200)), {"speciation": 1e-4}, types=each) for each in (None, {"map": labels})
    )
    check_specks(prepare(plain), plain.scenario)
    with pytest.raises(InputError, match="isolated specks of habitat or of one of its types"):
        check_specks(prepare(typed), typed.scenario)


def test_polygons_name_types_and_a_coast_takes_the_nearest(forest, tmp_path):
    shapes = [moved(box(-99, 20, 720, 1900), "EPSG:4326"), moved(box(720, -99, 1500, 1900), "EPSG:4326")]
    file = polygons(tmp_path / "types.gpkg", shapes, "EPSG:4326", NAME=["wet", "dry"], RAIN=[3000, 0])
    with pytest.raises(InputError, match="name the column of their types with `attribute`"):
        setup(forest, types={"map": file})
    for types, names in (
        ({"attribute": "NAME"}, ["wet", "dry"]),
        ({"attribute": "RAIN"}, ["9 and above", "below 9"]),
    ):
        breaks = [9] if types["attribute"] == "RAIN" else None
        guilds = by_guild(setup(forest, types={"map": {"file": file, **types}, "breaks": breaks}))
        assert (guilds[names[0]][:, :23] == 45 * blobs(1)[:, :23]).all()
        assert (guilds[names[1]][:, 24:] == 45 * blobs(1)[:, 24:]).all()


def test_a_stack_of_bands_gives_the_habitat_and_its_types(tmp_path):
    file = tiff(tmp_path / "stack.tif", np.array([[[1, 0, 0, 2]], [[0, 1, 0, 2]]], "uint8"), nodata=2)
    with pytest.importorskip("rasterio").open(file, "r+") as stack:
        stack.descriptions = "heath", "swamp"
    found = setup({"file": file, "band": "any"}, density=5, types={"map": {"file": file, "band": "which"}})
    assert {name: each.tolist() for name, each in by_guild(found).items()} == {
        "heath": [[5, 0, 0, 0]],
        "swamp": [[0, 5, 0, 0]],
    }


@pytest.mark.parametrize(("gap", "breaks"), [(0, None), (np.nan, [1.5])])
def test_habitat_with_no_type_is_refused_or_takes_the_nearest(gap, breaks):
    types = {"map": np.array([[1, gap, gap, 2, 2.0]]), "breaks": breaks}
    with pytest.raises(InputError, match=r"no type to 40.00% of the habitat, in 2 cells .* `gaps: nearest`"):
        setup(np.ones((1, 5)), types=types)
    first, _ = by_guild(setup(np.ones((1, 5)), types=types | {"gaps": "nearest"})).values()
    assert first.tolist() == [[1, 1, 0, 0, 0]]


def test_a_history_keeps_todays_guilds_and_a_baseline_has_its_own():
    types, now, then = {"map": np.array([[1, 2, 3]])}, np.array([[4, 8, 0]]), np.array([[8, 4, 9]])
    found = setup(now, {"history": [{"before": 9, "habitat": then, "steps": 2}]}, types=types)
    assert [[int(each.sum()) for each in by_guild(found, at).values()] for at in range(3)] == [
        [4, 8],
        [6, 6],
        [8, 4],
    ]
    lost = experiment(now, {"loss": {"baseline": then, "after": [1]}}, types=types)
    assert prepare(lost, loss="baseline").guild_names == ("1", "2", "3")
    with pytest.raises(InputError, match="no room for the ancestors of the guild '3'"):
        setup(then, {"history": [{"before": 9, "habitat": now}]}, types=types)


def test_types_need_closed_edges():
    with pytest.raises(InputError, match="`types` needs `edges: closed` or `wrap`"):
        experiment(np.ones((2, 2)), types={"map": np.ones((2, 2))}, edges="tile")
