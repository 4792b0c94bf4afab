"""Forecasts with protracted speciation and with a pool, in both engines."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.driftlab.forecast import test_stepped
from tests.driftlab.forecast.test_forecast import COUNTS, NOW, keys
from tests.driftlab.maps import making
from tests.workflow.running import run_here

import driftlab
from driftlab.validation import forecasts, theory
from driftlab.validation.comparisons import of_mean
from driftlab.validation.extensions import chance_in_sample
from driftlab.validation.trial import Trial

POOL = {"individuals": 300, "speciation": 0.05}
LARGE_CELLS = {"kind": "map", "habitat": test_stepped.HABITAT, "dispersal": test_stepped.NEAR}


@pytest.mark.parametrize(
    ("case", "replicates"),
    [(case, 1500) for case in forecasts.WITH_ORIGINS]
    + [(case, 2000) for case in forecasts.ON_THE_LADDER[1:3]],
    ids=lambda each: getattr(each, "name", None),
)
def test_it_agrees_with_the_exact_chain_and_with_a_forward_simulation(case, replicates, backend):
    trial = Trial(case, replicates, 0, backend)
    found = [comparison for check in case.checks for comparison in check(trial)]
    assert all(abs(comparison.z) < 4.4 for comparison in found)  # a false alarm in 1,000, over all cases
    assert (trial.forecast["stepped"] == (case.engine == "multiscale")).all()


@pytest.mark.parametrize("community", [False, True])
@pytest.mark.parametrize(
    "ages",
    [{"min_age": 5}, {"min_age": 600}, {"min_age": 20, "max_age": 100}, {"min_age": 300, "max_age": 1500}],
    ids=str,
)
def test_ages_hold_in_the_drawn_start_in_the_steps_and_on_the_ladder(ages, community, backend):
    """In one cell, lineages only merge until `min_age`, and all that are left at `max_age` are species."""
    size, speciation, scenario = 700, 0.003, LARGE_CELLS | {"habitat": np.array([[700]])}
    species = np.array([theory.ewens_richness(size, count, speciation)[0] for count in range(size + 1)])
    if "max_age" in ages:
        left = forecasts.ancestors(size, speciation, ages["max_age"] - ages["min_age"])
        species += left @ (np.arange(size + 1) - species)
    expected = forecasts.ancestors(size, 0, ages["min_age"])[size] @ species
    found = driftlab.run_experiment(
        scenario=scenario,
        engine="multiscale",
        speciation=speciation,
        protracted=ages,
        community=community,
        replicates=1000,
        backend=backend,
    )["summary"]
    assert abs(of_mean("", "", expected, found["richness"].values.ravel()).z) < 4
    stepped = "traced" if ages.get("max_age") == 100 else "drawn, then stepped"
    assert found.attrs["method"] == (stepped if community else "drawn")


def test_a_listed_pool_keeps_the_richness_and_brings_species_back(tmp_path):
    abundances = np.array([60, 25, 10, 4, 1])
    (tmp_path / "pool.csv").write_text("species,count\n" + "".join(f"s{n},{n}\n" for n in abundances))
    found = driftlab.run_experiment(
        scenario={"kind": "non_spatial", "individuals": 20},
        speciation=0.2,
        pool={"file": tmp_path / "pool.csv"},
        replicates=3000,
        forecast={"after": [3, 60]},
    )["forecast"].to_dataset()
    chances, late = chance_in_sample(abundances / 100, 20, 0.2), found.sel(after=60)
    for expected, runs in (chances, found.richness.sel(after=3)), (chances**2, late.original_species):
        assert abs(of_mean("", "", expected.sum(), runs.values.ravel()).z) < 4
    assert found.attrs["scope"] == "local" and (found.original_species.diff("after") > 0).any()
    assert found.richness.max() <= len(abundances)


@settings(max_examples=6)
@given(st.integers(0, 2**32), st.floats(0.1, 3000), st.sampled_from(["independent", "multiscale"]))
def test_protracted_species_only_go_and_none_forms(seed, age, engine):
    futures = {"less": {"at": 1, "habitat": test_stepped.LESS}}
    tree = test_stepped.forecast(
        [0, 2, 30, 2000], futures, seed=seed, protracted={"min_age": age}, engine=engine
    )
    found = tree["forecast"]
    assert found.richness.equals(found.original_species) and (found.richness.diff("after") <= 0).all()
    assert (found.richness.sel(after=0) == tree["summary"].richness).all()
    assert (found.declined >= found.extinctions).all() and (found.declined.diff("decline") <= 0).all()


@pytest.mark.parametrize("engine", ["independent", "multiscale"])
@pytest.mark.parametrize(
    "origins", [{"pool": POOL}, {"protracted": {"min_age": 300, "max_age": 900}}], ids=str
)
def test_no_back_end_shard_future_or_time_changes_a_count(origins, engine, backend):
    futures = {"less": {"habitat": test_stepped.LESS}}
    expected = test_stepped.counts([2, 20], futures, engine=engine, **origins)[COUNTS]
    more = {"engine": engine, "shards": 3, "replicates": 4, "backend": backend, **origins}
    found = test_stepped.counts([1, 2, 20], {"thin": {"density": 0.7}} | futures, **more)[COUNTS]
    xr.testing.assert_equal(found.sel(expected.indexes), expected)


def test_stored_files_give_what_a_run_in_memory_does(tmp_path):
    making.tiff(tmp_path / "now.tif", NOW.astype(np.uint8))
    given = keys(futures={"thin": {"density": 0.5}}, edges="infinite", pool=POOL, protracted={"min_age": 3})
    expected = driftlab.run_experiment(**given)["forecast"]
    given["scenario"]["habitat"] = "now.tif"
    study = {"backend": given.pop("backend"), "experiments": {"wood": given | {"shards": 2}}}
    run_here(tmp_path, study, "experiments/wood/forecast.nc")
    found = xr.load_dataset(tmp_path / "results/experiments/wood/forecast.nc")
    for name in COUNTS:
        np.testing.assert_array_equal(found[name], expected[name])


def test_a_future_cannot_speciate_where_no_species_forms():
    with pytest.raises(driftlab.InputError, match="no species forms during a forecast"):
        driftlab.run_experiment(**keys(futures={"a": {"speciation": 0.1}}, protracted={"min_age": 3}))
