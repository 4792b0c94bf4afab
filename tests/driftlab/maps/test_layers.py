import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from tests.driftlab.maps.making import demes, grid, resolved, tiff, transform

from driftlab.maps.grid import WGS84, Grid
from driftlab.maps.layers import read_labels, read_layer, read_mask
from driftlab.runtime.errors import InputError
from driftlab.study.maps import MapFile


def placed(values, grid):
    return grid.attach(xr.Dataset({"map": (("y", "x"), values)}))["map"]


@given(st.integers(-2, 4), st.integers(-1, 3), st.sampled_from([1, -1]), st.sampled_from([1, -1]))
def test_coinciding_cells_are_padded_cropped_and_flipped(column, row, down, across):
    labels = np.arange(6).reshape(2, 3) + 2**60
    source = placed(labels, Grid((2, 3), transform(30, column, row)))[::down, ::across]
    canvas = np.zeros((20, 20), np.int64)
    canvas[8 + row : 10 + row, 8 + column : 11 + column] = labels
    np.testing.assert_array_equal(
        read_labels(MapFile(file=source), Grid((4, 5), transform())), canvas[8:12, 8:13]
    )


def test_longitudes_from_0_meet_longitudes_from_minus_180():
    source = placed([[1, 2, 3, 4]], Grid((1, 4), (90, 0, 0, 0, -90, 45), WGS84))
    assert read_labels(MapFile(file=source), Grid((1, 4), (90, 0, -180, 0, -90, 45), WGS84)).tolist() == [
        [3, 4, 1, 2]
    ]


def test_two_spellings_of_one_crs_are_the_same_grid(tmp_path):
    path = tiff(
        tmp_path / "mask.asc", np.array([[1, 0]], "int32"), (1, 0, 11, 0, -1, 50), "EPSG:4326", "AAIGrid"
    )
    assert read_mask(MapFile(file=path), Grid((1, 3), (1, 0, 10, 0, -1, 50), WGS84)).tolist() == [[0, 1, 0]]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (Grid((2, 2), transform(30, 0.5)), "another grid.*resample"),
        (Grid((6, 6), transform(10)), "another grid.*resample"),
        (Grid((2, 2), transform(30, 2)), "does not overlap"),
        (Grid((2, 3)), "2 rows x 3 columns, not georeferenced.*2 rows x 2 columns"),
    ],
)
def test_a_map_that_does_not_fit_the_grid_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        read_mask(MapFile(file=placed(np.ones(source.shape), source)), Grid((2, 2), transform()))


@pytest.mark.parametrize(
    ("method", "reduce"), [("average", np.mean), ("sum", np.sum), ("min", np.min), ("max", np.max)]
)
def test_resampling_reduces_the_fine_cells_in_each_coarse_one(tmp_path, method, reduce):
    fine = np.random.default_rng(1).integers(0, 250, (60, 60), dtype=np.uint8)
    source = MapFile(
        file=tiff(tmp_path / "fine.tif", fine, transform(10), nodata=fine[31, 25]), resample=method
    )
    expected = reduce(np.where(fine == fine[31, 25], 0, fine).reshape(20, 3, 20, 3), axis=(1, 3))[10:14, 8:11]
    np.testing.assert_allclose(
        read_layer(source, "habitat", grid((4, 3), transform(30, 8, 10))).values, expected
    )


@pytest.mark.parametrize("method", ["average", "sum"])
def test_classes_are_picked_before_resampling_and_counted_by_area(tmp_path, method):
    cover = tiff(tmp_path / "cover.tif", np.array([[1, 2, 3, 3], [2, 9, 3, 1]], "uint8"), transform(50))
    source = {"file": cover, "classes": [1, 2], "per_hectare": 400, "resample": method}
    assert demes(source, onto=grid((1, 2), transform(100))) == [[300, 100]]


