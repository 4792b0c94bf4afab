import gzip
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse
from tests.driftlab.maps.making import demes, resolved, tiff, transform

from driftlab.runtime import memory
from driftlab.runtime.errors import InputError

MAP = [[1, 0, 3], [4, 5, 6]]
GAPPED = np.array([[1, np.nan, 3], [4, 5, 6]])
GEOGRAPHIC = xr.DataArray(GAPPED, coords={"lat": [10.5, 11.5], "lon": [0.5, 1.5, 2.5]}, name="cover")


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "int64", "float32", "float64"])
def test_a_geotiff_of_any_type_has_its_nodata_empty(tmp_path, dtype):
    landscape, grid = resolved(
        tiff(tmp_path / "a map?!#.TIF", np.nan_to_num(GAPPED, nan=99).astype(dtype), nodata=99)
    )
    assert landscape.demes.tolist() == MAP and landscape.demes.dtype == np.int64
    assert grid.transform == transform() and "UTM zone 18N" in grid.crs


@pytest.mark.parametrize(
    "array",
    [
        GAPPED,
        GAPPED.astype(">f2"),
        GAPPED[None],
        np.ma.masked_equal([[1, -9, 3], [4, 5, 6]], -9),
        sparse.coo_matrix(MAP),
        pd.DataFrame(GAPPED),
        GEOGRAPHIC.T,
        GEOGRAPHIC.fillna(-9).assign_attrs(_FillValue=-9),
    ],
)
def test_an_array_stands_for_a_file_and_is_not_changed(array):
    before = repr(array)
    assert demes(array) == MAP and repr(array) == before


def test_numpy_netcdf_and_csv_need_no_rasterio(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rasterio.warp", None)
    np.save(tmp_path / "map.npy", GAPPED)
    np.savez(tmp_path / "map.npz", cover=GAPPED)
    np.savetxt(tmp_path / "map.txt", GAPPED)
    GEOGRAPHIC.to_netcdf(
        tmp_path / "map.nc", encoding={"cover": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}}
    )
    for file in tmp_path.iterdir():
        assert demes(file) == MAP
    assert resolved(tmp_path / "map.nc")[1].transform == (1, 0, 0, 0, 1, 10)
    (tmp_path / "map.tif").touch()
    with pytest.raises(InputError, match="needs rasterio"):
        demes(tmp_path / "map.tif")


@pytest.mark.parametrize("name", ["map.asc", "map.txt"])
def test_an_esri_ascii_grid_keeps_all_its_digits(tmp_path, name):
    pytest.importorskip("rasterio")
    header = "NCOLS 2\nNROWS 1\nXLLCORNER 100\nYLLCORNER 200\nCELLSIZE 30\nNODATA_VALUE -9999\n"
    (tmp_path / name).write_text(header + "16777217.0 -9999\n")
    assert demes(tmp_path / name) == [[16777217, 0]]


def test_packed_values_are_scaled(tmp_path):
    path = tiff(tmp_path / "map.tif", np.array([[10, 255]], "uint8"), nodata=255)
    with pytest.importorskip("rasterio").open(path, "r+") as file:
        file.scales, file.offsets = [0.5], [2]
    assert demes(path) == [[7, 0]]


@pytest.mark.parametrize("code", [250, 125])
def test_a_packed_maps_nodata_value_may_be_the_stored_number_or_the_scaled_one(tmp_path, code):
    stored = np.array([[10, 250]], "uint8")
    with pytest.importorskip("rasterio").open(tiff(tmp_path / "map.tif", stored), "r+") as file:
        file.scales = [0.5]
    xr.DataArray(stored, name="n", attrs={"scale_factor": 0.5}).to_netcdf(tmp_path / "map.nc")
    for source in tmp_path / "map.tif", tmp_path / "map.nc", xr.load_dataarray(tmp_path / "map.nc"):
        assert demes({"file": source, "nodata_value": code}) == [[5, 0]]


HEADER = "ncols 3\nnrows 2\nxllcorner 500000\nyllcorner 0\ncellsize 30\nNODATA_value {}\n"


@pytest.mark.parametrize(
    ("nodata", "values"), [("-1", "1 NA 3\n4 5 6\n"), ("NA", "1 NA\n3 4\n5,0 6"), ("-1", "1 -1.0 3 4 5 6")]
)
def test_an_ascii_grid_has_its_gaps_however_they_are_written(tmp_path, nodata, values):
    pytest.importorskip("rasterio")
    (tmp_path / "map.asc").write_text(HEADER.format(nodata) + values)
    assert demes(tmp_path / "map.asc") == MAP
    with pytest.raises(InputError, match="no data in 1 cell .row 0, column 1"):
        demes({"file": tmp_path / "map.asc", "nodata": "error"})


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("1 2 3 4\n5 6 7 8", "holds 8 values"),
        ("1 2 3\n4 5", "holds 5 values"),
        ("1 2 3\n4 x 6", "line 8, value 2"),
    ],
)
def test_an_ascii_grid_must_agree_with_its_header(tmp_path, values, message):
    pytest.importorskip("rasterio")
    (tmp_path / "map.asc").write_text(HEADER.format(-1) + values)
    with pytest.raises(InputError, match=message):
        demes(tmp_path / "map.asc")


