import numpy as np
import pytest
import xarray as xr
from tests.driftlab.maps.making import grid, transform

from driftlab.maps.grid import WGS84, Grid
from driftlab.runtime.errors import InputError


def stored(path, grid):
    values = np.arange(grid.cells, dtype=float).reshape(grid.shape)
    grid.attach(xr.Dataset({"demes": (("y", "x"), values)})).to_netcdf(path)
    return values


@pytest.mark.parametrize(
    "original",
    [
        Grid((3, 4)),
        Grid((1, 1)),
        Grid((3, 4), (1 / 120, 0, -78.375, 0, -1 / 120, 0.975), WGS84),
        Grid((1, 4), (0.1, 0, 10, 0, 0.1, 50), WGS84),
        Grid((3, 4), (30, 5, 1000, 5, -30, 2000)),
        Grid((3, 4), (1, 0, -0.5, 0, 1, -0.5)),
    ],
)
def test_a_grid_comes_back_exactly_from_netcdf(tmp_path, original):
    stored(tmp_path / "map.nc", original)
    assert Grid.of(xr.load_dataset(tmp_path / "map.nc")) == original


@pytest.mark.parametrize(
    ("affine", "crs"), [(transform(), "EPSG:32618"), ((0.5, 0, 10, 0, -0.5, 50), "EPSG:4326")]
)
def test_gdal_reads_the_attached_georeferencing(tmp_path, affine, crs):
    rasterio = pytest.importorskip("rasterio")
    values = stored(tmp_path / "map.nc", grid((3, 4), affine, crs))
    with rasterio.open(tmp_path / "map.nc") as file:
        assert (tuple(file.transform)[:6], file.crs.to_string()) == (affine, crs)
        np.testing.assert_array_equal(file.read(1), values)


def test_a_sliced_and_flipped_dataset_has_its_own_grid():
    dataset = Grid((4, 4), (10, 0, 100, 0, -10, 200)).attach(xr.Dataset({"k": (("y", "x"), np.ones((4, 4)))}))
    assert Grid.of(dataset.isel(x=slice(1, 3), y=slice(None, None, -1))).transform == (10, 0, 110, 0, 10, 160)


@pytest.mark.parametrize(
    ("latitude", "east", "north"), [(0, 111_320, 110_574), (45, 78_847, 111_132), (75, 28_902, 111_618)]
)
def test_a_degree_has_its_tabulated_length(latitude, east, north):
    sides = Grid((1, 1), (1, 0, 0, 0, -1, latitude + 0.5), WGS84).cell_sides()
    np.testing.assert_allclose(np.ravel(sides), [east, north], atol=1)


def test_uneven_cells_are_refused(caplog):
    def size(latitude):
        return Grid((1, 1), (0.01, 0, 0, 0, -0.01, latitude + 0.005), WGS84).cell_size()

    assert size(0) == pytest.approx((1113.20 * 1105.74) ** 0.5, rel=1e-5) and not caplog.text
    with pytest.raises(InputError, match="788.5 m to 1,111 m.*no one cell size can serve"):
        size(45)


@pytest.mark.parametrize("version", ["WKT1_GDAL", "WKT2_2019"])
@pytest.mark.parametrize(
    ("crs", "y", "metres"),
    [
        ("EPSG:32618", 4e6, 100),
        ("EPSG:32618+5703", 4e6, 100),
        ("EPSG:2263", 2e5, 30.48006),
        ("EPSG:3857", 8_399_738, 50.08382),  # at 60 degrees: half of 100 m, times sqrt(M N) / a
        ("+proj=utm +zone=18 +ellps=intl +towgs84=1,2,3,4,5,6,7 +units=ft", 1e7, 30.48),
    ],
)
def test_projected_cells_are_measured_on_the_ground(version, crs, y, metres):
    wkt = pytest.importorskip("rasterio").CRS.from_user_input(crs).to_wkt(version=version)
    assert Grid((2, 2), (100, 0, 0, 0, -100, y + 100), wkt).cell_size() == pytest.approx(metres, rel=1e-6)


@pytest.mark.parametrize(
    "crs", ["ESRI:54004", "EPSG:3994", "EPSG:4087", "EPSG:3413", "ESRI:54030", "EPSG:4807"]
)
def test_a_cell_has_the_area_of_its_geodesic_outline_in_any_crs(crs):
    pyproj = pytest.importorskip("pyproj")
    there = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True)
    (x, east), (y, _) = there.transform([20, 20.02], [58, 58])
    cells = Grid((300, 200), (east - x, 0, x, 0, x - east, y), pyproj.CRS(crs).to_wkt())
    areas = np.broadcast_to(cells.cell_areas(), cells.shape)
    for row, column in (0, 0), (151, 77), (299, 199):
        corners = cells.to_map(column + np.array([0, 0, 1, 1]), row + np.array([0, 1, 1, 0]))
        outline = there.transform(*corners, direction="INVERSE")
        assert areas[row, column] == pytest.approx(
            pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*outline)[0], rel=1e-3
        )


def test_sheared_cells_are_refused_though_their_area_is_true():
    sinusoidal = grid((2, 2), (100, 0, -9.3e6, 0, -100, 5.2e6), "ESRI:54008")
    assert sinusoidal.cell_areas().item() == 1e4
    for measure in sinusoidal.cell_size, sinusoidal.cell_spacing:
        with pytest.raises(InputError, match="no one cell size can serve; add `grid"):
            measure()


@pytest.mark.parametrize("affine", [transform(), (0.01, 0, 10, 0, -0.01, 50)])
def test_coordinates_with_no_crs_have_no_metres(affine):
    assert Grid((2, 2), affine).known_areas is None
    with pytest.raises(InputError, match="could be degrees or metres"):
        Grid((2, 2), affine).cell_size()
