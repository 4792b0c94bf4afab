"""`richness`: the solved speciation probability, against exact formulas and fresh runs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats
from tests.workflow.running import run, run_here, steps_run, write

import driftlab
from driftlab.plan import checking
from driftlab.runtime.errors import InputError
from driftlab.simulation import solving, trials
from driftlab.study.load import load

POND = {"kind": "non_spatial", "individuals": 600}
WOOD = {"kind": "map", "habitat": np.tri(12, dtype=int) * 20, "dispersal": {"kind": "normal", "sigma": 0.7}}
ISLANDS = WOOD | {"habitat": np.kron(np.ones((3, 3), int), np.pad([[50]], (0, 19)))}
LARGE_CELLS = WOOD | {"density": 50, "dispersal": {"kind": "normal", "sigma": 0.2}}


def solved(**keys):
    return driftlab.simulate(**keys)["speciation"].item()


def new_species(speciation, individuals=600):
    """In a pond, the chance that each individual in turn is of a species not yet seen (Ewens)."""
    theta = individuals * speciation / (1 - speciation)
    return theta / (theta + np.arange(individuals))


@pytest.mark.parametrize("engine", ["independent", "sequential"])
@pytest.mark.parametrize("richness", [25, 100, 500])
def test_a_pond_has_its_richness_by_ewenss_formula(richness, engine):
    speciation = solved(scenario=POND, richness=richness, engine=engine)
    assert new_species(speciation).sum() == pytest.approx(richness, rel=0.02)


def test_with_a_least_age_the_species_are_those_of_the_ancestors_then():
    speciation = solved(scenario=POND, richness=30, protracted={"min_age": 10})
    merging = np.arange(1, 601) * np.arange(600) / 600
    ancestors = linalg.expm(10 * (np.diag(merging[1:], -1) - np.diag(merging)))[-1]
    assert ancestors @ np.cumsum(new_species(speciation)) == pytest.approx(30, rel=0.02)


def test_with_a_pool_several_immigrants_are_one_species(tmp_path):
    counts = np.arange(1, 61) ** 2
    pd.DataFrame({"species": [f"s{n}" for n in counts], "count": counts}).to_csv(
        tmp_path / "pool.csv", index=False
    )
    chances = new_species(solved(scenario=POND, richness=35, pool={"file": tmp_path / "pool.csv"}))
    missed = np.prod(1 - np.outer(counts / counts.sum(), chances), axis=1)
    assert (1 - missed).sum() == pytest.approx(35, rel=0.02)


@pytest.mark.parametrize(
    "keys",
    [
        {"scenario": WOOD | {"turnover": 3}, "sample": {"fraction": 0.5}},
        {"scenario": WOOD | {"turnover": np.tri(12, k=-4) * 4 + 1}},
        {"scenario": ISLANDS},
        {"scenario": WOOD, "history": [{"before": 30, "density": 2, "speciation": 0.005}]},
        {"scenario": WOOD, "pool": {"individuals": 50_000, "speciation": 5e-4}},
        {"scenario": LARGE_CELLS, "engine": "multiscale"},
        {"scenario": LARGE_CELLS, "engine": "multiscale", "protracted": {"min_age": 100}},
    ],
)
def test_fresh_runs_have_the_richness(keys):
    found = driftlab.simulate(**keys, richness=60, replicates=300, seed=5)["richness"].values
    assert abs(found.mean() - 60) < 0.02 * 60 + 2 * stats.sem(found, axis=None)


@pytest.mark.parametrize("keys", [{"scenario": WOOD}, {"scenario": LARGE_CELLS, "engine": "multiscale"}])
def test_no_back_end_seed_or_number_of_replicates_moves_it(keys, backend):
    plain = driftlab.simulate(**keys, richness=60, backend="cpu")
    assert (
        solved(**keys, richness=60, backend=backend, seed=7, replicates=3, memory_gb=1e-3)
        == plain["speciation"]
    )
    stated = driftlab.simulate(**keys, speciation=plain["speciation"].item(), backend=backend)
    assert stated["fingerprint"].equals(plain["fingerprint"])


@given(st.floats(-12, -1), st.floats(0.05, 1), st.floats(0, 0.9), st.floats(-12, 0))
def test_the_root_of_a_power_law_above_a_floor_is_found(truth, power, floor, guess):
    def species_at(speciation, rough):
        return 100 * (floor + (1 - floor) * (speciation / 10**truth) ** power)

    assert species_at(solving.root(species_at, 100, 10**guess, 0.8, 1e-15), False) == pytest.approx(
        100, rel=0.015
    )


@given(st.floats(1, 1e6), st.floats(0, 1))
def test_the_lives_of_merging_lineages_are_integrated_exactly(size, share):
    def lineages(time):
        return size / (1 + time)

    lived = trials._births(2, lineages(2), 9, lineages(9), 2 + 7 * share)
    assert lived == pytest.approx(size * np.log(10 / (3 + 7 * share)), abs=1e-9 * size)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"richness": 601}, "more than the 600 sampled individuals"),
        ({"richness": 8, "scenario": ISLANDS}, "too few for the 9 isolated patches"),
        (
            {"richness": 50, "pool": {"individuals": 1000, "speciation": 0.005}},
            "below the 27 species of the `pool`",
        ),
        (
            {"richness": 500, "pool": {"individuals": 10**5, "speciation": 0.002}},
            "if each came from the `pool`",
        ),
        ({"richness": 100, "protracted": {"min_age": 20}}, "only about 29 species.*`protracted.min_age`"),
        ({"richness": 5, "protracted": {"max_age": 20}}, "about 29 species.*`protracted.max_age`"),
        ({"richness": 5, "history": [{"before": 1, "speciation": 0.1}]}, "the `history` has a `speciation`"),
        ({"richness": 5, "speciation": 0.1}, "`richness` decides `speciation`"),
        ({"richness": 5, "sweep": {"speciation": [0.1, 0.2]}}, "`richness` decides `speciation`"),
        ({"richness": 5, "posterior": {"speciation": [0.1]}}, "all that the `posterior` has"),
        (
            {"richness": 5, "scenario": WOOD, "loss": {"baseline": WOOD["habitat"]}},
            "`loss` needs `speciation`",
        ),
        ({}, "speciation: this key is missing; add it, or .* `richness`"),
    ],
)
def test_what_cannot_be_reached_is_refused_with_its_cause(keys, message):
    with pytest.raises(InputError, match=message):
        driftlab.simulate(**{"scenario": POND} | keys)


def test_each_point_of_a_sweep_has_its_own_value():
    sweep = {"richness": [30, 90], "scenario.individuals": [300, 600]}
    results = driftlab.run_experiment(scenario=POND, sweep=sweep, forecast={"after": [0, 1]})
    speciation = results["summary"]["solved_speciation"]
    for richness in sweep["richness"]:
        for size in sweep["scenario.individuals"]:
            value = speciation.sel({"target_richness": richness, "scenario.individuals": size}).item()
            assert new_species(value, size).sum() == pytest.approx(richness, rel=0.02)
    assert results["forecast"]["solved_speciation"].equals(speciation)
    assert results["summary"]["speciation"].item() == pytest.approx(np.median(speciation), rel=0.01)


def test_each_draw_of_a_posterior_has_its_own_value_in_place_of_the_fitted_one():
    draws = {"speciation": [0.5] * 3, "scenario.individuals": [200, 400, 600]}
    summary = driftlab.simulate(scenario=POND, posterior=draws, replicates=3, sweep={"richness": [30, 60]})
    assert "drawn_speciation" not in summary.coords
    for (draw, point), value in np.ndenumerate(summary["solved_speciation"].values):
        assert new_species(value, 200 * (draw + 1)).sum() == pytest.approx(30 * (point + 1), rel=0.02)


def test_a_study_is_checked_without_a_trial_and_solved_once(tmp_path, monkeypatch, capsys):
    np.save(tmp_path / "wood.npy", WOOD["habitat"])
    wood = {
        "scenario": WOOD | {"habitat": "wood.npy"},
        "engine": "multiscale",
        "sweep": {"richness": [30, 60]},
        "replicates": 2,
        "forecast": {"after": [0, 2], "futures": {"thinned": {"density": 0.5}}},
        "assumed": {"scenario.dispersal.sigma": 0.7, "replicates": 9, "pool.individuals": 1},
    }
    study = {"backend": "cpu", "figures": {"dpi": 40}, "experiments": {"wood": wood}}
    write(tmp_path, study)
    with monkeypatch.context() as patch:
        patch.delattr(solving, "solve")
        assert checking.check(load(tmp_path / "study.yaml"))
    assert "1,560 sampled individuals" in capsys.readouterr().out
    assert steps_run(run(tmp_path, study)).count("solve_speciation/wood/*") == 2
    results = tmp_path / "results"
    summary = driftlab.open_results(results)["experiments/wood/summary"]
    table = pd.read_csv(results / "experiments/wood/summary.csv")
    assert table["speciation"].tolist() == pytest.approx(2 * summary["solved_speciation"].values.tolist())
    page = (results / "report.html").read_text("utf-8")
    assert "The solved ν was" in page
    assumed = page.partition('id="assumed"')[2].partition("</section>")[0]
    assert "0.7 (<code>scenario.dispersal.sigma" in assumed and "scenario.edges" in assumed
    assert "replicates" not in assumed and "pool.individuals" not in assumed  # these have been changed
    wood["forecast"]["after"] = [0, 3]
    assert not any(step.startswith("solve") for step in run_here(tmp_path, study, "forecast"))


def test_a_study_goes_from_speciation_to_richness_and_back(tmp_path):
    def stored(**keys):
        run_here(
            tmp_path, {"backend": "cpu", "experiments": {"pond": {"scenario": POND, **keys}}}, "experiments"
        )
        return driftlab.open_results(tmp_path / "results")["experiments/pond/summary"]["speciation"].item()

    assert stored(speciation=0.125) == 0.125
    assert stored(richness=30) == solved(scenario=POND, richness=30)
    assert stored(speciation=0.125) == 0.125
    assert stored(richness=30) == solved(scenario=POND, richness=30)