def test_a_packed_download_keeps_its_georeferencing(tmp_path):
    (folder := tmp_path / "download").mkdir()
    plain = resolved(tiff(folder / "map.asc", np.array(MAP, "i4"), driver="AAIGrid"))[1]
    zipped = shutil.make_archive(tmp_path / "map", "zip", folder)
    (folder / "map.asc.gz").write_bytes(gzip.compress((folder / "map.asc").read_bytes()))
    for file in zipped, folder / "map.asc.gz":
        assert demes(file) == MAP and resolved(file)[1] == plain and plain.crs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,n\n10,50,1\n11,50,1\n10,51,1\n11,51,1\n", "list of x, y and value"),
        ("".join(f"{7 * at % 31},{at // 2},5\n" for at in range(2, 30)), "list of x, y and value"),
        ("".join(f"{at},2,2,2,2\n" for at in range(1, 6)), "first column counts up"),
        ("0,1,2,3,4\n2,2,2,2,2\n", "first row counts up"),
    ],
)
def test_a_csv_that_may_be_points_or_have_an_index_is_refused(tmp_path, text, message):
    (tmp_path / "map.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        demes(tmp_path / "map.csv")


def test_bands_and_variables_are_chosen_never_guessed(tmp_path):
    years = xr.concat([GEOGRAPHIC * 2, GEOGRAPHIC], "time")
    xr.Dataset({"cover": years, "height": GEOGRAPHIC}).to_netcdf(tmp_path / "map.nc")
    netcdf = {"file": tmp_path / "map.nc", "variable": "cover"}
    for source in netcdf, {"file": years.values}, {"file": tiff(tmp_path / "map.tif", years.values)}:
        assert demes({**source, "band": 2}) == MAP
        with pytest.raises(InputError, match="has 2 bands; choose one"):
            demes(source)
        with pytest.raises(InputError, match="has no band 3"):
            demes({**source, "band": 3})
    with pytest.raises(InputError, match="several maps.*cover, height"):
        demes(tmp_path / "map.nc")


@pytest.mark.parametrize(
    "text",
    [
        "1,0,3\n4,5,6",
        "\ufeff1,,3\r\n\r\n4,5,6\r\n,,\r\n",
        "1,0;NA;3,2\n4,0;4,5;6,0\n",
        "1,0 0 3,2\n4,0 4,5 6,0\n",
        "1\t0\t3\t\n4\t5\t6\t\n",
        "Forest cover, 2020\n\n1,0,3\n4,5,6\n",
        "Forest cover,,\n,,\n1,0,3\n4,5,6\n",
        "Cover, 2020\n1 0 3\n4 5 6\n",
        "V1,V2,V3\n1,0,3\n4,5,6\n",
        '"","V1","V2","V3"\n"1",1,NA,3\n"2",4,5,6\n',
        '"V1" "V2" "V3"\n"north" 1 0 3\n"south" 4 5 6\n',
        ",0,1,2\n0,1,0,3\n1,4,5,6\n",
    ],
)
def test_a_csv_grid_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "map.csv").write_bytes(text.encode())
    assert demes(tmp_path / "map.csv") == MAP


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("map.csv", "1,2,3\n4,5\n", "line 2: 2 values, but line 1 has 3"),
        ("map.csv", "1,2,3\n,,\n4,5,6\n", "line 2: an empty row"),
        ("map.csv", "1,2,x\n4,5,6\n", "line 1, value 3: 'x' is not a number"),
        ("map.csv", "x,2,3\n4,5,6\n", "line 1, value 1: 'x' is not a number"),
        ("map.csv", "x,y,cover\n0,0,1\n1,0,1\n", "lists points"),
        ("map.csv", "POINT_X;POINT_Y;n\n0;0;1\n", "lists points"),
        ("map.csv", "decimalLatitude,lng (deg),n\n0,0,1\n", "lists points"),
        ("map.asc.gz", "text", "cannot be unpacked"),
        ("map.csv", ",10.5,11.5,12.5\n3,1,0,3\n2,4,5,6\n1,7,8,9\n", "could be coordinates or cells"),
        ("map.csv", "", "no row of numbers"),
        ("map.npy", "text", "holds no array"),
        ("map.npz", "PK\x03\x04", "holds no array"),
        ("map.nc", "text", "cannot be read as netCDF"),
        ("map.tif", "<html>Not found</html>", "cannot be read as a raster|needs rasterio"),
    ],
)
def test_a_broken_file_is_named_with_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*({message})"):
        demes(tmp_path / name)


@pytest.mark.parametrize("text", [",\n5,7\n", "5,7\n,\n", "5,7,\n"])
def test_an_empty_edge_of_a_csv_grid_is_left_out_and_that_is_said(tmp_path, caplog, text):
    caplog.set_level("READ")
    (tmp_path / "map.csv").write_text(text)
    assert demes(tmp_path / "map.csv") == [[5, 7]] and "left out: empty" in caplog.text


def test_a_download_that_was_cut_short_is_named(tmp_path):
    path = tmp_path / "map.tif"
    tiff(path, np.ones((200, 200)))
    path.write_bytes(path.read_bytes()[:100_000])
    with pytest.raises(InputError, match="is damaged"):
        demes(path)


def virtual(path, side, source=""):
    pytest.importorskip("rasterio")
    source = source and f"<SimpleSource><SourceFilename>{source}</SourceFilename></SimpleSource>"
    band = f'<VRTRasterBand dataType="Byte" band="1">{source}</VRTRasterBand>'
    path.write_text(f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{band}</VRTDataset>')
    return path


def test_only_local_files_are_opened(tmp_path):
    with pytest.raises(InputError, match="does not exist.*download"):
        demes("/vsimem/map.tif")
    with pytest.raises(InputError, match="not a local file"):
        demes(virtual(tmp_path / "map.vrt", 2, "/vsimem/map.tif"))


def test_a_map_that_is_too_large_is_refused_before_it_is_read(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="2,500,000,000 cells, and the limit"):
        demes(virtual(tmp_path / "map.vrt", 50_000))
    monkeypatch.setattr(memory, "machine_memory", lambda: 8e9)
    with pytest.raises(InputError, match="needs about 32.0 GB .* has 8.0 GB"):
        demes(virtual(tmp_path / "map.vrt", 40_000))
