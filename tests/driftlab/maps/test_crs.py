"""A CRS that a map points to is found, or asked for."""

import numpy as np
import pytest
import xarray as xr
from tests.driftlab.maps.making import resolved, tiff

from driftlab.maps.parts import parts_of
from driftlab.runtime.errors import InputError

pyproj = pytest.importorskip("pyproj")
FEET = pyproj.CRS(2263)
TREES = round(16 * (1000 * 1200 / 3937) ** 2 / 1e4 * 100)  # in 16 cells of 1,000 US survey feet
AXES = {"y": 200_000 - 1000 * np.arange(4.0), "x": 1_000_000 + 1000 * np.arange(4.0)}


def trees(file, **keys):
    return pytest.approx(resolved({"file": file, "per_hectare": 100, **keys})[0].demes.sum(), abs=2)


def dataset(attributes, **variables):
    return xr.Dataset({"cover": (("y", "x"), np.ones((4, 4)), attributes), **variables}, AXES)


@pytest.mark.parametrize(
    "stored",
    [
        dataset({"grid_mapping": "feet: x y"}, feet=((), 0, FEET.to_cf())),
        dataset(
            {"grid_mapping": "degrees: lat lon feet: x y"},
            degrees=((), 0, pyproj.CRS(4326).to_cf()),
            feet=((), 0, FEET.to_cf()),
        ),
        dataset({"grid_mapping": "crs"}, crs=((), 0, {"epsg_code": "EPSG:2263"})),
        dataset({}, crs=((), 0, FEET.to_cf())),
        dataset({"esri_pe_string": FEET.to_wkt("WKT1_ESRI")}),
        dataset({"crs": "+init=epsg:2263"}),
        dataset({}).assign_attrs(crs="EPSG:2263"),
    ],
)
def test_a_netcdf_file_keeps_its_crs_wherever_it_states_it(tmp_path, stored):
    stored.to_netcdf(tmp_path / "map.nc")
    assert trees(tmp_path / "map.nc") == TREES


def test_a_data_array_finds_its_crs_in_the_file_that_it_came_from(tmp_path):
    dataset({"grid_mapping": "feet"}, feet=((), 0, FEET.to_cf())).to_netcdf(tmp_path / "map.nc")
    with xr.open_dataset(tmp_path / "map.nc") as stored:
        assert trees(stored["cover"]) == TREES


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (dataset({"grid_mapping": "feet"}, feet=((), 0, FEET.to_cf()))["cover"], "its CRS is in `feet`"),
        (dataset({"crs": "the state plane"})["cover"], "its CRS cannot be read"),
        (dataset({})["cover"], "has no CRS"),
    ],
)
def test_a_crs_that_a_data_array_has_lost_is_asked_for(array, message):
    with pytest.raises(InputError, match=f"{message}.*crs: EPSG:CODE"):
        trees(array)
    assert trees(array, crs=2263) == TREES
    assert trees(array, crs="metres") == 16 * 100 * 100


def test_a_prj_beside_a_geotiff_is_read_and_known_to_the_plan(tmp_path):
    file = tiff(tmp_path / "map.tif", np.ones((4, 4), "u1"), (1000, 0, 1e6, 0, -1000, 2e5), crs=None)
    (prj := tmp_path / "map.prj").write_text(FEET.to_wkt("WKT1_ESRI"))
    assert trees(file) == TREES and str(prj) in parts_of(file)
    prj.write_text("Projection STATEPLANE")
    with pytest.raises(InputError, match="map.prj holds no CRS"):
        trees(file)
    assert trees(file, crs="EPSG:2263") == TREES
