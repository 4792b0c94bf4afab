"""Forest types, against the separate communities that they stand for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import driftlab
from driftkernels.coalescence.landscape import KernelMap, Normal
from driftlab.community import communities
from driftlab.runtime.errors import InputError
from driftlab.scenario import guilds
from driftlab.scenario.preparation import prepare
from driftlab.study.experiment import Experiment
from driftlab.validation import theory

DEMES = 10 * np.random.default_rng(0).integers(1, 4, (4, 6))
LABELS = np.ones((4, 6), int) + (np.arange(6) >= 2)
SIGMA, SPECIATION = 0.7, 0.02
ENGINES = ["independent", "multiscale"]


def keys(generalists=0.0, habitat=DEMES, backend="cpu", **more):
    scenario = {"kind": "map", "habitat": habitat, "dispersal": {"kind": "normal", "sigma": SIGMA}}
    if generalists is not None:
        scenario["types"] = {"map": LABELS, "generalists": generalists}
    return {"scenario": scenario, "speciation": SPECIATION, "backend": backend, **more}


def z(runs, expected, variance=0.0):
    runs = np.ravel(runs)
    return (runs.mean() - expected) / np.sqrt(runs.var(ddof=1) / len(runs) + variance)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("generalists", [0, 0.4])
def test_pair_identity_is_that_of_theory(generalists, engine, backend):
    parts = [DEMES * (label == LABELS) * (1 - generalists) for label in (1, 2)] + [DEMES * generalists]
    parts = [part.round().astype(int) for part in parts if part.any()]
    pairs = [
        theory.simpson(KernelMap(part, 1.0, Normal(SIGMA)), part, SPECIATION) * part.sum() * (part.sum() - 1)
        for part in parts
    ]
    found = driftlab.run_experiment(
        **keys(generalists, backend=backend, engine=engine, replicates=1000, community=False)
    )
    assert abs(z(found["summary"]["simpson"], sum(pairs) / DEMES.sum() / (DEMES.sum() - 1))) < 4


@pytest.mark.parametrize("engine", ENGINES)
def test_with_only_generalists_the_types_change_nothing(engine):
    forecast = {"after": [0, 5], "futures": {"west": {"habitat": DEMES * (np.arange(6) < 3)}}}
    typed, plain = (
        driftlab.run_experiment(**keys(share, engine=engine, replicates=3, forecast=forecast))
        for share in (1, None)
    )
    for node, name in ("community", "species"), ("forecast", "richness"), ("forecast_map", "extinctions"):
        np.testing.assert_array_equal(typed[node][name], plain[node][name])


def test_with_no_generalists_a_forecast_is_the_separate_ones_added_up(backend):
    kept = np.arange(4)[:, None] < 2

    def forecast(generalists, habitat, seed):
        section = {"after": [0, 10], "futures": {"north": {"habitat": habitat * kept}}}
        tree = driftlab.run_experiment(
            **keys(generalists, habitat, backend, replicates=400, seed=seed, forecast=section)
        )
        return tree["forecast"].to_dataset().sel(future="north", after=10).squeeze()

    typed = forecast(0, DEMES, 0)
    apart = [forecast(None, DEMES * (label == LABELS), label) for label in (1, 2)]
    for name in "starting_richness", "extinctions", "richness":
        total = sum(each[name].values for each in apart)
        assert abs(z(typed[name], total.mean(), total.var() / len(total))) < 4
    for at, each in enumerate(apart):
        lost = each["extinctions"].values
        assert abs(z(typed["type_extinctions"].isel(type=at), lost.mean(), lost.var() / len(lost))) < 4


@pytest.mark.parametrize(("engine", "density"), [("independent", 1), ("multiscale", 400)])
def test_a_type_that_is_cleared_loses_all_its_specialists_and_no_others(engine, density, backend):
    forecast = {"after": [0, 3], "futures": {"east": {"habitat": DEMES * (LABELS == 2)}}, "community": True}
    settings = keys(0.4, backend=backend, engine=engine, replicates=2, forecast=forecast | {"zones": LABELS})
    settings["scenario"] |= {"density": density, "dispersal": {"kind": "normal", "sigma": 0.2}}
    tree = driftlab.run_experiment(**settings | {"speciation": SPECIATION / density})
    whole = tree["forecast"].to_dataset()
    assert whole["stepped"].any() == (engine == "multiscale")
    for name in "starting_richness", "individuals", "extinctions":
        np.testing.assert_array_equal(whole[f"type_{name}"].sum("type"), whole[name])
    cleared = whole.sel(future="east").isel(type=0)
    assert (cleared["type_extinctions"] == cleared["type_starting_richness"]).all()
    assert (whole["type_excess_extinctions"].isel(type=1) == 0).all()
    np.testing.assert_array_equal(
        tree["forecast_community"]["species"].size, tree["forecast_community"]["records"].sum()
    )
    np.testing.assert_allclose(
        tree["forecast_map"]["extinctions"].sum(["y", "x"]), whole["extinctions_mean"], 1e-4
    )
    excess = tree["forecast_map"]["excess_extinctions"].sel(future="east", after=0).squeeze().values
    assert excess[LABELS == 1].sum() > 0.99 * excess.sum()


def test_specialists_keep_to_their_type_and_a_species_is_named_by_its_first_individual():
    tree = driftlab.run_experiment(**keys(0, replicates=3))
    before = (np.cumsum(DEMES) - DEMES.ravel()).reshape(DEMES.shape)
    for _, _, (x, y, species, individuals) in communities(tree["community"]):
        assert individuals.sum() == DEMES.sum()
        for label in np.unique(species):
            own = species == label
            assert len(set(LABELS[y[own], x[own]])) == 1
            assert 0 <= label - before[y[own][0], x[own][0]] < DEMES[y[own][0], x[own][0]]


@given(st.floats(0.05, 1), st.floats(0, 1))
def test_the_guilds_share_out_any_sample(fraction, generalists):
    settings = {key: value for key, value in keys(generalists).items() if key != "backend"}
    setup = prepare(Experiment(**settings, sample={"fraction": fraction}))
    left = np.zeros_like(DEMES)
    x, y, each = setup.sample.cells()
    left[y, x] = each
    for guild in guilds.split(setup):
        x, y, each = guild.sample.cells()
        assert (each <= guild.landscape.demes[y, x]).all()
        left[y, x] -= each
    assert not left.any()


@pytest.mark.parametrize("engine", ENGINES)
def test_richness_counts_all_types_together_whatever_their_turnover(engine):
    settings = keys(0.4, engine=engine, replicates=600, community=False, richness=30, speciation=None)
    settings["scenario"] |= {"turnover": 1 + 3.0 * (DEMES == 10), "density": 10}
    del settings["speciation"]
    assert driftlab.run_experiment(**settings)["summary"]["richness"].mean() == pytest.approx(30, 0.03)


@pytest.mark.parametrize("key", [{"shards": 2}, {"events": "all"}, {"pause_before": 3}])
def test_what_follows_one_community_is_refused(key):
    with pytest.raises(InputError, match="follows one community"):
        driftlab.run_experiment(**keys(**key))


@pytest.mark.parametrize(("key", "replicates"), [("sweep", 1), ("posterior", 2)])
def test_points_and_draws_may_go_from_no_generalists_to_all(key, replicates):
    varied = {key: {"scenario.types.generalists": [0, 1]}}
    found = driftlab.run_experiment(**keys(replicates=replicates, forecast={"after": [3]}, **varied))[
        "forecast"
    ]
    np.testing.assert_array_equal(found["type_extinctions"].sum("type"), found["extinctions"])
    assert found["type_individuals"].sel(type="generalists").values.ravel().tolist() == [0, DEMES.sum()]


def test_the_species_of_a_types_own_specks_are_counted():
    labels = np.ones((9, 40), int)
    labels[:, 20:], labels[1::3, 2:15:4] = 2, 2
    settings = keys(None, np.full(labels.shape, 3), forecast={"after": [0]}) | {"speciation": 1e-3}
    settings["scenario"] |= {"types": {"map": labels}, "smallest_patch": 0}
    settings["scenario"]["dispersal"] = {"kind": "normal", "sigma": 0.3}
    found = driftlab.run_experiment(**settings)["forecast"]
    assert found["speck_species"].item() >= 12
    assert found["speck_share"].item() == pytest.approx(12 / labels.size)
