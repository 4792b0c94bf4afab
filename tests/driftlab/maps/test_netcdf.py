import netCDF4
import numpy as np
import pytest
import xarray as xr
from tests.driftlab.maps.making import demes, resolved

from driftlab.maps import projections
from driftlab.runtime.errors import InputError


@pytest.mark.parametrize(
    ("dtype", "attributes", "expected"),
    [
        ("u1", {"valid_range": np.uint8([10, 100])}, [0, 50, 100, 0]),
        ("i2", {"valid_max": np.int16(100), "scale_factor": 0.1, "add_offset": 2.0}, [2, 7, 12, 0]),
        ("i2", {"valid_min": 4.5, "scale_factor": np.float32(0.1)}, [0, 5, 10, 20]),
        ("i1", {"_Unsigned": "true", "valid_range": np.int8([10, -6])}, [0, 50, 100, 200]),
        ("f4", {"missing_value": np.float32([50, 200])}, [2, 0, 100, 0]),
    ],
)
def test_packing_and_masks_are_applied_once_however_the_variable_was_opened(
    tmp_path, dtype, attributes, expected
):
    with netCDF4.Dataset(tmp_path / "map.nc", "w") as file:
        variable = file.createVariable(
            "n", dtype, (file.createDimension("y", 1), file.createDimension("x", 4))
        )
        variable[:] = np.array([[2, 50, 100, 200]]).astype(dtype)
        variable.setncatts(attributes)
    assert demes(tmp_path / "map.nc") == [expected]
    for decoded in {False, "missing_value" not in attributes}:
        assert demes(xr.load_dataarray(tmp_path / "map.nc", mask_and_scale=decoded)) == [expected]


def test_cells_that_were_never_written_and_an_arrays_nodata_are_empty(tmp_path):
    with netCDF4.Dataset(tmp_path / "map.nc", "w") as file:
        file.createVariable("n", "f4", (file.createDimension("y", 1), file.createDimension("x", 2)))[0, 0] = 3
    assert demes(tmp_path / "map.nc") == demes(xr.DataArray([[3, 255]], attrs={"nodata": 255})) == [[3, 0]]


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF3_64BIT"])
@pytest.mark.parametrize("unlimited", [[], ["y"]])
def test_a_classic_file_that_was_cut_short_is_named(tmp_path, form, unlimited):
    array = xr.DataArray(
        np.ones((7, 9), "i1"), {"x": np.arange(9.0)}, ("y", "x"), "n", {"note": "é", "k": [1, 2]}
    )
    array.to_netcdf(path := tmp_path / "map.nc", format=form, unlimited_dims=unlimited)
    assert np.sum(demes(path)) == 63
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="is damaged"):
        demes(path)


@pytest.mark.parametrize(("unit", "metres"), [("m", 1), ("km", 1000), ("kilometers", 1000)])
def test_a_projection_by_cf_parameters_places_the_map(tmp_path, unit, metres):
    pytest.importorskip("pyproj")
    mapping = {
        "grid_mapping_name": "transverse_mercator",
        "longitude_of_central_meridian": 9.0,
        "latitude_of_projection_origin": 0.0,
        "scale_factor_at_central_meridian": 0.9996,
        "false_easting": 5e5 / metres,
    }
    centres = {"x": [500_500, 501_500], "y": [1500, 500]}
    places = {axis: (axis, np.divide(values, metres), {"units": unit}) for axis, values in centres.items()}
    wood = ("y", "x"), np.ones((2, 2)), {"grid_mapping": "utm"}
    xr.Dataset({"wood": wood, "utm": ((), 0, mapping)}, places).to_netcdf(tmp_path / "map.nc")
    landscape, grid = resolved({"file": tmp_path / "map.nc", "per_hectare": 2})
    assert landscape.demes.tolist() == [[200, 200]] * 2
    assert projections.project(*grid.to_map(0, 2), grid.crs, projections.WGS84) == pytest.approx(
        [9, 0], abs=1e-9
    )


def test_coordinates_in_float32_are_fitted_and_uneven_ones_are_refused(caplog):
    centres = 1e-4 * (np.arange(300) + 0.5)
    array = xr.DataArray(
        np.ones((300, 300)), {"lat": np.float32(-5 - centres), "lon": np.float32(170 + centres)}
    )
    assert resolved(array)[1].transform == pytest.approx((1e-4, 0, 170, 0, -1e-4, -5), abs=1e-6)
    assert not caplog.text
    with pytest.raises(InputError, match="`lat` is not evenly spaced"):
        resolved(array.assign_coords(lat=centres**2))
