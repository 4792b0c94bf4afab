import shutil

import numpy as np
import pytest
from tests.driftlab.maps.making import CORNER, UTM, box, demes, grid, moved, polygons, tiff, transform

from driftlab.maps.layers import read_layer, read_named_labels
from driftlab.maps.parts import parts_of
from driftlab.runtime.errors import InputError
from driftlab.study.maps import MapFile
from driftlab.study.mistakes import validated
from driftlab.study.scenario import MapScenario, input_files

shapely = pytest.importorskip("shapely")
RESERVES = [box(0, 0, 150, 100), box(100, 0, 200, 50), box(200, 100, 300, 200)]
COLUMNS = {"NAME": ["Rivière", "Morne", "Anse"], "CAT": ["II", "Ia", "V"], "ID": [30, 10, 20]}
GRID = grid((2, 3), transform(100))


def shares(file, **keys):
    return read_layer(MapFile(file=file, **keys), "habitat", GRID).values.round(4).tolist()


@pytest.fixture
def reserves(tmp_path):
    return polygons(tmp_path / "reserves.shp", RESERVES, **COLUMNS)


@pytest.mark.parametrize(("form", "crs"), [("shp", UTM), ("gpkg", "EPSG:3857"), ("geojson", "EPSG:4326")])
def test_polygons_give_the_covered_share_with_overlaps_counted_once(tmp_path, form, crs):
    (tmp_path / "download" / "inner").mkdir(parents=True)
    file = polygons(
        tmp_path / "download" / "inner" / f"reserves.{form}",
        [moved(each, crs) for each in RESERVES],
        crs,
        **COLUMNS,
    )
    for each in file, shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "download"):
        assert shares(each) == [[1, 0.75, 0], [0, 0, 1]]
        assert shares(each, where={"cat": ["Ia", "II"], "ID": "10"}) == [[0, 0.5, 0], [0, 0, 0]]


def test_holes_stay_and_crossed_rings_are_repaired(tmp_path):
    x, y = CORNER
    bow = shapely.Polygon([(x + 200, y), (x + 300, y - 100), (x + 300, y), (x + 200, y - 100)])
    file = polygons(tmp_path / "woods.gpkg", [box(0, 0, 200, 200) - box(50, 50, 100, 150), bow])
    assert shares(file) == [[0.75, 1, 0.5], [0.75, 1, 0]]


def test_labels_keep_their_names(reserves):
    labels, names = read_named_labels(MapFile(file=reserves, attribute="NAME"), grid((4, 6), transform(50)))
    assert names == {1: "Anse", 2: "Morne", 3: "Rivière"}
    assert labels.tolist() == [[3, 3, 3, 2, 0, 0], [3, 3, 3, 0, 0, 0], [0, 0, 0, 0, 1, 1], [0, 0, 0, 0, 1, 1]]
    labels, names = read_named_labels(MapFile(file=reserves, attribute="ID", where={"CAT": "V"}), GRID)
    assert labels.tolist() == [[0, 0, 0], [0, 0, 20]] and names == {20: "20"}


def test_polygons_are_a_habitat_with_densities_by_attribute(reserves):
    habitat = {"file": reserves, "attribute": "ID", "per_hectare": {30: 8, 20: 100}}
    assert demes(habitat, grid={"cell_size": 100}) == [[8, 4, 0], [0, 0, 100]]
    for settings in None, {}:
        with pytest.raises(InputError, match="add `grid: {cell_size"):
            demes(habitat, grid=settings)


def test_polygons_that_bound_themselves_lose_next_to_nothing(tmp_path):
    wood = polygons(tmp_path / "wood.gpkg", [box(0, 0, 1, 1).buffer(400)])
    found = np.sum(demes({"file": wood, "per_hectare": 1000}, grid={"region": wood, "cell_size": 250}))
    assert found == pytest.approx(np.pi * 400**2 / 10, rel=0.015)


def test_a_zip_file_of_several_shapefiles_needs_a_layer(tmp_path):
    (folder := tmp_path / "download").mkdir()
    polygons(folder / "parks.shp", RESERVES[:1])
    polygons(folder / "points.shp", [RESERVES[2].centroid])
    assert shares(shutil.make_archive(tmp_path / "one", "zip", folder), point_hectares=0) == [
        [1, 0.5, 0],
        [0, 0, 0],
    ]
    polygons(folder / "mines.shp", RESERVES[2:])
    both = shutil.make_archive(tmp_path / "both", "zip", folder)
    assert shares(both, layer="mines") == [[0, 0, 0], [0, 0, 1]]
    with pytest.raises(InputError, match="among: mines, parks, points"):
        shares(both)


