"""Forecasts of the multiscale engine: their pairing, their pinned results, and uneven maps."""

import numpy as np
import pytest
import xarray as xr

import driftlab
from driftkernels import multiscale
from driftlab.simulation import running
from driftlab.validation import multiscale as validation
from driftlab.validation.trial import Trial

HABITAT = np.array([[900, 700, 0, 800], [600, 30, 1000, 900]])
LESS = HABITAT // [1, 1, 1, 4]
NEAR, FAR = ({"kind": "normal", "sigma": sigma, "rounding": "matched"} for sigma in (0.25, 0.6))
COUNTS = ["individuals", "richness", "original_species"]


def forecast(after, futures, habitat=HABITAT, zones=None, **more):
    scenario = {"kind": "map", "habitat": habitat, "dispersal": NEAR, "smallest_patch": 0}
    keys = {"engine": "multiscale", "speciation": [1e-3, 1e-7], "replicates": 3, "seed": 1, "backend": "cpu"}
    wanted = {"after": after, "futures": futures, "zones": zones}
    return driftlab.run_experiment(scenario=scenario, forecast=wanted, **keys | more)


def counts(*arguments, **more):
    return forecast(*arguments, **more)["forecast"].to_dataset()


def test_a_stage_that_changes_nothing_changes_no_count():
    nothing = {
        "map": {"at": 2.3, "habitat": HABITAT},
        "gradual": {"at": 5, "habitat": HABITAT, "steps": 4},
        "keys": [{"at": 0.1, "density": 1}, {"at": 1.7, "dispersal": NEAR}, {"at": 4, "turnover": 1}],
    }
    real = {"at": 3.1, "habitat": LESS[::-1]}
    padded = [{"at": 0.7, "density": 1}, real, {"at": 8.8, "habitat": LESS[::-1]}]
    found = counts([1, 3, 10, 3000], nothing | {"real": real, "padded": padded})
    assert found["stepped"].values.tolist() == [[1, 1, 1, 0]] * 6
    for name in COUNTS:
        assert (found[name].sel(future=list(nothing)) == found[name].sel(future="unchanged", drop=True)).all()
        np.testing.assert_array_equal(found[name].sel(future="padded"), found[name].sel(future="real"))


@pytest.mark.parametrize(
    "change", [{"habitat": LESS}, {"density": 0.01}, {"dispersal": FAR}, {"speciation": 0.1}]
)
def test_a_future_is_the_unchanged_one_until_it_changes_and_its_species_only_go(change):
    found = counts([0.4, 3, 6.5, 6.6, 9, 50, 3000], {"later": {"at": 6.6, **change}})
    before = found["richness"].sel(after=[0.4, 3, 6.5])
    np.testing.assert_array_equal(before.sel(future="later"), before.sel(future="unchanged"))
    assert (found["original_species"].diff("after") <= 0).all()
    assert (found["richness"].sel(future="later") != found["richness"].sel(future="unchanged")).any()


def test_no_further_time_future_replicate_batch_or_back_end_changes_a_count(backend, monkeypatch):
    futures = {"less": {"at": 1.5, "habitat": LESS}, "far": {"at": 4, "dispersal": FAR}}
    zones = np.array([[1, 1, 2, 2], [0, 1, 2, 2]])
    expected = forecast([2, 20], futures, zones=zones)
    monkeypatch.setattr(running, "PIECE", {"cpu": 1, "cuda": 1})
    futures |= {"sparse": {"density": 0.01}}
    found = forecast([0.1, 2, 7, 20, 1e4], futures, zones=zones, replicates=4, backend=backend)
    for node in "forecast", "forecast_zones":
        first = expected[node].to_dataset()[COUNTS]
        xr.testing.assert_equal(found[node].to_dataset()[COUNTS].sel(first.indexes), first)


def test_times_beyond_the_steps_are_traced_back_to_where_those_end():
    """Whatever the dispersal, a family of one lasts t generations with the chance 1 / (1 + t)."""
    near = {"speciation": 1e-9}
    futures = {"near": near, "far": [near, {"at": 3, "dispersal": FAR}]}
    found = counts([2, 9], futures, np.full((6, 6), 600), speciation=1, replicates=10)
    assert found["stepped"].sel(future="far").values.tolist() == [1, 0]
    left = found["original_species_mean"].sel(future=["far", "near"]).values[0]
    np.testing.assert_allclose(left, [[21_600 / 3, 21_600 / 10]] * 2, rtol=0.02)


@pytest.mark.parametrize(
    ("keys", "method"),
    [
        ({"habitat": 10 * HABITAT}, "drawn, then stepped"),
        ({"habitat": HABITAT // 10}, "traced"),
    ],
)
def test_results_say_how_they_were_found(keys, method):
    tree = forecast([0, 2], {}, **keys)
    assert tree["summary"].attrs["method"] == tree["community"].attrs["method"] == method
    assert (tree["forecast"]["stepped"] == method.endswith("stepped")).all()


@pytest.mark.parametrize(
    ("scale", "fingerprints", "richness"),
    [
        (0.1, [2405040189404148937, 6133442303509977008], [[6, 6, 5], [7, 18, 22]]),
        (10, [12300408172594221755, 8272789156561695794], [[369, 356, 346], [166, 67, 24]]),
    ],
    ids=["traced", "stepped"],
)
def test_a_seed_keeps_its_forecast_while_the_version_stays(scale, fingerprints, richness, backend):
    """If these change, so must `multiscale.VERSION`, or stored results would mix with new ones."""
    habitat, futures = np.round(scale * HABITAT), {"moved": {"at": 1, "habitat": LESS[::-1]}}
    tree = forecast([2, 30, 1e5], futures, habitat, replicates=1, backend=backend)
    assert multiscale.VERSION == 3
    assert tree["summary"]["fingerprint"].values.ravel().tolist() == fingerprints
    assert tree["forecast"]["richness"].isel(replicate=0, speciation=0).values.tolist() == richness


def test_a_drawn_start_keeps_its_abundances_while_the_version_stays(backend):
    scenario = {"kind": "map", "habitat": 10 * HABITAT, "dispersal": NEAR}
    found = driftlab.simulate(scenario=scenario, engine="multiscale", speciation=1e-4, backend=backend)
    assert (multiscale.VERSION, found.attrs["method"]) == (3, "drawn")
    assert found["fingerprint"].item() == 2719615974107926374


def test_sparse_cells_beside_dense_ones_have_the_species_of_the_exact_engine():
    trial = Trial(validation.STRIPS, 200 * validation.STRIPS.cost, 0, "cpu")
    for comparison in validation.sparse_zone(trial):
        assert abs(comparison.z) < 3 and comparison.standard_error < 0.035 * comparison.expected


@pytest.mark.gpu
def test_a_run_that_outgrows_the_card_is_refused_or_left_to_the_cpu(monkeypatch, caplog):
    keys = {"habitat": 100 * HABITAT, "replicates": 1}
    expected = counts([2], {}, **keys)
    monkeypatch.setattr(running, "free_on_device", lambda: 1000)
    with pytest.raises(driftlab.InputError, match="needs about .* GB on the GPU.*`backend: cpu`"):
        counts([2], {}, **keys, backend="cuda")
    xr.testing.assert_equal(counts([2], {}, **keys, backend="auto"), expected)
    assert "using the CPU" in caplog.text
