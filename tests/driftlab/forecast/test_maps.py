"""A forecast's maps: their expected values, and what stands out from chance where there are none."""

import numpy as np
import pytest
import xarray as xr

import driftlab
from driftkernels.coalescence.landscape import KernelMap, Normal
from driftkernels.expectation import homes
from driftkernels.expectation.gradient import Past
from driftkernels.multiscale.ladder import build
from driftlab.forecast import beyond_chance
from driftlab.validation import expected_maps, theory
from driftlab.validation.trial import Trial

HABITAT = np.array([[9, 9, 9, 0, 0, 0, 4], [9, 5, 9, 9, 0, 0, 0], [9, 9, 2, 9, 0, 0, 7]]) * 5
FUTURES = {"east": {"habitat": HABITAT * (np.arange(7) > 1)}, "moved": {"at": 2, "habitat": HABITAT[:, ::-1]}}


def maps(**keys):
    scenario = {
        "kind": "map",
        "habitat": HABITAT,
        "smallest_patch": 0,
        "dispersal": {"kind": "normal", "sigma": 0.5},
    }
    usual = {"speciation": [1e-2, 1e-3], "replicates": 4, "forecast": {"after": [0, 9], "futures": FUTURES}}
    return driftlab.run_experiment(scenario=scenario, **usual | keys)["forecast_map"].to_dataset()


def past_of(demes, speciation, backend="cpu"):
    rungs = homes.graph_rungs(build(KernelMap(np.array(demes), 1.0, Normal(0.0))))
    return Past(rungs, speciation, backend)


@pytest.mark.parametrize("speciation", [1e-2, 1e-5, 1e-9])
def test_isolated_cells_have_the_species_of_ewenss_formula(speciation, backend):
    demes = np.array([20.0, 3000.0, 200_000.0])
    past, nobody = past_of([demes.astype(int)], [(0.0, speciation)], backend), np.zeros((1, 3))
    each = (
        homes.species_per_individual(past, demes, nobody)[0]
        + homes.residents_per_individual(past, demes, nobody)[0]
    )
    expected = [theory.ewens_richness(int(deme), int(deme), speciation)[0] for deme in demes]
    np.testing.assert_allclose(each * demes, expected, rtol=0.04)


@pytest.mark.parametrize("min_age", [0, 50])
def test_the_gradient_is_that_of_a_log_series(min_age):
    """n lineages of K are n / (1 + n t / K) after t, and as many have θ ln(1 + that / θ) species."""
    deme, chance, sampled = 10**6, 1e-4, np.array([10.0, 1e3, 1e6])
    past = past_of([[deme]], [(0.0, 0.0), (min_age, chance)] if min_age else [(0.0, chance)])
    share = 1 / (1 + sampled * min_age / deme)
    np.testing.assert_allclose(
        past.gradient(sampled), share**2 / (1 + sampled * share / (deme * chance)), rtol=0.01
    )


def test_specks_have_the_species_and_losses_of_the_replicates_and_a_flat_map_would_not(monkeypatch):
    trial = Trial(expected_maps.SPECKS, 100 * expected_maps.SPECKS.cost, 0, "cpu")
    assert max(abs(each.z) for each in expected_maps.against_replicates(trial)) < 3.5
    monkeypatch.setattr(homes, "_residents", lambda *_: 0.0)
    assert max(abs(each.z) for each in expected_maps.against_replicates(trial)) > 6


@pytest.mark.parametrize("keys", [{}, {"protracted": {"min_age": 30}}, {"engine": "multiscale"}])
def test_no_seed_moves_the_shape_of_a_map(keys):
    one, other = (maps(seed=seed, **keys) for seed in (1, 2))
    assert one["expected"] and not one["extinctions"].equals(other["extinctions"])
    last = {"future": "east", "after": one["after"][-1]}
    for name, where in ("endemism", {}), ("extinctions", last), ("excess_extinctions", last | {"after": 0}):
        shapes = [each[name].sel(where) / each[name].sel(where).sum(["y", "x"]) for each in (one, other)]
        np.testing.assert_allclose(*shapes, rtol=1e-4, atol=1e-9, equal_nan=False)


def test_no_back_end_or_batch_of_lanes_changes_a_map(backend, monkeypatch):
    expected = maps(backend="cpu")
    monkeypatch.setattr(homes, "MOST_BYTES", {"cpu": 1, "cuda": 20_000})
    xr.testing.assert_equal(maps(backend=backend), expected)


def test_a_map_beyond_the_expectation_is_even_unless_the_replicates_disagree():
    area = {"kind": "rectangle", "width": 16, "height": 16}
    plane = {"kind": "infinite", "area": area, "deme": 3, "dispersal": {"kind": "normal", "sigma": 1}}
    tree = driftlab.run_experiment(scenario=plane, speciation=0.01, replicates=3, forecast={"after": [5]})
    found = tree["forecast_map"]
    assert not found["expected"] and np.ptp(found["extinctions"].values) == 0
    assert found["extinctions"].sum() == pytest.approx(tree["forecast"]["extinctions_mean"].item(), rel=1e-5)
    # A speck that no seed reaches has a species of its own, which an even map would not show.
    with_speck = maps(sample={"mask": 1 * (HABITAT > 0)}, replicates=60, speciation=1e-4)
    each = with_speck["endemism"].values[0] / np.maximum(HABITAT, 1)
    assert not with_speck["expected"] and each[0, 6] > 2 * each[0, 0]


def test_chance_alone_seldom_stands_out():
    rng, blocks = np.random.default_rng(0), np.arange(beyond_chance.BLOCKS**2)
    plain = rng.random(len(blocks))
    found = [
        beyond_chance.with_what_stands_out(plain, blocks, 1.0 * rng.poisson(plain, (12, len(plain))))
        for _ in range(300)
    ]
    assert sum(not np.allclose(each, plain) for each in found) <= 9
