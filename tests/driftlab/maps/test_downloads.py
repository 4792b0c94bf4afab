"""Reserves and maps in the archives and formats that they are served in."""

import gzip
import shutil
import zipfile

import numpy as np
import pytest
from tests.driftlab.maps.making import UTM, box, demes, grid, moved, polygons, resolved, tiff, transform

from driftlab.maps.layers import read_layer
from driftlab.runtime.errors import InputError
from driftlab.study.maps import MapFile
from driftlab.study.scenario import input_files

raw, shapely = pytest.importorskip("pyogrio.raw"), pytest.importorskip("shapely")
GRID = grid((40, 40), transform(100))
DEGREES = "EPSG:4326"


def hectares(file, **keys):
    return pytest.approx(read_layer(MapFile(file=file, **keys), "within", GRID).values.sum(), rel=0.002)


def layer(path, shapes, name=None, **columns):
    """In degrees, with the type of its shapes declared, as the World Database on Protected Areas is."""
    values = [np.array(each, object if isinstance(each[0], str) else float) for each in columns.values()]
    stored = shapely.to_wkb([moved(each, DEGREES) for each in shapes])
    driver = {"driver": "OpenFileGDB"} if path.suffix == ".gdb" else {}
    kind = shapes[0].geom_type
    raw.write(str(path), stored, values, list(columns), layer=name, crs=DEGREES, geometry_type=kind, **driver)


def zipped(folder, form="zip"):
    return shutil.make_archive(folder, form, folder)


def point(east, south):
    return box(east, south, east, south).centroid


def test_protected_planets_zip_of_zips_has_its_polygons_and_its_points(tmp_path, caplog):
    caplog.set_level("READ")
    (download := tmp_path / "WDPA_shp").mkdir()
    for part in range(3):
        (folder := tmp_path / f"WDPA_shp_{part}").mkdir()
        west = 1300 * part
        layer(folder / "WDPA_shp-polygons.shp", [box(west, 0, west + 400, 400)], CAT=["II"], REP_AREA=[9])
        centres = [point(west + 650, 2000), point(west + 650, 3500)]
        layer(folder / "WDPA_shp-points.shp", centres, CAT=["V", "V"], REP_AREA=[0.5, 0])
        shutil.move(zipped(folder), download)
    (download / "WDPA_sources.csv").write_text("METADATAID\n1\n")
    file = zipped(download)
    assert hectares(file) == 3 * (16 + 50)
    assert "3 polygons and 3 points" in caplog.text and "3 points and lines with no area" in caplog.text
    assert hectares(file, where={"CAT": "V"}, point_hectares=10) == 3 * (50 + 10)
    assert hectares(file, layer="WDPA_shp-polygons") == 3 * 16
    assert hectares(f"{file}/WDPA_shp_1.zip") == 16 + 50
    assert hectares(f"{file}/WDPA_shp_1.zip/WDPA_shp-points.shp") == 50


def test_a_geodatabase_is_read_as_a_folder_and_however_it_was_zipped(tmp_path):
    (folder := tmp_path / "download").mkdir()
    layer(database := folder / "WDPA.gdb", [box(0, 0, 400, 400)], "WDPA_poly", REP_AREA=[9])
    both = shapely.MultiPoint([point(1000, 2000), point(3000, 2000)])
    layer(database, [both], "WDPA_point", REP_AREA=[1])
    bare = shutil.make_archive(tmp_path / "bare", "zip", database)
    for file in database, database / "gdb", zipped(folder), f"{zipped(folder)}/WDPA.gdb", bare:
        assert hectares(file) == 16 + 100
    assert str(database / "a00000009.gdbtable") in input_files(MapFile(file=database))


def test_a_kmz_is_read_without_its_overlay_and_the_label_of_its_polygon(tmp_path):
    shapes = [moved(each, DEGREES) for each in (box(0, 0, 400, 400), point(200, 200))]
    kml = str(tmp_path / "doc.kml")
    raw.write(kml, shapely.to_wkb(shapes), [], [], driver="KML", crs=DEGREES, geometry_type="Unknown")
    with zipfile.ZipFile(tmp_path / "park.kmz", "w") as archive:
        archive.write(kml, "doc.kml")
        archive.write(tiff(tmp_path / "overlay.tif", np.ones((2, 2), "u1")), "files/overlay.tif")
    assert hectares(tmp_path / "park.kmz") == 16


