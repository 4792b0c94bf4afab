import numpy as np
import pandas as pd
import xarray as xr
from tests.workflow.running import run_here

from driftlab.maps.grid import WGS84, Grid

SIGMA = "scenario.dispersal.sigma"
GRID = Grid((8, 9), (0.001, 0.0, 30.0, 0.0, -0.001, 1.0), WGS84)


def test_a_sweep_is_analysed_compared_and_extended(tmp_path):
    demes = np.full(GRID.shape, 3)
    demes[:, 6] = 0
    GRID.attach(xr.Dataset({"trees": (("y", "x"), demes)})).to_netcdf(tmp_path / "forest.nc")
    (tmp_path / "plots.csv").write_text("name;x;y;radius\n=all;4;4;9,5\none;0;0;0\n")
    rng = np.random.default_rng(0)
    trees = pd.DataFrame(
        {"x": rng.random(50) * 6, "y": rng.random(50) * 8, "species": rng.geometric(0.3, 50)}
    )
    trees.to_csv(tmp_path / "trees.csv", index=False)
    experiment = {
        "scenario": {"kind": "map", "habitat": "forest.nc", "dispersal": {"kind": "normal", "sigma": 1}},
        "speciation": [0.1, 0.02],
        "replicates": 3,
        "sweep": {SIGMA: [1]},
        "analyses": {"plots": "plots.csv"},
        "observed": {"file": "trees.csv", "extent": [6, 8], "cell_size": 1},
    }
    study = {"backend": "cpu", "figures": {"dpi": 30}, "experiments": {"wood": experiment}}
    folder = tmp_path / "results" / "experiments" / "wood"
    run_here(tmp_path, study, "analyses")
    experiment["sweep"][SIGMA].append(2)
    assert run_here(tmp_path, study).count("analyse_communities/wood/*") == 1

    summary, found = xr.load_dataset(folder / "summary.nc"), {}
    for name in "rank_abundance", "octaves", "species_area", "patches", "plots", "richness_map":
        found[name] = xr.load_dataset(folder / "analyses" / f"{name}.nc")
    for richness in (
        (found["rank_abundance"].abundance > 0).sum("rank"),
        found["octaves"].species.sum("octave"),
        found["species_area"].richness.isel(side=-1),
        found["patches"].gamma,
        found["plots"].richness.sel(plot="=all"),
    ):
        assert richness.dims == summary.richness.dims
        np.testing.assert_array_equal(richness, summary.richness)
    assert Grid.of(found["richness_map"]) == GRID
    assert pd.read_csv(folder / "analyses" / "plots.csv")["plot"][0] == "'=all"
    census = xr.load_dataset(folder / "analyses" / "census.nc")
    assert (census.observed_species.sum("octave") == trees.species.nunique()).all()
    assert (census.abundance.sum("rank") == 50).all()
    assert len(list((tmp_path / "results" / "figures" / "experiments" / "wood").glob("*.png"))) == 11
