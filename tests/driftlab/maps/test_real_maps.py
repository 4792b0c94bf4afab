import numpy as np
import pytest
from scipy import sparse
from tests.driftlab.maps.making import resolved

from driftlab.maps.layers import read_mask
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
            landscape, _ = resolved({"file": file, "band": stored.count}, density=3)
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
        ("SA_sample_fine_offset", "cannot be longitude"),
    ],
)
def test_maps_that_cannot_serve_say_why(data, name, message):
    with pytest.raises(InputError, match=message):
        resolved(data / "pycoalescence" / f"{name}.tif", dispersal=METRES)