@pytest.mark.parametrize("beside", [True, False], ids=["in a layer beside", "among the polygons"])
def test_points_with_no_area_are_asked_about(tmp_path, beside):
    park, grove = box(0, 0, 400, 400), point(2000, 2000)
    if beside:
        layer(file := tmp_path / "reserves.gpkg", [park], "parks")
        layer(file, [grove], "groves")
    else:
        file = polygons(tmp_path / "reserves.gpkg", [park, grove])
    with pytest.raises(InputError, match="point_hectares: 0"):
        hectares(file)
    assert (hectares(file, point_hectares=0), hectares(file, point_hectares=30)) == (16, 46)


def test_archives_of_different_layers_are_not_joined(tmp_path):
    (download := tmp_path / "download").mkdir()
    for name in "reserves_2010", "reserves_2020":
        (folder := tmp_path / name).mkdir()
        layer(folder / f"{name}.shp", [box(0, 0, 400, 400)])
        shutil.move(zipped(folder), download)
    with pytest.raises(InputError, match="among: reserves_2010, reserves_2020"):
        hectares(zipped(download))


@pytest.mark.parametrize("form", ["zip", "gztar"])
@pytest.mark.parametrize("shift", [0, 0.5, 1])
def test_one_year_of_an_archive_is_named_and_never_guessed(tmp_path, form, shift):
    (folder := tmp_path / "cover" / "maps").mkdir(parents=True)
    tiff(folder / "cover_1990.tif", np.full((2, 4), 1, "u1"))
    tiff(folder / "cover_2020.tif", np.full((2, 4), 2, "u1"), transform(30, shift))
    file = zipped(folder.parent, form)
    for both in file, folder / "cover_*.tif":
        with pytest.raises(InputError, match="cover_1990.tif and cover_2020.tif cover the same cells"):
            demes(both, grid={})
    for one in f"{file}/maps/cover_2020.tif", f"{file}/*2020*", {"file": file, "layer": "cover_2020"}:
        assert demes(one) == [[2] * 4] * 2
    assert input_files(MapFile(file=f"{file}/maps/cover_2020.tif")) == [file]
    for absent in "cover_2030.tif", "../cover/maps/cover_2020.tif":
        with pytest.raises(InputError, match="not in the archive.*maps/cover_1990.tif"):
            demes(f"{file}/{absent}")


def test_a_geopackage_with_a_raster_and_polygons_needs_a_layer(tmp_path):
    file = tiff(tmp_path / "both.gpkg", np.ones((40, 40), "i2"), transform(100), driver="GPKG")
    park = shapely.to_wkb([box(0, 0, 400, 400)])
    raw.write(file, park, [], [], layer="park", crs=UTM, geometry_type="Polygon", append=True)
    with pytest.raises(InputError, match=r"rasters \(both\) and features \(park\)"):
        hectares(file)
    assert (hectares(file, layer="both"), hectares(file, layer="park")) == (1600, 16)


def test_a_gzipped_grid_and_a_matrix_are_named_within_an_archive(tmp_path):
    (folder := tmp_path / "model").mkdir()
    (folder / "habitat.csv.gz").write_bytes(gzip.compress(b"4,7\n"))
    (folder / "moves.csv").write_text("from,to,weight\n0,1,2\n1,0,3\n")
    file = zipped(folder)
    landscape, _ = resolved(
        f"{file}/habitat.csv.gz", dispersal={"kind": "matrix", "file": f"{file}/moves.csv"}
    )
    assert (landscape.demes.tolist(), landscape.matrix.toarray().tolist()) == ([[4, 7]], [[0, 2], [3, 0]])


def test_a_feature_whose_geometry_is_lost_is_asked_about(tmp_path):
    file = polygons(tmp_path / "reserves.gpkg", [box(0, 0, 400, 400), None])
    with pytest.raises(InputError, match="1 feature with no geometry.*row 2"):
        hectares(file)
    assert hectares(file, point_hectares=0) == 16
