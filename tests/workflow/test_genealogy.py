from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tskit
import xarray as xr
from tests.driftlab.maps import making
from tests.workflow.running import run, run_here, steps_run

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_replay"


def test_asking_later_simulates_nothing_again(tmp_path):
    rasterio = pytest.importorskip("rasterio")
    habitat = np.array([[3, 0, 5], [2, 4, 1]], np.uint8)
    scenario = {"kind": "map", "habitat": making.tiff(tmp_path / "map.tif", habitat)}
    scenario["dispersal"] = {"kind": "normal", "sigma": 1}
    experiment = {"scenario": scenario, "speciation": [0.1, 0.01], "replicates": 2}
    run_here(tmp_path, {"experiments": {"plain": experiment}}, "experiments")
    exports = ["individuals", "locations", "events", "sites", "richness_map"]
    experiment |= {"events": "all", "genealogy": True, "exports": exports}
    study = {"experiments": {"plain": experiment}, "rules": str(EXAMPLE / "jumps.smk")}
    files = ["genealogy", "replayed_community.nc", *(f"exports/{name}" for name in exports[:-1])]
    targets = [f"results/experiments/plain/{file}" for file in [*files, "exports/richness_map.tif"]]
    figure = "results/figures/experiments/plain/lineages_through_time.png"
    ran = steps_run(run(tmp_path, study, *targets, figure, "results/jumps.csv"))
    assert "trace_lineages/plain/events" in ran and not [
        rule for rule in ran if rule.startswith(("simulate", "generate"))
    ]

    folder = tmp_path / "results/experiments/plain"
    richness = xr.load_dataset(folder / "diversity.nc").richness
    for row in richness.to_dataframe().reset_index().itertuples():
        stem = f"replicate-{row.replicate}_speciation-{row.speciation}"
        assert tskit.load(folder / f"genealogy/{stem}.trees").first().num_roots == row.richness
        assert len(list(folder.glob(f"exports/*/{stem}.*"))) == 4
    with rasterio.open(folder / "exports/richness_map.tif") as raster:
        assert (raster.crs, raster.transform[:6]) == (making.UTM, making.transform())
        assert raster.descriptions == ("speciation 0.1", "speciation 0.01")
        # The default radius covers so small a map.
        mean = richness.mean("replicate").values
        np.testing.assert_array_equal(raster.read(), mean[:, None, None] * np.where(habitat, 1, np.nan))
    xr.testing.assert_equal(*(xr.load_dataset(folder / f"{stem}community.nc") for stem in ("", "replayed_")))
    moves = xr.load_dataset(folder / "replay.nc").events.sel(kind="move").values.ravel()
    assert pd.read_csv(tmp_path / "results/jumps.csv").moves.tolist() == moves.tolist()


def test_a_huge_log_stops_the_study_before_it_simulates(tmp_path):
    scenario = {"kind": "non_spatial", "individuals": 10**6}
    experiment = {"scenario": scenario, "speciation": 1e-6, "replicates": 10**4, "community": False}
    output = run(tmp_path, {"experiments": {"a": experiment | {"events": "all"}}}, succeeds=False)
    assert "past the limit of 1e+10 events" in output and steps_run(output) == ["generate_scenario/a"]
