import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.driftlab.maps.making import CORNER, UTM, box, demes, moved, polygons, resolved, tiff, transform

from driftlab.maps import regrid
from driftlab.maps.grid import Grid
from driftlab.maps.layers import read_labels
from driftlab.runtime.errors import InputError
from driftlab.runtime.readings import READ
from driftlab.scenario.preparation import prepare
from driftlab.study.experiment import Experiment
from driftlab.study.maps import MapFile

pyproj = pytest.importorskip("pyproj")
COVER = np.random.default_rng(3).integers(1, 4, (12, 18), dtype=np.uint8)
NORMAL = {"kind": "normal", "sigma": 1}


def blocks(values, side):
    return values.reshape(len(values) // side, side, -1, side).sum(axis=(1, 3))


@pytest.fixture
def cover(tmp_path):
    """Cells of a hectare."""
    return tiff(tmp_path / "cover.tif", COVER, transform(100))


def test_counts_are_summed_and_cover_is_counted_by_area(cover):
    grid = {"cell_size": 300}
    assert demes({"file": cover, "values": "counts"}, grid=grid) == blocks(COVER, 3).tolist()
    assert demes({"file": cover, "classes": 3}, grid=grid, density=2) == (2 * blocks(COVER == 3, 3)).tolist()
    assert (
        demes({"file": cover, "between": [2, 3], "per_hectare": 7}, grid=grid)
        == (7 * blocks(COVER > 1, 3)).tolist()
    )
    by_class = {"file": cover, "per_hectare": {1: 5, 3: 40}}
    assert demes(by_class, grid=grid) == blocks(np.array([0, 5, 0, 40])[COVER], 3).tolist()
    assert demes(by_class) == np.array([0, 5, 0, 40])[COVER].tolist()


def test_a_true_crs_keeps_its_own_cells(cover):
    counts = {"file": cover, "values": "counts"}
    landscape, grid = resolved(counts, grid={})
    assert landscape.demes.tolist() == COVER.tolist() and grid == resolved(counts)[1]


@pytest.mark.parametrize("size", [50, 100, 300])
def test_maps_are_combined_in_their_own_cells_whatever_the_grids(tmp_path, cover, size):
    reserve = polygons(tmp_path / "reserve.gpkg", [box(0, 0, 750, 1200)])
    kept = {"file": cover, "classes": [1, 2], "within": reserve}
    habitat = {"any_of": [{"file": cover, "classes": 3}, kept], "without": {"file": cover, "classes": 1}}
    inside = np.arange(36) < 15
    fine = COVER.repeat(2, 0).repeat(2, 1)
    expected = (fine == 3) | ((fine == 2) & inside)
    found = demes({**habitat, "per_hectare": 4}, grid={"cell_size": size})
    assert (
        found == blocks(expected, size // 50).tolist() == demes(habitat, grid={"cell_size": size}, density=4)
    )


def test_each_member_may_have_its_own_density(cover):
    members = [
        {"file": cover, "between": [2, 3], "per_hectare": 5},
        {"file": cover, "classes": 3, "per_hectare": 9},
    ]
    expected = np.array([0, 0, 5, 9])[COVER]
    assert demes({"any_of": members}) == expected.tolist()
    assert demes({"any_of": members}, grid={"cell_size": 200}) == blocks(expected, 2).tolist()


def test_sparse_populations_keep_their_total_and_less_habitat_never_has_more(tmp_path):
    shares = np.random.default_rng(1).random((200, 200))
    less = np.where(shares < 0.5, shares / 2, shares)
    maps = [
        {"file": tiff(tmp_path / f"{at}.tif", each), "per_hectare": 3}
        for at, each in enumerate((shares, less))
    ]
    now, grid = resolved(maps[0], grid={})
    then, _ = resolved(maps[1], onto=grid, grid={})
    assert now.demes.sum() == pytest.approx(0.27 * shares.sum(), abs=3 * 55)  # the deviation of coin tosses
    assert (then.demes <= now.demes).all() and (then.demes == now.demes)[shares >= 0.5].all()
    uniform = {"file": tiff(tmp_path / "full.tif", np.ones((200, 200))), "per_hectare": 3}
    assert np.sum(demes(uniform, grid={})) == pytest.approx(10_800, abs=10)


def test_cells_that_join_scattered_patches_are_warned_of(tmp_path, caplog):
    scattered = tiff(tmp_path / "woods.tif", np.kron(np.ones((4, 4)), np.pad([[1.0]], 2)))
    for size, warned in (30, False), (150, True):
        dispersal = {"kind": "normal", "sigma": 20, "units": "m"}
        resolved({"file": scattered, "per_hectare": 500}, grid={"cell_size": size}, dispersal=dispersal)
        assert ("A cell joins the patches in it" in caplog.text) == warned


def test_a_region_and_its_buffer_crop_every_habitat_map(tmp_path):
    habitat = {
        "file": tiff(tmp_path / "map.tif", np.ones((100, 100), "u1"), transform(100)),
        "per_hectare": 100,
    }
    park = polygons(tmp_path / "park.geojson", [moved(box(3000, 3000, 5000, 4000), "EPSG:4326")], "EPSG:4326")
    settings = {"region": park, "buffer": 450}
    landscape, grid = resolved(habitat, grid=settings)
    assert landscape.demes.sum() == pytest.approx((2e6 + 6000 * 450 + np.pi * 450**2) / 100, rel=1e-3)
    assert grid.shape == (20, 30) and grid.transform == (100, 0, CORNER[0] + 2500, 0, -100, CORNER[1] - 2500)
    assert demes(habitat, onto=grid, grid=settings) == landscape.demes.tolist()


@pytest.mark.parametrize("size", [70, 100, 333, None])
def test_a_small_region_of_a_coarse_map_loses_nothing_at_its_edge(tmp_path, size):
    world = tiff(tmp_path / "map.tif", np.ones((9, 9), "u1"), (0.1, 0, -75.4, 0, -0.1, 36.6), "EPSG:4326")
    settings = {"region": polygons(tmp_path / "plot.gpkg", [box(0, 0, 1000, 1000)]), "cell_size": size}
    assert np.sum(demes({"file": world, "per_hectare": 1000}, grid=settings)) == pytest.approx(
        1e5 / 0.9996**2, rel=1e-3
    )


def test_only_the_regions_window_is_read(tmp_path):
    values = np.full((50, 50), -1.0)
    values[10:20, 20:40] = 2
    region = polygons(tmp_path / "park.shp", [box(600, 300, 1200, 600)])
    assert demes(tiff(tmp_path / "map.tif", values), grid={"region": region}) == [[2] * 20] * 10


@pytest.mark.parametrize(("west", "region"), [(-180, [179, -17, -179, -16]), (0, [-1, 50, 1, 51])])
def test_a_region_may_cross_the_seam_of_a_world_map(tmp_path, west, region):
    world = tiff(tmp_path / "world.tif", np.ones((180, 360), "u1"), (1, 0, west, 0, -1, 90), "EPSG:4326")
    landscape, _ = resolved({"file": world, "per_hectare": 1}, grid={"region": region, "cell_size": 5000})
    outline = np.linspace(0, 2, 50), np.linspace(2, 0, 50)
    area, _ = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(
        np.ravel(outline), np.repeat(region[1::2], 50)
    )
    assert landscape.demes.sum() == pytest.approx(area / 1e4, rel=1e-3)


def test_windows_and_tiles_change_nothing(tmp_path, cover, monkeypatch):
    keys = {"classes": [2, 3], "per_hectare": 1000}
    grid = {"cell_size": 170, "crs": "EPSG:32619"}
    whole = demes({"file": cover, **keys}, grid=grid)
    halves = [
        tiff(tmp_path / "tile_w.tif", COVER[:, :10], transform(100)),
        tiff(tmp_path / "tile_e.tif", COVER[:, 9:], transform(100, 30)),  # with a column in common
    ]
    assert demes({"file": tmp_path / "tile_*.tif", "values": "counts"}) == COVER.tolist()
    monkeypatch.setattr(regrid, "BLOCK_CELLS", 16)
    assert demes({"file": halves, **keys}, grid=grid) == whole == demes({"file": cover, **keys}, grid=grid)


def test_a_member_may_lack_its_class_in_the_region_but_not_in_the_whole_map(tmp_path, caplog):
    path = tiff(tmp_path / "map.tif", np.array([[3, 3, 3, 1]], "u1"))
    region = polygons(tmp_path / "park.gpkg", [box(0, 0, 60, 30)])
    members = [{"file": path, "classes": code} for code in (3, 1, 7)]
    assert demes({"any_of": members[:2]}, grid={"region": region}) == [[1, 1]]
    assert "has no cell in `classes: [1]`" in caplog.text
    with pytest.raises(InputError, match="its codes: 1, 3"):
        demes({"any_of": members}, grid={})


def test_two_years_are_no_tiles(tmp_path, cover):
    tiff(tmp_path / "cover2.tif", COVER, transform(100))
    with pytest.raises(InputError, match="cover.tif and cover2.tif cover the same cells"):
        demes(tmp_path / "cover*")


@pytest.mark.parametrize("size", [37, 230])
def test_a_reserve_keeps_exactly_the_individuals_of_the_cells_within_it(tmp_path, cover, size, caplog):
    keys, settings = (
        {"file": cover, "classes": [2, 3], "per_hectare": 1e4},
        {"cell_size": size, "crs": "EPSG:32619"},
    )
    now, grid = resolved(keys, grid=settings)
    reserve = polygons(tmp_path / "reserve.gpkg", [box(-500, -500, 1000, 2000)])
    future = resolved({**keys, "within": reserve}, onto=grid, grid=settings)[0]
    inside = grid.shape[1] // 3
    assert (future.demes <= now.demes).all() and (future.demes == now.demes)[:, :inside].all()
    assert future.demes.sum() == pytest.approx(1e4 * (COVER[:, :10] > 1).sum(), rel=0.01)
    caplog.set_level(READ)
    resolved(tiff(tmp_path / "wider.tif", np.ones((12, 30)), transform(100)), onto=grid, grid=settings)
    assert "left out: what lies beyond" in caplog.text


def test_tiles_with_other_cells_need_a_grid(tmp_path):
    tiles = [
        tiff(tmp_path / "a.tif", np.ones((3, 3)), transform(100)),
        tiff(tmp_path / "b.tif", np.ones((4, 8)), transform(75, 5)),
    ]
    assert demes({"file": tiles, "per_hectare": 4}, grid={"cell_size": 150}) == [[9] * 5] * 2
    with pytest.raises(InputError, match="do not line up.*grid"):
        demes(tiles)


def test_turnover_and_labels_follow_the_grid_even_after_it_is_stored(tmp_path):
    habitat = tiff(tmp_path / "map.tif", np.ones((2, 4)))
    rates = tiff(tmp_path / "rates.tif", [[2, np.nan, 1, 1], [4, np.nan, 1, 5]])
    landscape, grid = resolved(habitat, turnover=rates, grid={"cell_size": 60})
    assert landscape.turnover.tolist() == [[3, 2]]
    zones = tiff(tmp_path / "zones.tif", np.array([[7, 7, 7, 9, 9]] * 3, "u1"), transform(24))
    assert read_labels(MapFile(file=zones), Grid.of(grid.attach(xr.Dataset()))).tolist() == [[7, 9]]


@pytest.mark.parametrize("grid", [None, {"cell_size": 600}])
def test_a_mask_that_cuts_through_cells_samples_the_individuals_within_it(tmp_path, cover, grid):
    mask = {
        "file": polygons(tmp_path / "plot.gpkg", [box(0, 0, 450, 300)]),
        "within": {"file": cover, "classes": 3},
    }
    habitat = {"file": cover, "between": [2, 3], "per_hectare": 10}
    scenario = {"kind": "map", "habitat": habitat, "grid": grid, "dispersal": NORMAL}
    sample = prepare(Experiment(scenario=scenario, speciation=0.1, sample={"mask": mask})).sample
    assert sample.size == ((COVER[:3, :5] == 3) * [10, 10, 10, 10, 5]).sum()


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        ("closed", [[0, 0, 0, 0, 0, 0], [0, 0, 3, 0, 0, 0], [0, 0, 0, 2, 0, 0], [0, 0, 0, 0, 0, 0]]),
        ("wrap", [[4, 0, 0, 0, 0, 1], [0, 0, 3, 0, 0, 0], [0, 0, 0, 2, 0, 0], [0, 0, 0, 0, 0, 0]]),
        ("infinite", [[4, 0, 0, 0, 0, 1], [0, 0, 3, 0, 0, 0], [0, 0, 0, 2, 0, 0], [0, 0, 0, 0, 0, 0]]),
    ],
)
def test_small_patches_are_emptied(edges, expected):
    habitat = np.array([[4, 0, 0, 0, 0, 1], [0, 0, 3, 0, 0, 0], [0, 0, 0, 2, 0, 0], [0, 0, 0, 0, 0, 0]])
    assert demes(habitat, smallest_patch=5, edges=edges) == expected
    with pytest.raises(InputError, match="none of its patches reaches"):
        demes(habitat, smallest_patch=6)