@pytest.mark.parametrize(("size", "cells"), [(10, 13), (170, 2)])
def test_averaging_adds_no_habitat_where_a_map_ends(tmp_path, size, cells):
    wood = tiff(tmp_path / "wood.tif", np.ones((cells, cells), "u1"), transform(size, 7, 4))
    found = demes(
        {"file": wood, "resample": "average", "per_hectare": 100}, onto=grid((8, 8), transform(100))
    )
    assert np.sum(found) == (size * cells) ** 2 / 100


@pytest.mark.parametrize(("west", "seam"), [(0, 0), (-180, 180)])
def test_averaging_goes_across_the_seam_of_a_world_map(tmp_path, west, seam):
    world = tiff(
        tmp_path / "world.tif", np.tile(np.arange(36.0), (18, 1)), (10, 0, west, 0, -10, 90), "EPSG:4326"
    )
    onto = Grid((1, 3), (20, 0, seam - 30, 0, -20, 10), WGS84)
    assert demes({"file": world, "resample": "average"}, onto=onto, density=2) == [[67, 35, 3]]


def test_resampling_the_map_that_sets_the_grid_is_warned_of(caplog):
    assert demes({"file": np.ones((1, 1)), "resample": "sum"}) == [[1]] and "does nothing" in caplog.text


def test_gaps_in_a_turnover_map_do_not_lower_its_average(tmp_path):
    rates = tiff(tmp_path / "rates.tif", [[2, np.nan], [4, np.nan]], transform(15))
    landscape, _ = resolved(
        tiff(tmp_path / "map.tif", [[1.0]]), turnover={"file": rates, "resample": "average"}
    )
    assert landscape.turnover.tolist() == [[3]]


def test_a_map_in_degrees_is_resampled_onto_one_in_metres(tmp_path):
    # The zone's central meridian, 75 degrees west, has the easting 500,000.
    halves = tiff(tmp_path / "halves.tif", np.array([[7, 8]], "uint8"), (5, 0, -80, 0, -10, 40), "EPSG:4326")
    labels = read_labels(MapFile(file=halves, resample="nearest"), grid((1, 4), transform(30, -1)))
    assert labels.tolist() == [[7, 8, 8, 8]]


def test_hectares_on_a_map_in_degrees_add_up_to_the_earth():
    earth = placed(np.ones((180, 360)), Grid((180, 360), (1, 0, -180, 0, -1, 90), WGS84))
    assert np.sum(demes({"file": earth, "per_hectare": 1})) == pytest.approx(5.100656e10, rel=1e-4)


def test_a_nodata_value_and_classes_are_compared_in_the_maps_precision():
    values = np.array([[0.1, -3.4e38, 2]], np.float32)
    assert demes({"file": values, "nodata_value": -3.4e38}, density=10) == [[1, 0, 20]]
    assert demes({"file": values, "classes": 0.1}) == [[1, 0, 0]]
    assert demes({"file": np.array([[0, np.nan, 1]]), "classes": 0}) == [[1, 0, 0]]


@pytest.mark.parametrize(
    ("read", "values", "keys", "message"),
    [
        (read_mask, [[1, -9999]], {}, "-9999 at row 0, column 1.*nodata_value: -9999"),
        (read_mask, [[1], [np.inf]], {}, "infinite in 1 cell .inf at row 1, column 0"),
        (read_mask, [[1, np.nan]], {"nodata": "error"}, "no data in 1 cell .row 0, column 1"),
        (read_mask, [[10, 20]], {"classes": [1]}, "its codes: 10, 20"),
        (read_mask, [[1, 1]], {"per_hectare": 1}, "not georeferenced"),
        (read_mask, [[0, 0]], {}, "the sample is empty"),
        (read_mask, [1, 1], {}, "rows x columns"),
        (read_mask, [["a"]], {}, "real numbers"),
        (read_labels, [[1, 1.5]], {}, "not a whole number in 1 cell .1.5 at"),
        (read_labels, [[1, 2]], {"resample": "average"}, "would blend labels"),
    ],
)
def test_bad_values_are_named(read, values, keys, message):
    with pytest.raises(InputError, match=message):
        read(MapFile(file=np.array(values), **keys), None)