def test_a_layer_is_chosen_never_guessed(tmp_path):
    for layer, shape in zip(("parks", "mines"), RESERVES[::2], strict=True):
        file = polygons(tmp_path / "land.gpkg", [shape], layer=layer)
    assert shares(file, layer="mines") == [[0, 0, 0], [0, 0, 1]]
    for keys in {}, {"layer": "roads"}:
        with pytest.raises(InputError, match="parks, mines"):
            shares(file, **keys)


@pytest.mark.parametrize(
    ("lost", "keys", "message"),
    [
        ("", {"where": {"IUCN": "II"}}, "no column `IUCN`; its columns are: NAME, CAT, ID"),
        ("", {"where": {"NAME": "Riviere"}}, "did you mean 'Rivière'. It has: Anse; Morne; Rivière"),
        ("", {"where": {"CAT": ["V", "ia"]}}, "is 'ia'; did you mean 'Ia'"),
        ("", {"where": {"NAME": ["Anse", "Mornne"]}}, "is 'Mornne'; did you mean 'Morne'"),
        ("", {"attribute": "NAME"}, "holds text"),
        ("", {"classes": 1}, "no classes"),
        ("", {"band": 1}, "`band` does not apply"),
        (".shx", {}, "lacks reserves.shx.*.dbf, .prj"),
        (".prj", {}, "has no CRS"),
        (".dbf", {"where": {"CAT": "V"}}, r"its columns are: none .*\.dbf"),
    ],
)
def test_a_mistake_is_named_with_what_is_there(tmp_path, reserves, lost, keys, message):
    (tmp_path / f"reserves{lost}").unlink(missing_ok=True)
    with pytest.raises(InputError, match=message):
        shares(reserves, **keys)


def test_a_protected_area_download_need_not_have_every_status(tmp_path):
    file = polygons(tmp_path / "wdpa.gpkg", RESERVES[::2], STATUS=["Proposed", "Designated"])
    assert shares(file, where={"STATUS": ["Designated", "Inscribed"]}) == [[0, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("shape", "crs", "message"),
    [
        (RESERVES[0].boundary, UTM, "only LineString features"),
        (box(5000, 0, 5100, 100), UTM, "does not overlap.*x from 505000 to 505100"),
        (RESERVES[0], "EPSG:4326", "cannot be longitude"),
    ],
)
def test_shapes_that_cannot_serve_are_refused(tmp_path, shape, crs, message):
    with pytest.raises(InputError, match=message):
        shares(polygons(tmp_path / "shapes.gpkg", [shape], crs))


def test_a_shapefile_that_was_cut_short_is_named(tmp_path, reserves):
    (tmp_path / "reserves.shp").write_bytes((tmp_path / "reserves.shp").read_bytes()[:-50])
    with pytest.raises(InputError, match="shorter than its header"):
        shares(reserves)


def test_a_raster_in_a_geopackage_is_a_raster(tmp_path):
    assert demes(tiff(tmp_path / "map.gpkg", np.array([[1, 2]], "i2"), driver="GPKG")) == [[1, 2]]


def test_every_file_that_is_read_is_known_to_the_plan(tmp_path, reserves):
    folder = tmp_path / "maps [2020]"
    folder.mkdir()
    for name in "b.tif", "a.tif", "a.tfw":
        (folder / name).touch()
    habitat = {"any_of": [{"file": "*.tif", "within": {"file": ["c.nc", "d.nc"], "without": "e.gpkg"}}]}
    keys = {
        "kind": "map",
        "habitat": habitat,
        "grid": {"region": reserves},
        "dispersal": {"kind": "normal", "sigma": 1},
    }
    files = [
        part for file in input_files(validated(MapScenario, keys, folder=folder)) for part in parts_of(file)
    ]
    expected = [folder / name for name in ("a.tif", "a.tfw", "b.tif", "c.nc", "d.nc", "e.gpkg")]
    assert sorted(files) == sorted(map(str, [*expected, *tmp_path.glob("reserves.*")]))