@pytest.mark.parametrize(
    ("keys", "grid", "message"),
    [
        ({}, {"region": [10, 50, 11, 51]}, "does not overlap.*x from 10 to 11.*UTM zone 18N"),
        ({}, {"region": [10, 51, 11, 50]}, "south below north"),
        ({}, {"region": [10, 50, 11]}, "four numbers"),
        ({}, {"buffer": 100}, "widens a `region`"),
        ({}, {"crs": "EPSG:4326"}, "no projection"),
        ({}, {"crs": "UTM 18"}, "grid.crs: 'UTM 18' is not a known CRS"),
        ({}, {"cell_size": 0.001}, "cells, and the limit"),
        ({"file": np.ones((2, 2))}, {}, "not georeferenced"),
        ({"classes": [7]}, {"cell_size": 250}, "its codes: 1, 2, 3"),
        ({"per_hectare": {7: 10}}, {}, r"`per_hectare: \[7\]`.*its codes: 1, 2, 3"),
        ({"between": [5, 9]}, {}, "run from 1 to 3"),
        ({"between": [1, 2], "classes": 1}, {}, "keep one"),
        ({"within": COVER}, None, "should be cover from 0 to 1"),
        ({"within": {"file": COVER, "per_hectare": 1}}, None, "move `per_hectare` out"),
        ({"within": {"fiel": "a.tif"}}, None, "within.fiel: unknown key; did you mean `file`"),
        ({"unheard_of": 1}, None, "unknown key"),
        ({"any_of": ["a.tif"]}, None, "either `file`"),
        ({"where": {"a": 1}}, None, "a raster, so `where` does not apply"),
        ({"file": "none_*.tif"}, None, "matches no file"),
    ],
)
def test_what_cannot_be_gridded_is_named(cover, keys, grid, message):
    with pytest.raises(InputError, match=message):
        demes({"file": cover, **keys}, grid=grid)


