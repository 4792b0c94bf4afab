"""Files that claim CF meet it. The tests of accuracy, validation and benchmarks check those stages' files."""

import numpy as np
import pytest
import xarray as xr
from tests import cf
from tests.workflow.running import run_here

from driftlab.maps.grid import WGS84, Grid
from driftlab.runtime import artefacts

pyproj = pytest.importorskip("pyproj")
UTM = Grid((6, 8), (20.0, 0.0, 650_000.0, 0.0, -20.0, 1_760_000.0), pyproj.CRS(32620).to_wkt())
WOOD = {"kind": "map", "habitat": "wood.nc", "dispersal": {"kind": "normal", "sigma": 1}}


def stored(dataset, path):
    artefacts.write(dataset, path, artefacts.provenance("trial", {}))
    return path


def on(grid, values):
    return grid.attach(xr.Dataset({"trees": (("y", "x"), values, {"long_name": "trees"})}))


def test_every_file_of_an_experiment(tmp_path):
    demes = np.full(UTM.shape, 6)
    for name, values in {
        "wood": demes,
        "less": demes // 2,
        "zones": 1 + np.indices(UTM.shape)[1] // 4,
    }.items():
        on(UTM, values).to_netcdf(tmp_path / f"{name}.nc")
    (tmp_path / "plots.csv").write_text("name,x,y,radius\none,2,2,1\ntwo,5,3,1\n")
    (tmp_path / "list.csv").write_text("species,count\n" + "".join(f"s{n},{n}\n" for n in range(1, 12)))
    common = {"scenario": WOOD, "speciation": 0.02, "replicates": 2}
    observed = {"observed": {"file": "list.csv", "layout": "abundances"}}
    forecast = {"after": [0, 2], "futures": {"less": {"habitat": "less.nc"}}, "zones": "zones.nc"}
    experiments = {
        "a": common | {"analyses": {"plots": "plots.csv"}, "forecast": forecast | {"community": True}},
        "b": common | {"events": "all", "genealogy": True, "pause_before": [3], "shards": 2},
        "c": common | {"engine": "multiscale"},
        "d": common | observed | {"scenario": {"kind": "non_spatial", "individuals": 66}},
        "e": common | {"loss": {"baseline": "less.nc", "generation_years": 20}},
    }
    experiments["d"]["fit"] = {"parameters": {"speciation": [0.01, 0.3]}, "simulations": 50}
    study = {"backend": "cpu", "experiments": experiments}
    run_here(tmp_path, study, "experiments", "analyses", "genealogy", "forecast", "fit", "loss", "pauses")
    claims = cf.claims(tmp_path / "results")
    assert all(claims[name] for name in ("scenario", "community", "diversity", "summary", "ladder", "loss"))
    assert not any(claims[name] for name in ("forecast", "forecast_map", "events", "fit"))


@pytest.mark.parametrize(
    ("crs", "transform", "claims"),
    [
        (32620, UTM.transform, True),
        (2263, (60.0, 0.0, 1e6, 0.0, -60.0, 2e5), True),  # in US survey feet
        (3035, (100.0, 0.0, 4.3e6, 0.0, -100.0, 3.2e6), True),
        (WGS84, (0.01, 0.0, 30.0, 0.0, -0.01, 1.0), True),
        (4269, (0.01, 0.0, -80.0, 0.0, -0.01, 40.0), True),
        ("ESRI:54009", UTM.transform, False),  # Mollweide
        (3857, UTM.transform, False),
    ],
)
def test_a_map_keeps_its_place_for_us_and_for_gdal(crs, transform, claims, tmp_path):
    rasterio = pytest.importorskip("rasterio")
    grid = Grid(UTM.shape, transform, crs if crs == WGS84 else pyproj.CRS(crs).to_wkt())
    path = stored(on(grid, np.arange(48.0).reshape(UTM.shape)), tmp_path / "map.nc")
    assert cf.check(path) == claims
    assert Grid.of(artefacts.read(path)) == grid
    with rasterio.open(path) as raster:
        assert raster.transform[:6] == pytest.approx(transform) and raster.read(1)[0, 1] == 1
        assert pyproj.CRS(raster.crs).equals(grid.crs, ignore_axis_order=True)


@pytest.mark.parametrize(
    ("name", "values", "claims"),
    [
        ("speciation", [0.1, 0.01, 0.001], True),
        ("speciation", np.linspace(0.1, 0.2, 2000), True),  # long enough to be compressed
        ("speciation", [0.1, 0.001, 0.01], False),
        ("speciation", ["a", "b"], False),
        ("scenario.dispersal.sigma", [1.0, 2.0], False),
    ],
)
def test_coordinates(name, values, claims, tmp_path):
    assert cf.check(stored(xr.Dataset(coords={name: values}), tmp_path / "sweep.nc")) == claims


def test_the_checker_finds_the_faults_of_format_version_1(request):
    with pytest.raises(AssertionError, match="must not have the _FillValue"):
        cf.check(request.path.parent / "version_1" / "summary.nc")
