"""What a map's numbers are taken for: classes, cover, counts and nodata."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from tests.driftlab.maps.making import demes, resolved, tiff, transform

from driftlab.runtime.errors import InputError

RNG = np.random.default_rng(0)
HECTARES = transform(100)


def total(habitat, **keys):
    return resolved(habitat, **keys)[0].demes.sum()


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
@pytest.mark.parametrize(
    "codes",
    [
        RNG.choice([1, 2, 3], (20, 20)),
        RNG.choice([11, 21, 22, 23, 24, 31, 41, 42, 43, 52, 71, 81, 82, 90, 95], (20, 20)),
        np.kron(RNG.integers(1, 45, (10, 10)), np.ones((4, 4))),
    ],
    ids=["few", "far apart", "in patches"],
)
def test_classes_are_counts_only_if_the_study_says_so(tmp_path, codes, dtype):
    file = tiff(tmp_path / "cover.tif", codes.astype(dtype))
    with pytest.raises(InputError, match="looks like a map of classes.*`{file: ..., values: counts}`"):
        total(file)
    assert total({"file": file, "values": "counts"}) == codes.sum()


def test_a_palette_or_a_legend_marks_classes_in_a_map_of_any_size(tmp_path):
    palette = tiff(tmp_path / "palette.tif", np.array([[10, 20]], "u1"), photometric="palette")
    for source in palette, xr.DataArray([[10, 20]], attrs={"flag_meanings": "forest field"}):
        assert demes({"file": source, "classes": 10}) == [[1, 0]]
        with pytest.raises(InputError, match=r"map of classes \(10, 20\)"):
            demes(source)


@pytest.mark.parametrize("counts", [RNG.poisson(9, (30, 30)), 40 * RNG.integers(0, 2, (30, 30))])
def test_counts_need_no_key(tmp_path, counts):
    assert total(tiff(tmp_path / "counts.tif", counts.astype("u1"))) == counts.sum()


def test_cover_above_one_is_refused_until_the_study_says_what_it_is(tmp_path):
    file = tiff(tmp_path / "cover.tif", np.array([[50, 100]], "u1"), HECTARES)
    for habitat in {"file": file, "per_hectare": 4}, {"any_of": [file], "per_hectare": 4}:
        with pytest.raises(InputError, match="cover from 0 to 1.*`values: percent`"):
            demes(habitat)
    assert demes({"file": file, "per_hectare": 4, "values": "percent"}) == [[2, 4]]
    assert demes({"file": file, "per_hectare": 1, "values": "counts"}) == [[50, 100]]
    assert demes({"file": np.full((1, 2), 8), "within": {"file": file, "values": "percent"}}) == [[4, 8]]


@pytest.mark.parametrize(("filler", "dtype"), [(255, "u1"), (255, "f4"), (9999, "i2"), (65535, "u2")])
def test_an_undeclared_filler_is_refused(tmp_path, filler, dtype):
    counts = RNG.integers(0, 240, (20, 20)).astype(dtype)
    counts[:, :3] = filler
    file = tiff(tmp_path / "counts.tif", counts)
    with pytest.raises(InputError, match=f"add `nodata_value: {filler}`"):
        total(file)
    assert total({"file": file, "nodata_value": filler}) == counts[:, 3:].sum()


@pytest.mark.parametrize("form", ["tif", "asc", "nc"])
def test_a_value_that_is_tagged_as_nodata_is_chosen_only_on_the_studys_word(tmp_path, form):
    year, file = np.array([[0, 0, 5, 20]], "i4"), tmp_path / f"loss.{form}"
    if form == "nc":
        xr.Dataset({"year": (("y", "x"), year, {"_FillValue": 0})}).to_netcdf(file)
    else:
        tiff(file, year, driver={"tif": "GTiff", "asc": "AAIGrid"}[form], nodata=0)
    with pytest.raises(InputError, match="tags 0 as nodata"):
        demes({"file": file, "between": [0, 10]})
    assert demes({"file": file, "between": [0, 10], "nodata": "ignore"}) == [[1, 1, 1, 0]]
    assert demes({"file": file, "between": [0, 10], "nodata_value": 0}) == [[0, 0, 1, 0]]


def test_an_open_range_does_not_choose_the_usual_fillers(tmp_path):
    file = tiff(tmp_path / "height.tif", np.array([[-32768, 10, 900]], "i2"), nodata=-32768)
    assert demes({"file": file, "between": [-1e9, 300]}) == [[0, 1, 0]]


@given(st.integers(1, 99), st.sampled_from([0.01, 0.1, np.float32(0.01)]))
def test_both_ends_of_a_range_count_in_a_packed_map(stored, scale):
    packed = xr.DataArray(np.int16([[stored - 1, stored, stored + 1]]), attrs={"scale_factor": scale})
    value = round(stored * float(scale), 4)
    for choice in {"between": [value, value]}, {"classes": value}:
        assert demes({"file": packed, **choice}) == [[0, 1, 0]]


@pytest.mark.parametrize("grid", [None, {}])
@pytest.mark.parametrize("density", [3, 38, 50, 140])
def test_per_hectare_keeps_its_total_and_sparse_forest_is_one_patch(tmp_path, grid, density):
    forest = np.pad(np.ones((200, 200), "u1"), [(0, 0), (0, 20)])
    forest[:5, -5:] = 1
    habitat = {"file": tiff(tmp_path / "forest.tif", forest, transform(10)), "per_hectare": density}
    found = resolved(habitat, grid=grid, smallest_patch=density)[0].demes
    assert found.sum() == pytest.approx(400 * density, rel=0.005) and not found[:, 200:].any()


@pytest.mark.parametrize("density", [0.3, 0.5, 1.4])
def test_counts_keep_their_total_where_rounding_half_up_would_not(density):
    assert total(np.ones((100, 100)), density=density) == pytest.approx(1e4 * density, rel=0.002)


def test_nodata_applies_before_tiles_join(tmp_path):
    tiles = [
        tiff(tmp_path / "west.tif", np.array([[3, 9, 9]], "u1")),
        tiff(tmp_path / "east.tif", np.array([[3, 1, 3]], "u1"), transform(30, 1)),
    ]
    for file in tiles, tmp_path / "*st.tif":
        assert demes({"file": file, "classes": 3, "nodata_value": 9}) == [[1, 1, 0, 1]]


def test_habitat_needs_a_value_in_a_map_of_reproduction():
    with pytest.raises(InputError, match="no data for the habitat in 1 cell .row 0, column 1"):
        resolved(np.array([[1, 1, 0]]), reproduction=np.array([[1, np.nan, np.nan]]))


def test_a_line_says_what_was_read(tmp_path, caplog):
    caplog.set_level("READ")
    cover = np.array([[3, 3, 3, 1, 3, 255]], "u1")
    habitat = {
        "file": tiff(tmp_path / "cover.tif", cover, HECTARES, nodata=255),
        "classes": 3,
        "per_hectare": 400,
    }
    resolved(habitat, smallest_patch=500)
    assert caplog.messages == [
        "dispersal: with no `units`, a sigma of 1 is in cells, and so 100 m",
        f"{habitat['file']} (habitat): 1,200 individuals on 3 ha, 400 a hectare, without 400 (25.0%) under "
        "`smallest_patch`; from 1 rows x 6 columns of 100 m in WGS 84 / UTM zone 18N, read as class 3; left "
        "out: 1 cell with no data",
    ]