CRSS = [
    UTM,
    "EPSG:32619",
    "EPSG:4326",
    "EPSG:3857",
    "EPSG:6933",
    "ESRI:54008",
    "EPSG:5070",
    "EPSG:2264",
    "EPSG:3413",
]


def saved(folder, values, affine, crs, form):
    if form == "netcdf":
        dataset = xr.Dataset({"cover": (("y", "x"), values)})
        Grid(values.shape, affine, pyproj.CRS(crs).to_wkt()).attach(dataset).isel(
            y=slice(None, None, -1)
        ).to_netcdf(folder / "map.nc")
        return folder / "map.nc"
    if form == "tiles":
        tiff(folder / "north.tif", values[:40], affine, crs)
        tiff(folder / "south.tif", values[40:], (*affine[:5], affine[5] + 40 * affine[4]), crs)
        return folder / "*th.tif"
    return tiff(folder / f"map.{form}", values, affine, crs, {"tif": "GTiff", "asc": "AAIGrid"}[form])


@settings(deadline=None, derandomize=True, max_examples=24)
@given(
    st.sampled_from(CRSS),
    st.sampled_from(["tif", "asc", "netcdf", "tiles", "shp", "gpkg"]),
    st.integers(150, 260),
    st.integers(40, 400),
)
def test_one_landscape_has_the_same_individuals_in_the_same_places(tmp_path_factory, crs, form, cells, size):
    """Two woods, drawn into each CRS by testing the centre of each cell."""
    import shapely

    folder = tmp_path_factory.mktemp("woods")
    woods = [box(0, 0, 1200, 800), box(2600, 1500, 2601, 1501).buffer(500)]
    there = [moved(wood, crs) for wood in woods]
    if form in ("shp", "gpkg"):
        file = polygons(folder / f"map.{form}", there, crs)
    else:
        west, south, east, north = shapely.total_bounds(there)
        side = max(east - west, north - south) / cells
        affine = (side, 0, west - 1.3 * side, 0, -side, north + 1.7 * side)
        x, y = Grid((cells + 3,) * 2, affine).to_map(*np.meshgrid(*[np.arange(cells + 3) + 0.5] * 2))
        file = saved(
            folder, shapely.contains_xy(shapely.union_all(there), x, y).astype("u1"), affine, crs, form
        )
    landscape, grid = resolved({"file": file, "per_hectare": 300}, grid={"cell_size": size})
    rows, columns = np.nonzero(landscape.demes)
    individuals = landscape.demes[rows, columns]
    back = pyproj.Transformer.from_crs(grid.crs, UTM, always_xy=True)
    centres = shapely.points(*back.transform(*grid.to_map(columns + 0.5, rows + 0.5)))
    distances = np.array([shapely.distance(wood, centres) for wood in woods])
    assert distances.min(axis=0).max() < 0.72 * size + 25
    for at, wood in enumerate(woods):
        own = distances.argmin(axis=0) == at
        assert individuals[own].sum() == pytest.approx(0.03 * wood.area, rel=0.025)
        middle = np.average(shapely.get_coordinates(centres[own]), axis=0, weights=individuals[own])
        assert wood.centroid.distance(shapely.Point(middle)) < 15 + size / 20
