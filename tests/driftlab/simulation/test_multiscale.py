import logging
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from scipy import sparse

import driftlab
import driftlab.plot
from driftkernels.coalescence.landscape import KernelMap, Normal
from driftkernels.multiscale.schedule import LEAST_DEME
from driftlab.runtime.errors import InputError
from driftlab.scenario import estimates
from driftlab.scenario.preparation import prepare
from driftlab.simulation.checkpoints import Checkpoints
from driftlab.study.experiment import Experiment
from driftlab.validation.multiscale import cleared, exact_engine, extinctions
from driftlab.validation.trial import Case, Trial

HABITAT = 30 * np.array([[1, 2, 1, 0, 1, 1, 0, 0, 2, 0, 0, 0, 1]] * 2)
NORMAL = {"kind": "normal", "sigma": 0.55}
ISLANDS = {"kind": "map", "habitat": HABITAT, "dispersal": NORMAL}
PLANE = {"kind": "infinite", "area": {"kind": "rectangle", "width": 4, "height": 3}, "dispersal": NORMAL}
KEYS = {"engine": "multiscale", "speciation": [1e-4, 1e-15], "replicates": 3}


@pytest.mark.parametrize("scenario", [ISLANDS, PLANE])
def test_a_stored_ladder_gives_the_same_communities_and_every_result_says_that_it_is_approximate(
    scenario, tmp_path
):
    stored = driftlab.run_experiment(scenario=scenario, results=tmp_path, analyses=["octaves"], **KEYS)
    summary = driftlab.simulate(scenario=scenario, **KEYS)
    np.testing.assert_equal(stored["summary"]["fingerprint"].values, summary["fingerprint"].values)
    assert int(stored["community"]["count"].sum()) == int(summary["individuals"].sum())
    for node in "summary", "community", "analyses/octaves":
        assert "within 4%" in stored[node].attrs["approximation"]
    assert "Generations ago" in [axes.get_xlabel() for axes in driftlab.plot.ladder(stored).axes]


def test_a_history_ends_on_the_ladder_of_its_oldest_landscape():
    """Cells that were one community until 1,000 generations ago, and apart before: each has one species."""
    history = [{"before": 1000, "dispersal": {"kind": "normal", "sigma": 0}}]
    scenario = ISLANDS | {"habitat": np.array([[10**7, 10**7, 10**7]])}
    keys = {"scenario": scenario, "sample": {"fraction": 1e-5}, "speciation": 1e-15, "engine": "multiscale"}
    assert driftlab.simulate(**keys, history=history)["richness"].item() == 3
    assert driftlab.simulate(**keys)["richness"].item() == 1


def test_a_loss_of_no_habitat_costs_no_species():
    large = ISLANDS | {"habitat": 200 * HABITAT, "dispersal": NORMAL | {"sigma": 0.15}}
    loss = {"baseline": 200 * HABITAT, "after": [0]}
    tree = driftlab.run_experiment(scenario=large, loss=loss, community=False, **KEYS | {"replicates": 1})
    np.testing.assert_equal(
        *(tree[f"loss/{case}/diversity"]["fingerprint"].values for case in ("0", "baseline"))
    )


LARGE = ISLANDS | {"habitat": 40 * HABITAT, "dispersal": NORMAL | {"sigma": 0.2, "rounding": "matched"}}
THINNED = {
    "after": [0, 3, 40],
    "futures": {"same": {}, "thin": [{"density": 0.3}, {"at": 5, "density": 1.5}]},
}


@pytest.mark.parametrize(
    "keys",
    [
        {"scenario": ISLANDS, "history": [{"before": 9, "density": 2}]},
        {"scenario": PLANE},
        {"scenario": LARGE, "community": False},
        {"scenario": LARGE, "history": [{"before": 9, "density": 2}], "forecast": THINNED},
    ],
    ids=["history", "plane", "drawn start", "steps"],
)
def test_no_shard_or_back_end_changes_a_result(keys, backend):
    whole = driftlab.run_experiment(**KEYS | keys, backend="cpu")
    parts = driftlab.run_experiment(**KEYS | keys, backend=backend, shards=2)
    for node in {"summary", "community", "forecast"} & set(whole):
        xr.testing.assert_equal(parts[node].to_dataset(), whole[node].to_dataset())


