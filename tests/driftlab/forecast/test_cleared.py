"""Futures whose replicates differ in their maps, against the same maps given one by one."""

import numpy as np
import pytest
import xarray as xr

import driftlab

DEMES = np.random.default_rng(0).integers(2, 7, (6, 9))
LABELS = np.ones((6, 9), int) + (np.arange(9) >= 4)
YEARS = [2000, 2010, 2020, 2100]
COUNTS = ["individuals", "richness", "original_species"]
LANDSCAPES = {
    "edge_effect": {"depth": 1, "density": 0.5, "turnover": 2},
    "types": {"map": LABELS, "generalists": 0.5},
}


def keys(futures, scenario={}, **more):  # noqa: B006
    dispersal = {"kind": "normal", "sigma": 0.2}
    return {
        "scenario": {"kind": "map", "habitat": DEMES, "dispersal": dispersal, "smallest_patch": 0} | scenario,
        "speciation": 0.05,
        "replicates": 3,
        "backend": "cpu",
        "forecast": {"start_year": 2000, "generation_years": 10, "years": YEARS, "futures": futures},
    } | more


def cleared(rate):
    return {"cleared": {"clearing": {"hectares_a_year": rate, "until": 2020, "risk": "random"}}}


@pytest.mark.parametrize(
    ("scenario", "more"),
    [
        ({}, {"shards": 2}),
        (LANDSCAPES, {}),
        (LANDSCAPES | {"density": 600}, {"engine": "multiscale", "speciation": 1e-4}),
    ],
    ids=["shards", "types and edges", "stepped"],
)
def test_each_replicate_is_simulated_on_its_own_maps(scenario, more, backend, tmp_path):
    tree = driftlab.run_experiment(results=tmp_path, **keys(cleared(1), scenario, backend=backend, **more))
    years = xr.load_dataset(next(tmp_path.glob("**/futures/cleared/clearing.nc")))["year"].values
    assert not np.array_equal(years[0], years[1], equal_nan=True)
    by_hand = {
        str(replicate): [{"year": year, "habitat": DEMES * ~(own <= year)} for year in YEARS[1:3]]
        for replicate, own in enumerate(years)
    }
    apart = driftlab.run_experiment(**keys(by_hand, scenario, **more))["forecast"]
    for replicate in range(3):
        for name in COUNTS:
            np.testing.assert_array_equal(
                tree["forecast"][name].sel(future="cleared", replicate=replicate),
                apart[name].sel(future=str(replicate), replicate=replicate),
            )


@pytest.mark.parametrize("scenario", [{}, LANDSCAPES])
def test_once_all_is_cleared_every_species_is_gone(scenario):
    tree = driftlab.run_experiment(**keys(cleared(4), scenario))
    found = tree["forecast"].to_dataset().sel(future="cleared")
    assert (found["individuals"].isel(after=1) > 0).all()
    assert not found[COUNTS].isel(after=[2, 3]).to_array().any()
    lost = tree["forecast_map"]["extinctions"].sel(future="cleared").isel(after=-1)
    np.testing.assert_allclose(lost, tree["forecast_map"]["endemism"], rtol=0.02)
