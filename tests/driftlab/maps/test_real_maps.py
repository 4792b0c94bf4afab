import numpy as np
import pytest
from scipy import sparse
from tests.driftlab.maps.making import resolved

from driftlab.maps.layers import read_layer, read_mask
from driftlab.maps.zones import read_zones
from driftlab.runtime.errors import InputError
from driftlab.study.maps import MapFile

rasterio = pytest.importorskip("rasterio")
METRES = {"kind": "normal", "sigma": 2000, "units": "m"}


def test_madingleys_tiffs_hold_what_its_arrays_do(data):
    folder = data / "madingley"
    matrix = {"kind": "matrix", "file": folder / "dispersal.tif"}
    landscape, _ = resolved(
        folder / "habitat.tif", dispersal=matrix, turnover=folder / "turnover.tif", repair="strict"
    )
    assert (landscape.demes.sum(), np.count_nonzero(landscape.demes)) == (4_212_171_485, 3263)
    assert landscape.matrix.nnz == 19_655
    assert not (landscape.matrix != sparse.load_npz(folder / "dispersal.npz")).nnz


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_each_of_pycoalescences_maps_gives_its_rounded_values(data):
    files = sorted((data / "pycoalescence").glob("*.tif"))
    assert len(files) == 10
    for file in files:
        with rasterio.open(file) as stored:
            values = stored.read(stored.count, masked=True).filled(0).astype(float)
            landscape, _ = resolved({"file": file, "band": stored.count, "values": "counts"}, density=3)
        if file.stem == "SA_fine_expanded":  # rounding half up would be biased there
            assert np.abs(landscape.demes - 3 * values).max() < 1
            assert landscape.demes.sum() == pytest.approx(3 * values.sum(), abs=2)
        else:
            np.testing.assert_array_equal(landscape.demes, np.floor(3 * values + 0.5))


def test_a_mask_with_rounded_georeferencing_selects_its_window(data):
    folder = data / "pycoalescence"
    landscape, grid = resolved(folder / "SA_sample_coarse.tif")
    mask = read_mask(MapFile(file=folder / "SA_samplemaskINT.tif"), grid)
    window, _ = resolved(folder / "SA_sample_fine.tif")
    as_stored = read_mask(MapFile(file=folder / "SA_samplemaskINT.tif"), None)
    assert mask.sum() == 67
    np.testing.assert_array_equal(landscape.demes[mask], window.demes[as_stored])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("multi_band", "201 bands"),
        ("high_density", "not georeferenced"),
        ("SA_sample_fine_offset", "is 255 in 64 cells"),
    ],
)
def test_maps_that_cannot_serve_say_why(data, name, message):
    with pytest.raises(InputError, match=message):
        resolved(data / "pycoalescence" / f"{name}.tif", dispersal=METRES)


def test_kaalas_maps_read_as_they_are(data):
    folder = data / "kaala"
    for year in 1976, 2021:
        with rasterio.open(file := folder / f"forest_{year}.tif") as stored:
            hectares = np.nansum(stored.read(1)) * np.prod(stored.res) / 1e4
        for grid in None, {"cell_size": 100}:
            landscape, _ = resolved({"file": file, "per_hectare": 500}, grid=grid, dispersal=METRES)
            assert landscape.demes.sum() == pytest.approx(500 * hectares, rel=1e-3)
    available = resolved({"file": folder / "available.gpkg", "per_hectare": 500}, grid={"cell_size": 100})
    assert available[0].demes.sum() == pytest.approx(500 * areas(folder / "available.gpkg").sum(), rel=1e-3)


def test_tasmanias_units_are_all_zones_and_are_chosen_by_their_columns(data):
    units = data / "tasmania" / "tas_pu.gpkg"
    _, grid = resolved({"file": data / "tasmania" / "tas_features.tif", "band": 1})
    zones, _ = read_zones(MapFile(file=units, attribute="id"), grid)
    assert len(zones) == 1130 and all(map(len, zones.values()))
    locked = read_layer(MapFile(file=units, where={"locked_in": True}), "within", grid).values
    assert 100 * locked.sum() == pytest.approx(areas(units, where="locked_in = 1").sum(), rel=1e-6)


def areas(file, **choice):
    """In hectares."""
    raw, shapely = pytest.importorskip("pyogrio.raw"), pytest.importorskip("shapely")
    return shapely.area(shapely.from_wkb(raw.read(file, **choice)[2])) / 1e4