def test_a_stepped_forecast_begins_with_its_community_and_only_loses_species():
    forecast = THINNED | {"community": True, "zones": HABITAT // 30}
    tree = driftlab.run_experiment(scenario=LARGE, forecast=forecast, **KEYS | {"speciation": 1e-3})
    found = tree["forecast"].to_dataset().isel(speciation=0)
    np.testing.assert_equal(found.richness.sel(future="same", after=0).values, tree["summary"].richness[:, 0])
    assert found.extinctions.sel(future="same").equals(
        found.extinctions.sel(future="unchanged").assign_coords(future="same")
    )
    assert (found.extinctions.diff("after") > 0).all()
    assert (found.individuals.sel(future="thin") == np.array([0.3, 0.3, 1.5]) * 40 * HABITAT.sum()).all()
    assert tree["forecast_community"]["count"].sum() == found.individuals.sum()
    assert (tree["forecast_zones"].individuals.sum("zone").isel(speciation=0) == found.individuals).all()


def test_a_killed_stepped_future_goes_on_from_its_checkpoint(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("driftlab.simulation.running.PIECE", {"cpu": 1, "cuda": 1})
    keys, save = KEYS | {"scenario": LARGE, "forecast": {"after": [0, 9]}}, Checkpoints.__call__

    def dying(self, progress, beside=xr.Dataset):
        save(self, progress, beside)
        if beside().get("pieces") == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setenv("DRIFTLAB_CHECKPOINT_SECONDS", "0")
        patch.setattr("driftlab.simulation.checkpoints.MOST_OVERHEAD", 1e9)
        patch.setattr(Checkpoints, "__call__", dying)
        driftlab.run_experiment(results=tmp_path, **keys)
    resumed, whole = (driftlab.run_experiment(results=each, **keys)["forecast"] for each in (tmp_path, None))
    assert "resuming from the checkpoint" in caplog.text and resumed.to_dataset().equals(whole.to_dataset())


def test_a_real_forest_in_large_cells_loses_as_many_species_as_with_the_exact_engine(data):
    rasterio = pytest.importorskip("rasterio")
    with rasterio.open(data / "guadeloupe/fcc123.tif") as raster:
        forest = raster.read(1, window=((1500, 1542), (900, 954))) == 3
    demes = 41 * forest.reshape(7, 6, 9, 6).sum(axis=(1, 3))
    assert demes[demes > 0].mean() > LEAST_DEME
    case = replace(cleared("Guadeloupe", KernelMap(demes, 1.0, Normal(0.27)), cost=1), speciation=4e-3)
    for comparison in extinctions(Trial(case, 30, 0, "cpu"), 0.02):
        assert abs(comparison.z) < 3 and comparison.standard_error < 0.015 * comparison.expected


def test_a_forecast_names_its_immigrants_on_the_ladder():
    """At this speciation probability the joined islands have one species, so no immigrant brings another."""
    keys = KEYS | {
        "speciation": 1e-15,
        "sample": {"mask": 1 * (HABITAT > 30)},
        "forecast": {"after": [0, 50]},
    }
    forecast = driftlab.run_experiment(scenario=ISLANDS, **keys)["forecast"]
    assert (forecast["richness"] == 1).all() and (forecast["original_species"] == 1).all()
    assert "approximation" in forecast.attrs


def test_a_scenario_with_no_space_runs_exactly():
    keys = {"scenario": {"kind": "non_spatial", "individuals": 500}, "speciation": 0.01}
    found, exact = driftlab.simulate(**keys, engine="multiscale"), driftlab.simulate(**keys)
    assert found["fingerprint"].item() == exact["fingerprint"].item() and "approximation" not in found.attrs


ONE_WAY = {
    "habitat": np.ones((1, 3), int),
    "dispersal": {"kind": "matrix", "file": sparse.csr_array(np.tri(3))},
}
WIDE = {"habitat": np.ones((1500, 1500), int), "dispersal": NORMAL | {"sigma": 200}}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"scenario": ISLANDS | ONE_WAY}, "not reversible.*`engine: independent`"),
        ({"scenario": ISLANDS | WIDE}, "too many for a ladder.*`grid.cell_size`"),
        (
            {"scenario": PLANE | {"kind": "noise", "coverage": 0.5, "scale": 0.1}},
            "`noise` needs `engine: independent`",
        ),
        ({"genealogy": True}, "`genealogy` needs `engine: independent`"),
        ({"pause_before": 2}, "`pause_before` needs `engine: independent`"),
        ({"speciation": 1e-16}, "1e-15 with `engine: multiscale`"),
        ({"engine": "independent"}, "1e-15 with `engine: multiscale`"),
        (
            {
                "scenario": ISLANDS | {"edges": "infinite"},
                "history": [{"before": 5, "dispersal": NORMAL | {"sigma": 2}}],
            },
            "a history of `dispersal`",
        ),
    ],
)
def test_what_it_cannot_run_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        driftlab.simulate(**{"scenario": ISLANDS} | KEYS | changes)


@pytest.mark.parametrize(("speciation", "offered"), [(1e-4, False), (1e-11, True)])
def test_a_long_exact_run_offers_it(speciation, offered, caplog):
    setup = prepare(Experiment(scenario=PLANE, speciation=speciation))
    with caplog.at_level(logging.WARNING):
        estimates.check(setup, True, "independent")
    assert ("`engine: multiscale` would take" in caplog.text) == offered


def test_the_check_against_the_exact_engine_passes_and_can_fail():
    case = Case(
        "islands", KernelMap(HABITAT, 1.0, Normal(0.55)), 1e-3, [], mask=HABITAT > 30, engine="multiscale"
    )
    trial = Trial(case, 200, 0, "cpu")
    assert max(abs(comparison.z) for comparison in exact_engine(trial, 0.02)) < 3
    trial.summary = trial.simulate(speciation=1.5e-3)
    assert min(comparison.z for comparison in exact_engine(trial, 0.02)) > 4.8
